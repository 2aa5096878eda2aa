//! The object that the user asked about.

use anyhow::{Result, bail};

use crate::abi::Program;
use crate::abi::symbol::is_compiler_data;
use crate::abi::symbol::readable;
use crate::debuggee::Fault;
use crate::image::{Module, Symbol, SymbolKind};
use crate::names::components;

#[derive(Clone, Debug, Default)]
pub struct Operand {
    /// As typed, unless it was an address.
    pub text: Option<String>,
    /// Where it is, or where it points.
    pub address: u64,
    /// The expression's type as the debugger spells it, such as `Writer *`.
    pub written_type: Option<String>,
    /// The expression points at the object; otherwise it is the object or a reference to it.
    pub is_pointer: bool,
    /// The class that the expression's type promises at `address`.
    pub class: Option<StaticClass>,
    /// It came from a `weak_ptr` whose last owner is gone.
    pub is_expired: bool,
}

#[derive(Clone, Debug)]
pub struct StaticClass {
    /// Qualified, with no typedef or cv-qualifier at the top level. `None` for any class.
    pub name: Option<String>,
    /// `None` if the debugger has only a declaration.
    pub has_vptr: Option<bool>,
}

impl Operand {
    pub fn at(address: u64) -> Self {
        Self { address, is_pointer: true, ..Self::default() }
    }
}

/// `0x7f00` or `0X7F00`, perhaps with digit separators and the punctuation that came with it.
pub fn plain_address(text: &str) -> Option<u64> {
    let text = text
        .trim()
        .trim_matches(['"', '\'', ',', ';', ':', '.', '@', '[', ']', '(', ')', '<', '>']);
    hexadecimal(text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))?)
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(&digits.replace(['_', '\'', '`'], ""), 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))
}

/// Reads an address as people paste it, or finds a global by name.
pub fn resolve(program: &Program, text: &str) -> Result<Operand> {
    let text = text.trim();
    // A debugger prints `$1 = (Writer *) 0x4010 <global>`, or `this=0x4010`.
    let addresses: Vec<_> = text.split([' ', '=']).filter_map(plain_address).collect();
    match addresses[..] {
        [address] if !text.contains(['+', '-', '/']) || text.ends_with('>') => {
            return Ok(Operand::at(address));
        }
        [] if matches!(text, "0" | "nullptr" | "NULL" | "(nil)") => return Ok(Operand::at(0)),
        [] => {}
        _ => bail!(
            "`{text}` is not one address; outside a debugger, give a single address or a global's \
             name"
        ),
    }
    if text.starts_with("0x") || text.starts_with("0X") {
        bail!("`{text}` is not a hexadecimal address of at most 16 digits");
    }
    if let Some(found) = global(program, text)? {
        return Ok(found);
    }
    let is_mapped = |address: &u64| program.space.word(*address) != Err(Fault::Unmapped);
    match (hexadecimal(text), text.parse::<u64>().ok()) {
        (Some(hex), Some(decimal)) if is_mapped(&hex) == is_mapped(&decimal) => {
            bail!("{text} could be decimal or hexadecimal; write {hex:#x} or {decimal:#x}")
        }
        (_, Some(decimal)) if is_mapped(&decimal) => Ok(Operand::at(decimal)),
        // A word such as `face` is more likely a misspelt name.
        (Some(hex), _) if is_mapped(&hex) || text.starts_with(|c: char| c.is_ascii_digit()) => {
            Ok(Operand::at(hex))
        }
        _ if std::path::Path::new(text).is_file() => {
            bail!(
                "{text} is a file, not an object; pass a core with --core and a program with --exe"
            )
        }
        _ => bail!(
            "`{text}` is neither an address nor a global's name; for an expression, use `vtbl \
             gdb` or `vtbl lldb`"
        ),
    }
}

/// A global object, or what a global pointer or smart pointer points at.
fn global(program: &Program, text: &str) -> Result<Option<Operand>> {
    let (space, name) =
        (&program.space, text.trim_start_matches(['&', '*']).trim_start_matches("::"));
    if name.starts_with(|c: char| c.is_ascii_digit()) || name.is_empty() {
        return Ok(None);
    }
    let found =
        space.search_order().map(|module| globals_named(module, name)).find(|it| !it.is_empty());
    let symbol = match found.as_deref() {
        None => return Ok(None),
        Some([symbol]) => *symbol,
        Some(several) => {
            let listed: Vec<_> = several
                .iter()
                .take(8)
                .map(|it| format!("{} at {:#x}", readable(it.name), it.address))
                .collect();
            bail!("several globals are called {name}; give one's address: {}", listed.join(", "))
        }
    };
    let starts_object =
        |address| space.word(address).is_ok_and(|word| program.prefix(word).is_ok());
    let pointee = space.pointer(symbol.address).ok().filter(|pointee| {
        let is_pointer = symbol.size == space.arch().word
            || (symbol.size == 2 * space.arch().word && starts_object(*pointee));
        text.starts_with('*')
            || (!text.starts_with('&') && is_pointer && !starts_object(symbol.address))
    });
    let address = pointee.unwrap_or(symbol.address);
    Ok(Some(Operand {
        text: Some(name.into()),
        is_pointer: pointee.is_some(),
        ..Operand::at(address)
    }))
}

/// Those with exactly this name, or else those that have it within some scope.
fn globals_named<'a>(module: &'a Module, name: &str) -> Vec<Symbol<'a>> {
    let (last, scoped) = (components(name).pop().unwrap_or(name), format!("::{name}"));
    // The ABI abbreviates `std`, but writes every other name out.
    let mut symbols = module.symbols_where(SymbolKind::Data, |symbol| {
        symbol.contains(last) && !is_compiler_data(symbol)
    });
    let plain = |symbol: &Symbol| {
        readable(crate::image::without_clone_suffix(symbol.name)).replace("[abi:cxx11]", "")
    };
    let has_exact = symbols.iter().any(|it| it.name == name || plain(it) == name);
    symbols.retain(|it| {
        if has_exact { it.name == name || plain(it) == name } else { plain(it).ends_with(&scoped) }
    });
    symbols.dedup_by_key(|symbol| symbol.address);
    symbols
}

//! Names that need no debugger: a global's, and the class's in a pasted cast.

use tracing::debug;

use super::address::{cast, starts_with_digit};
use super::{Operand, StaticClass};
use crate::abi::Program;
use crate::abi::symbol::{is_compiler_data, readable};
use crate::analysis::catalog::Catalog;
use crate::analysis::lookup::Query;
use crate::image::{Module, Symbol, SymbolKind, without_clone_suffix};
use crate::memory::instance::instance_at;
use crate::names::components;
use crate::names::spelling::may_be_same;
use crate::report::Address;
use crate::report::operand::{Global, OperandError};

/// How many globals of one name an error lists. Every unit can have a static of the same name.
const MAX_LISTED_GLOBALS: usize = 8;

/// libstdc++ adds it to the name of a global whose type involves `std::string` or `std::list`.
const ABI_TAG: &str = "[abi:cxx11]";

pub(super) fn find(program: &Program, text: &str) -> Result<Option<Operand>, OperandError> {
    match cast(text) {
        Some((name, address)) => Ok(Some(cast_pointer(program, name, address))),
        None => global(program, text),
    }
}

/// A name that is no known class may be a typedef, and so promises nothing.
fn cast_pointer(program: &Program, name: &str, address: u64) -> Operand {
    let class =
        class_in_object(program, name, address).or_else(|| class_with_vtable(program, name));
    debug!(?name, ?class, "the class of a cast");
    let written_type = class.is_some().then(|| format!("{name} *"));
    Operand { written_type, class, ..Operand::at(address) }
}

/// The object's own class or a base. lldb may print the name without its namespace.
fn class_in_object(program: &Program, name: &str, address: u64) -> Option<StaticClass> {
    // The verdict reports on an address that holds no object.
    let instance = instance_at(program, program.space.arch().untagged(address)).ok()?;
    let query = Query::new(name);
    let names = instance.layout.subobjects.iter().filter_map(|part| part.class.name.as_ref());
    let fitting: Vec<_> = names.filter(|class| query.matches(class)).collect();
    // `Query` would also take a pointer to the class.
    let is_sole = fitting.iter().all(|class| *class == fitting[0]) && !name.ends_with('*');
    let class = fitting.first().filter(|_| is_sole)?;
    Some(StaticClass { name: Some((*class).clone()), has_vptr: None })
}

/// Any class of just this name, unless one in some namespace may be meant as well.
fn class_with_vtable(program: &Program, name: &str) -> Option<StaticClass> {
    if name == "void" || name.ends_with('*') {
        return None;
    }
    let catalog = Catalog::of(program);
    let query = Query::new(name);
    let is_unambiguous =
        catalog.names().filter(|class| query.matches(class)).all(|class| may_be_same(&class, name));
    let mut with_vtable = catalog.vtables.iter().filter_map(|vtable| vtable.class_name());
    let class = with_vtable.find(|class| is_unambiguous && query.matches(class))?;
    Some(StaticClass { name: Some(class.to_owned()), has_vptr: Some(true) })
}

/// A global object, or what a global pointer or smart pointer points at.
///
/// A symbol has no type, so which of those it is must be guessed. `&name` and `*name` settle it.
fn global(program: &Program, text: &str) -> Result<Option<Operand>, OperandError> {
    let name = text.trim_start_matches(['&', '*']).trim_start_matches("::");
    if name.is_empty() || starts_with_digit(name) {
        return Ok(None);
    }
    let Some(symbol) = sole_symbol(program, name)? else { return Ok(None) };

    let pointee = match program.space.pointer(symbol.address) {
        Ok(pointee) => {
            let is_pointer = has_shape_of_pointer(program, &symbol, pointee);
            let is_followed = text.starts_with('*')
                || (!text.starts_with('&') && is_pointer && !has_vptr_at(program, symbol.address));
            is_followed.then_some(pointee)
        }
        // The verdict on the global's own address then reports the fault.
        Err(fault) => {
            debug!(?name, ?fault, "the global cannot be read");
            None
        }
    };
    debug!(?name, address = %Address(symbol.address), pointee = ?pointee.map(Address), "a global");
    Ok(Some(Operand {
        text: Some(name.to_owned()),
        is_pointer: pointee.is_some(),
        ..Operand::at(pointee.unwrap_or(symbol.address))
    }))
}

/// One word may be a pointer or a `unique_ptr`. Two are a `shared_ptr` if they lead to an object.
fn has_shape_of_pointer(program: &Program, symbol: &Symbol, first_word: u64) -> bool {
    let word_size = program.space.arch().word;
    symbol.size == word_size || (symbol.size == 2 * word_size && has_vptr_at(program, first_word))
}

/// A probe: what cannot be read is not seen to be a vptr.
fn has_vptr_at(program: &Program, address: u64) -> bool {
    program.space.word(address).is_ok_and(|word| program.prefix(word).is_ok())
}

/// The global of this name in the first module that has any, as the loader would choose.
fn sole_symbol<'a>(program: &'a Program, name: &str) -> Result<Option<Symbol<'a>>, OperandError> {
    for module in program.space.search_order() {
        match &globals_named(module, name)[..] {
            [] => {}
            [symbol] => return Ok(Some(*symbol)),
            several => {
                let globals = several.iter().take(MAX_LISTED_GLOBALS).map(listed).collect();
                return Err(OperandError::AmbiguousGlobal { name: name.to_owned(), globals });
            }
        }
    }
    Ok(None)
}

fn listed(symbol: &Symbol) -> Global {
    Global { name: readable(symbol.name), address: Address(symbol.address) }
}

/// Those with exactly this name, or else those that have it within some scope.
fn globals_named<'a>(module: &'a Module, name: &str) -> Vec<Symbol<'a>> {
    // Mangling abbreviates `std` but writes every other name out, so few need to be demangled.
    let unqualified = components(name).pop().unwrap_or(name);
    let mut symbols = module.symbols_where(SymbolKind::Data, |symbol| {
        symbol.contains(unqualified) && !is_compiler_data(symbol)
    });

    let is_exact = |symbol: &Symbol| symbol.name == name || source_name(symbol) == name;
    if symbols.iter().any(is_exact) {
        symbols.retain(is_exact);
    } else {
        let within_scope = format!("::{name}");
        symbols.retain(|symbol| source_name(symbol).ends_with(&within_scope));
    }
    symbols.dedup_by_key(|symbol| symbol.address);
    symbols
}

/// The qualified name as the source has it, without what the compiler adds.
fn source_name(symbol: &Symbol) -> String {
    let name = readable(without_clone_suffix(symbol.name)).replace(ABI_TAG, "");
    // A name that is attached to a C++20 module is followed by `@` and the module's.
    let parts: Vec<_> = components(&name)
        .into_iter()
        .map(|part| match part.split_once('@') {
            Some((own, module)) if !module.contains(['<', '>', '(']) => own,
            _ => part,
        })
        .collect();
    parts.join("::")
}

//! Demangling, in the spelling of `c++filt`.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::respell::respelt;
use super::symbol::{CONSTRUCTION_VTABLE, TYPEINFO_NAME, is_mangled};

/// Back-references let a short name stand for an enormous one.
const MAX_DEMANGLED: usize = 1 << 18;
const MAX_DEPTH: u32 = 256;

/// Text that refuses to grow past [`MAX_DEMANGLED`].
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

/// `None` for a C name, or one that is not understood.
pub fn demangle(symbol: &str) -> Option<String> {
    if !is_mangled(symbol) {
        return None;
    }
    if let Some(letter) = symbol.chars().find(|letter| !letter.is_ascii()) {
        let mark = ascii_mark_for(letter, symbol)?;
        let text = demangle(&symbol.replace(letter, &mark))?;
        return Some(text.replace(&mark, &letter.to_string()));
    }

    let parse_options = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let parsed = Symbol::new_with_options(symbol.as_bytes(), &parse_options).ok()?;
    let mut text = Bounded(String::new());
    let print_options = DemangleOptions::new().recursion_limit(MAX_DEPTH);
    parsed.structured_demangle(&mut text, &print_options).ok()?;
    Some(respelt(text.0))
}

/// The demangler takes only ASCII, so any other letter is swapped for a mark such as `$AA`. It has
/// as many bytes as the letter, since a mangled name gives each identifier's length.
fn ascii_mark_for(letter: char, symbol: &str) -> Option<String> {
    let mut ids = ('A'..='Z').chain('a'..='z');
    let unused = ids.find(|id| !symbol.contains(&format!("${id}")))?;
    Some(format!("${}", unused.to_string().repeat(letter.len_utf8() - 1)))
}

/// The name of a type as typeinfo holds it, such as `4Pipe`.
pub fn demangle_type(mangled: &str) -> Option<String> {
    let text = demangle(&format!("{TYPEINFO_NAME}{mangled}"))?;
    Some(text.strip_prefix("typeinfo name for ")?.to_owned())
}

/// What the symbol of a construction group says.
pub struct ConstructionName {
    pub complete: String,
    /// Where the base is in the complete class.
    pub offset: i64,
    pub base: String,
}

/// Reads `_ZTC <complete class> <offset> _ <base>`.
pub fn construction_vtable(symbol: &str) -> Option<ConstructionName> {
    // Read as the name of one type, it stops after the complete class.
    let rest = symbol.strip_prefix(CONSTRUCTION_VTABLE)?;
    let as_type = format!("{TYPEINFO_NAME}{rest}");
    let (_, unparsed) = Symbol::with_tail(as_type.as_bytes()).ok()?;
    let (complete, rest) = rest.split_at_checked(rest.len().checked_sub(unparsed.len())?)?;
    let complete = demangle_type(complete)?;
    let (offset, _) = rest.split_once('_')?;

    // The base can refer back to parts of the complete class, so it is read in place.
    let both = demangle(symbol)?;
    let (left, right) = both.strip_prefix("construction vtable for ")?.split_once("-in-")?;
    let base = if left == complete { right } else { left };
    Some(ConstructionName { base: base.to_owned(), complete, offset: offset.parse().ok()? })
}

/// Any symbol, demangled if it can be.
pub fn readable(symbol: &str) -> String {
    let Some(text) = demangle(symbol) else { return symbol.to_owned() };
    match text.strip_prefix("{vtable(").and_then(|rest| rest.strip_suffix(")}")) {
        Some(class) => format!("vtable for {class}"),
        None => text,
    }
}

//! Demangling, in the spelling of `c++filt`.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::respell::respelt;

/// Back-references let a short name stand for an enormous one.
const MAX_DEMANGLED: usize = 1 << 18;
const MAX_DEPTH: u32 = 256;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

/// `None` for a C name, or one that is not understood.
pub fn demangle(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    // The demangler takes only ASCII, so any other letter is swapped for a mark of its length.
    if let Some(letter) = symbol.chars().find(|letter| !letter.is_ascii()) {
        let mut marks = ('A'..='Z')
            .chain('a'..='z')
            .map(|id| format!("${}", id.to_string().repeat(letter.len_utf8() - 1)));
        let mark = marks.find(|mark| !symbol.contains(&mark[..2]))?;
        return Some(demangle(&symbol.replace(letter, &mark))?.replace(&mark, &letter.to_string()));
    }
    let parsing = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let parsed = Symbol::new_with_options(symbol.as_bytes(), &parsing).ok()?;
    let mut text = Bounded(String::new());
    parsed
        .structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(MAX_DEPTH))
        .ok()?;
    Some(respelt(text.0))
}

/// The name of a type as typeinfo holds it, such as `4Pipe`.
pub fn demangle_type(mangled: &str) -> Option<String> {
    Some(demangle(&format!("_ZTS{mangled}"))?.strip_prefix("typeinfo name for ")?.to_owned())
}

pub struct ConstructionName {
    pub complete: String,
    pub offset: i64,
    pub base: String,
}

/// `_ZTC <complete class> <offset> _ <base>`
pub fn construction_vtable(symbol: &str) -> Option<ConstructionName> {
    let as_type = format!("_ZTS{}", symbol.strip_prefix("_ZTC")?);
    let (_, tail) = Symbol::with_tail(as_type.as_bytes()).ok()?;
    let (own, tail) = as_type.split_at_checked(as_type.len() - tail.len())?;
    let complete = demangle_type(&own[4..])?;
    // The base can refer back to parts of the complete class, so it is read in place.
    let both = demangle(symbol)?;
    let (left, right) = both.strip_prefix("construction vtable for ")?.split_once("-in-")?;
    let base = if left == complete { right } else { left }.to_owned();
    Some(ConstructionName { complete, offset: tail.split_once('_')?.0.parse().ok()?, base })
}

/// Any symbol, demangled if it can be.
pub fn readable(symbol: &str) -> String {
    let Some(text) = demangle(symbol) else { return symbol.to_owned() };
    match text.strip_prefix("{vtable(").and_then(|rest| rest.strip_suffix(")}")) {
        Some(class) => format!("vtable for {class}"),
        None => text,
    }
}

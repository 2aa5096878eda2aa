//! Demangling, in the spelling of `c++filt`.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::is_word_character;

/// Back-references let a short name stand for an enormous one.
const MAX_DEMANGLED: usize = 1 << 18;
const MAX_DEPTH: u32 = 256;

/// The ABI abbreviates these, and `c++filt` writes them out.
const ABBREVIATIONS: [(&str, &str); 4] = [
    ("std::string", "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"),
    ("std::istream", "std::basic_istream<char, std::char_traits<char> >"),
    ("std::ostream", "std::basic_ostream<char, std::char_traits<char> >"),
    ("std::iostream", "std::basic_iostream<char, std::char_traits<char> >"),
];

const LITERAL_SUFFIXES: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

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

fn respelt(mut text: String) -> String {
    for (short, long) in ABBREVIATIONS {
        text = replaced(&text, short, |before, after| {
            let is_whole = !before.ends_with(|c| is_word_character(c) || c == ':')
                && !after.starts_with(is_word_character);
            is_whole
                .then(|| (format!("{long}{}", if after.starts_with('>') { " " } else { "" }), 0))
        });
    }
    for (cast, suffix) in LITERAL_SUFFIXES {
        text = replaced(&text, cast, |_, after| {
            let length = after.find(|c: char| !c.is_ascii_digit() && c != '-')?;
            (length > 0).then(|| (format!("{}{suffix}", &after[..length]), length))
        });
    }
    // An empty parameter pack leaves its comma behind.
    for (from, to) in [(", , ", ", "), (", >", ">"), (", )", ")"), ("<, ", "<")] {
        if text.contains(from) {
            text = text.replace(from, to);
        }
    }
    text
}

/// `replace` sees the text around a match, and gives the new text and how much more it consumes.
fn replaced(
    text: &str,
    pattern: &str,
    replace: impl Fn(&str, &str) -> Option<(String, usize)>,
) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(pattern) {
        let end = at + pattern.len();
        if let Some((new, consumed)) = replace(&text[..at], &text[end..]) {
            out += &text[done..at];
            out += &new;
            done = end + consumed;
        }
    }
    out + &text[done..]
}

//! Turning what cpp_demangle prints into what `c++filt` does.

use crate::names::is_word_character;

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

pub fn respelt(mut text: String) -> String {
    for (short, long) in ABBREVIATIONS {
        for separator in
            ["::~", "::"].into_iter().filter(|_| text.contains(short)).collect::<Vec<_>>()
        {
            let own = &short["std::".len()..];
            text = text.replace(
                &format!("{short}{separator}{own}("),
                &format!("{short}{separator}basic_{own}("),
            );
        }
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
    with_functions_mended(&with_qualifiers_mended(text))
}

/// The length of the name that `text` starts with, scopes and template arguments included.
fn name_length(text: &str) -> usize {
    let mut depth = 0;
    let ends = |character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth < 0
            || (depth == 0 && !is_word_character(character) && !matches!(character, ':' | '>'))
    };
    text.find(ends).unwrap_or(text.len())
}

/// `Outer const::Inner*` is meant to be `Outer::Inner const*`.
fn with_qualifiers_mended(mut text: String) -> String {
    for qualifier in ["&", "*", " const", " volatile"].into_iter().cycle().take(8) {
        text = replaced(&text, &format!("{qualifier}::"), |before, after| {
            let length = name_length(after);
            let follows_type = !before.trim_end_matches(" const").trim_end().ends_with(')')
                && !before.ends_with("operator");
            (follows_type && length > 0)
                .then(|| (format!("::{}{qualifier}", &after[..length]), length))
        });
    }
    text
}

/// Mends how functions are printed inside other names.
fn with_functions_mended(text: &str) -> String {
    struct Level {
        bracket: char,
        /// Where the bracket is, and where the current item in it starts.
        open: usize,
        start: usize,
        last_space: Option<usize>,
    }
    let level = |bracket, open: usize| Level { bracket, open, start: open + 1, last_space: None };
    let (mut out, mut levels) = (String::new(), vec![Level { start: 0, ..level(' ', 0) }]);
    for (at, character) in text.char_indices() {
        let is_operator = out.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        let (end, depth) = (out.len(), levels.len() - 1);
        out.push(character);
        match character {
            '<' | '>' | ' ' if is_operator => {}
            '<' | '(' | '{' => levels.push(level(character, end)),
            ' ' if out[..end].ends_with(',') || out == "typeinfo name for " => {
                (levels[depth].start, levels[depth].last_space) = (end + 1, None);
            }
            ' ' if !out[..end].ends_with(')') => levels[depth].last_space = Some(end),
            '>' | ')' | '}' if depth > 0 => {
                let (Some(inner), Some(outer)) = (levels.pop(), levels.last_mut()) else { break };
                let Some(item) = out.get(outer.start..inner.open).filter(|_| inner.bracket == '(')
                else {
                    continue;
                };
                let is_scope = text[at + 1..].trim_start_matches(" const").starts_with("::");
                let follows_name = item.ends_with(|c| is_word_character(c) || "*&>".contains(c));
                if outer.bracket == '<' && item.starts_with('&') && item.len() > 1 && follows_name {
                    // The address of a function has no parameters.
                    out.truncate(inner.open);
                } else if let Some(space) =
                    outer.last_space.filter(|_| is_scope && item.ends_with('>'))
                {
                    // Nor has a function template a return type where it is a local class's scope.
                    out.replace_range(outer.start..=space, "");
                    outer.last_space = None;
                } else if outer.bracket == '<'
                    && follows_name
                    && !is_scope
                    && !item.ends_with("operator")
                {
                    out.insert(inner.open, ' ');
                }
            }
            _ => {}
        }
    }
    out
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

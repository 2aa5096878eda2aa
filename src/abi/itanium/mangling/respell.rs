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

/// What is left of the commas around an empty parameter pack, and what should be.
const EMPTY_PACKS: [(&str, &str); 4] = [(", , ", ", "), (", >", ">"), (", )", ")"), ("<, ", "<")];

pub fn respelt(text: String) -> String {
    let text = with_abbreviations_written_out(text);
    let text = with_literal_suffixes(text);
    let text = without_empty_packs(text);
    let text = with_qualifiers_mended(text);
    with_functions_mended(&text)
}

fn with_abbreviations_written_out(mut text: String) -> String {
    for (short, long) in ABBREVIATIONS {
        if !text.contains(short) {
            continue;
        }

        // The destructor and the constructors are named after the template.
        let class = &short["std::".len()..];
        for separator in ["::~", "::"] {
            text = text.replace(
                &format!("{short}{separator}{class}("),
                &format!("{short}{separator}basic_{class}("),
            );
        }

        text = replaced(&text, short, |before, after| {
            let is_whole_name = !before.ends_with(is_word_character)
                && !before.ends_with(':')
                && !after.starts_with(is_word_character);
            let space = if after.starts_with('>') { " " } else { "" };
            is_whole_name.then(|| (format!("{long}{space}"), 0))
        });
    }
    text
}

/// `(long)5` becomes `5l`.
fn with_literal_suffixes(mut text: String) -> String {
    for (cast, suffix) in LITERAL_SUFFIXES {
        text = replaced(&text, cast, |_, after| {
            let length = after.find(|next: char| !next.is_ascii_digit() && next != '-')?;
            (length > 0).then(|| (format!("{}{suffix}", &after[..length]), length))
        });
    }
    text
}

fn without_empty_packs(mut text: String) -> String {
    for (from, to) in EMPTY_PACKS {
        if text.contains(from) {
            text = text.replace(from, to);
        }
    }
    text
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
    // Twice over, since moving one qualifier can uncover another.
    const QUALIFIERS: [&str; 4] = ["&", "*", " const", " volatile"];
    for qualifier in QUALIFIERS.into_iter().chain(QUALIFIERS) {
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
    let mut out = String::new();
    let mut levels = vec![Level { start: 0, ..level(' ', 0) }];
    for (at, character) in text.char_indices() {
        let is_operator = out.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        let end = out.len();
        let depth = levels.len() - 1;
        out.push(character);
        match character {
            '<' | '>' | ' ' if is_operator => {}
            '<' | '(' | '{' => levels.push(level(character, end)),
            ' ' if out[..end].ends_with(',') || out == "typeinfo name for " => {
                levels[depth].start = end + 1;
                levels[depth].last_space = None;
            }
            ' ' if !out[..end].ends_with(')') => levels[depth].last_space = Some(end),
            '>' | ')' | '}' if depth > 0 => {
                let (Some(inner), Some(outer)) = (levels.pop(), levels.last_mut()) else { break };
                if inner.bracket != '(' {
                    continue;
                }
                let Some(item) = out.get(outer.start..inner.open) else { continue };
                let is_scope = text[at + 1..].trim_start_matches(" const").starts_with("::");
                let follows_name =
                    item.ends_with(|last| is_word_character(last) || "*&>".contains(last));
                if outer.bracket == '<' && item.starts_with('&') && item.len() > 1 && follows_name {
                    // The address of a function has no parameters.
                    out.truncate(inner.open);
                } else if is_scope
                    && item.ends_with('>')
                    && let Some(space) = outer.last_space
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
    let mut out = String::new();
    let mut done = 0;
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

//! One text for the common spellings of a name.

use std::iter::Peekable;
use std::vec;

use crate::names::{ANONYMOUS_NAMESPACE, SHORT_ANONYMOUS_NAMESPACE, is_word_character};

const INTEGER_WORDS: [&str; 7] = ["signed", "unsigned", "short", "long", "int", "char", "__int128"];
const INTEGER_SUFFIXES: [char; 4] = ['u', 'U', 'l', 'L'];
const INLINE_NAMESPACES: [&str; 4] = ["__cxx11", "__1", "__ndk1", "_V2"];

type Tokens<'a> = Peekable<vec::IntoIter<&'a str>>;

/// Spacing, `long int`, `1ul`, `const` on either side, ABI tags and the standard library's inline
/// namespaces make no difference to the result.
pub fn canonical(name: &str) -> String {
    let name = name.replace(SHORT_ANONYMOUS_NAMESPACE, ANONYMOUS_NAMESPACE);
    let mut tokens = tokens(name.trim().trim_start_matches("::"));
    let mut writer = Writer { out: String::new(), leading_const: vec![false] };

    while let Some(token) = tokens.next() {
        if matches!(token, "," | ">" | ")" | "*" | "&") {
            writer.end_type();
        }
        match token {
            "class" | "struct" | "enum" | "union" => {}
            "const" if writer.is_at_start_of_type() => writer.postpone_const(),
            "[" if tokens.peek() == Some(&"abi") => skip_tag(&mut tokens),
            "<" | "(" => writer.open(token),
            ">" | ")" => writer.close(token),
            _ if INLINE_NAMESPACES.contains(&token) => skip_scope_operator(&mut tokens),
            _ if INTEGER_WORDS.contains(&token) => writer.push(&integer_type(token, &mut tokens)),
            _ if token.starts_with(|first: char| first.is_ascii_digit()) => {
                writer.push(token.trim_end_matches(INTEGER_SUFFIXES))
            }
            _ => writer.push(token),
        }
    }
    writer.end_type();
    writer.out
}

/// Writes tokens with no needless space, and with each `const` after its type.
struct Writer {
    out: String,
    /// For the name and for each open bracket, whether the type being read began with `const`.
    leading_const: Vec<bool>,
}

impl Writer {
    fn push(&mut self, token: &str) {
        if self.out.ends_with(is_word_character) && token.starts_with(is_word_character) {
            self.out.push(' ');
        }
        self.out += token;
    }

    fn open(&mut self, bracket: &str) {
        self.push(bracket);
        self.leading_const.push(false);
    }

    fn close(&mut self, bracket: &str) {
        self.push(bracket);
        self.leading_const.pop();
    }

    fn is_at_start_of_type(&self) -> bool {
        self.out.is_empty() || self.out.ends_with(['<', '(', ','])
    }

    fn postpone_const(&mut self) {
        if let Some(is_const) = self.leading_const.last_mut() {
            *is_const = true;
        }
    }

    fn end_type(&mut self) {
        if let Some(is_const) = self.leading_const.last_mut()
            && *is_const
        {
            *is_const = false;
            self.push("const");
        }
    }
}

/// Words and single other characters, without the white space.
fn tokens(text: &str) -> Tokens<'_> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word_length =
            rest.find(|character| !is_word_character(character)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_length.max(first.len_utf8()));
        if !first.is_whitespace() {
            tokens.push(token);
        }
        rest = after;
    }
    tokens.into_iter().peekable()
}

fn skip_tag(tokens: &mut Tokens) {
    tokens.find(|token| *token == "]");
}

/// Each colon of `::` is a token.
fn skip_scope_operator(tokens: &mut Tokens) {
    tokens.next();
    tokens.next();
}

/// Reads the rest of an integer type, whose words C++ takes in any order.
fn integer_type<'a>(first: &'a str, tokens: &mut Tokens<'a>) -> String {
    let mut words = vec![first];
    while let Some(word) = tokens.next_if(|token| INTEGER_WORDS.contains(token)) {
        words.push(word);
    }
    // Only `signed char` differs from its plain type.
    let is_char = words.contains(&"char");
    words.retain(|word| *word != "int" && (is_char || *word != "signed"));
    words.sort_unstable();
    if words.is_empty() { "int".into() } else { words.join(" ") }
}

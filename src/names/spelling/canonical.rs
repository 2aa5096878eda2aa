//! One text for the common spellings of a name.

use super::tokens::{Tokens, tokens};
use super::values::{push_character, push_number};
use crate::names::{
    ANONYMOUS_NAMESPACE, INLINE_NAMESPACES, SHORT_ANONYMOUS_NAMESPACE, is_word_character,
};

const COMPLEX: &str = "_Complex";
/// The words of arithmetic types, which C++ takes in any order, in the demangler's order.
const ARITHMETIC_WORDS: [&str; 10] =
    ["signed", "unsigned", "short", "long", "int", "char", "__int128", "float", "double", COMPLEX];

/// Compilers' keywords, and what the demangler calls them.
const SYNONYMS: [(&str, &str); 5] = [
    ("__complex__", COMPLEX),
    ("__restrict", "restrict"),
    ("__restrict__", "restrict"),
    ("__fp16", "half"),
    ("__bf16", "std::bfloat16_t"),
];

/// Spacing, `long int`, `1ul`, `'x'` for `(char)120`, `const` on either side, ABI tags, C++20
/// modules and the standard library's inline namespaces make no difference to the result.
pub fn canonical(name: &str) -> String {
    let name = name.replace(SHORT_ANONYMOUS_NAMESPACE, ANONYMOUS_NAMESPACE);
    let mut tokens = tokens(name.trim().trim_start_matches("::"));
    let mut writer = Writer { out: String::new(), leading_const: vec![false] };

    while let Some(token) = tokens.next() {
        if matches!(token, "," | ">" | ")" | "*" | "&") {
            writer.end_type();
        }
        let token = in_demanglers_words(token, tokens.peek().copied());
        match token {
            "class" | "struct" | "enum" | "union" => {}
            "const" if writer.is_at_start_of_type() => writer.postpone_const(),
            // The demangler leaves a comma for an empty pack.
            "," if writer.out.ends_with(['<', '(', ',']) => {}
            "[" if tokens.peek() == Some(&"abi") => skip_tag(&mut tokens),
            "<" | "(" => writer.open(token),
            ">" | ")" => writer.close(token),
            _ if INLINE_NAMESPACES.contains(&token) => skip_scope_operator(&mut tokens),
            _ if ARITHMETIC_WORDS.contains(&token) => {
                writer.push(&arithmetic_type(token, &mut tokens))
            }
            _ if token.starts_with(|first: char| first.is_ascii_digit()) => {
                push_number(&mut writer.out, token)
            }
            _ if token.starts_with('\'') => push_character(&mut writer.out, token),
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

fn in_demanglers_words<'a>(token: &'a str, next: Option<&str>) -> &'a str {
    // g++'s debug info says `complex float`. Anywhere else the word is somebody's name.
    if token == "complex" && next.is_some_and(|next| ARITHMETIC_WORDS.contains(&next)) {
        return COMPLEX;
    }
    SYNONYMS.iter().find(|(synonym, _)| *synonym == token).map_or(token, |(_, word)| word)
}

fn skip_tag(tokens: &mut Tokens) {
    tokens.find(|token| *token == "]");
}

/// Each colon of `::` is a token.
fn skip_scope_operator(tokens: &mut Tokens) {
    tokens.next();
    tokens.next();
}

/// Reads the rest of an arithmetic type.
fn arithmetic_type<'a>(first: &'a str, tokens: &mut Tokens<'a>) -> String {
    let mut words = vec![first];
    while let Some(word) = tokens.next_if(|token| ARITHMETIC_WORDS.contains(token)) {
        words.push(word);
    }

    // Only `signed char` differs from its plain type.
    let is_char = words.contains(&"char");
    words.retain(|word| *word != "int" && (is_char || *word != "signed"));
    if words.iter().all(|word| *word == COMPLEX) {
        words.push("int");
    }
    words.sort_by_key(|word| ARITHMETIC_WORDS.iter().position(|known| known == word));
    words.join(" ")
}

//! Splitting an expression into tokens, as a debugger would.

/// Those of more than one character that matter here. The longest that fits is taken, so each
/// stands before any that it starts with.
const PUNCTUATORS: [&str; 22] = [
    "<<=", ">>=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "!=", "<=",
    ">=", "<<", ">>", "->", "&&", "||", "::",
];
/// The three-way comparison, and the digraphs for `{`, `}`, `#` and `]`.
const CXX_ONLY_PUNCTUATORS: [&str; 5] = ["<=>", "<%", "%>", "%:", ":>"];
const RAW_STRING_STARTS: [&str; 5] = ["R\"", "LR\"", "uR\"", "UR\"", "u8R\""];

/// Where a literal ends depends on who reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// lldb hands an expression to Clang.
    Cxx,
    /// gdb's own parser knows no comments, raw strings, digit separators or digraphs.
    Gdb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier, a keyword, or a debugger's `$name`.
    Name,
    Number,
    /// A string or a character. In gdb, single quotes also enclose a name.
    Literal,
    Comment,
    Space,
    /// Or any other character.
    Punctuator,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

/// Together they are the whole expression. A literal that is never closed takes the rest, which
/// neither debugger will then parse.
pub(super) fn tokens(expression: &str, dialect: Dialect) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = expression;
    while let Some(first) = rest.chars().next() {
        let token = match dialect {
            Dialect::Cxx => cxx_only_token(rest).unwrap_or_else(|| common_token(rest, first)),
            Dialect::Gdb => common_token(rest, first),
        };
        rest = &rest[token.text.len()..];
        tokens.push(token);
    }
    tokens
}

fn token(kind: Kind, rest: &str, length: usize) -> Token<'_> {
    Token { kind, text: &rest[..length] }
}

fn common_token(rest: &str, first: char) -> Token<'_> {
    if first == '"' || first == '\'' {
        token(Kind::Literal, rest, quoted_length(rest, first))
    } else if first.is_ascii_digit() {
        token(Kind::Number, rest, name_length(rest))
    } else if is_in_name(first) {
        token(Kind::Name, rest, name_length(rest))
    } else if first.is_whitespace() {
        token(Kind::Space, rest, first.len_utf8())
    } else {
        let long = PUNCTUATORS.iter().find(|punctuator| rest.starts_with(**punctuator));
        token(Kind::Punctuator, rest, long.map_or(first.len_utf8(), |text| text.len()))
    }
}

fn cxx_only_token(rest: &str) -> Option<Token<'_>> {
    if rest.starts_with("//") {
        return Some(token(Kind::Comment, rest, rest.len()));
    }
    if let Some(inside) = rest.strip_prefix("/*") {
        let length = inside.find("*/")? + "/**/".len();
        return Some(token(Kind::Comment, rest, length));
    }
    if let Some(start) = RAW_STRING_STARTS.iter().find(|start| rest.starts_with(**start)) {
        let length = raw_length(&rest[start.len()..]).map_or(rest.len(), |own| start.len() + own);
        return Some(token(Kind::Literal, rest, length));
    }
    if rest.starts_with(|first: char| first.is_ascii_digit()) {
        return Some(token(Kind::Number, rest, number_length(rest)));
    }
    let punctuator = CXX_ONLY_PUNCTUATORS.iter().find(|text| rest.starts_with(**text))?;
    Some(token(Kind::Punctuator, rest, punctuator.len()))
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn name_length(rest: &str) -> usize {
    rest.find(|character| !is_in_name(character)).unwrap_or(rest.len())
}

/// A preprocessing number ([lex.ppnumber]), in which an apostrophe starts no literal.
fn number_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    let is_digit_or_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut length = 1;
    while let Some(byte) = bytes.get(length) {
        let is_separator = *byte == b'\'' && bytes.get(length + 1).is_some_and(is_digit_or_letter);
        let is_exponents_sign = b"+-".contains(byte) && b"eEpP".contains(&bytes[length - 1]);
        if !(is_digit_or_letter(byte) || *byte == b'.' || is_separator || is_exponents_sign) {
            break;
        }
        length += 1;
    }
    length
}

fn quoted_length(rest: &str, quote: char) -> usize {
    let mut characters = rest.char_indices().skip(1);
    while let Some((position, character)) = characters.next() {
        if character == quote {
            return position + quote.len_utf8();
        }
        if character == '\\' {
            characters.next();
        }
    }
    rest.len()
}

/// Of `delimiter(text)delimiter"`. `None` if it is never closed.
fn raw_length(after_quote: &str) -> Option<usize> {
    let (delimiter, _) = after_quote.split_once('(')?;
    let end = format!("){delimiter}\"");
    Some(after_quote.find(&end)? + end.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(expression: &str, dialect: Dialect) -> Vec<&str> {
        tokens(expression, dialect).iter().map(|token| token.text).collect()
    }

    #[test]
    fn a_literal_ends_only_at_its_own_quote() {
        assert_eq!(texts(r#"'"'"\"'"x"#, Dialect::Cxx), [r#"'"'"#, r#""\"'""#, "x"]);
        assert_eq!(texts(r#"R"a()")a"+"#, Dialect::Cxx), [r#"R"a()")a""#, "+"]);
    }

    #[test]
    fn the_dialects_differ_on_an_apostrophe_in_a_number() {
        assert_eq!(texts("1'0,2'0", Dialect::Cxx), ["1'0", ",", "2'0"]);
        assert_eq!(texts("1'0,2'0", Dialect::Gdb), ["1", "'0,2'", "0"]);
    }

    #[test]
    fn no_text_is_lost_or_makes_it_panic() {
        let pieces = ["R", "\"", "'", "\\", "(", ")", "/", "*", "1", "e", "+", "é", "\u{a0}", "<"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..10).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for dialect in [Dialect::Cxx, Dialect::Gdb] {
                assert_eq!(texts(&text, dialect).concat(), text);
            }
        }
    }
}

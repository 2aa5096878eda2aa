//! The line that the user typed after `vtbl` in a debugger.

const QUOTES: [char; 2] = ['"', '\''];

/// Splits at spaces outside quotes and brackets. Unlike a shell, it keeps an expression's own
/// quotes and backslashes.
pub fn words(line: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in split_outside_nesting(line) {
        if word.is_empty() {
            continue;
        }
        match words.last_mut() {
            // The minus of `p - 16` must not reach the parser of options as a word of its own.
            Some(previous) if starts_with_minus_operator(word) => {
                previous.push(' ');
                previous.push_str(word);
            }
            _ => words.push(unquoted(word).to_owned()),
        }
    }
    words
}

fn split_outside_nesting(line: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut nesting = Nesting::default();
    let mut start = 0;
    for (position, character) in line.char_indices() {
        nesting.advance(character);
        if character.is_whitespace() && nesting.is_outside() {
            parts.push(&line[start..position]);
            start = position + character.len_utf8();
        }
    }
    // A quote or bracket that is never closed takes the rest of the line.
    parts.push(line[start..].trim_end());
    parts
}

/// The quotes and brackets that are open at a place in the line.
#[derive(Default)]
struct Nesting {
    open_quote: Option<char>,
    /// Whether the last character was a backslash that escapes the next.
    is_escaping: bool,
    open_brackets: usize,
}

impl Nesting {
    fn advance(&mut self, character: char) {
        if self.is_escaping {
            self.is_escaping = false;
        } else if let Some(quote) = self.open_quote {
            if character == quote {
                self.open_quote = None;
            }
            self.is_escaping = character == '\\';
        } else {
            match character {
                '"' | '\'' => self.open_quote = Some(character),
                '(' | '[' | '{' => self.open_brackets += 1,
                ')' | ']' | '}' => self.open_brackets = self.open_brackets.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_outside(&self) -> bool {
        self.open_quote.is_none() && self.open_brackets == 0
    }
}

/// Whether a word starts with a minus that is not that of an option, such as `-v` or `--json`.
fn starts_with_minus_operator(word: &str) -> bool {
    let Some(rest) = word.strip_prefix('-') else { return false };
    !rest.starts_with(|next: char| next.is_alphabetic() || next == '-')
}

/// Takes off quotes that enclose the whole word, as those of a path with spaces do.
fn unquoted(word: &str) -> &str {
    for quote in QUOTES {
        if let Some(rest) = word.strip_prefix(quote)
            && let Some(inside) = rest.strip_suffix(quote)
            && !inside.contains(quote)
        {
            return inside;
        }
    }
    word
}

/// Whether the text alone keeps an expression from being evaluated.
pub fn has_side_effects(expression: &str) -> bool {
    super::guard::harmless(expression).is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_keeps_its_quotes_and_a_path_loses_them() {
        assert_eq!(words(r#"-v map["a b"] 'my file'"#), ["-v", r#"map["a b"]"#, "my file"]);
        assert_eq!(words(r#"map["a\" ]"]  next"#), [r#"map["a\" ]"]"#, "next"]);
    }

    #[test]
    fn a_minus_is_no_option() {
        assert_eq!(words("(char *) p - 16 --json"), ["(char *)", "p -", "16", "--json"]);
    }

    #[test]
    fn an_open_bracket_takes_the_rest_of_the_line() {
        assert_eq!(words("a (b c  "), ["a", "(b c"]);
    }
}

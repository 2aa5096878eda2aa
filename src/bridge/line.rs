//! The line that the user typed after `vtbl` in a debugger.

/// Splits at spaces outside quotes and brackets. Unlike a shell, it keeps an expression's own
/// quotes and backslashes.
pub fn words(line: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::<String>::new(), String::new());
    let (mut quote, mut depth, mut is_escaped) = (None, 0usize, false);
    for character in line.chars().chain([' ']) {
        match (character, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', Some(_)) => is_escaped = true,
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            ('"' | '\'', None) => quote = Some(character),
            ('(' | '[' | '{', None) => depth += 1,
            (')' | ']' | '}', None) => depth = depth.saturating_sub(1),
            _ if character.is_whitespace() && depth == 0 => {
                push(&mut words, &std::mem::take(&mut word));
                continue;
            }
            _ => {}
        }
        word.push(character);
    }
    push(&mut words, word.trim_end());
    words
}

fn push(words: &mut Vec<String>, word: &str) {
    let is_operator = word
        .strip_prefix('-')
        .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphabetic() || c == '-'));
    let unquoted = ['"', '\''].iter().find_map(|quote| {
        word.strip_prefix(*quote)?.strip_suffix(*quote).filter(|it| !it.contains(*quote))
    });
    match words.last_mut() {
        _ if word.is_empty() => {}
        // The minus of `p - 16` is no option.
        Some(last) if is_operator => *last += &format!(" {word}"),
        _ => words.push(unquoted.unwrap_or(word).to_owned()),
    }
}

/// Whether evaluating this would assign to something.
pub fn has_side_effects(expression: &str) -> bool {
    let unquoted: String = expression.split(['"', '\'']).step_by(2).collect();
    let comparisons = ["==", "!=", "<=", ">="];
    let plain =
        comparisons.iter().fold(unquoted.clone(), |text, operator| text.replace(operator, " "));
    plain.contains('=')
        || ["++", "--", "<<=", ">>="].iter().any(|operator| unquoted.contains(operator))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_keep_their_own_syntax() {
        assert_eq!(words(r#"-v map["a b"] 'my file'"#), ["-v", r#"map["a b"]"#, "my file"]);
        assert_eq!(words("(char *) p - 16 --json"), ["(char *)", "p -", "16", "--json"]);
        assert!(
            has_side_effects("p++") && has_side_effects("p = 0") && has_side_effects("n >>= 1")
        );
        assert!(!has_side_effects(r#"n == 1 ? m["a=b"] : q"#));
    }
}

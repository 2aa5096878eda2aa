//! A call as it stands in the source, such as `shapes[1]->scale(2)`.

/// The object and the method of a call.
#[derive(Debug, PartialEq, Eq)]
pub struct CallExpression<'a> {
    /// `this`, where the call names none.
    pub object: &'a str,
    pub name: &'a str,
    /// With their parentheses. They may as well be the types of the parameters.
    pub arguments: &'a str,
}

impl<'a> CallExpression<'a> {
    /// `None` if the text has neither a member access nor parentheses at its end.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim().trim_end_matches(';').trim_end();
        let (callee, arguments) = text.split_at(start_of_arguments(text).unwrap_or(text.len()));
        let callee = callee.trim_end();
        let is_in_name = |character: char| character.is_alphanumeric() || "_~:".contains(character);
        let before = callee.trim_end_matches(is_in_name);
        let name = &callee[before.len()..];

        let before = before.trim_end();
        let object = match before.strip_suffix("->").or_else(|| before.strip_suffix('.')) {
            Some(object) => object.trim_end(),
            None if before.is_empty() && !arguments.is_empty() => "this",
            None => return None,
        };
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit());
        (is_name && !object.is_empty()).then_some(Self { object, name, arguments })
    }
}

/// The parenthesis that the one at the end closes.
fn start_of_arguments(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut is_quoted = false;
    for (position, character) in text.strip_suffix(')')?.char_indices().rev() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            ')' => depth += 1,
            '(' if depth == 0 => return Some(position),
            '(' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Option<[&str; 3]> {
        CallExpression::parse(text).map(|call| [call.object, call.name, call.arguments])
    }

    #[test]
    fn the_last_member_is_the_method() {
        assert_eq!(parts("p->area()"), Some(["p", "area", "()"]));
        assert_eq!(parts("a.b[1] -> put(f(x), \")\");"), Some(["a.b[1]", "put", "(f(x), \")\")"]));
        assert_eq!(parts("((Base *) p)->run"), Some(["((Base *) p)", "run", ""]));
        assert_eq!(parts("area()"), Some(["this", "area", "()"]));
    }

    #[test]
    fn an_object_and_a_method_side_by_side_are_no_expression() {
        for text in ["p", "p area", "p put(char)", "a->b area", "p *0x10(%rax)", "a.b 2"] {
            assert_eq!(parts(text), None, "{text}");
        }
    }
}

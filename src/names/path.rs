//! Splitting a qualified name into its scopes.

use super::{OPERATOR, OPERATOR_SIGNS, character_literal_length, is_word_character};

/// Splits a qualified name at each `::` that is outside brackets and outside an operator's name.
pub fn components(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut part_start = 0;
    let mut depth = 0i32;
    // Between parentheses, `<` and `>` may be operators, and need not be counted.
    let mut parentheses = 0i32;
    let mut skip_to = 0;
    for (position, character) in name.char_indices() {
        if position < skip_to {
            continue;
        }
        if let Some(after) = after_operator_keyword(name, position) {
            skip_to = name.len() - after.len() + operator_name_length(after, depth + parentheses);
            continue;
        }
        match character {
            '\'' => skip_to = position + character_literal_length(&name[position..]).unwrap_or(0),
            '(' => parentheses += 1,
            ')' => parentheses -= 1,
            _ if parentheses > 0 => {}
            '<' | '[' | '{' => depth += 1,
            '>' | ']' | '}' => depth -= 1,
            ':' if depth == 0 && name[position..].starts_with("::") => {
                parts.push(&name[part_start..position]);
                part_start = position + "::".len();
                skip_to = part_start;
            }
            _ => {}
        }
    }
    parts.push(&name[part_start..]);
    parts
}

/// A name without its scope, module, template arguments or ABI tags.
pub fn stem(name: &str) -> &str {
    let last = components(name).pop().unwrap_or(name);
    &last[..last.find(['<', '[', '@']).unwrap_or(last.len())]
}

/// What follows, if the keyword `operator` starts at this position as a word of its own.
fn after_operator_keyword(name: &str, position: usize) -> Option<&str> {
    let after = name[position..].strip_prefix(OPERATOR)?;
    let is_in_word =
        name[..position].ends_with(is_word_character) || after.starts_with(is_word_character);
    if is_in_word { None } else { Some(after) }
}

/// How much of the text after `operator` belongs to the name, and so has no brackets or scopes.
fn operator_name_length(after: &str, depth: i32) -> usize {
    let is_conversion = depth == 0 && after.starts_with(' ');
    if is_conversion {
        // Its type may be qualified. Only a local class can follow its parameters.
        after.find("()").unwrap_or(after.len())
    } else {
        after.len() - after.trim_start_matches(OPERATOR_SIGNS).len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_outer_scope_operators_split_a_name() {
        for parts in [
            &["geo", "Box@geo.shapes:boxes<a::B>", "Part"][..],
            &["A<'>'>", "B<':'>"],
            &["A<((1)>(2))>", "f(B<int>)", "C"],
        ] {
            assert_eq!(components(&parts.join("::")), parts);
        }
    }

    #[test]
    fn a_stem_has_no_module() {
        assert_eq!(stem("geo::Box@geo.shapes<int>"), "Box");
    }
}

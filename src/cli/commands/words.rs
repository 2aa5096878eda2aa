//! Telling OBJECT from METHOD among the words of a command.

use crate::names::is_word_character;

/// OBJECT, and the words after it. A cast is a word of its own, yet belongs to the object.
pub(super) fn split_object(words: &[String]) -> (String, &[String]) {
    let casts = (0..words.len()).take_while(|&index| starts_with_cast(&words[index..])).count();
    let (object, rest) = words.split_at(words.len().min(casts + 1));
    (object.join(" "), rest)
}

fn starts_with_cast(words: &[String]) -> bool {
    let [first, rest @ ..] = words else { return false };
    let Some(inside) = first.strip_prefix('(').and_then(|word| word.strip_suffix(')')) else {
        return false;
    };
    if inside.trim_end().ends_with(['*', '&']) {
        return true;
    }
    // `(Alias) p run` casts `p`, and `(p) put(char const*)` does not.
    let is_name = inside.chars().all(|character| is_word_character(character) || character == ':');
    is_name && matches!(rest, [operand, _, ..] if !operand.contains('('))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cast_belongs_to_the_object_and_parentheses_alone_are_none() {
        let cases: [(&[&str], &str); 5] = [
            (&["(Base *)", "p", "run"], "(Base *) p"),
            (&["(Base *)", "(void *)", "p"], "(Base *) (void *) p"),
            (&["(Alias)", "p", "run"], "(Alias) p"),
            (&["(p)", "put(char", "const*)"], "(p)"),
            (&["(*p)", "run"], "(*p)"),
        ];
        for (words, object) in cases {
            let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
            assert_eq!(split_object(&words).0, object);
        }
    }
}

//! Comparing type names that different tools spelt: a demangler, a compiler, a debugger, a person.

use super::{components, is_word_character};

const MAX_DEPTH: usize = 32;
const INTEGER_WORDS: [&str; 7] = ["signed", "unsigned", "short", "long", "int", "char", "__int128"];
const INLINE_NAMESPACES: [&str; 4] = ["__cxx11", "__1", "__ndk1", "_V2"];

/// One text for the common spellings of a name: spacing, `long int`, `1ul`, `const` on either
/// side, and the standard library's inline namespaces make no difference.
pub fn canonical(name: &str) -> String {
    let mut out = String::new();
    // For each open bracket, whether the type being read began with `const`.
    let mut leading_const = vec![false];
    let name = name.replace("{anon}", "(anonymous namespace)");
    let mut tokens = tokens(name.trim().trim_start_matches("::")).into_iter().peekable();
    let push = |out: &mut String, token: &str| {
        if out.ends_with(is_word_character) && token.starts_with(is_word_character) {
            out.push(' ');
        }
        *out += token;
    };
    while let Some(token) = tokens.next() {
        if matches!(token, "," | ">" | ")" | "*" | "&")
            && leading_const.last_mut().is_some_and(std::mem::take)
        {
            push(&mut out, "const");
        }
        match token {
            "class" | "struct" | "enum" | "union" => {}
            "const" if out.is_empty() || out.ends_with(['<', '(', ',']) => {
                leading_const.last_mut().into_iter().for_each(|pending| *pending = true);
            }
            "[" if tokens.peek() == Some(&"abi") => _ = tokens.find(|token| *token == "]"),
            _ if INLINE_NAMESPACES.contains(&token) => _ = tokens.nth(1),
            _ if INTEGER_WORDS.contains(&token) => {
                let mut words = vec![token];
                words.extend(std::iter::from_fn(|| tokens.next_if(|t| INTEGER_WORDS.contains(t))));
                let is_char = words.contains(&"char");
                words.retain(|word| *word != "int" && (is_char || *word != "signed"));
                words.sort_unstable();
                push(&mut out, &if words.is_empty() { "int".into() } else { words.join(" ") });
            }
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
                push(&mut out, token.trim_end_matches(['u', 'U', 'l', 'L']));
            }
            _ => push(&mut out, token),
        }
        match token {
            "<" | "(" => leading_const.push(false),
            ">" | ")" => _ = leading_const.pop(),
            _ => {}
        }
    }
    if leading_const.last() == Some(&true) {
        push(&mut out, "const");
    }
    out
}

fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.extend(Some(token).filter(|_| !first.is_whitespace()));
        rest = after;
    }
    tokens
}

/// False only where no tool could have spelt one class in these two ways.
pub fn may_be_same(left: &str, right: &str) -> bool {
    let [left, right] = [left, right]
        .map(|name| canonical(&name.replace("volatile ", "").replace(" volatile", "")));
    types_may_be_same(&left, &right, 0)
}

fn types_may_be_same(left: &str, right: &str, depth: usize) -> bool {
    if left == right || depth > MAX_DEPTH {
        return true;
    }
    if let (Ok(left), Ok(right)) = (left.parse::<i64>(), right.parse::<i64>()) {
        return left == right;
    }
    let (left_path, right_path) = (components(left), components(right));
    // Lambdas, unnamed types, values and function types have no agreed spelling.
    let is_free_form = |path: &[&str]| {
        let name = path.last().map_or("", |last| template(last).0);
        !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            || name.contains(['(', '[', '{', '$'])
            || name.starts_with("._")
    };
    if is_free_form(&left_path) || is_free_form(&right_path) {
        return true;
    }
    let is_same_part = |left: &str, right: &str| {
        let ((left, left_arguments, left_tail), (right, right_arguments, right_tail)) =
            (template(left), template(right));
        let mut pairs = left_arguments.iter().zip(&right_arguments);
        (left == right && left_tail == right_tail)
            && pairs.all(|(left, right)| types_may_be_same(left, right, depth + 1))
    };
    // Tools leave out an enclosing function or an inline namespace, or write `std::string`.
    let mut paths = [left_path, right_path];
    paths
        .iter_mut()
        .for_each(|path| path.retain(|part| !part.contains(')') || part.ends_with('>')));
    paths.sort_by_key(Vec::len);
    let is_alias = |name: &str| name.contains("std::") && !name.contains('<');
    let (mut short, mut long) = (paths[0].iter().rev(), paths[1].iter().rev());
    let is_alike = short.next().zip(long.next()).is_none_or(|(a, b)| is_same_part(a, b))
        && short.all(|part| long.any(|other| is_same_part(part, other)));
    is_alike
        || [(left, right), (right, left)]
            .iter()
            .any(|(a, b)| is_alias(a) && b.contains("std::basic_"))
}

/// `Map<K,V>*` as `Map`, its arguments, and `*`.
fn template(part: &str) -> (&str, Vec<&str>, &str) {
    let Some((name, rest)) = part.split_once('<') else { return (part, Vec::new(), "") };
    let (inside, tail) = rest.rsplit_once('>').unwrap_or((rest, ""));
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from("<([{".contains(character)) - i32::from(">)]}".contains(character));
        depth == 0 && character == ','
    };
    (name, inside.split(is_separator).filter(|argument| !argument.is_empty()).collect(), tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_type_agree() {
        for (left, right) in [
            ("A<long unsigned int, 3>", "A<unsigned long,3ul >"),
            ("A<const B<int>*>", "A<B<int> const*>"),
            ("std::__cxx11::list<const char>", "std::list<char const>"),
            ("A[abi:v2]", "struct A"),
        ] {
            assert_eq!(canonical(left), canonical(right));
        }
        for (left, right) in [
            ("A<(Colour)1>", "A<Colour::Red>"),
            ("A<(char)97>", "A<'a'>"),
            ("make(int)::Local", "Local"),
            (
                "A<int const volatile, unsigned __int128>",
                "A<const volatile int, __int128 unsigned>",
            ),
            ("std::vector<int, std::allocator<int> >", "std::vector<int>"),
            ("A<main::{lambda()#1}>", "A<(lambda at a.cpp:3:4)>"),
            ("A<std::basic_string<char> >", "A<std::string>"),
        ] {
            assert!(may_be_same(left, right), "{left}");
        }
    }

    #[test]
    fn different_types_differ() {
        for (left, right) in
            [("A<int>", "A<long>"), ("A<1>", "A<2u>"), ("a::X", "b::X"), ("A", "B")]
        {
            assert!(!may_be_same(left, right), "{left}");
        }
    }
}

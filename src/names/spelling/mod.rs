//! Comparing type names that different tools spelt: a demangler, a compiler, a debugger, a person.

mod canonical;
mod tokens;
mod values;

pub use canonical::canonical;

use super::{components, is_word_character};

/// Template arguments that are nested deeper than this are taken to agree.
const MAX_DEPTH: usize = 32;

/// False only where no tool could have spelt one class in these two ways.
pub fn may_be_same(left: &str, right: &str) -> bool {
    if looks_mangled(left) || looks_mangled(right) {
        return true;
    }
    // Tools put `volatile` on either side of a type and of its `const`.
    let spelling = |name: &str| canonical(&name.replace("volatile ", "").replace(" volatile", ""));
    types_may_be_same(&spelling(left), &spelling(right), 0)
}

/// Whether this may be a name that could not be demangled, and so may be any class's.
///
/// Such a name is one word. It starts with an identifier's length, or else it has one inside and
/// has the shape of a nested or a local name (Itanium ABI 5.1.5 and 5.1.6).
fn looks_mangled(name: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let is_one_word =
        name.chars().all(|character| is_word_character(character) || character == '.');
    if !is_one_word || !name.contains(is_digit) {
        return false;
    }

    let is_symbol = name.strip_prefix('_').is_some_and(|rest| rest.starts_with('Z'));
    let is_nested_or_template = name.starts_with(['N', 'S', 'W', 'L']) && name.ends_with('E');
    let starts_entity = |first: char| is_digit(first) || matches!(first, 'N' | 'U' | 'd');
    let is_local = name.starts_with('Z')
        && name.split('E').skip(1).any(|entity| entity.starts_with(starts_entity));
    name.starts_with(is_digit) || is_symbol || is_nested_or_template || is_local
}

fn types_may_be_same(left: &str, right: &str, depth: usize) -> bool {
    if left == right || depth > MAX_DEPTH {
        return true;
    }
    if let (Ok(left), Ok(right)) = (left.parse::<i64>(), right.parse::<i64>()) {
        return left == right;
    }
    let left_path = components(left);
    let right_path = components(right);
    has_no_agreed_spelling(&left_path)
        || has_no_agreed_spelling(&right_path)
        || paths_may_be_same(left_path, right_path, depth)
        || may_be_alias_of(left, right)
        || may_be_alias_of(right, left)
}

/// Each tool has its own way with lambdas, unnamed types, values and function types.
fn has_no_agreed_spelling(path: &[&str]) -> bool {
    let name = path.last().map_or("", |last| Part::parse(last).name);
    let starts_like_identifier =
        name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    !starts_like_identifier || name.contains(['(', '[', '{', '$'])
}

/// Some tools write `std::string` for what others spell out.
fn may_be_alias_of(alias: &str, spelt_out: &str) -> bool {
    alias.contains("std::") && !alias.contains('<') && spelt_out.contains("std::basic_")
}

/// Tools leave out an enclosing function or an inline namespace. So the names must agree, and the
/// shorter path's scopes must all be in the longer one, in order.
fn paths_may_be_same<'a>(left: Vec<&'a str>, right: Vec<&'a str>, depth: usize) -> bool {
    let mut paths = [left, right];
    for path in &mut paths {
        path.retain(|part| !is_function(part));
    }
    paths.sort_by_key(Vec::len);
    let [mut shorter, mut longer] = paths.map(|path| path.into_iter().rev().map(Part::parse));

    if let (Some(name), Some(other)) = (shorter.next(), longer.next())
        && !name.may_be_same(&other, depth)
    {
        return false;
    }
    shorter.all(|scope| longer.any(|other| scope.may_be_same(&other, depth)))
}

/// A template's arguments may have parentheses too.
fn is_function(part: &str) -> bool {
    part.contains(')') && !part.ends_with('>')
}

/// One component of a name, such as `Map<K,V>*`.
struct Part<'a> {
    name: &'a str,
    arguments: Vec<&'a str>,
    /// What follows the arguments.
    tail: &'a str,
}

impl<'a> Part<'a> {
    fn parse(text: &'a str) -> Self {
        let Some((name, rest)) = text.split_once('<') else {
            return Self { name: text, arguments: Vec::new(), tail: "" };
        };
        let (inside, tail) = rest.rsplit_once('>').unwrap_or((rest, ""));
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '<' | '(' | '[' | '{' => depth += 1,
                '>' | ')' | ']' | '}' => depth -= 1,
                _ => {}
            }
            depth == 0 && character == ','
        };
        let arguments =
            inside.split(is_separator).filter(|argument| !argument.is_empty()).collect();
        Self { name, arguments, tail }
    }

    /// Some tools leave out default arguments, so only those that both have are compared.
    fn may_be_same(&self, other: &Self, depth: usize) -> bool {
        let mut pairs = self.arguments.iter().zip(&other.arguments);
        self.name == other.name
            && self.tail == other.tail
            && pairs.all(|(left, right)| types_may_be_same(left, right, depth + 1))
    }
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
            ("geo::Shape@geo.shapes::Part", "geo::Shape::Part"),
            ("Box@lib:part<Item@lib const*>", "Box<const Item *>"),
            ("A<(char)120, (char)62, (char)39>", r"A<'x', '>', '\''>"),
            ("A<(char)-56, (char)10>", r"A<'\37777777710', '\012'>"),
            ("A<(char)-56, (char)10>", r"A<'\xc8', '\n'>"),
            ("A<(unsigned char)200, (wchar_t)233>", r"A<(unsigned char)'\xc8', L'\u00e9'>"),
            ("A<(char)120>", "A<(char)'x'>"),
            ("A<, int, , char>", "A<int, char>"),
            ("A<true, false>", "A<(bool)1, (bool)0>"),
            (
                "f(float _Complex, long double _Complex)",
                "f(complex float, __complex__ long double)",
            ),
            ("A<double _Complex const*>", "A<const _Complex double *>"),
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
    fn canonical_spellings_keep_types_apart() {
        for (left, right) in [
            ("A<'x'>", "A<'y'>"),
            ("A<'x'>", "A<L'x'>"),
            ("A<'1'>", "A<(char)1>"),
            ("A<complex float>", "A<float>"),
            ("A<complex>", "A<_Complex>"),
            ("A<long double>", "A<double>"),
            ("A<signed char>", "A<char>"),
        ] {
            assert_ne!(canonical(left), canonical(right));
        }
    }

    #[test]
    fn a_mangled_name_may_be_any_class() {
        for mangled in ["3BoxIXzzEE", "N3geo3BoxIXzzEEE", "St3BoxIXzzEE", "Z1fIXzzEEvvE5Local"] {
            assert!(may_be_same(mangled, "Shape") && may_be_same("Shape", mangled), "{mangled}");
        }
        for name in ["Node3Entry", "Zone2Entry", "Stage2", "NONE"] {
            assert!(!may_be_same(name, "Shape"), "{name} is not mangled");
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

//! Shortening C++ names for reading.

use super::defaults::without_defaults;
use super::{
    ANONYMOUS_NAMESPACE, INLINE_NAMESPACES, OPERATOR, OPERATOR_SIGNS, SHORT_ANONYMOUS_NAMESPACE,
    is_word_character,
};

/// The standard libraries' ABI tags, which nobody writes.
const STANDARD_TAGS: [&str; 2] = ["[abi:cxx11]", "[abi:v15]"];

/// `std::basic_string<char>` is `std::string`, and with `wchar_t` it is `std::wstring`.
const BASIC: &str = "std::basic_";
const ALIASES: [(&str, &str); 2] = [("<char>", "std::"), ("<wchar_t>", "std::w")];

const ELLIPSIS: &str = "...";

#[derive(Clone, Copy, PartialEq, Eq)]
struct Brackets {
    open: char,
    close: char,
}

const ARGUMENTS: Brackets = Brackets { open: '<', close: '>' };
const PARAMETERS: Brackets = Brackets { open: '(', close: ')' };

/// Standard names as people write them. While the result is wider than `width`, template
/// arguments go, innermost first, and then parameters. The name itself is never cut, and an
/// ellipsis stands wherever something is, so that the result never reads as another type.
pub fn shorten(full: &str, width: usize) -> String {
    let cuts: [&dyn Fn(&str) -> String; 5] = [
        &|name| elided(name, ARGUMENTS, 3, 0),
        &without_inner_scopes,
        &|name| elided(name, ARGUMENTS, 2, 0),
        &|name| with_arguments_cut_to(name, width),
        &|name| elided(name, PARAMETERS, 1, 0),
    ];
    let mut name = as_people_write(full);
    for cut in cuts {
        if name.chars().count() <= width {
            break;
        }
        name = cut(&name);
    }
    name
}

fn as_people_write(full: &str) -> String {
    let mut name = full.to_owned();
    for tag in STANDARD_TAGS {
        name = name.replace(tag, "");
    }
    for namespace in INLINE_NAMESPACES {
        if name.contains(namespace) {
            name = name.replace(&format!("::{namespace}::"), "::");
        }
    }
    name = name.replace(ANONYMOUS_NAMESPACE, SHORT_ANONYMOUS_NAMESPACE).replace(" >", ">");
    name = without_defaults(&name);

    for (argument, alias_prefix) in ALIASES {
        while let Some((start, stem)) = find_basic_template(&name, argument) {
            let end = start + BASIC.len() + stem.len() + argument.len();
            name.replace_range(start..end, &format!("{alias_prefix}{stem}"));
        }
    }
    name
}

/// The position and the STEM of the first `std::basic_STEM` that has this argument list.
fn find_basic_template(name: &str, argument: &str) -> Option<(usize, String)> {
    name.match_indices(BASIC).find_map(|(start, _)| {
        if name[..start].ends_with(|last| is_word_character(last) || last == ':') {
            return None;
        }
        let rest = &name[start + BASIC.len()..];
        let stem_length =
            rest.find(|character: char| !character.is_ascii_lowercase() && character != '_')?;
        let (stem, after) = rest.split_at(stem_length);
        after.starts_with(argument).then(|| (start, stem.to_owned()))
    })
}

/// Puts an ellipsis for the scopes of template arguments and parameters, where that is shorter.
fn without_inner_scopes(name: &str) -> String {
    let is_in_path = |character| is_word_character(character) || character == ':';
    let mut out = String::new();
    let mut depth = 0;
    for piece in name.split_inclusive(|character| !is_in_path(character)) {
        // What follows the `::` of `A::*` is no name.
        match piece.rsplit_once("::") {
            Some((scope, last))
                if depth > 0
                    && scope.len() > ELLIPSIS.len()
                    && scope.starts_with(is_word_character)
                    && last.starts_with(is_word_character) =>
            {
                out += &format!("{ELLIPSIS}::{last}");
            }
            _ => out += piece,
        }
        depth += i32::from(piece.ends_with(['<', '('])) - i32::from(piece.ends_with(['>', ')']));
    }
    out
}

/// Keeps as much of the first template argument as there is room for.
fn with_arguments_cut_to(name: &str, width: usize) -> String {
    let least = elided(name, ARGUMENTS, 1, 0).chars().count();
    elided(name, ARGUMENTS, 1, width.saturating_sub(least))
}

/// Replaces what stands `depth` or more brackets deep with an ellipsis. Up to `spare` characters
/// of the first such stretch stay, up to its first inner bracket.
fn elided(name: &str, brackets: Brackets, depth: usize, mut spare: usize) -> String {
    let mut out = String::new();
    let mut level = 0;
    let mut is_cutting = false;
    for (position, character) in name.char_indices() {
        let is_in_operator = brackets == ARGUMENTS
            && name[..position].trim_end_matches(OPERATOR_SIGNS).ends_with(OPERATOR);

        if character == brackets.close && !is_in_operator && level > 0 {
            if level == depth {
                if is_cutting {
                    out += ELLIPSIS;
                }
                is_cutting = false;
                spare = 0;
            }
            level -= 1;
        }

        let is_deep = level >= depth;
        if is_deep && (spare == 0 || character == brackets.open) {
            is_cutting = true;
        }
        if !is_cutting {
            out.push(character);
            if is_deep {
                spare -= 1;
            }
        }

        if character == brackets.open && !is_in_operator {
            level += 1;
        }
    }
    // Brackets that do not match were no brackets, so nothing may be cut by them.
    if level == 0 { out } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn standard_names_read_as_people_write_them() {
        let string =
            "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let map = format!(
            "std::map<{string}, int, std::less<{string} >, std::allocator<std::pair<{string} \
             const, int> > >"
        );
        assert_eq!(
            shorten(&format!("A::put({map} const&)"), 99),
            "A::put(std::map<std::string, int> const&)"
        );
        assert_eq!(
            shorten("std::__1::basic_ios<wchar_t, std::__1::char_traits<wchar_t> >", 99),
            "std::wios"
        );
        assert_eq!(
            shorten("Mine<int, std::allocator<int> >", 99),
            "Mine<int, std::allocator<int>>"
        );
    }

    #[test]
    fn shortening_never_names_another_type() {
        for name in [
            "std::set<int, std::less<long>>",
            "std::set<int, std::less<void>>",
            "std::set<int, std::equal_to<int>>",
            "std::vector<int, std::allocator<char>>",
            "std::variant<int, std::allocator<int>>",
            "std::map<int, std::less<int>>",
            "std::_Tuple_impl<0ul, int, std::allocator<void>>",
            "std::unique_ptr<Circle, std::default_delete<Shape>>",
            "mystd::vector<int, std::allocator<int>>",
            "mystd::basic_string<char>",
            "proto_V2::Message",
        ] {
            assert_eq!(shorten(name, 99), name);
        }
        assert_eq!(shorten("Box<int Server::*>", 17), "Box<int Serve...>");
    }

    #[test]
    fn control_blocks_lose_what_make_shared_chooses() {
        let block = "std::_Sp_counted_ptr_inplace<A, std::allocator<void>, \
                     (__gnu_cxx::_Lock_policy)2>";
        assert_eq!(shorten(block, 99), "std::_Sp_counted_ptr_inplace<A>");
    }

    #[test]
    fn long_names_lose_arguments_before_parameters() {
        let name = "Outer<Inner<LongArgument> >::operator<<(Parameter const&)";
        assert_eq!(shorten(name, 50), "Outer<Inner<...>>::operator<<(Parameter const&)");
        assert_eq!(shorten("Box<network::tcp::Socket, int>", 25), "Box<...::Socket, int>");
        assert_eq!(shorten("box::Box<Socket, LongPolicy>", 23), "box::Box<Socket, Lo...>");
        assert_eq!(shorten(name, 10), "Outer<...>::operator<<(...)");
    }
}

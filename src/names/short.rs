//! Shortening C++ names for reading.

use super::{
    ANONYMOUS_NAMESPACE, OPERATOR, OPERATOR_SIGNS, SHORT_ANONYMOUS_NAMESPACE, is_word_character,
};

/// Inline namespaces and ABI tags, which nobody writes.
const NOISE: [&str; 6] = ["__cxx11::", "__1::", "__ndk1::", "_V2::", "[abi:cxx11]", "[abi:v15]"];

/// Trailing arguments of a standard template that are nearly always its defaults.
const DEFAULTS: [&str; 7] = [
    "std::allocator<",
    "std::char_traits<",
    "std::default_delete<",
    "std::less<",
    "std::hash<",
    "std::equal_to<",
    "(__gnu_cxx::_Lock_policy)2",
];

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
/// arguments go, innermost first, and then parameters. The name itself is never cut.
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
    for noise in NOISE {
        name = name.replace(noise, "");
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
        let rest = &name[start + BASIC.len()..];
        let stem_length =
            rest.find(|character: char| !character.is_ascii_lowercase() && character != '_')?;
        let (stem, after) = rest.split_at(stem_length);
        after.starts_with(argument).then(|| (start, stem.to_owned()))
    })
}

/// A list of template arguments that has not ended yet.
struct OpenList {
    may_have_defaults: bool,
    /// Their positions in the output.
    commas: Vec<usize>,
}

fn without_defaults(name: &str) -> String {
    let mut out = String::new();
    let mut open_lists: Vec<OpenList> = Vec::new();
    for character in name.chars() {
        match character {
            '<' => open_lists.push(OpenList {
                may_have_defaults: ends_in_template_with_defaults(&out),
                commas: Vec::new(),
            }),
            ',' => {
                if let Some(list) = open_lists.last_mut() {
                    list.commas.push(out.len());
                }
            }
            '>' => {
                if let Some(list) = open_lists.pop()
                    && list.may_have_defaults
                {
                    drop_trailing_defaults(&mut out, &list.commas);
                }
            }
            _ => {}
        }
        out.push(character);
    }
    out
}

/// A tuple or a pair may well hold an allocator or a comparison as a value.
fn ends_in_template_with_defaults(text: &str) -> bool {
    let is_in_name =
        |character: char| character.is_alphanumeric() || matches!(character, '_' | ':');
    let template = &text[text.trim_end_matches(is_in_name).len()..];
    template.starts_with("std::") && !template.contains("tuple") && !template.contains("pair")
}

fn drop_trailing_defaults(text: &mut String, commas: &[usize]) {
    for &comma in commas.iter().rev() {
        let argument = text[comma + 1..].trim_start();
        if !DEFAULTS.iter().any(|default| argument.starts_with(default)) {
            break;
        }
        text.truncate(comma);
    }
}

/// Drops the namespaces of template arguments and parameters, other than `std`.
fn without_inner_scopes(name: &str) -> String {
    let mut out = String::new();
    let mut depth = 0;
    for character in name.chars() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
        if character == ':'
            && depth > 0
            && let Some(start) = start_of_droppable_scope(&out)
        {
            out.truncate(start);
        } else {
            out.push(character);
        }
    }
    out
}

/// For a text that ends in a word and the first colon of a `::`, where that word starts.
fn start_of_droppable_scope(text: &str) -> Option<usize> {
    let scope = text.strip_suffix(':').filter(|scope| !scope.ends_with("std"))?;
    let start = scope.trim_end_matches(is_word_character).len();
    (start < scope.len()).then_some(start)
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
    fn long_names_lose_arguments_before_parameters() {
        let name = "Outer<Inner<LongArgument> >::operator<<(Parameter const&)";
        assert_eq!(shorten(name, 50), "Outer<Inner<...>>::operator<<(Parameter const&)");
        assert_eq!(shorten("box::Box<net::Socket, net::Policy>", 23), "box::Box<Socket, Po...>");
        assert_eq!(shorten(name, 10), "Outer<...>::operator<<(...)");
    }
}

//! Shortening C++ names for reading.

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

/// Standard names as people write them. While the result is wider than `width`, template
/// arguments go, innermost first, and then parameters. The name itself is never cut.
pub fn shorten(full: &str, width: usize) -> String {
    let mut name = NOISE.iter().fold(full.to_owned(), |name, noise| name.replace(noise, ""));
    name = without_defaults(&name.replace("(anonymous namespace)", "{anon}").replace(" >", ">"));
    for (character, prefix) in [("<char>", "std::"), ("<wchar_t>", "std::w")] {
        while let Some((start, stem)) = standard_alias(&name, character) {
            let end = start + "std::basic_".len() + stem.len() + character.len();
            name.replace_range(start..end, &format!("{prefix}{stem}"));
        }
    }
    let mut cut = |shorter: &dyn Fn(&str) -> String| {
        if name.chars().count() > width {
            name = shorter(&name);
        }
    };
    cut(&|name| elided(name, '<', '>', 3, 0));
    cut(&without_inner_scopes);
    cut(&|name| elided(name, '<', '>', 2, 0));
    cut(&|name| {
        elided(
            name,
            '<',
            '>',
            1,
            width.saturating_sub(elided(name, '<', '>', 1, 0).chars().count()),
        )
    });
    cut(&|name| elided(name, '(', ')', 1, 0));
    name
}

/// Drops the namespaces of template arguments and parameters, other than `std`.
fn without_inner_scopes(name: &str) -> String {
    let (mut out, mut depth) = (String::new(), 0);
    for character in name.chars() {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        let scope = out
            .strip_suffix(':')
            .filter(|it| character == ':' && depth > 0 && !it.ends_with("std"));
        match scope
            .map(|it| it.trim_end_matches(super::is_word_character).len())
            .filter(|at| *at < out.len() - 1)
        {
            Some(start) => out.truncate(start),
            None => out.push(character),
        }
    }
    out
}

/// Finds `std::basic_STEM<char>`.
fn standard_alias(name: &str, character: &str) -> Option<(usize, String)> {
    name.match_indices("std::basic_").find_map(|(start, prefix)| {
        let rest = &name[start + prefix.len()..];
        let stem = &rest[..rest.find(|c: char| !c.is_ascii_lowercase() && c != '_')?];
        rest[stem.len()..].starts_with(character).then(|| (start, stem.to_owned()))
    })
}

fn without_defaults(name: &str) -> String {
    let mut out = String::new();
    // For each open argument list: whether it is a standard template's, and where its commas are.
    let mut open: Vec<(bool, Vec<usize>)> = Vec::new();
    for character in name.chars() {
        match character {
            '<' => {
                let start = out
                    .rfind(|c: char| !c.is_alphanumeric() && c != '_' && c != ':')
                    .map_or(0, |at| at + 1);
                open.push((
                    out.get(start..).is_some_and(|template| {
                        template.starts_with("std::")
                            && !template.contains("tuple")
                            && !template.contains("pair")
                    }),
                    Vec::new(),
                ));
            }
            ',' => open.last_mut().into_iter().for_each(|(_, commas)| commas.push(out.len())),
            '>' => {
                for comma in open
                    .pop()
                    .filter(|(is_standard, _)| *is_standard)
                    .into_iter()
                    .flat_map(|(_, commas)| commas)
                    .rev()
                {
                    if !DEFAULTS
                        .iter()
                        .any(|default| out[comma + 1..].trim_start().starts_with(default))
                    {
                        break;
                    }
                    out.truncate(comma);
                }
            }
            _ => {}
        }
        out.push(character);
    }
    out
}

/// Replaces what stands `depth` or more brackets deep with an ellipsis. Up to `spare` characters
/// of the first such stretch stay, up to its first inner bracket.
fn elided(name: &str, open: char, close: char, depth: usize, mut spare: usize) -> String {
    let (mut out, mut level, mut is_cut) = (String::new(), 0, false);
    for (at, character) in name.char_indices() {
        let is_operator =
            open == '<' && name[..at].trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        if character == close && !is_operator && level > 0 {
            if level == depth {
                out += if std::mem::take(&mut is_cut) { "..." } else { "" };
                spare = 0;
            }
            level -= 1;
        }
        is_cut |= level >= depth && (spare == 0 || character == open);
        if !is_cut {
            out.push(character);
            spare -= usize::from(level >= depth);
        }
        level += usize::from(character == open && !is_operator);
    }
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

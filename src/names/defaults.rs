//! Leaving out the arguments of standard templates that are their defaults.

use super::is_word_character;

/// What a template's parameter is unless the programmer says otherwise.
#[derive(Clone, Copy)]
enum Usual {
    /// There is no default.
    Required,
    /// This template, applied to the first argument.
    OfFirst(&'static str),
    /// A map's allocator.
    PairAllocator,
    /// What the library passes on to its own templates, such as the control block of a
    /// `shared_ptr`, when the programmer chose no allocator, deleter or locking.
    PassedOn,
}

use Usual::*;

const ALLOCATOR: Usual = OfFirst("allocator");
const TRAITS: Usual = OfFirst("char_traits");
const LESS: Usual = OfFirst("less");
const HASH: Usual = OfFirst("hash");
const EQUAL: Usual = OfFirst("equal_to");
const ATOMIC_LOCKING: &str = "(__gnu_cxx::_Lock_policy)2";

/// The parameters after the first, for a template in `std`.
fn later_parameters(template: &str) -> &'static [Usual] {
    match template {
        "vector" | "deque" | "list" | "forward_list" => &[ALLOCATOR],
        "set" | "multiset" => &[LESS, ALLOCATOR],
        "map" | "multimap" => &[Required, LESS, PairAllocator],
        "unordered_set" | "unordered_multiset" => &[HASH, EQUAL, ALLOCATOR],
        "unordered_map" | "unordered_multimap" => &[Required, HASH, EQUAL, PairAllocator],
        "priority_queue" => &[Required, LESS],
        "unique_ptr" => &[OfFirst("default_delete")],
        "istreambuf_iterator" | "ostreambuf_iterator" => &[TRAITS],
        // A tuple's parts may well hold an allocator as a value.
        _ if template.contains("::") || template.to_lowercase().contains("tuple") => &[],
        _ if template.starts_with('_') => &[PassedOn; 3],
        // Strings and streams.
        _ if template.starts_with("basic_") => &[TRAITS, ALLOCATOR],
        _ => &[],
    }
}

impl Usual {
    /// Whether `argument` is the default, in a list that starts with `earlier`.
    fn is(self, argument: &str, earlier: &[&str]) -> bool {
        let first = earlier[0];
        let pointee = first.strip_suffix('*').unwrap_or(first);
        match self {
            Required => false,
            OfFirst(template) => argument_of(template, argument) == Some(first),
            PairAllocator => {
                let key = first.strip_suffix(" const").unwrap_or(first);
                argument == format!("std::allocator<std::pair<{key} const, {}>>", earlier[1])
            }
            PassedOn => {
                let allocated = argument_of("allocator", argument);
                allocated.is_some_and(|allocated| allocated == "void" || allocated == pointee)
                    || argument_of("default_delete", argument) == Some(pointee)
                    || argument == ATOMIC_LOCKING
            }
        }
    }
}

/// `T`, if the text is `std::TEMPLATE<T>`.
fn argument_of<'a>(template: &str, text: &'a str) -> Option<&'a str> {
    text.strip_prefix("std::")?.strip_prefix(template)?.strip_prefix('<')?.strip_suffix('>')
}

/// A list in brackets that has not ended yet.
struct OpenList {
    later_parameters: &'static [Usual],
    /// The positions in the output of its bracket and of its commas.
    separators: Vec<usize>,
}

/// The name must have no inline namespaces, and no spaces between closing brackets.
pub(super) fn without_defaults(name: &str) -> String {
    let mut out = String::new();
    let mut open_lists: Vec<OpenList> = Vec::new();
    for character in name.chars() {
        match character {
            '<' | '(' => {
                let template = if character == '<' { standard_name_at_end(&out) } else { None };
                let later_parameters = template.map(later_parameters).unwrap_or_default();
                open_lists.push(OpenList { later_parameters, separators: vec![out.len()] });
            }
            ',' => {
                if let Some(list) = open_lists.last_mut() {
                    list.separators.push(out.len());
                }
            }
            '>' | ')' => {
                if let Some(list) = open_lists.pop() {
                    out.truncate(list.end_without_defaults(&out));
                }
            }
            _ => {}
        }
        out.push(character);
    }
    out
}

/// `vector`, for a text that ends in `std::vector`.
fn standard_name_at_end(text: &str) -> Option<&str> {
    let is_in_name = |character| is_word_character(character) || character == ':';
    text[text.trim_end_matches(is_in_name).len()..].strip_prefix("std::")
}

impl OpenList {
    /// Where to cut a text that ends in the list's last argument.
    fn end_without_defaults(&self, text: &str) -> usize {
        let mut end = text.len();
        if self.separators.len() > 1 + self.later_parameters.len() {
            return end;
        }

        let ends = self.separators[1..].iter().copied().chain([end]);
        let spans = self.separators.iter().zip(ends);
        let arguments: Vec<_> = spans.map(|(start, end)| text[start + 1..end].trim()).collect();
        for index in (1..arguments.len()).rev() {
            if !self.later_parameters[index - 1].is(arguments[index], &arguments[..index]) {
                break;
            }
            end = self.separators[index];
        }
        end
    }
}

//! Respelling a compiler's name for a type as c++filt would, where the text alone tells how.
//!
//! A number among a template's arguments stays as it is, since its suffix depends on its type.

use crate::names::is_word_character;

/// g++'s names of integer types, and c++filt's. None is the start of a later one.
const INTEGER_TYPES: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long long int", "long long"),
    ("long unsigned int", "unsigned long"),
    ("long int", "long"),
    ("short unsigned int", "unsigned short"),
    ("short int", "short"),
    ("__int128 unsigned", "unsigned __int128"),
];

/// Qualifiers that compilers write before a type, and how c++filt writes them after it.
const QUALIFIERS: [(&str, &str); 3] =
    [("const volatile ", " const volatile"), ("const ", " const"), ("volatile ", " volatile")];

const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// Qualifiers that wait for the end of their type.
struct Pending {
    /// How many template argument lists are open around the type.
    depth: usize,
    text: &'static str,
}

/// Takes the name of a base type or of a class, without its scope.
pub(super) fn as_demangled(name: String) -> String {
    if !name.contains([' ', '<']) {
        return name;
    }
    let mut speller =
        Respeller { rest: &name, spelt: String::new(), depth: 0, pending: Vec::new() };
    while !speller.rest.is_empty() {
        speller.step();
    }
    // Brackets that do not match belong to an expression or an operator, which is not understood.
    if speller.pending.is_empty() && speller.depth == 0 { speller.spelt } else { name }
}

struct Respeller<'a> {
    rest: &'a str,
    spelt: String,
    depth: usize,
    pending: Vec<Pending>,
}

impl Respeller<'_> {
    fn step(&mut self) {
        let starts_argument = self.spelt.trim_end().ends_with(['<', ',', '(']);
        if self.take(ANONYMOUS_NAMESPACE) {
            self.spelt += ANONYMOUS_NAMESPACE;
        } else if starts_argument
            && let Some((_, text)) = QUALIFIERS.iter().find(|(before, _)| self.take(before))
        {
            self.pending.push(Pending { depth: self.depth, text });
        } else if starts_argument && let Some(value) = self.take_character() {
            self.spelt += &format!("(char){value}");
        } else if !self.spelt.ends_with(is_word_character)
            && let Some((_, name)) = INTEGER_TYPES.iter().find(|(words, _)| self.take_words(words))
        {
            self.spelt += name;
        } else {
            self.copy_one();
        }
    }

    fn take(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    fn take_words(&mut self, words: &str) -> bool {
        let after = self.rest.strip_prefix(words);
        after.is_some_and(|after| !after.starts_with(is_word_character)) && self.take(words)
    }

    /// The value of a literal such as `'x'`, `'\''` or g++'s `'\012'`.
    fn take_character(&mut self) -> Option<i32> {
        const OCTAL: u32 = 8;
        let (value, rest) = match self.rest.strip_prefix('\'')?.as_bytes() {
            [b'\\', quoted @ (b'\'' | b'\\' | b'"'), b'\'', ..] => {
                (i32::from(*quoted), &self.rest[r"'\''".len()..])
            }
            [b'\\', ..] => {
                let (digits, rest) = self.rest[r"'\".len()..].split_once('\'')?;
                // g++ widens a negative one to 32 bits. Any other escape is left as it is.
                (u32::from_str_radix(digits, OCTAL).ok()? as i32, rest)
            }
            [plain, b'\'', ..] => (i32::from(*plain), &self.rest["'x'".len()..]),
            _ => return None,
        };
        self.rest = rest;
        Some(value)
    }

    fn copy_one(&mut self) {
        let mut characters = self.rest.chars();
        let Some(character) = characters.next() else { return };

        let declarator = self.rest.trim_start_matches(' ');
        let ends_type = declarator.starts_with(['*', '&', ',', '>', ')', '[', '('])
            || (character == ' ' && is_member_pointer(declarator));
        if ends_type && let Some(pending) = self.pending.pop_if(|last| last.depth == self.depth) {
            self.spelt += pending.text;
            // Only two closing brackets in a row have a space between them.
            if declarator.starts_with('>') {
                self.rest = declarator;
                return;
            }
        }

        self.rest = characters.as_str();
        match character {
            '<' => self.depth += 1,
            '>' => self.depth = self.depth.saturating_sub(1),
            // clang writes `char *`.
            ' ' if self.rest.starts_with(['*', '&']) => return,
            _ => {}
        }
        self.spelt.push(character);
    }
}

/// Whether this starts with `Class::*`, and not with a further word of a type such as `long long`.
fn is_member_pointer(text: &str) -> bool {
    let first_word = text.split(|character| !is_word_character(character)).next();
    let after = &text[first_word.map_or(0, str::len)..];
    after.starts_with([':', '<'])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The left sides are from g++ 12 and clang 19, and the right ones from c++filt.
    #[test]
    fn names_are_spelt_as_by_the_demangler() {
        for (recorded, demangled) in [
            ("long unsigned int", "unsigned long"),
            ("long double", "long double"),
            ("B<short int, __int128 unsigned>", "B<short, unsigned __int128>"),
            ("B<long long unsigned int const volatile*>", "B<unsigned long long const volatile*>"),
            ("B<const volatile unsigned long long *>", "B<unsigned long long const volatile*>"),
            ("B<const B<const int> >", "B<B<int const> const>"),
            ("B<const int B<int>::*>", "B<int const B<int>::*>"),
            (
                "B<void (*)(const (anonymous namespace)::B<long int>&)>",
                "B<void (*)((anonymous namespace)::B<long> const&)>",
            ),
            ("H<'x', '>'>", "H<(char)120, (char)62>"),
            (r"H<'\'', '\012', '\37777777775'>", "H<(char)39, (char)10, (char)-3>"),
        ] {
            assert_eq!(as_demangled(recorded.into()), demangled);
        }
    }

    #[test]
    fn what_is_not_understood_stays() {
        for name in ["C<3>", "W<L'x'>", "B<belong int>", "B<const int", "H<'é'>", "H<'"] {
            assert_eq!(as_demangled(name.into()), name);
        }
    }
}

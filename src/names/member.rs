//! Taking a member function's name apart.

use super::is_word_character;
use super::spelling::canonical;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Constructor,
    /// D1, or the D2 that compilers put in its place where they are the same.
    CompleteDestructor,
    DeletingDestructor,
}

/// A function in a class or a namespace; its name alone does not tell which.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberName {
    /// Such as `Pipe::write(int) const`.
    pub full: String,
    scope_end: usize,
    parameters_at: usize,
    pub special: Option<Special>,
}

impl MemberName {
    pub fn parse(full: String) -> Option<Self> {
        let (mut depth, close) = (0, full.rfind(')')?);
        if full[close..].contains(['[', ':']) {
            return None;
        }
        let parameters_at = full[..=close].rfind(|character| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            depth == 0
        })?;
        let path = components(&full[..parameters_at]);
        let [.., class, name] = path[..] else { return None };
        let special = match name.starts_with('~') {
            true => Some(Special::CompleteDestructor),
            false => (stem(name) == stem(class)).then_some(Special::Constructor),
        };
        Some(Self { scope_end: parameters_at - name.len() - 2, parameters_at, special, full })
    }

    /// `Pipe`
    pub fn scope(&self) -> &str {
        &self.full[..self.scope_end]
    }

    /// `write`
    pub fn name(&self) -> &str {
        &self.full[self.scope_end + 2..self.parameters_at]
    }

    /// `Pipe::write`
    pub fn qualified_name(&self) -> &str {
        &self.full[..self.parameters_at]
    }

    /// `(int) const`
    pub fn parameters(&self) -> &str {
        &self.full[self.parameters_at..]
    }

    pub fn is_destructor(&self) -> bool {
        self.name().starts_with('~')
    }

    /// Whether one would override the other, whichever tools spelt them.
    pub fn has_signature_of(&self, other: &Self) -> bool {
        let (own, other) = (self.signature(), other.signature());
        own == other
            || (own.split('(').next() == other.split('(').next()
                && canonical(&own) == canonical(&other))
    }

    /// What a function shares with those that it overrides: `write(int) const`, or `~`.
    pub fn signature(&self) -> String {
        if self.is_destructor() {
            return "~".into();
        }
        let name = self.name();
        format!("{}{}", &name[..name.find("[abi:").unwrap_or(name.len())], self.parameters())
    }
}

/// Splits a qualified name at each `::` that is outside brackets and outside an operator's name.
pub fn components(name: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0i32);
    let mut resume = 0;
    for (at, character) in name.char_indices() {
        let rest = &name[at..];
        if at < resume {
            continue;
        }
        let operator = rest.strip_prefix("operator").filter(|after| {
            !after.starts_with(is_word_character) && !name[..at].ends_with(is_word_character)
        });
        match (character, operator) {
            // A conversion's type may be qualified. Only a local class can follow its parameters.
            (_, Some(after)) if depth == 0 && after.starts_with(' ') => {
                resume = name.len() - after.len() + after.find("()").unwrap_or(after.len());
            }
            (_, Some(after)) => {
                resume = name.len() - after.trim_start_matches(['<', '>', '-', '=']).len();
            }
            ('<' | '(' | '[' | '{', _) => depth += 1,
            ('>' | ')' | ']' | '}', _) => depth -= 1,
            (':', _) if depth == 0 && rest.starts_with("::") => {
                parts.push(&name[start..at]);
                (start, resume) = (at + 2, at + 2);
            }
            _ => {}
        }
    }
    parts.push(&name[start..]);
    parts
}

/// A name without its scope, template arguments or ABI tags.
pub fn stem(name: &str) -> &str {
    let last = components(name).pop().unwrap_or(name);
    &last[..last.find(['<', '[']).unwrap_or(last.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_at_the_right_place() {
        for (scope, signature) in [
            ("a::B<c::D, (E)1>", "f(int (*)(g::H)) const"),
            ("(anonymous namespace)::A", "operator()(int)"),
            ("A", "operator<<(B<int>&) &&"),
            ("A", "operator std::vector<int>() const"),
            ("A::operator()(int) const::Local", "operator->()"),
            ("make(int)::{lambda()#1}::operator()() const::L", "f()"),
        ] {
            let member = MemberName::parse(format!("{scope}::{signature}")).unwrap();
            assert_eq!((member.scope(), member.signature().as_str()), (scope, signature));
        }
        assert_eq!(MemberName::parse("free_function(a::B)".into()), None);
    }
}

//! Taking a member function's name apart.

use std::ops::Range;

use super::spelling::canonical;
use super::{components, stem};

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
    /// Such as `Pipe::write(int) const`. A template's also has its result.
    pub full: String,
    scope: Range<usize>,
    parameters: Range<usize>,
    pub special: Option<Special>,
}

impl MemberName {
    /// For a demangler, which knows where in `full` the parts are. The name stands between them.
    pub fn from_parts(
        full: String,
        scope: Range<usize>,
        parameters: Range<usize>,
        special: Option<Special>,
    ) -> Self {
        Self { full, scope, parameters, special }
    }

    /// `None` for a name with no scope or no parameters. Text alone does not tell a deleting
    /// destructor from a complete one.
    pub fn parse(full: String) -> Option<Self> {
        let parameters_at = start_of_parameters(&full)?;
        let path = components(&full[..parameters_at]);
        let [.., class, name] = path[..] else { return None };
        let special = if name.starts_with('~') {
            Some(Special::CompleteDestructor)
        } else if stem(name) == stem(class) {
            Some(Special::Constructor)
        } else {
            None
        };
        let scope_end = parameters_at - name.len() - "::".len();
        let parameters = parameters_at..full.len();
        Some(Self { full, scope: 0..scope_end, parameters, special })
    }

    /// `Pipe`
    pub fn scope(&self) -> &str {
        &self.full[self.scope.clone()]
    }

    /// `write`
    pub fn name(&self) -> &str {
        &self.full[self.scope.end + "::".len()..self.parameters.start]
    }

    /// `Pipe::write`
    pub fn qualified_name(&self) -> &str {
        &self.full[self.scope.start..self.parameters.start]
    }

    /// `(int) const`
    pub fn parameters(&self) -> &str {
        &self.full[self.parameters.clone()]
    }

    pub fn is_destructor(&self) -> bool {
        self.name().starts_with('~')
    }

    /// Whether one would override the other, whichever tools spelt them.
    pub fn has_signature_of(&self, other: &Self) -> bool {
        let own = self.signature();
        let theirs = other.signature();
        if own == theirs {
            return true;
        }
        // Respelling is slow, and only parameters can need it.
        let has_same_name = own.split('(').next() == theirs.split('(').next();
        has_same_name && canonical(&own) == canonical(&theirs)
    }

    /// What a function shares with those that it overrides: `write(int) const`, or `~`.
    pub fn signature(&self) -> String {
        if self.is_destructor() {
            return "~".into();
        }
        let name = self.name();
        let untagged = name.split_once("[abi:").map_or(name, |(untagged, _)| untagged);
        format!("{untagged}{}", self.parameters())
    }
}

/// The position of the `(` that starts a function's own parameters.
fn start_of_parameters(full: &str) -> Option<usize> {
    let close = full.rfind(')')?;
    // Only qualifiers follow parameters. Otherwise this is a function's local, or a clone of it.
    if full[close..].contains(['[', ':']) {
        return None;
    }
    let mut depth = 0;
    for (position, character) in full[..=close].char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(position);
        }
    }
    None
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

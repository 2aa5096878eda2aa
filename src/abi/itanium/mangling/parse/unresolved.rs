//! Names in expressions, whose meaning depends on template arguments (Itanium ABI 5.1.6).

use super::Parser;
use super::dialects::{Dialect, Scopes};
use crate::abi::itanium::mangling::tree::{Id, Node, Result};

impl Parser<'_> {
    /// What follows `sr`: a scope, and a name in it.
    pub(super) fn scoped_name(&mut self) -> Result<Id> {
        self.is_disputed |= self.is_at("N");
        let scope = if self.is_at_digit() && self.scopes == Scopes::AsNames {
            let outermost = self.simple_id()?;
            self.inner_scopes(outermost)?
        } else if self.dialect != Dialect::Clang {
            self.any_type()?
        } else if self.skip("N") {
            let outermost = self.unresolved_type()?;
            self.inner_scopes(outermost)?
        } else {
            self.unresolved_type()?
        };
        self.unresolved_name(Some(scope))
    }

    /// A template parameter, with any arguments, or a `decltype`. Only g++ puts a class here.
    fn unresolved_type(&mut self) -> Result<Id> {
        let id = self.any_type()?;
        let head = match self.tree.node(id) {
            Node::Template { name, .. } => name,
            _ => id,
        };
        match self.tree.node(head) {
            Node::TemplateParameter(_) | Node::OuterParameter | Node::Phrase { .. } => Ok(id),
            _ => Err(self.unexpected()),
        }
    }

    /// Scopes up to an `E`. No substitution refers to them.
    fn inner_scopes(&mut self, mut scope: Id) -> Result<Id> {
        while !self.skip("E") {
            let name = self.component(Some(scope))?;
            scope = self.with_any_arguments(name)?;
        }
        Ok(scope)
    }

    /// An identifier, with any template arguments.
    pub(super) fn simple_id(&mut self) -> Result<Id> {
        let name = self.source_name()?;
        let name = self.with_tags(name)?;
        self.with_any_arguments(name)
    }

    /// `<base-unresolved-name>`
    pub(super) fn unresolved_name(&mut self, scope: Option<Id>) -> Result<Id> {
        if self.skip("dn") {
            let class = if self.is_at_digit() { self.simple_id()? } else { self.any_type()? };
            let destructor = self.phrase("~%", &[class]);
            return Ok(match scope {
                Some(scope) => self.add(Node::Nested { scope, name: destructor }),
                None => self.add(Node::Primary(destructor)),
            });
        }

        // This marks an operator's name. Old compilers leave it out.
        self.skip("on");
        let name = self.component(scope)?;
        self.with_any_arguments(name)
    }
}

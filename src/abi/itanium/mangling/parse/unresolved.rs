//! Names in expressions, whose meaning depends on template arguments (Itanium ABI 5.1.6).

use super::{Dialect, Parser};
use crate::abi::itanium::mangling::tree::{Id, Node, Result};

impl Parser<'_> {
    /// What follows `sr`: a scope, and a name in it.
    pub(super) fn scoped_name(&mut self) -> Result<Id> {
        if !self.is_at_digit() || self.dialect == Dialect::ScopeIsType {
            let scope = self.any_type()?;
            return self.unresolved_name(Some(scope));
        }

        // No substitution refers to these scopes.
        let mut scope = self.simple_id()?;
        while !self.skip("E") {
            let name = self.component(Some(scope))?;
            scope = self.with_any_arguments(name)?;
        }
        self.unresolved_name(Some(scope))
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

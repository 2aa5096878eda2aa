//! Template parameters and arguments (Itanium ABI 5.1.5.8 and 5.1.5.10), and the declarations and
//! constraints that compilers mangle since C++20.

use std::mem;

use super::Parser;
use super::dialects::Dialect;
use crate::abi::itanium::mangling::tree::{Id, List, Node, ParameterKind, Result};

impl Parser<'_> {
    pub(super) fn template_parameter(&mut self) -> Result<Id> {
        self.expect("T")?;
        if self.skip("L") {
            let _level = self.index()?;
            self.index()?;
            return Ok(self.add(Node::OuterParameter));
        }
        let index = self.index()?;
        Ok(self.add(Node::TemplateParameter(index)))
    }

    /// Reads `I <template-arg>+ E`, which follow this name.
    pub(super) fn with_arguments(&mut self, name: Id) -> Result<Id> {
        if matches!(self.tree.node(name), Node::Template { .. }) || !self.can_have_members(name) {
            return Err(self.unexpected());
        }
        self.expect("I")?;
        let last_identifier = self.last_identifier;
        let was_in_conversion = mem::take(&mut self.is_in_conversion);

        let arguments = self.list(Self::template_argument, Self::is_at_end_or_constraint)?;
        self.skip_constraint()?;
        self.expect("E")?;
        if self.is_own_argument(name, arguments) {
            return Err(self.unexpected());
        }

        self.last_identifier = last_identifier;
        self.is_in_conversion = was_in_conversion;
        Ok(self.add(Node::Template { name, arguments }))
    }

    /// `allocator<allocator>` is what a substitution looks like in the wrong dialect.
    fn is_own_argument(&self, template: Id, arguments: List) -> bool {
        self.is_disputed && self.tree.items(arguments).contains(&template)
    }

    pub(super) fn with_any_arguments(&mut self, name: Id) -> Result<Id> {
        if self.is_at("I") { self.with_arguments(name) } else { Ok(name) }
    }

    fn is_at_end_or_constraint(&self) -> bool {
        matches!(self.rest(), [b'E' | b'Q', ..])
    }

    pub(super) fn template_argument(&mut self) -> Result<Id> {
        // The parameter's declaration only tells overloads apart, and is not printed.
        if self.is_at_declaration() {
            self.declaration()?;
        }
        self.descend(|parser| match parser.rest() {
            [b'L', ..] => parser.literal(),
            [b'X', ..] => {
                parser.position += 1;
                let expression = parser.expression()?;
                parser.expect("E")?;
                Ok(expression)
            }
            // Old versions of g++ start a pack with `I`.
            [b'J' | b'I', ..] => {
                parser.position += 1;
                let elements = parser.list_until("E", Self::template_argument)?;
                Ok(parser.add(Node::Pack(elements)))
            }
            _ => parser.type_or_template(),
        })
    }

    pub(super) fn is_at_declaration(&self) -> bool {
        matches!(self.rest(), [b'T', b'y' | b'k' | b'n' | b't' | b'p', ..])
    }

    /// `<template-param-decl>`
    pub(super) fn declaration(&mut self) -> Result<Id> {
        // These are newer than the dialect.
        if self.dialect == Dialect::OlderGcc {
            return Err(self.unexpected());
        }
        let is_pack = self.skip("Tp");
        let kind = match self.rest() {
            [b'T', b'n', ..] => ParameterKind::Value,
            [b'T', b't', ..] => ParameterKind::Template,
            _ => ParameterKind::Type,
        };
        let mut text = self.descend(Self::kind_of_parameter)?;
        if is_pack {
            text = self.phrase("%...", &[text]);
        }
        Ok(self.add(Node::Declaration { kind, text }))
    }

    fn kind_of_parameter(&mut self) -> Result<Id> {
        if self.skip("Ty") {
            Ok(self.text("typename"))
        } else if self.skip("Tk") {
            self.plain_name()
        } else if self.skip("Tn") {
            self.any_type()
        } else {
            self.expect("Tt")?;
            let head = self.list(Self::declaration, Self::is_at_end_or_constraint)?;
            self.skip_constraint()?;
            self.expect("E")?;
            let head = self.add(Node::Items(head));
            Ok(self.phrase("template<%> class", &[head]))
        }
    }

    /// Reads any `requires` clause, for the sake of the substitutions in it. Like debug info, we
    /// do not print it: it chose the function, and is no part of any type.
    pub(super) fn skip_constraint(&mut self) -> Result<()> {
        if self.skip("Q") {
            let last_identifier = self.last_identifier;
            self.expression()?;
            self.last_identifier = last_identifier;
        }
        Ok(())
    }

    /// The requirements of `requires { ... }`, and the `E` after them.
    pub(super) fn requirements(&mut self) -> Result<Id> {
        let mut all = self.text("");
        while !self.skip("E") {
            let requirement = self.requirement()?;
            all = self.phrase("% %;", &[all, requirement]);
        }
        Ok(all)
    }

    fn requirement(&mut self) -> Result<Id> {
        if self.skip("T") {
            return self.phrase_of("typename %", &[Self::any_type]);
        }
        if self.skip("Q") {
            return self.phrase_of("requires %", &[Self::expression]);
        }

        self.expect("X")?;
        let mut requirement = self.expression()?;
        if self.is_at("N") || self.is_at("R") {
            let format = if self.skip("N") { "{%} noexcept" } else { "{%}" };
            requirement = self.phrase(format, &[requirement]);
        }
        if self.skip("R") {
            let concept = self.plain_name()?;
            requirement = self.phrase("% -> %", &[requirement, concept]);
        }
        Ok(requirement)
    }
}

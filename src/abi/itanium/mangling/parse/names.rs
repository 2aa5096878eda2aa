//! Names and their scopes (Itanium ABI 5.1.2, and 5.1.6 to 5.1.8).

use std::mem;

use super::Parser;
use super::dialects::Dialect;
use super::substitutions::Role;
use crate::abi::itanium::mangling::tree::{Id, Node, Receiver, Result};

/// A member function's qualifiers are mangled inside its name, and printed after its parameters.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub id: Id,
    pub receiver: Receiver,
}

impl From<Id> for Name {
    fn from(id: Id) -> Self {
        Self { id, receiver: Receiver::default() }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn name(&mut self) -> Result<Name> {
        match self.rest() {
            [b'N', ..] => self.nested_name(),
            [b'Z', ..] => self.descend(Self::local_name),
            _ => Ok(self.unscoped_name()?.into()),
        }
    }

    /// The name of anything but a function.
    pub(super) fn plain_name(&mut self) -> Result<Id> {
        let name = self.name()?;
        self.without_receiver(name)
    }

    pub(super) fn without_receiver(&self, name: Name) -> Result<Id> {
        if name.receiver == Receiver::default() { Ok(name.id) } else { Err(self.unexpected()) }
    }

    /// A name that is global or directly in `std`, with any template arguments.
    fn unscoped_name(&mut self) -> Result<Id> {
        let name = if self.skip("St") {
            let std = self.text("std");
            self.component(Some(std))?
        } else if self.is_at("S") && !self.is_at_module() {
            let template = self.substitution()?.id;
            return self.with_arguments(template);
        } else {
            self.component(None)?
        };

        if !self.is_at("I") {
            return Ok(name);
        }
        self.remember_as(Role::Template, name);
        self.with_arguments(name)
    }

    fn nested_name(&mut self) -> Result<Name> {
        self.expect("N")?;
        let is_explicit = self.skip("H");
        let qualifiers = self.qualifiers();
        let receiver = Receiver { qualifiers, reference: self.reference(), is_explicit };

        // A substitution is not remembered a second time, and cannot be the whole name.
        let mut name = if self.is_at("S") && !self.is_at_module() {
            let prefix = if self.skip("St") { self.text("std") } else { self.earlier_prefix()? };
            self.longer_prefix(prefix)?
        } else {
            self.first_prefix()?
        };
        while !self.skip("E") {
            self.remember_prefix(name);
            name = self.longer_prefix(name)?;
        }
        Ok(Name { id: name, receiver })
    }

    fn remember_prefix(&mut self, prefix: Id) {
        let role = match self.rest() {
            // A parameter may be a template in one function, and a type in another.
            [b'I', ..] if !matches!(self.tree.node(prefix), Node::TemplateParameter(_)) => {
                Role::Template
            }
            [b'M', ..] => Role::Variable,
            _ => Role::Any,
        };
        self.is_disputed |= role == Role::Variable;
        if role != Role::Variable || self.dialect != Dialect::OlderGcc {
            self.remember_as(role, prefix);
        }
    }

    /// A substitution that starts a nested name.
    fn earlier_prefix(&mut self) -> Result<Id> {
        let earlier = self.substitution()?;
        let fits = match earlier.role {
            Role::Template => self.is_at("I"),
            Role::Variable => self.is_at("M") || self.is_at("Ul"),
            Role::Any => self.can_have_members(earlier.id),
        };
        if fits { Ok(earlier.id) } else { Err(self.unexpected()) }
    }

    pub(super) fn can_have_members(&self, id: Id) -> bool {
        !matches!(
            self.tree.node(id),
            Node::Qualified { .. }
                | Node::Modified { .. }
                | Node::Array { .. }
                | Node::FunctionType(_)
                | Node::Expansion(_)
        )
    }

    fn first_prefix(&mut self) -> Result<Id> {
        match self.rest() {
            [b'T', ..] => self.template_parameter(),
            [b'D', b't' | b'T', ..] => self.decltype(),
            _ => self.component(None),
        }
    }

    fn longer_prefix(&mut self, prefix: Id) -> Result<Id> {
        if self.is_at("I") {
            return self.with_arguments(prefix);
        }
        // This marks the variable or member in whose initializer a closure is.
        self.skip("M");
        self.component(Some(prefix))
    }

    /// `<unqualified-name>`, with the module before it and the ABI tags after it.
    pub(super) fn component(&mut self, scope: Option<Id>) -> Result<Id> {
        let module = if self.is_at_module() { Some(self.module_name()?) } else { None };
        let is_friend = self.skip("F");

        let mut name = self.unqualified_name()?;
        if let Some(module) = module {
            name = self.phrase("%@%", &[name, module]);
        }
        name = self.with_tags(name)?;
        if is_friend {
            name = self.phrase("%[friend]", &[name]);
        }

        match scope {
            Some(scope) => Ok(self.add(Node::Nested { scope, name })),
            None => Ok(name),
        }
    }

    fn unqualified_name(&mut self) -> Result<Id> {
        if self.is_at_digit() {
            self.source_name()
        } else if self.skip("L") {
            // It has internal linkage.
            let name = self.source_name()?;
            self.skip_discriminator()?;
            Ok(name)
        } else if self.skip("DC") {
            let names = self.items_until("E", Self::source_name)?;
            Ok(self.phrase("[%]", &[names]))
        } else if self.skip("Ut") {
            self.phrase_of("{unnamed type#%}", &[Self::ordinal_node])
        } else if self.skip("Ul") {
            self.descend(Self::closure)
        } else if self.skip("C") {
            self.constructor()
        } else if self.skip("D") {
            self.destructor()
        } else {
            self.operator_name()
        }
    }

    pub(super) fn ordinal_node(&mut self) -> Result<Id> {
        let ordinal = self.ordinal()?;
        Ok(self.add(Node::Number(ordinal)))
    }

    /// A length in bytes, and then so many.
    pub(super) fn identifier(&mut self) -> Result<&'a str> {
        let length = self.number()?;
        match self.text.get(self.position..self.position.saturating_add(length)) {
            None | Some("") => Err(self.unexpected()),
            Some(identifier) => {
                self.position += length;
                Ok(identifier)
            }
        }
    }

    pub(super) fn source_name(&mut self) -> Result<Id> {
        let mut identifier = self.identifier()?;
        if let Some([b'_' | b'.' | b'$', b'N', ..]) =
            identifier.as_bytes().strip_prefix(b"_GLOBAL_")
        {
            identifier = "(anonymous namespace)";
        }
        self.last_identifier = Some(identifier);
        Ok(self.add(Node::Identifier(identifier)))
    }

    pub(super) fn with_tags(&mut self, mut name: Id) -> Result<Id> {
        while self.skip("B") {
            let tag = self.identifier()?;
            name = self.add(Node::Tagged { name, tag });
        }
        Ok(name)
    }

    /// g++ adds variants 4 and 5 to those of the ABI, for code that the others share.
    fn constructor(&mut self) -> Result<Id> {
        let is_inherited = self.skip("I");
        let [b'1'..=b'5', ..] = self.rest() else { return Err(self.unexpected()) };
        self.position += 1;
        if is_inherited {
            // It is printed with the name of this base.
            self.any_type()?;
        }
        let class = self.last_identifier.ok_or(self.unexpected())?;
        Ok(self.add(Node::Constructor { class }))
    }

    fn destructor(&mut self) -> Result<Id> {
        let is_deleting = self.is_at("0");
        let [b'0'..=b'2' | b'4' | b'5', ..] = self.rest() else { return Err(self.unexpected()) };
        self.position += 1;
        let class = self.last_identifier.ok_or(self.unexpected())?;
        Ok(self.add(Node::Destructor { class, is_deleting }))
    }

    fn closure(&mut self) -> Result<Id> {
        let head = self.list(Self::declaration, |parser| !parser.is_at_declaration())?;
        self.skip_constraint()?;
        let parameters = self.parameters()?;
        self.skip_constraint()?;
        self.expect("E")?;
        let number = self.ordinal()?;
        Ok(self.add(Node::Closure { head, parameters, number }))
    }

    fn local_name(&mut self) -> Result<Name> {
        self.expect("Z")?;
        let was_in_conversion = mem::take(&mut self.is_in_conversion);
        let encoding = self.encoding()?;
        self.is_in_conversion = was_in_conversion;
        let mut function = self.without_result(encoding);
        self.expect("E")?;

        if let [b'd', b'_' | b'0'..=b'9', ..] = self.rest() {
            self.position += 1;
            let number = self.ordinal_node()?;
            function = self.phrase("%::{default arg#%}", &[function, number]);
        }
        let entity = if self.skip("s") { self.text("string literal").into() } else { self.name()? };
        // A closure or an unnamed type has a number of its own instead.
        if !matches!(self.tree.node(entity.id), Node::Closure { .. }) {
            self.skip_discriminator()?;
        }
        Ok(Name { id: self.add(Node::Local { function, entity: entity.id }), ..entity })
    }

    /// It tells apart a function's locals of one name, and is not printed.
    fn skip_discriminator(&mut self) -> Result<()> {
        match self.rest() {
            // Old versions of g++ write any number in the short form, which is clear only at the end.
            [b'_', b'0'..=b'9', b'0'..=b'9'] => self.position += 3,
            [b'_', b'0'..=b'9', ..] => self.position += 2,
            [b'_', b'_', b'0'..=b'9', ..] => {
                self.position += 2;
                self.number()?;
                self.expect("_")?;
            }
            _ => {}
        }
        Ok(())
    }
}

//! Values (Itanium ABI 5.1.6.1), and the braced lists in which values of classes are mangled.

use super::Parser;
use crate::abi::itanium::mangling::tree::{Id, Node, Result};

/// How to write an integer of a type that needs no cast.
fn format_of_integer(type_name: &str) -> Option<&'static str> {
    Some(match type_name {
        "int" => "%",
        "unsigned int" => "%u",
        "long" => "%l",
        "unsigned long" => "%ul",
        "long long" => "%ll",
        "unsigned long long" => "%ull",
        _ => return None,
    })
}

impl Parser<'_> {
    /// `<expr-primary>`
    pub(super) fn literal(&mut self) -> Result<Id> {
        self.expect("L")?;
        // Old versions of g++ leave out the underscore.
        let literal =
            if self.skip("_Z") || self.skip("Z") { self.inner_encoding()? } else { self.value()? };
        self.expect("E")?;
        Ok(literal)
    }

    fn value(&mut self) -> Result<Id> {
        let is_float =
            matches!(self.rest(), [b'f' | b'd' | b'e' | b'g', ..] | [b'D', b'h' | b'F', ..]);
        let value_type = self.any_type()?;
        let is_negative = self.skip("n");
        // A floating-point value is its bits, in hexadecimal.
        let digits = self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'_'));
        let mut value = self.text(digits);
        if is_negative {
            value = self.phrase("-%", &[value]);
        }

        let type_node = self.tree.node(value_type);
        Ok(match (type_node, digits) {
            (Node::Text("decltype(nullptr)"), "") => value_type,
            // The characters of a string are not mangled.
            (Node::Array { .. }, "") => self.phrase("\"<%>\"", &[value_type]),
            (_, "") => return Err(self.unexpected()),
            (Node::Text("bool"), "0") if !is_negative => self.text("false"),
            (Node::Text("bool"), "1") if !is_negative => self.text("true"),
            (Node::Text(name), _) if let Some(format) = format_of_integer(name) => {
                self.phrase(format, &[value])
            }
            _ if is_float => self.phrase("(%)[%]", &[value_type, value]),
            _ => self.phrase("(%)%", &[value_type, value]),
        })
    }

    /// How clang mangles a part of a global, which it gives by type and offset alone.
    pub(super) fn subobject(&mut self) -> Result<Id> {
        let part_type = self.any_type()?;
        let whole = self.operand()?;
        let offset = self.offset()?;
        self.expect("E")?;
        let part = self.phrase("%.<% at offset %>", &[whole, part_type, offset]);
        Ok(self.add(Node::Primary(part)))
    }

    /// The offset that clang mangles here follows from the types.
    pub(super) fn converted_member_pointer(&mut self) -> Result<Id> {
        let pointer = self.phrase_of("(%)%", &[Self::any_type, Self::operand])?;
        self.offset()?;
        self.expect("E")?;
        Ok(pointer)
    }

    /// A number with any sign. It is left out if it is 0.
    fn offset(&mut self) -> Result<Id> {
        let format = if self.skip("n") { "-%" } else { "%" };
        let magnitude = if self.is_at_digit() { self.number()? } else { 0 };
        let magnitude = self.add(Node::Number(magnitude));
        Ok(self.phrase(format, &[magnitude]))
    }

    /// `{1, 2}`, after a type or after nothing.
    pub(super) fn braced_list(&mut self, list_type: Id) -> Result<Id> {
        let elements = self.items_until("E", Self::braced_expression)?;
        let list = self.phrase("%{%}", &[list_type, elements]);
        Ok(self.add(Node::Primary(list)))
    }

    fn is_at_designator(&self) -> bool {
        matches!(self.rest(), [b'd', b'i' | b'x' | b'X', ..])
    }

    fn braced_expression(&mut self) -> Result<Id> {
        let designator = if self.skip("di") {
            self.phrase_of(".%", &[Self::source_name])?
        } else if self.skip("dx") {
            self.phrase_of("[%]", &[Self::expression])?
        } else if self.skip("dX") {
            self.phrase_of("[% ... %]", &[Self::expression, Self::expression])?
        } else {
            return self.expression();
        };

        if self.is_at_designator() {
            let rest = self.descend(Self::braced_expression)?;
            Ok(self.phrase("%%", &[designator, rest]))
        } else {
            let value = self.operand()?;
            Ok(self.phrase("%=%", &[designator, value]))
        }
    }
}

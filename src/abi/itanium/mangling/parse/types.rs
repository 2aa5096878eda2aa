//! Types (Itanium ABI 5.1.5).

use super::Parser;
use super::substitutions::Role;
use crate::abi::itanium::mangling::tree::{
    Id, Modifier, Node, Qualifiers, Receiver, Reference, Result, Signature,
};

/// The built-in types that have one letter.
fn basic_type(code: u8) -> Option<&'static str> {
    Some(match code {
        b'v' => "void",
        b'w' => "wchar_t",
        b'b' => "bool",
        b'c' => "char",
        b'a' => "signed char",
        b'h' => "unsigned char",
        b's' => "short",
        b't' => "unsigned short",
        b'i' => "int",
        b'j' => "unsigned int",
        b'l' => "long",
        b'm' => "unsigned long",
        b'x' => "long long",
        b'y' => "unsigned long long",
        b'n' => "__int128",
        b'o' => "unsigned __int128",
        b'f' => "float",
        b'd' => "double",
        b'e' => "long double",
        b'g' => "__float128",
        b'z' => "...",
        _ => return None,
    })
}

const NEWER_TYPES: [(&str, &str); 11] = [
    ("Dn", "decltype(nullptr)"),
    ("Da", "auto"),
    ("Dc", "decltype(auto)"),
    ("Di", "char32_t"),
    ("Ds", "char16_t"),
    ("Du", "char8_t"),
    ("Dh", "half"),
    ("Df", "decimal32"),
    ("Dd", "decimal64"),
    ("De", "decimal128"),
    ("DF16b", "std::bfloat16_t"),
];

impl Parser<'_> {
    pub fn any_type(&mut self) -> Result<Id> {
        // Built-in types are the only ones that substitutions do not refer to.
        if let Some(name) = self.rest().first().copied().and_then(basic_type) {
            self.position += 1;
            return Ok(self.text(name));
        }
        if self.is_at("D") {
            if let Some(name) = self.skip_one_of(&NEWER_TYPES) {
                return Ok(self.text(name));
            }
            if self.skip("DF") {
                return self.float_of_width();
            }
        }

        if self.is_at_substituted_type() {
            return self.substituted(&[Role::Any]);
        }
        let id = self.descend(Self::compound_type)?;
        Ok(self.remember(id))
    }

    /// Only a template's argument can be a template with no arguments of its own.
    pub(super) fn type_or_template(&mut self) -> Result<Id> {
        if self.is_at_substituted_type() {
            self.substituted(&[Role::Any, Role::Template])
        } else {
            self.any_type()
        }
    }

    fn is_at_substituted_type(&mut self) -> bool {
        self.is_at("S") && !self.is_at("St") && !self.is_at_module()
    }

    /// A substitution with template arguments, or one that has one of these roles.
    fn substituted(&mut self, roles: &[Role]) -> Result<Id> {
        let earlier = self.substitution()?;
        if self.is_at_arguments_of(earlier.id) {
            let id = self.with_arguments(earlier.id)?;
            Ok(self.remember(id))
        } else if roles.contains(&earlier.role) {
            Ok(earlier.id)
        } else {
            Err(self.unexpected())
        }
    }

    fn is_at_arguments_of(&self, template: Id) -> bool {
        let is_parameter = matches!(self.tree.node(template), Node::TemplateParameter(_));
        self.is_at("I") && !(self.is_in_conversion && is_parameter)
    }

    fn compound_type(&mut self) -> Result<Id> {
        match self.rest() {
            [b'0'..=b'9' | b'N' | b'Z' | b'S' | b'W' | b'L', ..] | [b'U', b'l' | b't', ..] => {
                self.plain_name()
            }
            [b'r' | b'V' | b'K', ..] => self.qualified_type(),
            [b'P' | b'R' | b'O' | b'C' | b'G' | b'M' | b'U', ..] | [b'D', b'v', ..] => {
                let modifier = self.modifier()?;
                let inner = self.any_type()?;
                Ok(self.add(Node::Modified { inner, modifier }))
            }
            [b'A', ..] => self.array_type(),
            [b'T', b's' | b'u' | b'e', ..] => {
                // `struct`, `union` or `enum` was written before it, which changes nothing.
                self.position += "Ts".len();
                self.plain_name()
            }
            [b'T', ..] => self.parameter_type(),
            [b'D', b't' | b'T', ..] => self.decltype(),
            _ if self.is_at_function_type() => self.function_type(Qualifiers::default()),
            _ => self.rare_type(),
        }
    }

    fn rare_type(&mut self) -> Result<Id> {
        if self.skip("Dp") {
            let pattern = self.any_type()?;
            Ok(self.add(Node::Expansion(pattern)))
        } else if self.skip("DB") {
            self.phrase_of("_BitInt(%)", &[Self::bound])
        } else if self.skip("DU") {
            self.phrase_of("unsigned _BitInt(%)", &[Self::bound])
        } else if self.skip("Dk") {
            self.phrase_of("% auto", &[Self::plain_name])
        } else if self.skip("DK") {
            self.phrase_of("% decltype(auto)", &[Self::plain_name])
        } else {
            self.expect("u")?;
            self.vendor_type()
        }
    }

    /// One with arguments is a trait that the compiler has built in, such as `__decay(T)`.
    fn vendor_type(&mut self) -> Result<Id> {
        let name = self.source_name()?;
        if !self.skip("I") {
            return Ok(name);
        }
        let arguments = self.items_until("E", Self::template_argument)?;
        Ok(self.phrase("%(%)", &[name, arguments]))
    }

    fn float_of_width(&mut self) -> Result<Id> {
        let bits = self.number_node()?;
        let format = self.skip_one_of(&[("_", "_Float%"), ("x", "_Float%x")]);
        Ok(self.phrase(format.ok_or(self.unexpected())?, &[bits]))
    }

    /// It stays text, since it may be of any size.
    fn number_node(&mut self) -> Result<Id> {
        match self.take_while(u8::is_ascii_digit) {
            "" => Err(self.unexpected()),
            digits => Ok(self.text(digits)),
        }
    }

    fn parameter_type(&mut self) -> Result<Id> {
        let parameter = self.template_parameter()?;
        if !self.is_at_arguments_of(parameter) {
            return Ok(parameter);
        }
        self.remember(parameter);
        self.with_arguments(parameter)
    }

    pub(super) fn decltype(&mut self) -> Result<Id> {
        self.position += "Dt".len();
        let decltype = self.phrase_of("decltype (%)", &[Self::expression])?;
        self.expect("E")?;
        Ok(decltype)
    }

    pub(super) fn qualifiers(&mut self) -> Qualifiers {
        let is_restrict = self.skip("r");
        let is_volatile = self.skip("V");
        Qualifiers { is_const: self.skip("K"), is_volatile, is_restrict }
    }

    pub(super) fn reference(&mut self) -> Option<Reference> {
        self.skip_one_of(&[("R", Reference::Lvalue), ("O", Reference::Rvalue)])
    }

    fn qualified_type(&mut self) -> Result<Id> {
        let qualifiers = self.qualifiers();
        if self.is_at_function_type() {
            return self.function_type(qualifiers);
        }
        let inner = self.any_type()?;
        Ok(self.add(Node::Qualified { inner, qualifiers }))
    }

    fn modifier(&mut self) -> Result<Modifier> {
        if self.skip("P") {
            Ok(Modifier::Pointer)
        } else if let Some(reference) = self.reference() {
            Ok(Modifier::Reference(reference))
        } else if self.skip("M") {
            Ok(Modifier::MemberOf(self.any_type()?))
        } else if let Some(word) = self.skip_one_of(&[("C", "_Complex"), ("G", "_Imaginary")]) {
            Ok(Modifier::Word(self.text(word)))
        } else if self.skip("Dv") {
            // g++ marks a length that is an expression.
            self.skip("_");
            Ok(Modifier::Word(self.phrase_of("__vector(%)", &[Self::bound])?))
        } else {
            self.expect("U")?;
            Ok(Modifier::Word(self.simple_id()?))
        }
    }

    /// A number or an expression, and the `_` after it.
    fn bound(&mut self) -> Result<Id> {
        let bound = if self.is_at_digit() { self.number_node()? } else { self.expression()? };
        self.expect("_")?;
        Ok(bound)
    }

    fn array_type(&mut self) -> Result<Id> {
        self.expect("A")?;
        let bound = if self.skip("_") { None } else { Some(self.bound()?) };
        let element = self.any_type()?;
        Ok(self.add(Node::Array { element, bound }))
    }

    fn is_at_function_type(&self) -> bool {
        matches!(self.rest(), [b'F', ..] | [b'D', b'o' | b'O' | b'w' | b'x', ..])
    }

    fn function_type(&mut self, qualifiers: Qualifiers) -> Result<Id> {
        let mut specifiers = self.exception_specification()?;
        if self.skip("Dx") {
            let others = specifiers.unwrap_or_else(|| self.text(""));
            specifiers = Some(self.phrase(" transaction_safe%", &[others]));
        }
        self.expect("F")?;
        // `extern "C"` is not printed.
        self.skip("Y");

        let result = Some(self.any_type()?);
        let parameters = self.parameters()?;
        let receiver = Receiver { qualifiers, reference: self.reference(), is_explicit: false };
        self.expect("E")?;
        Ok(self.add(Node::FunctionType(Signature { result, parameters, receiver, specifiers })))
    }

    fn exception_specification(&mut self) -> Result<Option<Id>> {
        if self.skip("Do") {
            Ok(Some(self.text(" noexcept")))
        } else if self.skip("DO") {
            let condition = self.expression()?;
            self.expect("E")?;
            Ok(Some(self.phrase(" noexcept(%)", &[condition])))
        } else if self.skip("Dw") {
            let types = self.items_until("E", Self::any_type)?;
            Ok(Some(self.phrase(" throw(%)", &[types])))
        } else {
            Ok(None)
        }
    }
}

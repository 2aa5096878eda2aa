//! Operators, as the names of functions and in expressions (Itanium ABI 5.1.3).

use std::mem;

use super::Parser;
use crate::abi::itanium::mangling::tree::{Id, Node, Result};

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Prefix(&'static str),
    /// `++` and `--`, which can stand on either side.
    Step(&'static str),
    Binary(&'static str),
    /// One whose expression has a form of its own.
    Other(&'static str),
}

impl Operator {
    fn of(code: &[u8]) -> Option<Self> {
        Some(match code {
            b"ps" => Self::Prefix("+"),
            b"ng" => Self::Prefix("-"),
            b"ad" => Self::Prefix("&"),
            b"de" => Self::Prefix("*"),
            b"co" => Self::Prefix("~"),
            b"nt" => Self::Prefix("!"),
            b"pp" => Self::Step("++"),
            b"mm" => Self::Step("--"),
            b"pl" => Self::Binary("+"),
            b"mi" => Self::Binary("-"),
            b"ml" => Self::Binary("*"),
            b"dv" => Self::Binary("/"),
            b"rm" => Self::Binary("%"),
            b"an" => Self::Binary("&"),
            b"or" => Self::Binary("|"),
            b"eo" => Self::Binary("^"),
            b"aS" => Self::Binary("="),
            b"pL" => Self::Binary("+="),
            b"mI" => Self::Binary("-="),
            b"mL" => Self::Binary("*="),
            b"dV" => Self::Binary("/="),
            b"rM" => Self::Binary("%="),
            b"aN" => Self::Binary("&="),
            b"oR" => Self::Binary("|="),
            b"eO" => Self::Binary("^="),
            b"ls" => Self::Binary("<<"),
            b"rs" => Self::Binary(">>"),
            b"lS" => Self::Binary("<<="),
            b"rS" => Self::Binary(">>="),
            b"eq" => Self::Binary("=="),
            b"ne" => Self::Binary("!="),
            b"lt" => Self::Binary("<"),
            b"gt" => Self::Binary(">"),
            b"le" => Self::Binary("<="),
            b"ge" => Self::Binary(">="),
            b"ss" => Self::Binary("<=>"),
            b"aa" => Self::Binary("&&"),
            b"oo" => Self::Binary("||"),
            b"cm" => Self::Binary(","),
            b"pm" => Self::Binary("->*"),
            b"ds" => Self::Binary(".*"),
            b"pt" => Self::Binary("->"),
            b"dt" => Self::Binary("."),
            b"cl" => Self::Other("()"),
            b"ix" => Self::Other("[]"),
            b"qu" => Self::Other("?"),
            b"nw" => Self::Other(" new"),
            b"na" => Self::Other(" new[]"),
            b"dl" => Self::Other(" delete"),
            b"da" => Self::Other(" delete[]"),
            b"aw" => Self::Other(" co_await"),
            _ => return None,
        })
    }

    pub fn sign(self) -> &'static str {
        let (Self::Prefix(sign) | Self::Step(sign) | Self::Binary(sign) | Self::Other(sign)) = self;
        sign
    }
}

/// Operators and most other kinds of expression have a code of two letters.
pub(super) const CODE_LENGTH: usize = 2;

impl Parser<'_> {
    pub(super) fn operator(&mut self) -> Result<Operator> {
        let operator = self.rest().get(..CODE_LENGTH).and_then(Operator::of);
        let operator = operator.ok_or(self.unexpected())?;
        self.position += CODE_LENGTH;
        Ok(operator)
    }

    pub(super) fn operator_sign(&mut self) -> Result<Id> {
        let operator = self.operator()?;
        Ok(self.text(operator.sign()))
    }

    pub(super) fn operator_name(&mut self) -> Result<Id> {
        if self.skip("cv") {
            let was_in_conversion = mem::replace(&mut self.is_in_conversion, true);
            let target = self.any_type()?;
            self.is_in_conversion = was_in_conversion;
            Ok(self.add(Node::Conversion(target)))
        } else if self.skip("li") {
            self.phrase_of("operator\"\" %", &[Self::source_name])
        } else {
            self.phrase_of("operator%", &[Self::operator_sign])
        }
    }
}

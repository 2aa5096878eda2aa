//! The adjustments that a thunk's mangled name spells out (Itanium ABI 5.1.4).
//!
//! ```text
//! <thunk>       ::= _ZT <call-offset> <function>
//!               ::= _ZTc <call-offset> <call-offset> <function>     also adjusts the result
//! <call-offset> ::= h <fixed> _
//!               ::= v <fixed> _ <stored at> _
//! ```

use crate::abi::CallOffset;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThunkName {
    /// The fixed part is added first.
    pub this: CallOffset,
    /// The stored part is added first.
    pub result: Option<CallOffset>,
    /// The symbol of the function that the thunk leads to.
    pub target: String,
}

impl ThunkName {
    /// `None` for any other symbol.
    pub fn parse(symbol: &str) -> Option<Self> {
        let mut parser = Parser { rest: symbol.strip_prefix("_ZT")? };
        let is_covariant = parser.skip('c');
        let this = parser.call_offset()?;
        let result = if is_covariant { Some(parser.call_offset()?) } else { None };
        Some(Self { this, result, target: format!("_Z{}", parser.rest) })
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    /// Passes over a letter, if it comes next.
    fn skip(&mut self, letter: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(letter) else { return false };
        self.rest = rest;
        true
    }

    fn call_offset(&mut self) -> Option<CallOffset> {
        if self.skip('h') {
            Some(CallOffset { fixed: self.number()?, stored_at: None })
        } else if self.skip('v') {
            let fixed = self.number()?;
            Some(CallOffset { fixed, stored_at: Some(self.number()?) })
        } else {
            None
        }
    }

    /// A decimal number and the `_` after it. `n` is the minus sign.
    fn number(&mut self) -> Option<i64> {
        let is_negative = self.skip('n');
        let (digits, rest) = self.rest.split_once('_')?;
        self.rest = rest;
        let magnitude = i64::from(digits.parse::<u32>().ok()?);
        Some(if is_negative { -magnitude } else { magnitude })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_non_virtual_thunk_has_a_fixed_adjustment() {
        let thunk = ThunkName::parse("_ZThn16_N4Pipe5writeEv").unwrap();
        assert_eq!(thunk.this, CallOffset { fixed: -16, stored_at: None });
        assert_eq!(thunk.result, None);
        assert_eq!(thunk.target, "_ZN4Pipe5writeEv");
    }

    #[test]
    fn a_covariant_thunk_adjusts_this_and_then_the_result() {
        let thunk = ThunkName::parse("_ZTcv0_n24_h8_N4Pipe5cloneEv").unwrap();
        assert_eq!(thunk.this, CallOffset { fixed: 0, stored_at: Some(-24) });
        assert_eq!(thunk.result, Some(CallOffset { fixed: 8, stored_at: None }));
    }

    #[test]
    fn other_special_names_are_no_thunks() {
        for symbol in ["_ZTV4Pipe", "_ZTh", "_ZThn_N1A1fEv", "_ZTv0_N1A1fEv", "_ZTch8_N1A1fEv"] {
            assert_eq!(ThunkName::parse(symbol), None, "{symbol}");
        }
    }
}

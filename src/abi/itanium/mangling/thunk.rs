//! The adjustments that a thunk's mangled name spells out.

/// What is added to a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallOffset {
    pub fixed: i64,
    /// Where, from the object's vptr, a second amount is stored.
    pub stored_at: Option<i64>,
}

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
    pub fn parse(symbol: &str) -> Option<Self> {
        let rest = symbol.strip_prefix("_ZT")?;
        let (this, after) = call_offset(rest.strip_prefix('c').unwrap_or(rest))?;
        let (result, after) = match rest.starts_with('c') {
            true => call_offset(after).map(|(result, after)| (Some(result), after))?,
            false => (None, after),
        };
        Some(Self { this, result, target: format!("_Z{after}") })
    }
}

/// `h <number> _` or `v <number> _ <number> _`
fn call_offset(text: &str) -> Option<(CallOffset, &str)> {
    let (fixed, rest) = number(text.strip_prefix(['h', 'v'])?)?;
    match text.starts_with('v') {
        true => number(rest).map(|(at, rest)| (CallOffset { fixed, stored_at: Some(at) }, rest)),
        false => Some((CallOffset { fixed, stored_at: None }, rest)),
    }
}

fn number(text: &str) -> Option<(i64, &str)> {
    let (digits, rest) = text.split_once('_')?;
    let magnitude = i64::from(digits.strip_prefix('n').unwrap_or(digits).parse::<u32>().ok()?);
    Some((if digits.starts_with('n') { -magnitude } else { magnitude }, rest))
}

mod beyond_cxxfilt;
mod limits;
mod parts;
mod spelling;

use super::demangle::demangle;

/// Each symbol, and the name that it must be demangled to.
#[track_caller]
fn assert_spellings(cases: &[(&str, &str)]) {
    for (symbol, name) in cases {
        assert_eq!(demangle(symbol).as_deref(), Some(*name), "{symbol}");
    }
}

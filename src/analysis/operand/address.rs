//! Addresses as people type and paste them.

use crate::debuggee::Fault;
use crate::image::AddressSpace;
use crate::report::Address;
use crate::report::operand::OperandError;

/// What comes along when an address is copied from a log, a backtrace or JSON.
const PUNCTUATION: [char; 13] = ['"', '\'', ',', ';', ':', '.', '@', '[', ']', '(', ')', '<', '>'];
/// Those of Rust, C++ and WinDbg.
const DIGIT_SEPARATORS: [char; 3] = ['_', '\'', '`'];
/// `(nil)` is how glibc's `printf` writes a null `%p`.
const NULL_SPELLINGS: [&str; 4] = ["0", "nullptr", "NULL", "(nil)"];
/// Without `*`, which is also in the cast that a debugger prints before a pointer.
const ARITHMETIC: [char; 3] = ['+', '-', '/'];
/// What a debugger may print before a class's name, in order.
const TYPE_KEYWORDS: [&str; 4] = ["const ", "volatile ", "class ", "struct "];

/// `0x7f00` or `0X7F00`, perhaps with digit separators and the punctuation that came with it.
pub fn plain_address(text: &str) -> Option<u64> {
    hexadecimal(without_hex_prefix(text.trim().trim_matches(PUNCTUATION))?)
}

fn without_hex_prefix(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

fn hexadecimal(digits: &str) -> Option<u64> {
    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(&digits.replace(DIGIT_SEPARATORS, ""), 16).ok()
}

/// The one address in what a debugger prints, such as `$1 = (Writer *) 0x4010 <global>` or
/// `this=0x4010`. `None` if the text has no address with `0x`, and is no null pointer; and for a
/// [`cast`], which has a name to look up.
pub(super) fn pasted(text: &str) -> Result<Option<u64>, OperandError> {
    if cast(text).is_some() {
        return Ok(None);
    }
    let addresses: Vec<_> = text.split([' ', '=']).filter_map(plain_address).collect();
    // The sign in a trailing `<global+8>` is part of the debugger's comment.
    let has_arithmetic = text.contains(ARITHMETIC) && !text.ends_with('>');
    match addresses[..] {
        [address] if !has_arithmetic => Ok(Some(address)),
        [] if NULL_SPELLINGS.contains(&text) => Ok(Some(0)),
        [] if without_hex_prefix(text).is_some() => {
            Err(OperandError::BadHexadecimal(text.to_owned()))
        }
        [] => Ok(None),
        _ => Err(OperandError::NotOneAddress(text.to_owned())),
    }
}

/// The type's name and the address in `(const Writer*)0x4010`.
pub(super) fn cast(text: &str) -> Option<(&str, u64)> {
    let (written, digits) = text.strip_prefix('(')?.rsplit_once(')')?;
    let pointer = written.trim_end().trim_end_matches("const").trim_end();
    // Any other type promises no class.
    let mut name = pointer.strip_suffix('*').unwrap_or("void").trim();
    for keyword in TYPE_KEYWORDS {
        name = name.strip_prefix(keyword).unwrap_or(name);
    }
    Some((name, plain_address(digits)?))
}

/// Digits without `0x`, in whichever base makes them a mapped address.
pub(super) fn bare_number(space: &AddressSpace, text: &str) -> Result<Option<u64>, OperandError> {
    let is_mapped = |address: u64| space.word(address) != Err(Fault::Unmapped);
    match (hexadecimal(text), text.parse::<u64>().ok()) {
        (Some(hex), Some(decimal)) if is_mapped(hex) == is_mapped(decimal) => {
            Err(OperandError::AmbiguousBase {
                text: text.to_owned(),
                hexadecimal: Address(hex),
                decimal: Address(decimal),
            })
        }
        (_, Some(decimal)) if is_mapped(decimal) => Ok(Some(decimal)),
        // What starts with a letter and leads nowhere is more likely a misspelt name.
        (Some(hex), _) if is_mapped(hex) || starts_with_digit(text) => Ok(Some(hex)),
        _ => Ok(None),
    }
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_in_what_a_debugger_prints() {
        for text in ["0X4010", "[0x40_10],", "this=0x4010", "$1 = (Writer *) 0x4010 <global+8>"] {
            assert_eq!(pasted(text), Ok(Some(0x4010)), "in {text:?}");
        }
    }

    #[test]
    fn arithmetic_is_refused_rather_than_ignored() {
        for text in ["0x4010 + 8", "0x4010 0x4020"] {
            assert_eq!(pasted(text), Err(OperandError::NotOneAddress(text.into())));
        }
    }

    #[test]
    fn a_broken_address_is_not_taken_for_a_name() {
        for text in ["0x", "0x+10", "0x10000000000000000"] {
            assert_eq!(pasted(text), Err(OperandError::BadHexadecimal(text.into())));
        }
        assert_eq!(pasted("writer"), Ok(None));
    }
}

//! Reading a location expression (2.5, 2.6), as far as it is a register plus a constant.

use gimli::{Encoding, Expression, Operation, UnitOffset};

use super::members::BITS_PER_BYTE;
use super::sections::Reader;
use crate::debuginfo::Home;

/// Where a variable is.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Whole(Home),
    /// Those of its pieces that have a [`Home`] (2.6.1.2). Empty if nothing has.
    Pieces(Vec<Piece>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Piece {
    /// From the start of the variable.
    pub bit_offset: u64,
    pub bit_size: u64,
    pub home: Home,
}

/// A number that an expression computes.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    base: Base,
    offset: i64,
}

#[derive(Clone, Copy)]
enum Base {
    Register(usize),
    RegisterAtEntry(usize),
    CanonicalFrameAddress,
}

/// The value of a function's frame base (3.3.5).
pub(super) fn frame_base(
    expression: Expression<Reader>,
    encoding: Encoding,
) -> gimli::Result<Option<Sum>> {
    Ok(match operations(expression, encoding)?.as_slice() {
        [Operation::Register { register }] => {
            Some(Sum { base: Base::Register(register.0.into()), offset: 0 })
        }
        computation => sum(computation, None, encoding),
    })
}

pub(super) fn storage(
    expression: Expression<Reader>,
    frame_base: Option<Sum>,
    encoding: Encoding,
) -> gimli::Result<Storage> {
    let operations = operations(expression, encoding)?;
    let is_piece = |operation: &Operation<Reader>| matches!(operation, Operation::Piece { .. });
    if let Some(home) = home(&operations, frame_base, encoding) {
        return Ok(Storage::Whole(home));
    }

    let mut pieces = Vec::new();
    let mut start = 0_u64;
    for part in operations.split_inclusive(is_piece) {
        let [place @ .., Operation::Piece { size_in_bits, bit_offset: shift }] = part else {
            // Something follows the last piece, and may qualify it.
            return Ok(Storage::Pieces(Vec::new()));
        };
        if shift.unwrap_or(0) == 0
            && let Some(home) = home(place, frame_base, encoding)
        {
            pieces.push(Piece { bit_offset: start, bit_size: *size_in_bits, home });
        }
        start = start.saturating_add(*size_in_bits);
    }
    Ok(Storage::Pieces(pieces))
}

/// Empty if one is a vendor's that gimli does not know, which is no damage.
fn operations(
    expression: Expression<Reader>,
    encoding: Encoding,
) -> gimli::Result<Vec<Operation<Reader>>> {
    match expression.operations(encoding).collect() {
        Err(gimli::Error::InvalidExpression(unknown)) if unknown.0 >= FIRST_VENDOR_OPERATION => {
            Ok(Vec::new())
        }
        outcome => outcome,
    }
}

/// 7.7.1
const FIRST_VENDOR_OPERATION: u8 = 0xe0;

/// The type of an operation that works on plain words (2.5.1).
const GENERIC_TYPE: UnitOffset = UnitOffset(0);

fn home(place: &[Operation<Reader>], frame_base: Option<Sum>, encoding: Encoding) -> Option<Home> {
    match place {
        [Operation::Register { register }] => {
            Some(Home::Value { register: register.0.into(), offset: 0 })
        }
        [value @ .., Operation::StackValue] => {
            let Sum { base, offset } = sum(value, frame_base, encoding)?;
            match base {
                Base::Register(register) => Some(Home::Value { register, offset }),
                Base::RegisterAtEntry(register) => Some(Home::EntryValue { register, offset }),
                Base::CanonicalFrameAddress => None,
            }
        }
        address => {
            let Sum { base, offset } = sum(address, frame_base, encoding)?;
            match base {
                Base::Register(register) => Some(Home::AtRegister { register, offset }),
                Base::CanonicalFrameAddress => Some(Home::AtFrame { offset }),
                Base::RegisterAtEntry(_) => None,
            }
        }
    }
}

/// `None` unless the operations push a base, and then only add or subtract constants.
fn sum(
    operations: &[Operation<Reader>],
    frame_base: Option<Sum>,
    encoding: Encoding,
) -> Option<Sum> {
    let (first, mut rest) = operations.split_first()?;
    let Sum { base, mut offset } = first_term(first, frame_base, encoding)?;
    while !rest.is_empty() {
        let term;
        (term, rest) = match rest {
            [Operation::PlusConstant { value }, rest @ ..] => (value.cast_signed(), rest),
            [value, Operation::Plus, rest @ ..] => (constant(value)?, rest),
            [value, Operation::Minus, rest @ ..] => (constant(value)?.wrapping_neg(), rest),
            _ => return None,
        };
        offset = offset.wrapping_add(term);
    }

    // Sums wrap at the size of an address, so on a 32-bit processor 0xfffffffc is -4.
    if u64::from(encoding.address_size) * BITS_PER_BYTE == u64::from(i32::BITS) {
        offset = i64::from(offset as i32);
    }
    Some(Sum { base, offset })
}

fn first_term(
    operation: &Operation<Reader>,
    frame_base: Option<Sum>,
    encoding: Encoding,
) -> Option<Sum> {
    match operation {
        Operation::RegisterOffset { register, offset, base_type: GENERIC_TYPE } => {
            Some(Sum { base: Base::Register(register.0.into()), offset: *offset })
        }
        Operation::FrameOffset { offset } => {
            frame_base.map(|sum| Sum { offset: sum.offset.wrapping_add(*offset), ..sum })
        }
        Operation::CallFrameCFA => Some(Sum { base: Base::CanonicalFrameAddress, offset: 0 }),
        Operation::EntryValue { expression } => {
            let mut inner = Expression(expression.clone()).operations(encoding);
            match (inner.next(), inner.next()) {
                (Ok(Some(Operation::Register { register })), Ok(None)) => {
                    Some(Sum { base: Base::RegisterAtEntry(register.0.into()), offset: 0 })
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn constant(operation: &Operation<Reader>) -> Option<i64> {
    match operation {
        Operation::UnsignedConstant { value } => Some(value.cast_signed()),
        Operation::SignedConstant { value } => Some(*value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use gimli::{Format, RunTimeEndian};

    use super::super::sections::reader;
    use super::*;

    // Operations (7.7.1).
    const DEREF: u8 = 0x06;
    const CONST4U: u8 = 0x0c;
    const MINUS: u8 = 0x1c;
    const PLUS: u8 = 0x22;
    const PLUS_UCONST: u8 = 0x23;
    const LIT8: u8 = 0x38;
    const REG3: u8 = 0x53;
    const REG6: u8 = 0x56;
    const BREG3: u8 = 0x73;
    const FBREG: u8 = 0x91;
    const PIECE: u8 = 0x93;
    const CALL_FRAME_CFA: u8 = 0x9c;
    const BIT_PIECE: u8 = 0x9d;
    const STACK_VALUE: u8 = 0x9f;
    const ENTRY_VALUE: u8 = 0xa3;
    const GNU_UNINIT: u8 = 0xf0;
    const GNU_ENTRY_VALUE: u8 = 0xf3;
    const UNKNOWN_VENDORS: u8 = 0xef;
    /// As a signed LEB128.
    const MINUS_24: u8 = 0x68;

    const NOWHERE: Storage = Storage::Pieces(Vec::new());

    fn read(bytes: &[u8], base: u8, address_size: u8) -> gimli::Result<Storage> {
        let expression =
            |bytes: &[u8]| Expression(reader(bytes.to_vec().into(), RunTimeEndian::Little));
        let encoding = Encoding { format: Format::Dwarf32, version: 5, address_size };
        storage(expression(bytes), frame_base(expression(&[base]), encoding)?, encoding)
    }

    fn plain(bytes: &[u8]) -> Storage {
        read(bytes, CALL_FRAME_CFA, 8).unwrap()
    }

    #[test]
    fn a_value_is_told_from_an_address() {
        let value = |offset| Storage::Whole(Home::Value { register: 3, offset });
        assert_eq!(plain(&[REG3]), value(0));
        assert_eq!(plain(&[BREG3, 16, STACK_VALUE]), value(16));
        assert_eq!(
            plain(&[BREG3, 16]),
            Storage::Whole(Home::AtRegister { register: 3, offset: 16 })
        );
    }

    #[test]
    fn a_frame_offset_counts_from_the_frame_base() {
        assert_eq!(plain(&[FBREG, MINUS_24]), Storage::Whole(Home::AtFrame { offset: -24 }));
        let at_register = Storage::Whole(Home::AtRegister { register: 6, offset: -24 });
        assert_eq!(read(&[FBREG, MINUS_24], REG6, 8), Ok(at_register));
        assert_eq!(read(&[FBREG, MINUS_24], LIT8, 8), Ok(NOWHERE));
    }

    #[test]
    fn constants_are_added_to_an_entry_value() {
        let at_entry = |offset| Storage::Whole(Home::EntryValue { register: 3, offset });
        for entry in [ENTRY_VALUE, GNU_ENTRY_VALUE] {
            assert_eq!(plain(&[entry, 1, REG3, PLUS_UCONST, 16, STACK_VALUE]), at_entry(16));
            assert_eq!(plain(&[entry, 1, REG3, LIT8, MINUS, STACK_VALUE]), at_entry(-8));
        }
    }

    #[test]
    fn sums_wrap_at_the_size_of_an_address() {
        let bytes = [BREG3, 0, CONST4U, 0xfc, 0xff, 0xff, 0xff, PLUS, STACK_VALUE];
        assert_eq!(
            read(&bytes, REG6, 4),
            Ok(Storage::Whole(Home::Value { register: 3, offset: -4 }))
        );
    }

    #[test]
    fn what_a_home_cannot_say_is_left_out() {
        let expressions: [&[u8]; 9] = [
            &[],
            &[FBREG, MINUS_24, DEREF],
            &[FBREG, MINUS_24, STACK_VALUE],
            &[ENTRY_VALUE, 1, REG3],
            &[ENTRY_VALUE, 3, BREG3, 0, DEREF, STACK_VALUE],
            &[LIT8, STACK_VALUE],
            &[REG3, GNU_UNINIT],
            &[REG3, UNKNOWN_VENDORS],
            &[REG3, BIT_PIECE, 64, 8],
        ];
        for bytes in expressions {
            assert_eq!(plain(bytes), NOWHERE, "{bytes:x?}");
        }
    }

    #[test]
    fn lost_pieces_still_take_up_room() {
        let bytes = [PIECE, 8, LIT8, STACK_VALUE, PIECE, 8, REG3, PIECE, 8];
        let home = Home::Value { register: 3, offset: 0 };
        assert_eq!(
            plain(&bytes),
            Storage::Pieces(vec![Piece { bit_offset: 128, bit_size: 64, home }])
        );
    }

    #[test]
    fn an_expression_that_is_cut_short_is_damage() {
        assert!(read(&[BREG3], REG6, 8).is_err());
    }
}

//! How little-endian 32-bit ARM code forms an address.
//!
//! Position-independent code loads a distance from a literal pool after the function, and later
//! adds the program counter to it. Nothing here tells Thumb code from ARM code, so both are tried.

use crate::image::references::Reference;

/// How many bytes an optimiser may put between the load and the addition.
const MAX_LOAD_DISTANCE: usize = 256;

const HALFWORD: usize = 2;
const WORD: usize = 4;

/// Thumb's `add rd, pc`, without the register's bits.
const THUMB_ADD_PC: u16 = 0x4478;
const THUMB_ADD_LOW_BITS: u16 = 0x0007;
const THUMB_ADD_HIGH_BIT: u16 = 0x0080;
/// `ldr rt, [pc, #imm8 * 4]`, which has the register in its high byte.
const THUMB_LOAD: u16 = 0x4800;
const IMM8: u16 = 0x00ff;
/// The first half of `ldr.w rt, [pc, #imm12]`. The second has the register, then the distance.
const THUMB_WIDE_LOAD: u16 = 0xf8df;
const IMM12: u32 = 0x0fff;
/// The program counter reads as the address of the instruction plus this.
const THUMB_PC_LEAD: usize = 4;

/// `add rd, pc, rm`, without the registers' bits.
const ARM_ADD_PC: u32 = 0xe08f_0000;
const ARM_ADD_REGISTERS: u32 = 0x0000_f00f;
/// `ldr rt, [pc, #imm12]`
const ARM_LOAD: u32 = 0xe59f_0000;
const ARM_PC_LEAD: usize = 8;

/// Where a load, in either instruction set, has the number of its register.
const RT_SHIFT: u32 = 12;
const REGISTER: u32 = 0xf;

/// The sums that additions at the positions in `part` form. `code` starts at `address`, on a word.
pub fn pooled(
    code: &[u8],
    address: u64,
    part: std::ops::Range<usize>,
) -> impl Iterator<Item = Reference> {
    part.step_by(HALFWORD).filter_map(move |position| {
        let sum = thumb_sum(code, position).or_else(|| arm_sum(code, position))?;
        let to = (address as u32).wrapping_add(sum).into();
        Some(Reference { from: address.wrapping_add(position as u64), to })
    })
}

fn halfword(code: &[u8], position: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*code.get(position..)?.first_chunk()?))
}

fn word(code: &[u8], position: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(position..)?.first_chunk()?))
}

/// The positions of the instructions shortly before one, nearest first.
fn preceding(position: usize, step: usize) -> impl Iterator<Item = usize> {
    (step..=MAX_LOAD_DISTANCE.min(position)).step_by(step).map(move |back| position - back)
}

/// What an `add rd, pc` forms, from the start of the code.
fn thumb_sum(code: &[u8], position: usize) -> Option<u32> {
    let add = halfword(code, position)?;
    if add & !(THUMB_ADD_LOW_BITS | THUMB_ADD_HIGH_BIT) != THUMB_ADD_PC {
        return None;
    }
    let register = add & THUMB_ADD_LOW_BITS | (add & THUMB_ADD_HIGH_BIT) >> 4;
    let literal = preceding(position, HALFWORD).find_map(|at| thumb_literal(code, at, register))?;
    Some(word(code, literal)?.wrapping_add((position + THUMB_PC_LEAD) as u32))
}

/// The position of the literal, if this instruction loads one into the register.
fn thumb_literal(code: &[u8], position: usize, register: u16) -> Option<usize> {
    let first = halfword(code, position)?;
    let distance = if register <= THUMB_ADD_LOW_BITS && first & !IMM8 == THUMB_LOAD | register << 8
    {
        usize::from(first & IMM8) * WORD
    } else {
        let second = halfword(code, position + HALFWORD)?;
        if first != THUMB_WIDE_LOAD || second >> RT_SHIFT != register {
            return None;
        }
        (u32::from(second) & IMM12) as usize
    };
    let counter = position + THUMB_PC_LEAD;
    Some(counter - counter % WORD + distance)
}

/// What an `add rd, pc, rm` forms, from the start of the code.
fn arm_sum(code: &[u8], position: usize) -> Option<u32> {
    let add = word(code, position)?;
    if !position.is_multiple_of(WORD) || add & !ARM_ADD_REGISTERS != ARM_ADD_PC {
        return None;
    }
    let wanted = ARM_LOAD | (add & REGISTER) << RT_SHIFT;
    let literal = preceding(position, WORD).find_map(|at| {
        let load = word(code, at)?;
        (load & !IMM12 == wanted).then(|| at + ARM_PC_LEAD + (load & IMM12) as usize)
    })?;
    Some(word(code, literal)?.wrapping_add((position + ARM_PC_LEAD) as u32))
}

/// The bytes in these tests are what `llvm-mc --show-encoding` gives.
#[cfg(test)]
mod tests {
    use super::super::targets;
    use super::*;

    #[test]
    fn thumb_adds_the_program_counter_to_a_literal() {
        // ldr r3, [pc, #4]; nop; add r3, pc; nop; .word 0x100
        let code = b"\x01\x4b\0\xbf\x7b\x44\0\xbf\0\x01\0\0";
        assert_eq!(targets(pooled(code, 0x1000, 0..code.len())), [0x1108]);
    }

    #[test]
    fn arm_adds_the_program_counter_to_a_literal() {
        // ldr r3, [pc]; add r3, pc, r3; .word 0x100
        let code = b"\0\x30\x9f\xe5\x03\x30\x8f\xe0\0\x01\0\0";
        assert_eq!(targets(pooled(code, 0x1000, 0..code.len())), [0x110c]);
    }
}

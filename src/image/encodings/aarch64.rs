//! How AArch64 code forms an address.

use std::ops::RangeInclusive;

use super::LONGEST_SEQUENCE;
use crate::image::references::Reference;

const A64_SIZE: usize = 4;
const ADRP_MASK: u32 = 0x9f00_0000;
const ADRP: u32 = 0x9000_0000;
/// `adrp` counts in pages of 4 KiB, whatever the system's are.
const ADRP_PAGE: u64 = 4096;
/// The 64-bit `add` of an immediate that is not shifted.
const ADD_MASK: u32 = 0xffc0_0000;
const ADD: u32 = 0x9100_0000;

/// An AArch64 instruction. The names of its fields are those of the Arm architecture manual.
#[derive(Clone, Copy)]
struct A64(u32);

impl A64 {
    fn decode(bytes: &[u8; A64_SIZE]) -> Self {
        Self(u32::from_le_bytes(*bytes))
    }

    fn bits(self, range: RangeInclusive<u32>) -> u32 {
        let width = range.end() - range.start() + 1;
        (self.0 >> range.start()) & ((1 << width) - 1)
    }

    /// The destination register.
    fn rd(self) -> u32 {
        self.bits(0..=4)
    }

    /// The first source register.
    fn rn(self) -> u32 {
        self.bits(5..=9)
    }

    /// What an `add` adds.
    fn imm12(self) -> u64 {
        self.bits(10..=21).into()
    }

    /// The page that an `adrp` at `address` forms.
    fn page(self, address: u64) -> u64 {
        // The distance in pages is the signed 21-bit number `immhi:immlo`.
        const UNUSED_BITS: u32 = u32::BITS - 21;
        let immhi = self.bits(5..=23);
        let immlo = self.bits(29..=30);
        let pages = ((immhi << 2 | immlo) << UNUSED_BITS) as i32 >> UNUSED_BITS;

        let own_page = address - address % ADRP_PAGE;
        own_page.wrapping_add_signed(i64::from(pages) * ADRP_PAGE as i64)
    }
}

/// The sums of `adrp reg, page` and, soon after, `add other, reg, #low`.
pub fn paged(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    let (words, _) = code.as_chunks::<A64_SIZE>();
    words.iter().enumerate().filter_map(move |(index, word)| {
        let adrp = A64::decode(word);
        if adrp.0 & ADRP_MASK != ADRP {
            return None;
        }
        let from = address.wrapping_add((index * A64_SIZE) as u64);
        let to = adrp.page(from).wrapping_add(added_to(adrp.rd(), &words[index + 1..])?);
        Some(Reference { from, to })
    })
}

/// What is added to a register by the next instruction that touches it, if that is an `add`.
fn added_to(register: u32, following: &[[u8; A64_SIZE]]) -> Option<u64> {
    let mut nearby = following.iter().take(LONGEST_SEQUENCE / A64_SIZE - 1).map(A64::decode);
    let next = nearby.find(|next| next.rn() == register || next.rd() == register)?;
    if next.0 & ADD_MASK == ADD && next.rn() == register { Some(next.imm12()) } else { None }
}

/// The bytes in these tests are what `llvm-mc --show-encoding` gives.
#[cfg(test)]
mod tests {
    use super::super::targets;
    use super::*;

    #[test]
    fn an_adrp_needs_an_add_before_its_register_is_overwritten() {
        const ADRP_X0_ONE_PAGE_BACK: u32 = 0xf0ff_ffe0;
        const ADD_X1_X0_0X10: u32 = 0x9100_4001;
        const MOV_X0_X2: u32 = 0xaa02_03e0;
        const MOV_X3_X2: u32 = 0xaa02_03e3;
        let found = |between: u32| {
            let words = [ADRP_X0_ONE_PAGE_BACK, between, ADD_X1_X0_0X10].map(u32::to_le_bytes);
            targets(paged(words.as_flattened(), 0x5123_4560))
        };
        assert_eq!(found(MOV_X0_X2), [0_u64; 0]);
        assert_eq!(found(MOV_X3_X2), [0x5123_3010]);
    }
}

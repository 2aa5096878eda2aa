//! The addresses that machine code forms, found by the bytes of a few instructions.
//!
//! Nothing is disassembled, which would be far slower, so some matches are strays. To matter, a
//! stray would have to land on an aligned word inside a vtable.

use std::ops::RangeInclusive;

/// No instruction sequence that is recognised here has more bytes.
pub(super) const LONGEST_SEQUENCE: usize = 64;

// x86 prefixes and opcodes. The second REX prefix selects a destination from r8 to r15.
const REX_W: u8 = 0x48;
const REX_WR: u8 = 0x4c;
const LEA: u8 = 0x8d;
const PUSH_IMM32: u8 = 0x68;
/// One opcode for each register.
const MOV_IMM32: RangeInclusive<u8> = 0xb8..=0xbf;

/// A ModR/M byte is `mod` (2 bits), `reg` (3) and `r/m` (3). This keeps the memory operand's.
const MODRM_OPERAND: u8 = 0b11_000_111;
const OPERAND_RIP_RELATIVE: u8 = 0b00_000_101;
const OPERAND_SIB_FOLLOWS: u8 = 0b00_000_100;

/// A SIB byte is `scale` (2 bits), `index` (3) and `base` (3).
const SIB_INDEX: u8 = 0b00_111_000;
const SIB_BASE: u8 = 0b00_000_111;
const INDEX_NONE: u8 = 0b00_100_000;
/// With `mod` 0 there is no base register, but a 32-bit displacement.
const BASE_DISP32: u8 = 0b00_000_101;

/// The bytes of a `lea` from its opcode on: that, a ModR/M byte and a 32-bit displacement.
const LEA_SIZE: usize = 6;

/// The targets of `lea reg, [rip + disp32]`, in code that starts at `address`.
pub(super) fn x86_64_relative(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(LEA, code).filter_map(move |opcode_at| {
        let prefix = code[..opcode_at].last()?;
        let [_, modrm, displacement @ ..] = *code[opcode_at..].first_chunk::<LEA_SIZE>()?;
        if !matches!(*prefix, REX_W | REX_WR) || modrm & MODRM_OPERAND != OPERAND_RIP_RELATIVE {
            return None;
        }
        let next_instruction = address.wrapping_add((opcode_at + LEA_SIZE) as u64);
        Some(next_instruction.wrapping_add_signed(i32::from_le_bytes(displacement).into()))
    })
}

/// The 32-bit values in `mov reg, imm32`, `push imm32` and `[disp32 + index * scale]`.
pub(super) fn x86_absolute(code: &[u8]) -> impl Iterator<Item = u64> {
    code.array_windows::<6>().filter_map(|&[first, second, value @ ..]| {
        let is_immediate = second == PUSH_IMM32 || MOV_IMM32.contains(&second);
        if is_immediate || is_indexed_table(first, second) {
            Some(u32::from_le_bytes(value).into())
        } else {
            None
        }
    })
}

/// Whether these bytes encode the operand `[disp32 + index * scale]`.
fn is_indexed_table(modrm: u8, sib: u8) -> bool {
    modrm & MODRM_OPERAND == OPERAND_SIB_FOLLOWS
        && sib & SIB_BASE == BASE_DISP32
        && sib & SIB_INDEX != INDEX_NONE
}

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
pub(super) fn aarch64_paged(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    let (words, _) = code.as_chunks::<A64_SIZE>();
    words.iter().enumerate().filter_map(move |(index, word)| {
        let adrp = A64::decode(word);
        if adrp.0 & ADRP_MASK != ADRP {
            return None;
        }
        let page = adrp.page(address.wrapping_add((index * A64_SIZE) as u64));
        Some(page.wrapping_add(added_to(adrp.rd(), &words[index + 1..])?))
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
    use super::*;

    #[test]
    fn a_relative_lea_counts_from_the_next_instruction() {
        // lea rax, [rip + 0x100]; lea r9, [rip - 0x10]; lea rax, [rbx + 0x100]
        let code = b"\x48\x8d\x05\x00\x01\0\0\x4c\x8d\x0d\xf0\xff\xff\xff\x48\x8d\x83\x00\x01\0\0";
        assert_eq!(Vec::from_iter(x86_64_relative(code, 0x1000)), [0x1107, 0xffe]);
    }

    #[test]
    fn immediates_and_indexed_tables_are_absolute_addresses() {
        // nop; mov edi, 0x402010; push 0x402020; jmp [8*rax + 0x402030]
        let code = b"\x90\xbf\x10\x20\x40\0\x68\x20\x20\x40\0\xff\x24\xc5\x30\x20\x40\0";
        assert_eq!(Vec::from_iter(x86_absolute(code)), [0x40_2010, 0x40_2020, 0x40_2030]);
    }

    #[test]
    fn an_adrp_needs_an_add_before_its_register_is_overwritten() {
        const ADRP_X0_ONE_PAGE_BACK: u32 = 0xf0ff_ffe0;
        const ADD_X1_X0_0X10: u32 = 0x9100_4001;
        const MOV_X0_X2: u32 = 0xaa02_03e0;
        const MOV_X3_X2: u32 = 0xaa02_03e3;
        let found = |between: u32| {
            let words = [ADRP_X0_ONE_PAGE_BACK, between, ADD_X1_X0_0X10].map(u32::to_le_bytes);
            Vec::from_iter(aarch64_paged(words.as_flattened(), 0x5123_4560))
        };
        assert_eq!(found(MOV_X0_X2), [0_u64; 0]);
        assert_eq!(found(MOV_X3_X2), [0x5123_3010]);
    }
}

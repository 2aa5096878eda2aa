//! How x86 and x86-64 code forms an address.

use std::ops::RangeInclusive;

use crate::image::references::Reference;

// x86 prefixes and opcodes. The second REX prefix selects a destination from r8 to r15.
const REX_W: u8 = 0x48;
const REX_WR: u8 = 0x4c;
const LEA: u8 = 0x8d;
const PUSH_IMM32: u8 = 0x68;
const MOV_IMM32_TO_MEMORY: u8 = 0xc7;
const LOAD: u8 = 0x8b;
/// An indirect call or jump, or a push.
const INDIRECT: u8 = 0xff;
/// One opcode for each register.
const MOV_IMM32: RangeInclusive<u8> = 0xb8..=0xbf;

/// A ModR/M byte is `mod` (2 bits), `reg` (3) and `r/m` (3). This keeps the memory operand's.
const MODRM_OPERAND: u8 = 0b11_000_111;
const OPERAND_RIP_RELATIVE: u8 = 0b00_000_101;
const OPERAND_SIB_FOLLOWS: u8 = 0b00_000_100;
const MODRM_MOD: u8 = 0b11_000_000;
const MODRM_RM: u8 = 0b00_000_111;
const MOD_DISP32: u8 = 0b10_000_000;
const MOD_NO_DISP: u8 = 0b00_000_000;
const MOD_DISP8: u8 = 0b01_000_000;
const MODRM_REG: u8 = 0b00_111_000;
/// The numbers of the registers that point at the stack.
const ESP: u8 = 4;
const EBP: u8 = 5;

/// A SIB byte is `scale` (2 bits), `index` (3) and `base` (3).
const SIB_INDEX: u8 = 0b00_111_000;
const SIB_BASE: u8 = 0b00_000_111;
const INDEX_NONE: u8 = 0b00_100_000;
/// With `mod` 0 there is no base register, but a 32-bit displacement.
const BASE_DISP32: u8 = 0b00_000_101;

/// The bytes of a `lea` from its opcode on: that, a ModR/M byte and a 32-bit displacement.
const LEA_SIZE: usize = 6;

/// `lea reg, [rip + disp32]`, in code that starts at `address`.
pub fn relative(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    memchr::memchr_iter(LEA, code).filter_map(move |opcode_at| {
        let prefix = code[..opcode_at].last()?;
        let [_, modrm, displacement @ ..] = *code[opcode_at..].first_chunk::<LEA_SIZE>()?;
        if !matches!(*prefix, REX_W | REX_WR) || modrm & MODRM_OPERAND != OPERAND_RIP_RELATIVE {
            return None;
        }
        let from = address.wrapping_add(opcode_at as u64);
        let next_instruction = from.wrapping_add(LEA_SIZE as u64);
        let to = next_instruction.wrapping_add_signed(i32::from_le_bytes(displacement).into());
        Some(Reference { from, to })
    })
}

/// The 32-bit values in `mov reg, imm32`, `push imm32` and `[disp32 + index * scale]`.
pub fn absolute(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    code.array_windows::<6>().zip(0..).filter_map(move |(window, position)| {
        let [first, second, value @ ..] = *window;
        let is_immediate = second == PUSH_IMM32 || MOV_IMM32.contains(&second);
        if !is_immediate && !is_indexed_table(first, second) {
            return None;
        }
        let to = u32::from_le_bytes(value).into();
        Some(Reference { from: address.wrapping_add(position), to })
    })
}

/// The values in `mov [memory], imm32`, with which fixed code stores a vptr.
pub fn stored(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    memchr::memchr_iter(MOV_IMM32_TO_MEMORY, code).filter_map(move |opcode_at| {
        let [_, modrm, next] = *code[opcode_at..].first_chunk()?;
        if modrm & MODRM_REG != 0 {
            return None;
        }
        let value = code.get(opcode_at + 1 + operand_size(modrm, next)..)?.first_chunk()?;
        let to = u32::from_le_bytes(*value).into();
        Some(Reference { from: address.wrapping_add(opcode_at as u64), to })
    })
}

/// The bytes of an operand from its ModR/M byte on. `next` is the byte after that.
fn operand_size(modrm: u8, next: u8) -> usize {
    let has_sib = modrm & MODRM_RM == OPERAND_SIB_FOLLOWS;
    let base = if has_sib { next & SIB_BASE } else { modrm & MODRM_RM };
    let displacement = match modrm & MODRM_MOD {
        MOD_NO_DISP if base == BASE_DISP32 => size_of::<i32>(),
        MOD_NO_DISP => 0,
        MOD_DISP8 => size_of::<i8>(),
        MOD_DISP32 => size_of::<i32>(),
        // It is a register.
        _ => return 1,
    };
    1 + usize::from(has_sib) + displacement
}

/// Whether these bytes encode the operand `[disp32 + index * scale]`.
fn is_indexed_table(modrm: u8, sib: u8) -> bool {
    modrm & MODRM_OPERAND == OPERAND_SIB_FOLLOWS
        && sib & SIB_BASE == BASE_DISP32
        && sib & SIB_INDEX != INDEX_NONE
}

/// The operands `[base + disp32]` and `[base + index * scale + disp32]` of position-independent
/// i386 code, which keeps the address of the GOT in a register of its choice. Constants lie before
/// the GOT, and little else has a large negative displacement but the locals of a large frame.
pub fn from_got(code: &[u8], address: u64, got: u64) -> impl Iterator<Item = Reference> {
    memchr::memchr3_iter(LEA, LOAD, INDIRECT, code).filter_map(move |opcode_at| {
        let [_, modrm, next] = *code[opcode_at..].first_chunk()?;
        let has_sib = modrm & MODRM_RM == OPERAND_SIB_FOLLOWS;
        let base = if has_sib { next & SIB_BASE } else { modrm & MODRM_RM };
        if modrm & MODRM_MOD != MOD_DISP32 || matches!(base, ESP | EBP) {
            return None;
        }
        let displacement = code[opcode_at + 2 + usize::from(has_sib)..].first_chunk()?;
        let to = got.wrapping_add_signed(i32::from_le_bytes(*displacement).into());
        Some(Reference { from: address.wrapping_add(opcode_at as u64), to })
    })
}

/// The bytes in these tests are what `llvm-mc --show-encoding` gives.
#[cfg(test)]
mod tests {
    use super::super::targets;
    use super::*;

    #[test]
    fn a_relative_lea_counts_from_the_next_instruction() {
        // lea rax, [rip + 0x100]; lea r9, [rip - 0x10]; lea rax, [rbx + 0x100]
        let code = b"\x48\x8d\x05\x00\x01\0\0\x4c\x8d\x0d\xf0\xff\xff\xff\x48\x8d\x83\x00\x01\0\0";
        assert_eq!(targets(relative(code, 0x1000)), [0x1107, 0xffe]);
    }

    #[test]
    fn immediates_and_indexed_tables_are_absolute_addresses() {
        // nop; mov edi, 0x402010; push 0x402020; jmp [8*rax + 0x402030]
        let code = b"\x90\xbf\x10\x20\x40\0\x68\x20\x20\x40\0\xff\x24\xc5\x30\x20\x40\0";
        assert_eq!(targets(absolute(code, 0)), [0x40_2010, 0x40_2020, 0x40_2030]);
    }

    #[test]
    fn a_stored_immediate_is_an_absolute_address() {
        // mov qword ptr [rax], 0x402010; mov qword ptr [r12 + 16], 0x402020
        let code = b"\x48\xc7\x00\x10\x20\x40\0\x49\xc7\x44\x24\x10\x20\x20\x40\0";
        assert_eq!(targets(stored(code, 0)), [0x40_2010, 0x40_2020]);
    }

    #[test]
    fn a_displacement_counts_from_the_got_unless_it_is_a_local() {
        // mov eax, [edx + 4*eax - 0x100]; lea eax, [ebp - 0x200]; lea eax, [ebx - 0x300]
        let code = b"\x8b\x84\x82\0\xff\xff\xff\x8d\x85\0\xfe\xff\xff\x8d\x83\0\xfd\xff\xff";
        assert_eq!(targets(from_got(code, 0, 0x4000)), [0x3f00, 0x3d00]);
    }
}

//! The target's word size, byte order and pointer decorations.

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86,
    X86_64,
    Arm,
    Aarch64,
    S390x,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arch {
    pub cpu: Cpu,
    /// Bytes in a pointer: 4 or 8.
    pub word: u64,
    pub big_endian: bool,
}

/// AArch64 Linux gives programs 48 address bits. Tags and signatures sit above them.
const AARCH64_ADDRESS_MASK: u64 = (1 << 48) - 1;

impl Arch {
    pub fn from_elf(machine: elf::Machine, is_64: bool, big_endian: bool) -> Self {
        let cpu = match machine {
            elf::EM_386 => Cpu::X86,
            elf::EM_X86_64 => Cpu::X86_64,
            elf::EM_ARM => Cpu::Arm,
            elf::EM_AARCH64 => Cpu::Aarch64,
            elf::EM_S390 => Cpu::S390x,
            _ => Cpu::Other,
        };
        Self { cpu, word: if is_64 { 8 } else { 4 }, big_endian }
    }

    /// Decodes an integer of up to eight bytes.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// Decodes a signed integer of one to eight bytes.
    pub fn signed(self, bytes: &[u8]) -> i64 {
        let unused = 64 - 8 * bytes.len() as u32;
        ((self.unsigned(bytes) << unused) as i64) >> unused
    }

    /// Encodes an integer of up to eight bytes.
    pub fn store(self, value: u64, bytes: &mut [u8]) {
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        if self.big_endian {
            bytes.reverse();
        }
    }

    /// Decodes consecutive pointer-sized words.
    pub fn words(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.word as usize).map(move |word| self.unsigned(word))
    }

    /// Adds as the target would, wrapping at its word size.
    pub fn offset(self, address: u64, delta: i64) -> u64 {
        address.wrapping_add_signed(delta) & (u64::MAX >> (64 - 8 * self.word))
    }

    /// The address that a pointer refers to, without a tag or signature.
    pub fn untagged(self, pointer: u64) -> u64 {
        if self.cpu == Cpu::Aarch64 { pointer & AARCH64_ADDRESS_MASK } else { pointer }
    }

    /// The first instruction that a function pointer refers to. Thumb pointers set the low bit.
    pub fn code_address(self, pointer: u64) -> u64 {
        if self.cpu == Cpu::Arm { pointer & !1 } else { self.untagged(pointer) }
    }
}

//! The debuggee's word size, byte order and pointer decorations.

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

/// On 32-bit Arm, a pointer to a function in the Thumb instruction set has this bit set.
const THUMB_BIT: u64 = 1;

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
        let append = |value: u64, byte: &u8| value << u8::BITS | u64::from(*byte);
        if self.big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }

    /// Decodes a signed integer of one to eight bytes.
    pub fn signed(self, bytes: &[u8]) -> i64 {
        // Shifting up and back down spreads the sign bit.
        let unused_bits = u64::BITS - u8::BITS * bytes.len() as u32;
        ((self.unsigned(bytes) << unused_bits) as i64) >> unused_bits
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

    /// Adds as the debuggee would, wrapping at its word size.
    pub fn offset(self, address: u64, delta: i64) -> u64 {
        let unused_bits = u64::BITS - u8::BITS * self.word as u32;
        address.wrapping_add_signed(delta) & (u64::MAX >> unused_bits)
    }

    /// The address that a pointer refers to, without a tag or signature.
    pub fn untagged(self, pointer: u64) -> u64 {
        if self.cpu == Cpu::Aarch64 { pointer & AARCH64_ADDRESS_MASK } else { pointer }
    }

    /// The first instruction that a function pointer refers to.
    pub fn code_address(self, pointer: u64) -> u64 {
        if self.cpu == Cpu::Arm { pointer & !THUMB_BIT } else { self.untagged(pointer) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const X86: Arch = Arch { cpu: Cpu::X86, word: 4, big_endian: false };
    const S390X: Arch = Arch { cpu: Cpu::S390x, word: 8, big_endian: true };

    #[test]
    fn integers_follow_the_debuggees_byte_order() {
        assert_eq!(X86.unsigned(&[0x34, 0x12]), 0x1234);
        assert_eq!(S390X.unsigned(&[0x12, 0x34]), 0x1234);
        assert_eq!(X86.signed(&[0xf0, 0xff]), -16);
        assert_eq!(S390X.signed(&[0xff, 0xf0]), -16);
    }

    #[test]
    fn addresses_wrap_at_the_word_size() {
        assert_eq!(X86.offset(4, -8), 0xffff_fffc);
        assert_eq!(S390X.offset(4, -8), 0xffff_ffff_ffff_fffc);
    }
}

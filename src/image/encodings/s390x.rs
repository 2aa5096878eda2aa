//! How s390x code forms an address.

use crate::image::references::Reference;

/// `larl` has this byte, a register and four zero bits, and a 32-bit distance in halfwords.
const LARL: u8 = 0xc0;
const LARL_SECOND_OPCODE: u8 = 0x0f;
const LARL_SIZE: usize = 6;
const HALFWORD: usize = 2;

/// `larl reg, target`, in code that starts at `address`.
pub fn relative(code: &[u8], address: u64) -> impl Iterator<Item = Reference> {
    memchr::memchr_iter(LARL, code).filter_map(move |position| {
        let [_, second, distance @ ..] = *code[position..].first_chunk::<LARL_SIZE>()?;
        if !position.is_multiple_of(HALFWORD) || second & LARL_SECOND_OPCODE != 0 {
            return None;
        }
        let from = address.wrapping_add(position as u64);
        let bytes = i64::from(i32::from_be_bytes(distance)) * HALFWORD as i64;
        Some(Reference { from, to: from.wrapping_add_signed(bytes) })
    })
}

/// The bytes in these tests are what `llvm-mc --show-encoding` gives.
#[cfg(test)]
mod tests {
    use super::super::targets;
    use super::*;

    #[test]
    fn larl_counts_halfwords_from_itself() {
        // brasl %r14, .+0x20; larl %r1, .+0x100
        let code = b"\xc0\xe5\0\0\0\x10\xc0\x10\0\0\0\x80";
        assert_eq!(targets(relative(code, 0x1000)), [0x1106]);
    }
}

//! The auxiliary vector: what the kernel tells a new program about itself.

use super::Arch;

/// The key of the executable's entry point.
pub const AT_ENTRY: u64 = 9;
/// The key of the function in the vDSO through which i386 programs make system calls.
pub const AT_SYSINFO: u64 = 32;
/// The key of the address of the vDSO.
pub const AT_SYSINFO_EHDR: u64 = 33;

/// Keys and values in turn.
#[derive(Default)]
pub(super) struct Auxv(Vec<u64>);

impl Auxv {
    pub fn decode(arch: Arch, bytes: &[u8]) -> Self {
        Self(arch.words(bytes).collect())
    }

    pub fn get(&self, wanted: u64) -> Option<u64> {
        let (entries, _) = self.0.as_chunks();
        entries.iter().find(|[key, _]| *key == wanted).map(|[_, value]| *value)
    }
}

//! The auxiliary vector: what the kernel tells a new program about itself.

use super::Arch;

/// The key of the executable's entry point.
pub const AT_ENTRY: u64 = 9;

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

//! A module's constants, and the bytes that its file can stand in for.

use std::ops::Range;

use super::Module;

/// A linker makes one range of relocated constants. Headers that repeat it must not multiply the
/// work.
const MAX_CONSTANT_RANGES: usize = 8;

impl Module {
    /// Whether this is data that the program cannot write. With neither a file nor headers, any
    /// address may be.
    pub fn is_constant(&self, address: u64) -> bool {
        let address = self.to_file(address);
        match self.image() {
            Some(image) => image.format.is_constant(address),
            None => self.plan().is_none_or(|plan| plan.is_read_only(address)),
        }
    }

    /// A quick test that needs no file: false only where the headers rule a constant out.
    pub fn may_be_constant(&self, address: u64) -> bool {
        let Some(plan) = self.plan() else { return true };
        // Relocated constants lie among the variables unless the linker set them apart. So may the
        // copies that the loader makes in an executable.
        if self.is_executable || plan.relocated_constants.is_empty() {
            return true;
        }
        plan.is_read_only(self.to_file(address))
    }

    /// The constants that can hold addresses, as vtables and typeinfo do.
    pub fn vtable_ranges(&self) -> Vec<Range<u64>> {
        let mut ranges =
            self.image().map(|image| image.format.pointer_constants()).unwrap_or_default();
        if ranges.is_empty()
            && let Some(plan) = self.plan()
        {
            ranges.extend(plan.relocated_constants.iter().take(MAX_CONSTANT_RANGES).cloned());
        }
        ranges.iter().map(|range| self.range_to_runtime(range)).collect()
    }

    /// Where the nameless constant that goes on from `address` must end, at the latest.
    pub fn end_of_constant(&self, address: u64) -> u64 {
        let Some(image) = self.image() else { return u64::MAX };
        let address = self.to_file(address);
        let ends = [
            image.references().next_after(address),
            // The constant began before `address`, and may be the last of its section.
            image.format.section_end(address.wrapping_sub(1)),
            image.symbols().next_address(address),
        ];
        ends.into_iter().flatten().min().map_or(u64::MAX, |end| self.to_runtime(end))
    }

    /// Whether an instruction forms this address of a constant.
    pub fn is_used_by_code(&self, address: u64) -> bool {
        self.image().is_some_and(|image| image.references().is_used_by_code(self.to_file(address)))
    }

    /// Whether these bytes can be read from the file, where a dump leaves them out.
    pub fn file_holds(&self, range: &Range<u64>) -> bool {
        self.unchanging_bytes(range.start)
            .is_some_and(|bytes| bytes.len() as u64 >= range.end - range.start)
    }

    /// The file's bytes from `address` on, if they cannot have changed since it was loaded.
    pub(in crate::image) fn unchanging_bytes(&self, address: u64) -> Option<&[u8]> {
        self.image()?.format.unchanging_bytes(self.to_file(address))
    }
}

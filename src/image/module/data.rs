//! A module's constants, and the bytes that its file can stand in for.

use std::ops::Range;

use super::Module;
use crate::debuggee::Cpu;
use crate::image::Image;

/// A linker makes one range of relocated constants. Headers that repeat it must not multiply the
/// work.
const MAX_CONSTANT_RANGES: usize = 8;

/// LLVM's control-flow integrity puts symbols of one byte on entries inside vtables.
const CFI_MARKER: &str = "__typeid_";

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
        let mut end = next_boundary(image, address, address);
        while let Some(marker) = end
            && is_only_marker(image, marker)
        {
            end = next_boundary(image, marker, marker.saturating_add(1));
        }

        // The constant began before `address`, and may be the last of its section.
        let section_end = image.format.section_end(address.wrapping_sub(1));
        [end, section_end].into_iter().flatten().min().map_or(u64::MAX, |end| self.to_runtime(end))
    }

    /// Whether an instruction forms this address of a constant.
    pub fn is_used_by_code(&self, address: u64) -> bool {
        self.code_using(address).next().is_some()
    }

    /// The instructions that form this address of a constant.
    pub fn code_using(&self, address: u64) -> impl Iterator<Item = u64> {
        let image = self.image().into_iter();
        let found = image.flat_map(move |image| image.references().by_code(self.to_file(address)));
        found.map(|reference| self.to_runtime(reference.from))
    }

    /// The words that hold this address of a constant when the program starts.
    pub fn data_using(&self, address: u64) -> impl Iterator<Item = u64> {
        let image = self.image().into_iter();
        let found = image.flat_map(move |image| image.references().by_data(self.to_file(address)));
        found.map(|reference| self.to_runtime(reference.from))
    }

    /// The instructions and words that point at this address of a constant.
    pub fn users_of(&self, address: u64) -> impl Iterator<Item = u64> {
        self.code_using(address).chain(self.data_using(address))
    }

    /// Whether code or data points at this address of a constant.
    pub fn is_used(&self, address: u64) -> bool {
        self.users_of(address).next().is_some()
    }

    /// Whether its instructions were searched for all the usual ways to form an address. Those of
    /// 32-bit ARM and of position-independent i386 code spread that over too many steps.
    pub fn are_users_known(&self) -> bool {
        let Some(image) = self.image() else { return false };
        match image.format.arch().cpu {
            Cpu::X86_64 | Cpu::Aarch64 | Cpu::S390x => true,
            Cpu::X86 => self.to_runtime(0) == 0,
            Cpu::Arm | Cpu::Other => false,
        }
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

/// The first address after `after` that is pointed at, or from `from` on that has a symbol.
fn next_boundary(image: &Image, after: u64, from: u64) -> Option<u64> {
    let boundaries = [image.references().next_after(after), image.symbols().next_address(from)];
    boundaries.into_iter().flatten().min()
}

fn is_only_marker(image: &Image, address: u64) -> bool {
    let symbols = image.symbols().at(address);
    address != u64::MAX
        && !symbols.is_empty()
        && symbols.iter().all(|symbol| symbol.name.starts_with(CFI_MARKER))
}

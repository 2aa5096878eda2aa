//! A module's machine code: its functions, its stubs, and the way up a stack.

use std::ops::Range;

use super::Module;
use crate::debuggee::Registers;
use crate::image::format::{LandingPad, ReadWord, UnwindStep};

impl Module {
    pub fn is_code(&self, address: u64) -> bool {
        if let Some(image) = self.image() {
            return image.format.is_code(self.to_file(address));
        }
        let mut segments = self.segments().iter();
        segments.any(|segment| segment.executable && self.segment_contains(segment, address))
    }

    /// Whether this is in a stub that jumps to an import. `None` where the file or its sections
    /// are missing.
    pub fn is_in_plt(&self, address: u64) -> Option<bool> {
        self.image()?.format.is_import_stub(self.to_file(address))
    }

    /// The address from which position-independent i386 stubs count.
    pub fn stub_table_base(&self) -> Option<u64> {
        Some(self.to_runtime(self.image()?.format.stub_table_base()?))
    }

    /// The function around an address, by the unwind tables, which stripping leaves in place.
    pub fn described_function(&self, address: u64) -> Option<Range<u64>> {
        let image = self.image()?;
        let range = image.format.function_range(self.to_file(address), &image.search)?;
        Some(self.range_to_runtime(&range))
    }

    /// Where exceptions land in the function around an address, in the order of its calls. The
    /// cold part of a function has a list of its own. Empty too if the file is missing or damaged.
    pub fn landing_pads(&self, address: u64) -> Vec<LandingPad> {
        let Some(image) = self.image() else { return Vec::new() };
        let to_runtime = |LandingPad { calls, pad }| LandingPad {
            calls: self.range_to_runtime(&calls),
            pad: self.to_runtime(pad),
        };
        image.format.landing_pads(self.to_file(address)).into_iter().map(to_runtime).collect()
    }

    /// The caller of a frame that is running the instruction at `address`.
    pub fn unwind_step(
        &self,
        address: u64,
        registers: &Registers,
        read_word: ReadWord,
    ) -> Option<UnwindStep> {
        let image = self.image()?;
        image.format.unwind_step(self.to_file(address), registers, read_word, &image.search)
    }

    /// False also where the file is missing, or does not name its compilers.
    pub fn is_built_by_gcc_alone(&self) -> bool {
        self.image().is_some_and(|image| image.format.is_built_by_gcc_alone())
    }
}

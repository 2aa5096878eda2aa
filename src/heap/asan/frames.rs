//! What the shadow says beyond blocks: of local variables, and of the space between blocks.
//!
//! To catch a use after return, AddressSanitizer moves locals to a *fake stack*, which is in no
//! thread's stack. Each answer here is false without a shadow.

use std::ops::Range;

use super::shadow::{FRAME_END, FRAME_START, HEAP_REDZONE, OUT_OF_SCOPE, RETURNED, Shadow};
use crate::heap::Heap;

/// `kMaxStackMallocSize`: a larger frame stays on the real stack.
const MAX_FAKE_FRAME: u64 = 64 << 10;

impl Heap<'_> {
    /// Whether [`Self::is_in_marked_frame`] can be true of any address in a range.
    pub fn has_marked_frames(&self, range: &Range<u64>) -> bool {
        let Some(shadow) = Shadow::find(self.space) else { return false };
        let reach = range.start.saturating_sub(MAX_FAKE_FRAME)..range.end;
        !shadow.contains(range.start)
            && matches!(shadow.last_in(reach, |mark| mark == FRAME_START), Ok(Some(_)))
    }

    /// Whether an address is in a fake frame whose function has returned.
    pub fn is_marked_returned(&self, address: u64) -> bool {
        self.has_mark(address, RETURNED)
    }

    /// Whether an address is in a local whose scope has ended, or has not begun.
    pub fn is_marked_out_of_scope(&self, address: u64) -> bool {
        self.has_mark(address, OUT_OF_SCOPE)
    }

    /// Whether an address is in the heap but in no block, not even one that was freed of late.
    pub fn is_marked_redzone(&self, address: u64) -> bool {
        Shadow::find(self.space).is_some_and(|shadow| shadow.is_redzone(address) == Ok(true))
    }

    /// Whether an address is among the locals of a frame, real or fake, that has not returned.
    pub fn is_in_marked_frame(&self, address: u64) -> bool {
        let Some(shadow) = Shadow::find(self.space) else { return false };
        let is_border = |mark| matches!(mark, FRAME_START | FRAME_END | RETURNED | HEAP_REDZONE);
        let before = address.saturating_sub(MAX_FAKE_FRAME)..address.saturating_add(1);
        matches!(shadow.last_in(before, is_border), Ok(Some((_, FRAME_START))))
    }

    fn has_mark(&self, address: u64, mark: u8) -> bool {
        Shadow::find(self.space).is_some_and(|shadow| shadow.mark_at(address) == Ok(mark))
    }
}

//! Telling the debugging tcmalloc from the usual one, where no file name does.
//!
//! It has the same structures. But it puts a header before each block and keeps freed ones in a
//! queue, where they would seem to be in use.

use super::fields::{int, record, word};
use super::span::Span;
use super::state::State;
use crate::heap::Unchecked;

/// `MallocBlock`
const HEADER_SIZE: u64 = 32;
const MAGIC: u64 = 16;
const KIND: u64 = 24;
/// `kMagicMalloc`
const MAGIC_VALUE: u64 = 0xdead_beef;
/// For `malloc`, `new` and `new[]`.
const KINDS: [u64; 3] = [0xefcd_ab90, 0xfeba_dc81, 0xbcea_df72];

/// The queue and libstdc++'s reserve for exceptions are larger than this. Both are allocated at the
/// start and never freed, so each is the oldest of its class.
const LEAST_LASTING_SIZE: u64 = 64 << 10;

pub fn is_in_use(state: &State) -> Result<bool, Unchecked> {
    let classes = state.classes.all().iter().filter(|class| class.size > LEAST_LASTING_SIZE);
    for address in classes.flat_map(|class| state.central.oldest_spans(class)) {
        let span = Span::read(state.space, address).ok_or(Unchecked::BrokenLists)?;
        let header = record(state.space, span.start(), HEADER_SIZE);
        let header = header.ok_or(Unchecked::BrokenLists)?;
        if word(&header, MAGIC) == MAGIC_VALUE && KINDS.contains(&int(&header, KIND)) {
            return Ok(true);
        }
    }
    Ok(false)
}

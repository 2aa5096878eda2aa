//! A segment's header, and the spans that it lists.

use std::ops::Range;

use super::layout::{SLICE_SIZE, SLICES_PER_SEGMENT, field, page, segment, word};
use super::page::Span;
use crate::debuggee::Fault;
use crate::heap::Unchecked;
use crate::heap::runs::Found;
use crate::image::AddressSpace;
use crate::slices::slice;

pub struct Header {
    /// The cookie of the main heap, if this is a segment.
    pub heap_cookie: u64,
    /// `None` if the fields are not those of a segment.
    pub size: Option<u64>,
    pub has_pages: bool,
    /// As in memory that was never touched, or was given back to the kernel.
    pub is_blank: bool,
}

impl Header {
    pub fn read(space: &AddressSpace, start: u64) -> Result<Self, Fault> {
        let mut record = [0; segment::SLICES as usize];
        space.read(start, &mut record)?;
        let slices = word(&record, segment::SLICE_COUNT);
        let fits_kind = match field(&record, segment::KIND, 4) {
            segment::KIND_NORMAL => slices == SLICES_PER_SEGMENT,
            segment::KIND_HUGE => slices > 1,
            _ => false,
        };
        let is_sound = fits_kind
            && word(&record, segment::INFO_SLICES) == 1
            && word(&record, segment::SLICE_ENTRIES) == slices.min(SLICES_PER_SEGMENT);
        let size = slices.checked_mul(SLICE_SIZE);
        Ok(Self {
            heap_cookie: word(&record, segment::COOKIE) ^ start,
            size: size.filter(|size| is_sound && start.checked_add(*size).is_some()),
            has_pages: word(&record, segment::USED) != 0,
            is_blank: record.iter().all(|byte| *byte == 0),
        })
    }
}

/// The spans that follow the header, in order, as far as they are sound.
pub fn spans_of(space: &AddressSpace, range: &Range<u64>) -> Found<Span> {
    let table = range.start + segment::SLICES;
    let records = space.bytes(table..table + SLICES_PER_SEGMENT * page::SIZE);
    let mut items = Vec::new();
    let mut next = range.start + SLICE_SIZE;
    while next < range.end {
        let offset = (next - range.start) / SLICE_SIZE * page::SIZE;
        let record = slice(&records, offset, page::SIZE);
        match record.and_then(|record| Span::parse(table + offset, record)) {
            Some(span) if span.range.end <= range.end => {
                next = span.range.end;
                items.push(span);
            }
            _ => return Found { items, gap: Some(Unchecked::BrokenLists) },
        }
    }
    Found { items, gap: None }
}

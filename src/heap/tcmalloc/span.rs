//! `Span`: the record of some adjacent pages.

use std::ops::Range;

use super::classes::Classes;
use super::fields::{int, record, word};
use crate::heap::Unchecked;
use crate::heap::runs::{Contents, Run};
use crate::image::AddressSpace;

/// tcmalloc's page, which is not the system's.
pub const PAGE_SIZE: u64 = 8192;
/// Addresses have 48 bits.
pub const PAGE_COUNT: u64 = (1 << 48) / PAGE_SIZE;

pub const SIZE: u64 = 48;
const START: u64 = 0;
const LENGTH: u64 = 8;
pub const NEXT: u64 = 16;
pub const PREVIOUS: u64 = 24;
const OBJECTS: u64 = 32;
/// `refcount:16`, `sizeclass:8` and `location:2`.
const BIT_FIELDS: u64 = 40;

/// The values of `location`.
const IN_USE: u64 = 0;
const ON_NORMAL_FREELIST: u64 = 1;
const ON_RETURNED_FREELIST: u64 = 2;

pub struct Span {
    /// Of the record.
    pub address: u64,
    /// Page numbers. It is not empty.
    pub pages: Range<u64>,
    pub first_free: u64,
    /// The blocks that are not on its own list.
    pub blocks_given_out: u64,
    /// 0 unless it is cut into blocks.
    pub class: u64,
    location: u64,
}

impl Span {
    /// `None` if it cannot be read, or describes no pages that could exist.
    pub fn read(space: &AddressSpace, address: u64) -> Option<Self> {
        if address == 0 {
            return None;
        }
        let bytes = record(space, address, SIZE)?;
        let start = word(&bytes, START);
        let pages = start..start.saturating_add(word(&bytes, LENGTH));
        let bits = int(&bytes, BIT_FIELDS);
        (!pages.is_empty() && pages.end <= PAGE_COUNT).then(|| Self {
            address,
            pages,
            first_free: word(&bytes, OBJECTS),
            blocks_given_out: bits & 0xffff,
            class: (bits >> 16) & 0xff,
            location: (bits >> 24) & 0b11,
        })
    }

    pub fn start(&self) -> u64 {
        self.pages.start * PAGE_SIZE
    }

    pub fn run(&self, classes: &Classes) -> Result<Run, Unchecked> {
        let start = self.start();
        let length = self.pages.end * PAGE_SIZE - start;
        let size = match (self.location, self.class) {
            (ON_NORMAL_FREELIST | ON_RETURNED_FREELIST, 0) => {
                return Ok(Run { range: start..start + length, contents: Contents::Unused });
            }
            (IN_USE, 0) => length,
            (IN_USE, number) => match classes.get(number) {
                Some(class) if class.span_size == length => class.size,
                _ => return Err(Unchecked::BrokenLists),
            },
            _ => return Err(Unchecked::BrokenLists),
        };
        let contents = Contents::Blocks { size, descriptor: self.address };
        Ok(Run { range: start..start + length - length % size, contents })
    }
}

/// Whether a record looks like the head of a ring of spans: it has links, and no pages.
pub fn is_list_head(bytes: &[u8], offset: u64) -> bool {
    let field = |field| word(bytes, offset + field);
    field(NEXT) != 0 && field(PREVIOUS) != 0 && field(START) == 0 && field(LENGTH) == 0
}

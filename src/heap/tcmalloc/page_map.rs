//! `TCMalloc_PageMap2`: from a page's number to its span, through a root and a leaf.
//!
//! Each page of a span of small blocks has a true entry. Any other span has one for its first and
//! its last page. The entries between those are null, or left over from earlier spans.

use std::borrow::Cow;
use std::ops::Range;

use super::fields::{WORD, record, word};
use super::span::{PAGE_COUNT, PAGE_SIZE, Span};
use crate::debuggee::ranges;
use crate::image::AddressSpace;

const LEAF_LENGTH: u64 = 1 << 18;
const LEAF_SIZE: u64 = LEAF_LENGTH * WORD;
pub const ROOT_SIZE: u64 = PAGE_COUNT / LEAF_LENGTH * WORD;
/// Enough for half a terabyte.
const MAX_LEAVES: usize = 256;

/// Tables are mostly null, and are compared with this a piece at a time.
static NULLS: [u8; 4096] = [0; 4096];

struct Leaf<'a> {
    first_page: u64,
    address: u64,
    entries: Cow<'a, [u8]>,
}

pub struct PageMap<'a> {
    space: &'a AddressSpace,
    /// In the order of their pages.
    leaves: Vec<Leaf<'a>>,
}

/// Whether a map with this root has a span's first page.
pub fn leads_to(space: &AddressSpace, root: u64, span: &Span) -> bool {
    let page = span.pages.start;
    let leaf = space.word(root + page / LEAF_LENGTH * WORD);
    let entry = leaf.and_then(|leaf| space.word(leaf.wrapping_add(page % LEAF_LENGTH * WORD)));
    entry == Ok(span.address)
}

/// The stretches of a table's indices whose entries are not null.
fn filled(table: &[u8]) -> Vec<Range<u64>> {
    let mut stretches: Vec<Range<u64>> = Vec::new();
    let piece_length = NULLS.len() as u64 / WORD;
    for (number, piece) in (0..).zip(table.chunks(NULLS.len())) {
        if piece == NULLS {
            continue;
        }
        let (entries, _) = piece.as_chunks::<{ WORD as usize }>();
        for (index, entry) in (number * piece_length..).zip(entries) {
            if u64::from_le_bytes(*entry) == 0 {
                continue;
            }
            match stretches.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => stretches.push(index..index + 1),
            }
        }
    }
    stretches
}

impl<'a> PageMap<'a> {
    /// `None` if it is damaged, or not all at hand.
    pub fn read(space: &'a AddressSpace, root: u64) -> Option<Self> {
        let root = record(space, root, ROOT_SIZE)?;
        let indices: Vec<u64> = filled(&root).into_iter().flatten().collect();
        if indices.len() > MAX_LEAVES {
            return None;
        }
        let leaves = indices.into_iter().map(|index| {
            let address = word(&root, index * WORD);
            let entries = record(space, address, LEAF_SIZE)?;
            Some(Leaf { first_page: index * LEAF_LENGTH, address, entries })
        });
        Some(Self { space, leaves: leaves.collect::<Option<_>>()? })
    }

    pub fn leaf_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.leaves.iter().map(|leaf| leaf.address..leaf.address + LEAF_SIZE)
    }

    /// `None` if no leaf covers the page.
    fn entry(&self, page: u64) -> Option<u64> {
        let after = self.leaves.partition_point(|leaf| leaf.first_page <= page);
        let leaf = self.leaves[..after].last()?;
        let index = page - leaf.first_page;
        (index < LEAF_LENGTH).then(|| word(&leaf.entries, index * WORD))
    }

    /// The span of a page that has a true entry. An old entry leads to a record that was deleted,
    /// which overwrites its start, or that now describes other pages.
    pub fn span_entered_at(&self, page: u64) -> Option<Span> {
        let span = Span::read(self.space, self.entry(page)?)?;
        let is_entered = |page| self.entry(page) == Some(span.address);
        let is_true = span.pages.contains(&page)
            && is_entered(span.pages.start)
            && is_entered(span.pages.end - 1);
        is_true.then_some(span)
    }

    /// The span of any page. It is known not to start before `lowest`.
    pub fn span_around(&self, page: u64, lowest: u64) -> Option<Span> {
        let mut earlier = (lowest..=page).rev().take_while(|page| self.entry(*page).is_some());
        let nearest = earlier.find_map(|page| self.span_entered_at(page))?;
        nearest.pages.contains(&page).then_some(nearest)
    }

    /// The addresses of all spans, joined. `None` if the map is damaged.
    ///
    /// tcmalloc never gives up a page, so even an old entry marks one of its own. Only where the
    /// entries stop must a span be read, to see whether it goes on.
    pub fn regions(&self) -> Option<Vec<Range<u64>>> {
        let mut regions = Vec::new();
        let mut covered_to = 0;
        for leaf in &self.leaves {
            for stretch in filled(&leaf.entries) {
                let pages = leaf.first_page + stretch.start..leaf.first_page + stretch.end;
                if pages.end > covered_to {
                    covered_to = self.span_around(pages.end - 1, pages.start)?.pages.end;
                    regions.push(pages.start * PAGE_SIZE..covered_to * PAGE_SIZE);
                }
            }
        }
        Some(ranges::joined(regions))
    }
}

//! Which objects lie within others, as a member does in its holder and a `make_shared` object in
//! its control block. Their bytes are in the total only once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::row::Row;
use super::tally::Identity;
use crate::abi::ClassLayout;
use crate::heap::{Hit, Placement};

/// An object that may have others in it.
#[derive(Clone)]
pub(super) struct Cover {
    pub layout: Arc<ClassLayout>,
    pub range: Range<u64>,
}

/// How many objects of some class lie within each other class.
#[derive(Default)]
pub(super) struct Nested(Vec<InHolder>);

struct InHolder {
    holder: Arc<ClassLayout>,
    count: u64,
}

impl Nested {
    pub fn note(&mut self, holder: &Arc<ClassLayout>) {
        match self.0.iter_mut().rfind(|known| Arc::ptr_eq(&known.holder, holder)) {
            Some(known) => known.count += 1,
            None => self.0.push(InHolder { holder: holder.clone(), count: 1 }),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// The last live object of a piece that lies in no other.
#[derive(Default)]
pub(super) struct Outermost {
    pub kind: usize,
    pub end: u64,
}

/// Calls `visit` with the kind of each live and wanted hit that starts no block, and with that of
/// the outermost hit around it.
pub(super) fn nest(
    rows: &mut [Row],
    hits: &[Hit],
    mut visit: impl FnMut(&mut [Row], usize, Option<usize>),
) -> Outermost {
    // Nothing is nested before the block that holds the first hit which starts none.
    let first_inside = hits.iter().position(|hit| hit.placement == Placement::Inside);
    let start = first_inside.unwrap_or(hits.len()).saturating_sub(1);

    let mut outermost = Outermost::default();
    for hit in &hits[start..] {
        let row = &rows[hit.kind];
        if !row.is_wanted {
            continue;
        }
        let size = row.size;
        let block = match hit.placement {
            Placement::Leftover => continue,
            Placement::StartsBlock { usable } => usable.into(),
            Placement::StartsUsualBlock => row.usual_block,
            Placement::Inside if hit.address < outermost.end => {
                visit(rows, hit.kind, Some(outermost.kind));
                continue;
            }
            Placement::Inside => {
                visit(rows, hit.kind, None);
                0
            }
        };
        let end = hit.address.saturating_add(size.unwrap_or(block));
        outermost = Outermost { kind: hit.kind, end };
    }
    outermost
}

/// Of covers that reach past their piece, keeps those that no earlier one contains.
pub(super) fn outermost(mut covers: Vec<Cover>) -> Vec<Cover> {
    covers.sort_by_key(|cover| cover.range.start);
    covers.dedup_by(|next, kept| next.range.start < kept.range.end);
    covers
}

/// A class, and what one of its objects is taken to weigh.
pub(super) struct Weighed<'a> {
    pub row: &'a Row,
    pub size: u64,
    /// The size includes the members. The way to the next object does not.
    pub is_whole: bool,
}

/// The bytes of all live objects, but for those that are part of another's.
pub(super) fn total_bytes(classes: &[Weighed]) -> u64 {
    let by_identity: BTreeMap<_, _> =
        classes.iter().map(|class| (Identity::of(&class.row.layout), class)).collect();
    let is_counted = |holder: &ClassLayout| {
        let class = by_identity.get(&Identity::of(holder));
        class.is_some_and(|class| class.is_whole && class.row.counts.live > 0)
    };

    let mut total: u64 = 0;
    for Weighed { row, size, .. } in classes {
        let holders = row.counts.nested.0.iter().filter(|nested| is_counted(&nested.holder));
        let nested: u64 = holders.map(|nested| nested.count).sum();
        total = total.saturating_add(row.counts.live.saturating_sub(nested).saturating_mul(*size));
    }
    total
}

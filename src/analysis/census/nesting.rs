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

impl Outermost {
    /// `None` for a hit that starts no block, is not live or is not wanted.
    fn starting_block(rows: &[Row], hit: &Hit) -> Option<Self> {
        let row = &rows[hit.kind];
        let block = match hit.placement {
            Placement::StartsBlock { usable } if row.is_wanted => usable.into(),
            Placement::StartsUsualBlock if row.is_wanted => row.usual_block,
            _ => return None,
        };
        Some(Self { kind: hit.kind, end: hit.address.saturating_add(row.size.unwrap_or(block)) })
    }
}

/// Calls `visit` with each wanted hit that `inner` lists, and with the kind of the
/// outermost hit around it. Returns the outermost one at the last of them.
pub(super) fn each_inner(
    rows: &mut [Row],
    hits: &[Hit],
    inner: &[usize],
    mut visit: impl FnMut(&mut [Row], &Hit, Option<usize>),
) -> Outermost {
    let mut outermost = Outermost::default();
    for &index in inner {
        if let Some(first_in_block) = last_outermost(rows, &hits[..index]) {
            outermost = first_in_block;
        }
        let Hit { address, kind, .. } = hits[index];
        if !rows[kind].is_wanted {
            continue;
        }
        if address < outermost.end {
            visit(rows, &hits[index], Some(outermost.kind));
        } else {
            visit(rows, &hits[index], None);
            outermost =
                Outermost { kind, end: address.saturating_add(rows[kind].size.unwrap_or(0)) };
        }
    }
    outermost
}

/// The last of some hits, if it starts a block.
#[inline]
pub(super) fn last_outermost(rows: &[Row], hits: &[Hit]) -> Option<Outermost> {
    Outermost::starting_block(rows, hits.last()?)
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

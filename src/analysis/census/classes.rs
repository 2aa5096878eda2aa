//! How many objects each class has, and how many bytes they take.

use std::cmp::Reverse;

use anyhow::Result;

use super::coverage::{coverage, is_freed_memory_unknown};
use super::heap_use::{bytes_in_use, bytes_outside_heap};
use super::nesting::{Weighed, total_bytes};
use super::row::{Row, class_names, classes_meant};
use super::tally::{Listing, Tally, tally_objects};
use crate::abi::{ClassLayout, Program};
use crate::analysis::lookup::Query;
use crate::heap::Heap;
use crate::memory::Memory;
use crate::names::shorten;
use crate::names::spelling::canonical;
use crate::report::SCHEMA;
use crate::report::census::{Census, ClassCount};

/// Which classes a census lists.
#[derive(Default)]
pub struct Filter {
    /// A part of the name.
    pub name: Option<String>,
    pub base: Option<String>,
}

pub fn census(program: &Program, memory: &Memory, filter: &Filter) -> Result<Census> {
    let heap = &memory.heap;
    let base = filter.base.as_deref().map(Query::new);
    let name_part = filter.name.as_deref().map(|part| canonical(part).to_lowercase());
    let is_wanted = |layout: &ClassLayout| {
        base.as_ref().is_none_or(|base| class_names(layout).any(|class| base.matches(class)))
            && name_part.as_ref().is_none_or(|part| has_in_name(&layout.class().label(), part))
    };

    let listing = Listing { is_wanted: &is_wanted, limit: 0 };
    let Tally { mut rows, gaps, large_blocks } = tally_objects(program, memory, listing);
    if let Some(base) = &base {
        let bases = classes_meant(program, base, &rows)?;
        rows.retain(|row| row.is_one_of(&bases));
    }
    rows.retain(|row| row.is_wanted);

    let weighed: Vec<_> = rows.iter().map(|row| weigh(program, heap, row)).collect();
    let mut classes: Vec<_> = weighed.iter().map(class_count).collect();
    if is_freed_memory_unknown(heap) {
        for count in &mut classes {
            count.may_include_stale |= count.live > 0;
        }
    }
    if filter.name.is_some() || filter.base.is_some() {
        classes.iter_mut().for_each(|count| count.is_foldable = false);
    }
    classes.sort_by(|left, right| rank(left).cmp(&rank(right)));

    let total_bytes = total_bytes(&weighed);
    let in_heap = total_bytes.saturating_sub(bytes_outside_heap(&weighed, &large_blocks));
    let heap_bytes = bytes_in_use(&program.space, heap, &large_blocks);

    let coverage = coverage(program, memory, gaps);
    Ok(Census {
        schema: SCHEMA,
        more: 0,
        total_live: classes.iter().map(|count| count.live).sum(),
        total_bytes,
        heap_bytes,
        // Estimated sizes can add up to more than there is.
        heap_bytes_explained: heap_bytes.map(|in_use| in_heap.min(in_use)),
        classes,
        partial: coverage.is_partial,
        limits: coverage.limits,
    })
}

/// Whether a name has a part in it, as it is shown or in full. `part` is canonical and lower case.
fn has_in_name(name: &str, part: &str) -> bool {
    let has_part = |spelling: &str| canonical(spelling).to_lowercase().contains(part);
    has_part(&shorten(name, usize::MAX)) || has_part(name)
}

fn weigh<'a>(program: &Program, heap: &Heap, row: &'a Row) -> Weighed<'a> {
    let whole = row.size.or_else(|| row.size_of_own_blocks(heap));
    let size = row.size.unwrap_or_else(|| row.estimated_size(&program.space, whole));
    Weighed { row, size, is_whole: whole.is_some() }
}

fn class_count(&Weighed { row, size, .. }: &Weighed) -> ClassCount {
    ClassCount {
        class: row.layout.class().label(),
        live: row.counts.live,
        freed: row.counts.freed,
        stack: row.counts.stack,
        bytes: row.counts.live.saturating_mul(size),
        bytes_estimated: row.size.is_none(),
        may_include_stale: row.counts.doubtful > 0,
        retained: None,
        is_foldable: row.counts.of_runtime == row.counts.live
            && row.counts.freed + row.counts.stack == 0,
        live_change: None,
        bytes_change: None,
    }
}

fn rank(count: &ClassCount) -> impl Ord {
    (Reverse(count.bytes), Reverse(count.freed), &count.class)
}

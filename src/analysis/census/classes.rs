//! How many objects each class has, and how many bytes they take.

use std::cmp::Reverse;

use anyhow::Result;

use super::coverage::coverage;
use super::row::{Row, classes_meant};
use super::tally::{Listing, Tally, tally_objects};
use crate::abi::Program;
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
    let Tally { mut rows, unread } = tally_objects(program, memory, Listing::NONE);
    if let Some(base) = &filter.base {
        let bases = classes_meant(program, &Query::new(base), &rows)?;
        rows.retain(|row| row.is_one_of(&bases));
    }
    if let Some(part) = &filter.name {
        let part = canonical(part).to_lowercase();
        rows.retain(|row| has_in_name(&row.layout.class().label(), &part));
    }

    let mut classes: Vec<_> = rows.iter().map(|row| class_count(program, heap, row)).collect();
    if heap.unreadable().is_some() || heap.free_blocks().is_partial {
        for count in &mut classes {
            count.may_include_stale |= count.live > 0;
        }
    }
    classes.sort_by(|left, right| rank(left).cmp(&rank(right)));

    let coverage = coverage(program, heap, unread);
    Ok(Census {
        schema: SCHEMA,
        more: 0,
        total_live: classes.iter().map(|count| count.live).sum(),
        total_bytes: classes.iter().map(|count| count.bytes).fold(0, u64::saturating_add),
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

fn class_count(program: &Program, heap: &Heap, row: &Row) -> ClassCount {
    let size = row.size.unwrap_or_else(|| row.estimated_size(&program.space, heap));
    ClassCount {
        class: row.layout.class().label(),
        live: row.counts.live,
        freed: row.counts.freed,
        stack: row.counts.stack,
        bytes: row.counts.live.saturating_mul(size),
        bytes_estimated: row.size.is_none(),
        may_include_stale: row.counts.embedded > 0 || row.counts.cut_short > 0,
        live_change: None,
        bytes_change: None,
    }
}

fn rank(count: &ClassCount) -> impl Ord {
    (Reverse(count.bytes), Reverse(count.freed), &count.class)
}

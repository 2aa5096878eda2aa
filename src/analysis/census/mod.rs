//! The questions that take a pass over all memory: `census`, `find` and `refs`.

mod counter;
mod find;
mod refs;

mod tally;

use std::collections::HashMap;

use anyhow::Result;
pub use find::find;
pub use refs::references;
use tally::Row;

use super::limits::limits;
use super::lookup::Query;
use crate::abi::Program;
use crate::analysis::census::find::classes_meant;
use crate::analysis::census::tally::tally_objects;
use crate::memory::Memory;
use crate::names::spelling::canonical;
use crate::report::census::ScanGap;
use crate::report::census::{Census, ClassCount};
use crate::report::notes::Note;
use crate::report::{Limits, SCHEMA};

#[derive(Default)]
pub struct Filter {
    /// A part of the name.
    pub name: Option<String>,
    pub base: Option<String>,
}

pub fn census(program: &Program, memory: &Memory, filter: &Filter) -> Result<Census> {
    let (mut rows, unread) = tally_objects(program, memory, 0, &|_| false);
    if let Some(base) = &filter.base {
        let bases = classes_meant(program, &Query::new(base), &rows)?;
        rows.retain(|row| row.is_one_of(&bases));
    }
    if let Some(part) = filter.name.as_ref().map(|it| canonical(it).to_lowercase()) {
        let spellings =
            |name: String| [canonical(&crate::names::shorten(&name, usize::MAX)), canonical(&name)];
        rows.retain(|row| {
            spellings(row.layout.class().label()).iter().any(|it| it.to_lowercase().contains(&part))
        });
    }
    let is_unchecked = memory.heap.unreadable().is_some() || memory.heap.free_blocks().is_partial;
    let count = |row: &Row| ClassCount {
        class: row.layout.class().label(),
        live: row.counts.live,
        freed: row.counts.freed,
        stack: row.counts.stack,
        bytes: row
            .counts
            .live
            .saturating_mul(row.size.unwrap_or_else(|| row.estimated_size(program, memory))),
        bytes_estimated: row.size.is_none(),
        may_include_stale: row.counts.embedded > 0 || (is_unchecked && row.counts.live > 0),
        ..ClassCount::default()
    };
    let mut classes: Vec<_> = rows.iter().map(count).collect();
    classes.sort_by(|a, b| (b.bytes, b.freed, &a.class).cmp(&(a.bytes, a.freed, &b.class)));
    let (partial, limits) = scan_limits(program, memory, unread);
    Ok(Census {
        schema: SCHEMA,
        more: 0,
        total_live: classes.iter().map(|it| it.live).sum(),
        total_bytes: classes.iter().fold(0, |sum, it| sum.saturating_add(it.bytes)),
        classes,
        partial,
        limits,
    })
}

/// Whether the answer of a scan is partial, and why.
fn scan_limits(program: &Program, memory: &Memory, unread: u64) -> (bool, Limits) {
    let mut limits = limits(program);
    let (is_damaged, is_unmapped) =
        (memory.heap.free_blocks().is_partial, program.space.debuggee().mappings().is_empty());
    let gaps = [
        memory.heap.unreadable().map(ScanGap::FreedMemoryUnknown),
        is_damaged.then_some(ScanGap::CorruptHeap),
        (unread > 0).then_some(ScanGap::Unread(unread)),
        is_unmapped.then_some(ScanGap::NoMemoryMap),
    ];
    limits.notes.extend(gaps.into_iter().flatten().map(Note::Scan));
    let is_cut =
        program.space.debuggee().is_dump() && !program.space.debuggee().caveats().is_empty();
    (is_damaged || is_unmapped || is_cut || unread > 0, limits)
}

/// Keeps the classes whose count has changed since `old`, those that grew most first.
pub fn since(old: Census, mut new: Census) -> Census {
    // Classes of one name in several anonymous namespaces cannot be told apart across dumps.
    let mut changes: HashMap<String, (ClassCount, i64, u64)> = HashMap::new();
    for (count, is_new) in new
        .classes
        .drain(..)
        .map(|it| (it, true))
        .chain(old.classes.into_iter().map(|it| (it, false)))
    {
        let gone = || ClassCount {
            class: count.class.clone(),
            bytes_estimated: count.bytes_estimated,
            ..ClassCount::default()
        };
        let (sum, change, each) =
            changes.entry(count.class.clone()).or_insert_with(|| (gone(), 0, 0));
        *change += if is_new { count.live as i64 } else { -(count.live as i64) };
        *each = if *each == 0 { count.bytes / count.live.max(1) } else { *each };
        if is_new {
            *sum = ClassCount {
                live: sum.live + count.live,
                freed: sum.freed + count.freed,
                stack: sum.stack + count.stack,
                bytes: sum.bytes.saturating_add(count.bytes),
                ..count
            };
        }
    }
    let changed = changes.into_values().filter(|(_, change, _)| *change != 0);
    new.classes = changed
        .map(|(count, change, each)| ClassCount {
            live_change: Some(change),
            bytes_change: Some(change.saturating_mul(each as i64)),
            ..count
        })
        .collect();
    new.classes.sort_by(|a, b| (b.bytes_change, &a.class).cmp(&(a.bytes_change, &b.class)));
    new.partial |= old.partial;
    new.limits
        .notes
        .extend(old.limits.notes.into_iter().map(|note| Note::InOlderDump(Box::new(note))));
    new.limits.missing_files.extend(old.limits.missing_files);
    new
}

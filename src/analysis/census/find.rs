//! The instances of one class.

use anyhow::Result;

use super::coverage::{coverage, is_freed_memory_unknown};
use super::row::{Listed, Row, class_names, classes_meant};
use super::tally::{Listing, Tally, tally_objects};
use crate::abi::{ClassLayout, Program};
use crate::analysis::describe;
use crate::analysis::lookup::Query;
use crate::memory::Memory;
use crate::report::census::{Found, FoundObject};
use crate::report::{Address, SCHEMA};

pub fn find(program: &Program, memory: &Memory, name: &str, limit: usize) -> Result<Found> {
    let query = Query::new(name);
    let is_wanted = |layout: &ClassLayout| class_names(layout).any(|class| query.matches(class));
    let listing = Listing { is_wanted: &is_wanted, limit };

    let Tally { mut rows, gaps, .. } = tally_objects(program, memory, listing);
    let classes = classes_meant(program, &query, &rows)?;
    rows.retain(|row| row.is_one_of(&classes));

    let objects = first_objects(program, memory, &rows, limit);
    let live: u64 = rows.iter().map(|row| row.counts.live).sum();
    let has_doubtful = rows.iter().any(|row| row.counts.doubtful > 0);
    let coverage = coverage(program, memory, gaps);
    Ok(Found {
        schema: SCHEMA,
        more: live - objects.len() as u64,
        objects,
        may_include_stale: has_doubtful || (live > 0 && is_freed_memory_unknown(&memory.heap)),
        classes,
        freed: rows.iter().map(|row| row.counts.freed).sum(),
        stack: rows.iter().map(|row| row.counts.stack).sum(),
        partial: coverage.is_partial,
        limits: coverage.limits,
    })
}

/// The objects with the lowest addresses, over all rows.
fn first_objects(
    program: &Program,
    memory: &Memory,
    rows: &[Row],
    limit: usize,
) -> Vec<FoundObject> {
    let mut places = Vec::new();
    for row in rows {
        places.extend(row.counts.listed.iter().map(|listed| (*listed, row)));
    }
    places.sort_unstable_by_key(|(listed, _)| listed.address);
    places.truncate(limit);

    let space = &program.space;
    let is_unchecked = is_freed_memory_unknown(&memory.heap);
    let mut objects = Vec::new();
    for (Listed { address, is_doubtful }, row) in places {
        let is_global = space.module_at(address).is_some();
        objects.push(FoundObject {
            address: Address(address),
            class: row.layout.class().label(),
            global: is_global.then(|| describe::label(space, address)),
            may_be_stale: is_doubtful || (is_unchecked && !is_global),
        });
    }
    objects
}

//! The instances of one class.

use anyhow::Result;

use super::coverage::coverage;
use super::row::{Row, class_names, classes_meant};
use super::tally::{Listing, Tally, tally_objects};
use crate::abi::{ClassLayout, Program};
use crate::analysis::describe;
use crate::analysis::lookup::Query;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::report::census::{Found, FoundObject};
use crate::report::{Address, SCHEMA};

pub fn find(program: &Program, memory: &Memory, name: &str, limit: usize) -> Result<Found> {
    let query = Query::new(name);
    let is_wanted = |layout: &ClassLayout| class_names(layout).any(|class| query.matches(class));
    let listing = Listing { is_wanted: &is_wanted, limit };

    let Tally { mut rows, unread } = tally_objects(program, memory, listing);
    let classes = classes_meant(program, &query, &rows)?;
    rows.retain(|row| row.is_one_of(&classes));

    let coverage = coverage(program, &memory.heap, unread);
    let objects = first_objects(&program.space, &rows, limit);
    let live: u64 = rows.iter().map(|row| row.counts.live).sum();
    Ok(Found {
        schema: SCHEMA,
        more: live - objects.len() as u64,
        objects,
        classes,
        freed: rows.iter().map(|row| row.counts.freed).sum(),
        stack: rows.iter().map(|row| row.counts.stack).sum(),
        partial: coverage.is_partial,
        limits: coverage.limits,
    })
}

/// The objects with the lowest addresses, over all rows.
fn first_objects(space: &AddressSpace, rows: &[Row], limit: usize) -> Vec<FoundObject> {
    let mut places = Vec::new();
    for row in rows {
        places.extend(row.counts.addresses.iter().map(|address| (*address, row)));
    }
    places.sort_unstable_by_key(|(address, _)| *address);
    places.truncate(limit);

    let object = |(address, row): (u64, &Row)| FoundObject {
        address: Address(address),
        class: row.layout.class().label(),
        global: space.module_at(address).is_some().then(|| describe::label(space, address)),
    };
    places.into_iter().map(object).collect()
}

//! The instances of one class.

use anyhow::Result;

use super::tally::Row;
use crate::abi::ClassLayout;
use crate::abi::Program;
use crate::analysis::census::scan_limits;
use crate::analysis::census::tally::tally_objects;
use crate::analysis::describe;
use crate::analysis::lookup::Query;
use crate::memory::Memory;
use crate::report::census::{Found, FoundObject};
use crate::report::{Address, SCHEMA};

pub fn find(program: &Program, memory: &Memory, name: &str, limit: usize) -> Result<Found> {
    let query = Query::new(name);
    let is_wanted = |layout: &ClassLayout| {
        layout
            .subobjects
            .iter()
            .filter_map(|it| it.class.name.as_deref())
            .any(|it| query.matches(it))
    };
    let (mut rows, unread) = tally_objects(program, memory, limit, &is_wanted);
    let classes = classes_meant(program, &query, &rows)?;
    rows.retain(|row| row.is_one_of(&classes));
    let mut places: Vec<_> =
        rows.iter().flat_map(|row| row.counts.addresses.iter().map(move |at| (*at, row))).collect();
    places.sort_unstable_by_key(|(address, _)| *address);
    places.truncate(limit);
    let object = |(address, row): (u64, &Row)| FoundObject {
        address: Address(address),
        class: row.layout.class().label(),
        global: program.space.module_at(address).map(|_| describe::label(&program.space, address)),
    };
    let sum = |count: fn(&Row) -> u64| rows.iter().map(count).sum::<u64>();
    let (partial, limits) = scan_limits(program, memory, unread);
    Ok(Found {
        schema: SCHEMA,
        more: sum(|it| it.counts.live) - places.len() as u64,
        objects: places.into_iter().map(object).collect(),
        classes,
        freed: sum(|it| it.counts.freed),
        stack: sum(|it| it.counts.stack),
        partial,
        limits,
    })
}

/// Looks among the classes that were met, and only then through all the program's.
pub(super) fn classes_meant(program: &Program, query: &Query, rows: &[Row]) -> Result<Vec<String>> {
    let met = || {
        rows.iter().flat_map(|row| &row.layout.subobjects).filter_map(|it| it.class.name.clone())
    };
    match met().any(|name| query.matches(&name)) {
        true => query.choose(met()),
        false => query.choose(met().chain(crate::analysis::class::Catalog::of(program).names())),
    }
}

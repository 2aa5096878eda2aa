//! Questions about a list of mappings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::headers::Headers;
use super::{Debuggee, Fault, LoadedModule, MappedFile, Mapping};

pub fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let after = mappings.partition_point(|mapping| mapping.range.start <= address);
    mappings[..after].last().filter(|mapping| mapping.range.contains(&address))
}

/// Whether the program itself could read all of these bytes.
pub(super) fn is_readable(mappings: &[Mapping], address: u64, size: usize) -> bool {
    let Some(end) = address.checked_add(size as u64) else { return false };
    let mut next = address;
    while next < end {
        match mapping_at(mappings, next) {
            Some(mapping) if mapping.readable => next = mapping.range.end,
            _ => return false,
        }
    }
    true
}

/// Why a read of these bytes failed.
pub(super) fn fault_at(mappings: &[Mapping], address: u64, size: usize) -> Fault {
    if is_readable(mappings, address, size) { Fault::NotDumped } else { Fault::Unmapped }
}

/// Takes a path as the kernel prints it.
pub(super) fn mapped_file(path: &[u8], offset: u64) -> MappedFile {
    let path = OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into();
    MappedFile { path, offset }
}

/// Of mappings that overlap, keeps the one that starts first, or else is listed first.
pub fn sorted_and_disjoint(mut mappings: Vec<Mapping>) -> Vec<Mapping> {
    mappings.sort_by_key(|mapping| mapping.range.start);
    let mut end = 0;
    mappings.retain(|mapping| {
        let keep = mapping.range.start >= end && !mapping.range.is_empty();
        end = if keep { mapping.range.end } else { end };
        keep
    });
    mappings
}

/// Groups a target's file mappings into modules.
///
/// lld and mold map a file's first page several times, so offset 0 starts a module only past the
/// end of the previous one.
pub fn modules_in(target: &dyn Debuggee) -> Vec<LoadedModule> {
    let mapped: Vec<_> =
        target.mappings().iter().filter_map(|m| Some((&m.range, m.file.as_ref()?))).collect();
    let mut modules = Vec::new();
    for run in mapped.chunk_by(|a, b| a.1.path == b.1.path) {
        let mut covered_until = 0;
        for (position, (range, file)) in run.iter().enumerate() {
            if file.offset != 0 || range.start < covered_until {
                continue;
            }
            let (size, build_id) = match Headers::in_memory(target, range.start) {
                Some((headers, _))
                    if headers.loaded_size() < range.end - range.start
                        && headers.loads().count() > 1 =>
                {
                    continue;
                }
                Some((headers, build_id)) => (headers.loaded_size(), build_id),
                None if target.read(range.start, &mut [0]).is_ok() => continue,
                None => (u64::MAX, None),
            };
            let end = range.start.saturating_add(size);
            // A file mapped in one piece is being read as data, not run.
            if run.get(position + 1).is_some_and(|(next, _)| next.start < end) {
                covered_until = end;
                modules.push(LoadedModule {
                    path: file.path.clone(),
                    base: range.start,
                    build_id,
                    ..LoadedModule::default()
                });
            }
        }
    }
    modules
}

//! Questions about a list of mappings.

use super::headers::Headers;
use super::{LoadedModule, Mapping, Target};

pub fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let after = mappings.partition_point(|mapping| mapping.range.start <= address);
    mappings[..after].last().filter(|mapping| mapping.range.contains(&address))
}

/// Groups a target's file mappings into modules.
///
/// lld and mold map a file's first page several times, so offset 0 starts a module only past the
/// end of the previous one.
pub fn modules_in(target: &dyn Target) -> Vec<LoadedModule> {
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

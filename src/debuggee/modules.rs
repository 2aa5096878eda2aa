//! Telling the executable and its libraries from the other files that a program has mapped.

use std::ops::Range;

use tracing::debug;

use super::headers::Resident;
use super::{Debuggee, LoadedModule, MappedFile};

/// A mapping that has a file.
struct FileMapping<'a> {
    range: &'a Range<u64>,
    file: &'a MappedFile,
}

/// A module that starts at a mapping.
struct Found {
    /// The address just past it. Without its headers, it takes all that follows of the same file.
    end: u64,
    build_id: Option<Vec<u8>>,
}

/// Why a mapping of a file's start is not a module.
#[derive(Debug)]
enum NotAModule {
    /// Its first page is there, and is no ELF header.
    NotElf,
    /// A loader maps each segment by itself, so this file is being read as data.
    MappedInOnePiece,
}

/// Groups a debuggee's file mappings into modules.
pub(super) fn modules_in(debuggee: &dyn Debuggee) -> Vec<LoadedModule> {
    let mut mapped = Vec::new();
    for mapping in debuggee.mappings() {
        if let Some(file) = &mapping.file {
            mapped.push(FileMapping { range: &mapping.range, file });
        }
    }
    mapped
        .chunk_by(|left, right| left.file.path == right.file.path)
        .flat_map(|run| modules_in_run(debuggee, run))
        .collect()
}

/// The modules in consecutive mappings of one file, which may be loaded more than once.
fn modules_in_run(debuggee: &dyn Debuggee, run: &[FileMapping]) -> Vec<LoadedModule> {
    let mut modules = Vec::new();
    let mut covered_until = 0;
    for (index, mapping) in run.iter().enumerate() {
        let base = mapping.range.start;
        // lld and mold map a file's first page several times, so offset 0 starts a module only
        // past the end of the previous one.
        if mapping.file.offset != 0 || base < covered_until {
            continue;
        }

        let path = &mapping.file.path;
        match module_at(debuggee, mapping.range, run.get(index + 1)) {
            Ok(Found { end, build_id }) => {
                debug!(
                    ?path,
                    base = format_args!("{base:#x}"),
                    build_id = build_id.as_ref().map(hex::encode),
                    "took a mapped file for a module"
                );
                covered_until = end;
                let path = path.clone();
                modules.push(LoadedModule { path, base, build_id, ..LoadedModule::default() });
            }
            Err(reason) => {
                debug!(
                    ?path,
                    base = format_args!("{base:#x}"),
                    ?reason,
                    "a mapped file is no module"
                );
            }
        }
    }
    modules
}

/// Examines a mapping of a file's start. `next` is the following mapping of the same file.
fn module_at(
    debuggee: &dyn Debuggee,
    range: &Range<u64>,
    next: Option<&FileMapping>,
) -> Result<Found, NotAModule> {
    let found = match Resident::at(debuggee, range.start) {
        Some(Resident { headers, build_id }) if headers.segments.is_empty() => {
            Found { end: u64::MAX, build_id }
        }
        Some(Resident { headers, build_id }) => {
            let size = headers.loaded_size();
            let covers_all_segments = size < range.end - range.start;
            if covers_all_segments && headers.loads().count() > 1 {
                return Err(NotAModule::MappedInOnePiece);
            }
            Found { end: range.start.saturating_add(size), build_id }
        }
        None if debuggee.read(range.start, &mut [0]).is_ok() => return Err(NotAModule::NotElf),
        // A dump may leave out the first page. Only the way that the file is mapped can then tell.
        None => Found { end: u64::MAX, build_id: None },
    };

    let has_second_segment = next.is_some_and(|next| next.range.start < found.end);
    if has_second_segment { Ok(found) } else { Err(NotAModule::MappedInOnePiece) }
}

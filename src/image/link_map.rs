//! Finding the modules of a dump that does not list them, through the dynamic loader's own list.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use object::elf;

use super::{AddressSpace, Finder, Module};
use crate::debuggee::headers::{Headers, PAGE};
use crate::debuggee::{AT_ENTRY, Debuggee, LoadedModule};
use crate::host::file::path_from_bytes;

const MAX_MODULES: usize = 1 << 14;
const MAX_PATH: usize = 4096;

/// The executable, placed by the entry point that the kernel recorded.
pub fn executable(target: &dyn Debuggee, finder: &Arc<Finder>) -> Result<Option<Module>> {
    let Some(path) = &finder.exe else { return Ok(None) };
    let image = finder
        .open(path)
        .with_context(|| format!("cannot read the executable {}", path.display()))?;
    let headers = &image.elf.headers;
    let base = match target.auxv(AT_ENTRY) {
        Some(entry) => {
            Some(entry.wrapping_sub(headers.entry).wrapping_add(headers.first_address()))
        }
        // A `gcore` file that is cut short has no notes, but may still hold the header page.
        None => target.mappings().iter().map(|mapping| mapping.range.start).find(|start| {
            Headers::in_memory(target, *start)
                .is_some_and(|(found, _)| found.loads().eq(headers.loads()))
        }),
    };
    let Some(base) = base else { return Ok(None) };
    let mut module = Module::new(
        target,
        LoadedModule { path: path.clone(), base, ..LoadedModule::default() },
        finder.clone(),
    );
    module.is_executable = true;
    let is_mapped = |address| {
        target.mappings().is_empty()
            || crate::debuggee::mapping_at(target.mappings(), address).is_some()
    };
    let fits = base % PAGE == 0
        && module.is_same_build(&image.elf)
        && module.writable_segments().all(|range| is_mapped(range.end.wrapping_sub(1)));
    ensure!(
        fits,
        "{} is not the program that wrote this dump; pass that one with --exe",
        path.display()
    );
    Ok(Some(module.with_image(image)))
}

/// The libraries in `r_debug`, which the executable's DT_DEBUG entry points to.
pub fn libraries(space: &AddressSpace, executable: &Module, finder: &Arc<Finder>) -> Vec<Module> {
    let word = space.arch().word;
    let field = |record: u64, index: u64| space.word(record.wrapping_add(index * word)).ok();
    let first_entry = || {
        let dynamic = executable.headers()?.of_kind(elf::PT_DYNAMIC).next()?;
        let start = executable.to_runtime(dynamic.address);
        let tags = (0..(dynamic.memory_size / word).min(PAGE)).step_by(2);
        let debug =
            tags.into_iter().find(|index| field(start, *index) == Some(elf::DT_DEBUG.0 as u64))?;
        field(field(start, debug + 1)?, 1)
    };
    // A link_map starts with l_addr, l_name, l_ld and l_next.
    let entries = std::iter::successors(first_entry(), |entry| field(*entry, 3))
        .take_while(|entry| *entry != 0);
    let mut seen = std::collections::HashSet::new();
    let library = |entry: u64| {
        let name =
            space.c_string(field(entry, 1)?, MAX_PATH).filter(|name| name.contains(&b'/'))?;
        let loaded = LoadedModule {
            path: path_from_bytes(&name),
            base: field(entry, 0)?,
            ..LoadedModule::default()
        };
        Some(
            Module::new(space.debuggee(), loaded, finder.clone())
                .with_dynamic_address(field(entry, 2)?),
        )
    };
    entries
        .take(MAX_MODULES)
        .take_while(|entry| seen.insert(*entry))
        .skip(1)
        .filter_map(library)
        .collect()
}

//! Finding the modules of a dump that does not list them, through the dynamic loader's own list.
//!
//! A dump may lack any part of that list, so a read that fails here means only that it ends there.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use object::elf;
use tracing::debug;

use super::plan::resident_headers;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{AT_ENTRY, Debuggee, LoadedModule, mapping_at};
use crate::host::file::path_from_bytes;
use crate::image::finder::Found;
use crate::image::plan::LoadPlan;
use crate::image::{AddressSpace, Finder, Image, Module};

const MAX_MODULES: usize = 1 << 14;
/// Linux's `PATH_MAX`.
const MAX_PATH: usize = 4096;
/// Real dynamic segments have a few dozen entries, of two words each.
const MAX_DYNAMIC_WORDS: u64 = 4096;

// The positions, in words, of fields of `struct r_debug` and `struct link_map` in `<link.h>`.
const R_MAP: u64 = 1;
const L_ADDR: u64 = 0;
const L_NAME: u64 = 1;
const L_LD: u64 = 2;
const L_NEXT: u64 = 3;

/// The entry point that the kernel recorded.
pub fn entry_point(debuggee: &dyn Debuggee) -> Option<u64> {
    debuggee.auxv(AT_ENTRY)
}

/// Adds the executable that the user named, and then the libraries that it leads to.
pub fn add_unlisted_modules(space: &mut AddressSpace, finder: &Arc<Finder>) -> Result<()> {
    let Some(image) = finder.open_exe()? else {
        debug!("the debuggee lists no modules, and no executable was named");
        return Ok(());
    };
    let Some(base) = base_of_executable(space.debuggee(), image.format.load_plan()) else {
        debug!("the debuggee lists no modules, and does not say where its executable is");
        return Ok(());
    };

    // The list is reached through the executable, some of whose bytes may be only in its file.
    let executable = executable_at(base, image, space, finder)?;
    space.add_modules(vec![executable]);
    let libraries = libraries(space, &space.modules()[0], finder);
    debug!(libraries = libraries.len(), "read the loader's list of modules");
    space.add_modules(libraries);
    Ok(())
}

fn base_of_executable(debuggee: &dyn Debuggee, plan: &LoadPlan) -> Option<u64> {
    if let Some(entry) = entry_point(debuggee) {
        return Some(entry.wrapping_sub(plan.entry).wrapping_add(plan.first_address));
    }
    // A `gcore` file that is cut short has no notes, but may still hold the header page.
    let mut starts = debuggee.mappings().iter().map(|mapping| mapping.range.start);
    starts.find(|start| {
        let found = resident_headers(debuggee, *start).and_then(|headers| headers.plan);
        found.is_some_and(|found| found.segments == plan.segments)
    })
}

/// Fails if what the dump holds rules out that this file was loaded at `base`.
fn executable_at(
    base: u64,
    image: Arc<Image>,
    space: &AddressSpace,
    finder: &Arc<Finder>,
) -> Result<Module> {
    let loaded = LoadedModule { path: image.path().to_owned(), base, ..LoadedModule::default() };
    let mut module = space.new_module(loaded, finder);
    module.is_executable = true;

    let mappings = space.debuggee().mappings();
    let may_be_mapped = |address| mappings.is_empty() || mapping_at(mappings, address).is_some();
    let identity = module.identify(&image);
    let fits = base.is_multiple_of(PAGE)
        && identity.is_ok()
        && module.writable_segments().all(|range| may_be_mapped(range.end.wrapping_sub(1)));
    ensure!(
        fits,
        "{} is not the program that wrote this dump; pass that one with --exe",
        image.path().display()
    );
    Ok(module.with_found(identity.map(|identity| Found { image, identity })))
}

fn libraries(space: &AddressSpace, executable: &Module, finder: &Arc<Finder>) -> Vec<Module> {
    let mut entries = Vec::new();
    let mut seen = HashSet::new();
    let mut next = first_entry(space, executable);
    while let Some(entry) = next
        && entry != 0
        && entries.len() < MAX_MODULES
        && seen.insert(entry)
    {
        entries.push(entry);
        next = field(space, entry, L_NEXT);
    }
    // The first entry is the executable's own.
    entries.iter().skip(1).filter_map(|entry| library(space, *entry, finder)).collect()
}

/// The loader points the executable's `DT_DEBUG` entry at its `r_debug`, which heads the list.
fn first_entry(space: &AddressSpace, executable: &Module) -> Option<u64> {
    let dynamic = executable.plan()?.loader_table.as_ref()?;
    let start = executable.to_runtime(dynamic.start);
    let words = ((dynamic.end - dynamic.start) / space.arch().word).min(MAX_DYNAMIC_WORDS);

    let is_debug_tag = |index: &u64| field(space, start, *index) == Some(elf::DT_DEBUG.0 as u64);
    let tag_index = (0..words).step_by(2).find(is_debug_tag)?;
    let r_debug = field(space, start, tag_index + 1)?;
    field(space, r_debug, R_MAP)
}

fn library(space: &AddressSpace, entry: u64, finder: &Arc<Finder>) -> Option<Module> {
    let name = space.c_string(field(space, entry, L_NAME)?, MAX_PATH)?;
    // The vDSO has a name, but no file.
    if !name.contains(&b'/') {
        return None;
    }
    let base = field(space, entry, L_ADDR)?;
    let dynamic = field(space, entry, L_LD)?;
    let loaded = LoadedModule { path: path_from_bytes(&name), base, ..LoadedModule::default() };
    Some(space.new_module(loaded, finder).with_loader_table(dynamic))
}

/// A word of a record, if the dump holds it.
fn field(space: &AddressSpace, record: u64, index: u64) -> Option<u64> {
    space.word(record.wrapping_add(index * space.arch().word)).ok()
}

//! Debug info that lives outside its executable or library, and the proof that it belongs there.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use tracing::debug;

use super::file::Elf;
use super::section;
use crate::debuggee::Arch;
use crate::host::file::path_from_bytes;
use crate::image::debug_file::{DamagedFile, DebugSections};
use crate::image::debug_search::{DebugSearch, OpenFailure};
use crate::image::watched::Watched;
use crate::image::{Contents, DebugFile, Supplement};
use crate::slices::until_nul;

/// Limit on the inflated `.gnu_debugdata`, which holds only a symbol table.
const MAX_EMBEDDED: u64 = 256 << 20;

/// `.debug_sup` has a 2-byte version and a flag, then a path and a checksum (DWARF 5, 7.3.6).
const DEBUG_SUP_PATH_OFFSET: usize = 3;
/// The flag is set in the supplement itself, and clear in a file that needs one.
const DEBUG_SUP_FLAG_OFFSET: usize = 2;

// What a candidate is wanted as, in the log.
const DEBUG_FILE: &str = "debug file";
const SUPPLEMENT: &str = "supplement";

/// Why a candidate is not the file that is sought.
#[derive(Debug)]
enum Refusal {
    Absent,
    /// It cannot be opened, or is no ELF file.
    Unreadable(String),
    /// It may well be the right file, but its section headers cannot be read.
    Damaged(object::Error),
    /// It is the stripped file, or a copy of it.
    StrippedFileItself,
    NoDwarfOrSymbols,
    OtherBuildId,
    OtherChecksum,
    NothingToCompare,
}

pub fn parse_debug_file(path: &Path, data: Bytes) -> Result<DebugFile> {
    Ok(DebugFile(Arc::new(Elf::parse(path, data)?)))
}

impl DebugSections for Elf {
    fn path(&self) -> &Path {
        &self.path
    }

    fn arch(&self) -> Arch {
        self.headers.arch
    }

    fn contents(&self, name: &str) -> Result<Contents> {
        section::named(self, name)
    }

    fn supplement(&self, search: &DebugSearch, watched: &Watched) -> Supplement {
        let Some(link) = SupplementLink::of(self) else { return Supplement::NotNeeded };
        match find_supplement(self, &link, search, watched) {
            Some(file) => Supplement::Found(DebugFile(Arc::new(file))),
            None => Supplement::Missing,
        }
    }
}

/// Opens a candidate and checks it. The log has the outcome.
fn accept(
    role: &str,
    path: &Path,
    check: impl Fn(&Elf) -> Result<(), Refusal>,
) -> Result<Elf, Refusal> {
    let outcome = match Elf::open(path).map_err(OpenFailure::from) {
        Ok(file) => check(&file).map(|()| file),
        Err(OpenFailure::Absent) => Err(Refusal::Absent),
        Err(OpenFailure::Unreadable(reason)) => Err(Refusal::Unreadable(reason)),
    };
    match &outcome {
        Ok(file) => debug!(?path, has_dwarf = file.has_dwarf(), "{role}: accepted"),
        Err(Refusal::Absent) => debug!(?path, "{role}: absent"),
        Err(reason) => debug!(?path, ?reason, "{role}: refused"),
    }
    outcome
}

/// `.gnu_debuglink`: the name of a debug file, and in its last four bytes that file's CRC-32.
struct DebugLink {
    path: PathBuf,
    checksum: Option<u64>,
}

impl DebugLink {
    fn of(file: &Elf) -> Option<Self> {
        let data = &file.section(".gnu_debuglink")?.data;
        let checksum = data.last_chunk::<4>().map(|bytes| file.arch().unsigned(bytes));
        Some(Self { path: path_from_bytes(until_nul(data)), checksum })
    }
}

/// What the search for a separate debug file found.
#[derive(Default)]
pub(super) struct Separate {
    /// It has DWARF or, failing that, symbols.
    pub file: Option<Arc<Elf>>,
    /// The first candidate that might have had the DWARF, had it been readable.
    pub damaged: Option<Arc<DamagedFile>>,
    pub watched: Watched,
}

/// Seeks the debug file of `main`, proven by its build id or its debug link's checksum.
pub(super) fn separate_file(main: &Elf, search: &DebugSearch) -> Separate {
    let link = DebugLink::of(main);
    let linked_name = link.as_ref().and_then(|link| link.path.file_name());
    let checksum = link.as_ref().and_then(|link| link.checksum);
    let check = |candidate: &Elf| check_debug_file(main, checksum, candidate);
    let check_local = |candidate: &Elf| {
        // Sizes alone can agree by chance. A copy also has no more debug info or symbols.
        if !candidate.has_dwarf()
            && candidate.data.len() == main.data.len()
            && candidate.has_symtab() == main.has_symtab()
        {
            return Err(Refusal::StrippedFileItself);
        }
        check(candidate)
    };

    let mut found = Separate::default();
    for path in search.places_for_debug_file(&main.path, main.build_id(), linked_name) {
        found.watched.add(&path);
        match accept(DEBUG_FILE, &path, check_local) {
            Ok(file) if file.has_dwarf() => {
                return Separate { file: Some(Arc::new(file)), damaged: None, ..found };
            }
            // A copy with only a symbol table must not hide the file that has DWARF.
            Ok(file) => found.file = found.file.or(Some(Arc::new(file))),
            Err(refusal) => found.damaged = found.damaged.or_else(|| damage(main, path, refusal)),
        }
    }

    if let Some(path) = search.download(main.build_id())
        && let Ok(file) = accept(DEBUG_FILE, &path, check)
    {
        found.file = Some(Arc::new(file));
    }
    found
}

/// The refusal as damage, if the user should hear of it.
fn damage(main: &Elf, path: PathBuf, refusal: Refusal) -> Option<Arc<DamagedFile>> {
    // What merely shares the program's name may be anything, such as a script that starts it.
    let is_named_as_debug_file = path.extension().is_some_and(|extension| extension == "debug");
    let reason = match refusal {
        Refusal::Damaged(error) => format!("it is damaged or cut short ({error})"),
        Refusal::Unreadable(reason) if is_named_as_debug_file && path.is_file() => reason,
        _ => return None,
    };
    Some(Arc::new(DamagedFile { path, arch: main.arch(), reason }))
}

fn check_debug_file(main: &Elf, checksum: Option<u64>, candidate: &Elf) -> Result<(), Refusal> {
    let is_same_build = match (main.build_id(), candidate.build_id()) {
        (Some(wanted), Some(found)) if wanted != found => return Err(Refusal::OtherBuildId),
        (Some(_), Some(_)) => true,
        _ => false,
    };
    if let Some(error) = candidate.section_damage {
        return Err(Refusal::Damaged(error));
    }
    if !candidate.has_dwarf() && !candidate.has_symtab() {
        return Err(Refusal::NoDwarfOrSymbols);
    }
    if is_same_build {
        return Ok(());
    }
    match checksum {
        Some(checksum) if checksum == u64::from(crc32fast::hash(&candidate.data)) => Ok(()),
        Some(_) => Err(Refusal::OtherChecksum),
        None => Err(Refusal::NothingToCompare),
    }
}

/// How a debug file names the file into which dwz moved what several of them share.
struct SupplementLink<'a> {
    path: PathBuf,
    /// GNU's link has one. DWARF 5's has a checksum in its place.
    build_id: Option<&'a [u8]>,
}

impl<'a> SupplementLink<'a> {
    fn of(debug: &'a Elf) -> Option<Self> {
        if let Some(link) = debug.section(".gnu_debugaltlink") {
            let path = until_nul(&link.data);
            let build_id = link.data.get(path.len() + 1..);
            return Some(Self { path: path_from_bytes(path), build_id });
        }
        let is_supplement = *debug.section(".debug_sup")?.data.get(DEBUG_SUP_FLAG_OFFSET)? != 0;
        if is_supplement {
            return None;
        }
        let path = until_nul(debug_sup_from_path(debug)?);
        Some(Self { path: path_from_bytes(path), build_id: None })
    }
}

fn find_supplement(
    debug: &Elf,
    link: &SupplementLink,
    search: &DebugSearch,
    watched: &Watched,
) -> Option<Elf> {
    let check = |candidate: &Elf| check_supplement(debug, link, candidate);
    let places = search.places_for_supplement(&debug.path, link.build_id, &link.path);
    for path in &places {
        watched.add(path);
    }
    // Whatever was wrong with the candidates, the user is told that the supplement is missing.
    let download = std::iter::once_with(|| search.download(link.build_id)).flatten();
    places.into_iter().chain(download).find_map(|path| accept(SUPPLEMENT, &path, check).ok())
}

fn check_supplement(debug: &Elf, link: &SupplementLink, candidate: &Elf) -> Result<(), Refusal> {
    if link.build_id.is_some() {
        let is_same = candidate.build_id() == link.build_id;
        return if is_same { Ok(()) } else { Err(Refusal::OtherBuildId) };
    }
    match (supplement_checksum(debug), supplement_checksum(candidate)) {
        (Some(wanted), Some(found)) if wanted == found => Ok(()),
        (Some(_), Some(_)) => Err(Refusal::OtherChecksum),
        _ => Err(Refusal::NothingToCompare),
    }
}

fn debug_sup_from_path(file: &Elf) -> Option<&[u8]> {
    file.section(".debug_sup")?.data.get(DEBUG_SUP_PATH_OFFSET..)
}

/// All that follows the path in `.debug_sup`, which is the same in a file and its supplement.
fn supplement_checksum(file: &Elf) -> Option<&[u8]> {
    let rest = debug_sup_from_path(file)?;
    rest.get(until_nul(rest).len()..)
}

/// The symbol table that Fedora's MiniDebugInfo keeps, compressed, in a stripped file.
pub(super) fn embedded_symbols(main: &Elf) -> Option<Elf> {
    let compressed = &main.section(".gnu_debugdata")?.data;
    let path = &main.path;
    match inflate_embedded(compressed).and_then(|data| Elf::parse(path, data)) {
        Ok(file) => {
            debug!(?path, "embedded symbols: accepted");
            Some(file)
        }
        Err(error) => {
            debug!(?path, reason = ?format!("{error:#}"), "embedded symbols: refused as damaged");
            None
        }
    }
}

fn inflate_embedded(compressed: &[u8]) -> Result<Bytes> {
    let allow_multiple_streams = false;
    let limit_in_kib = (MAX_EMBEDDED / 1024) as u32;
    let reader =
        lzma_rust2::XzReader::new_mem_limit(compressed, allow_multiple_streams, limit_in_kib);
    let mut data = Vec::new();
    reader.take(MAX_EMBEDDED).read_to_end(&mut data)?;
    Ok(data.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Finder;

    /// An ELF header and nothing else: a 64-bit, little-endian file with no sections.
    fn bare_header() -> Vec<u8> {
        let mut header = b"\x7fELF\x02\x01\x01".to_vec();
        header.resize(size_of::<object::elf::FileHeader64<object::Endianness>>(), 0);
        header
    }

    /// The DWARF file of a stripped `program` that has one other file near it.
    fn dwarf_file_with(name: &str, contents: &[u8]) -> Option<DebugFile> {
        let directory = tempfile::tempdir().unwrap();
        let program = directory.path().join("program");
        std::fs::create_dir(directory.path().join(".debug")).unwrap();
        std::fs::write(&program, bare_header()).unwrap();
        std::fs::write(directory.path().join(name), contents).unwrap();
        Finder::default().open(&program).unwrap().dwarf_file()
    }

    #[test]
    fn a_damaged_debug_file_is_not_an_absent_one() {
        let file = dwarf_file_with("program.debug", b"garbage").expect("it was taken as absent");
        assert!(file.path().ends_with("program.debug"));
        assert!(file.section(".debug_info").is_err(), "its reader must hear of the damage");
    }

    #[test]
    fn a_script_of_the_programs_name_is_no_damaged_debug_file() {
        assert!(dwarf_file_with(".debug/program", b"#!/bin/sh").is_none());
    }
}

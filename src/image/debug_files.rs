//! Finding debug info that lives outside its executable or library.

use std::ffi::OsStr;
use std::io::Read;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::elf::Elf;
use crate::host::file::path_from_bytes;
use crate::slices::until_nul;

/// Limit on the inflated `.gnu_debugdata`, which holds only a symbol table.
const MAX_EMBEDDED: u64 = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugSearch {
    /// The file that a debugger found.
    pub known_file: Option<PathBuf>,
    /// The user's directories, then the system's.
    pub directories: Vec<PathBuf>,
    /// The module's path as the program saw it, which debug directories mirror.
    pub original_path: PathBuf,
    pub may_download: bool,
}

impl DebugSearch {
    /// The debug file of `main`, proven by its build id or its debug link's checksum.
    pub fn separate_file(&self, main: &Elf) -> Option<Elf> {
        let link = main.section(".gnu_debuglink").map(|section| &section.data[..]);
        let checksum =
            link.and_then(|link| link.last_chunk::<4>()).map(|bytes| main.arch().unsigned(bytes));
        let matches = |file: &Elf| {
            (file.has_dwarf() || file.has_symtab())
                && match (main.build_id(), file.build_id()) {
                    (Some(wanted), Some(found)) => wanted == found,
                    _ => checksum
                        .is_some_and(|checksum| checksum == u64::from(crc32fast::hash(&file.data))),
                }
        };
        let mut paths: Vec<PathBuf> = self.known_file.iter().cloned().collect();
        paths.extend(self.by_build_id(main.build_id()));
        let own_name = self.original_path.file_name().unwrap_or_default();
        let linked_path = link.map(|link| path_from_bytes(until_nul(link)));
        let linked_name = linked_path.as_deref().and_then(Path::file_name);
        for name in [linked_name, Some(&with_suffix(own_name, ".debug")), Some(own_name)]
            .into_iter()
            .flatten()
        {
            let beside = real_directory(main);
            paths.extend([beside.join(name), beside.join(".debug").join(name)]);
            for directory in &self.directories {
                paths.extend([
                    under(directory, &self.original_path.with_file_name(name)),
                    directory.join(name),
                ]);
            }
        }
        // A stripped copy with only a symbol table must not hide the file that has DWARF.
        let mut found: Vec<Elf> = Vec::new();
        for file in opened(paths).filter(|file| file.data.len() != main.data.len()).filter(matches)
        {
            if file.has_dwarf() {
                return Some(file);
            }
            found.push(file);
        }
        self.downloaded(main.build_id()).filter(matches).or(found.into_iter().next())
    }

    /// The file into which dwz moved what several debug files share.
    pub fn supplement(&self, debug: &Elf) -> Option<Elf> {
        let (name, id) = match (debug.section(".gnu_debugaltlink"), debug.section(".debug_sup")) {
            (Some(link), _) => {
                (until_nul(&link.data), link.data.get(until_nul(&link.data).len() + 1..))
            }
            (None, Some(link)) => (until_nul(link.data.get(3..)?), None),
            (None, None) => return None,
        };
        let matches = |file: &Elf| match id {
            Some(id) => file.build_id() == Some(id),
            None => {
                supplement_checksum(file).is_some()
                    && supplement_checksum(file) == supplement_checksum(debug)
            }
        };
        let name = &path_from_bytes(name);
        let mut paths = self.by_build_id(id);
        paths.extend(self.places_for(debug, name));
        if let Ok(rest) = name.strip_prefix("/usr/lib/debug") {
            paths.extend(self.directories.iter().map(|directory| directory.join(rest)));
        }
        opened(paths).find(matches).or_else(|| self.downloaded(id).filter(matches))
    }

    /// Files that may hold a split unit. The caller checks the unit's id.
    pub fn split_files(
        &self,
        debug: &Elf,
        recorded_path: &Path,
    ) -> impl Iterator<Item = Elf> + use<> {
        opened(self.places_for(debug, recorded_path))
    }

    /// Files that may be the package of a module's split units.
    pub fn packages(&self, main: &Elf) -> impl Iterator<Item = Elf> + use<> {
        let names = [&main.path, &self.original_path]
            .map(|path| PathBuf::from(with_suffix(path.as_os_str(), ".dwp")));
        opened(names.iter().flat_map(|name| self.places_for(main, name)).collect())
    }

    /// Where a file that `holder` names may be: as recorded, beside it, or in a debug directory.
    fn places_for(&self, holder: &Elf, recorded: &Path) -> Vec<PathBuf> {
        let (beside, name) = (real_directory(holder), recorded.file_name().unwrap_or_default());
        let mut paths = vec![beside.join(recorded), beside.join(name)];
        paths.extend(
            self.directories
                .iter()
                .flat_map(|directory| [under(directory, recorded), directory.join(name)]),
        );
        paths
    }

    fn by_build_id(&self, id: Option<&[u8]>) -> Vec<PathBuf> {
        let Some(name) = id.and_then(build_id_path) else { return Vec::new() };
        self.directories.iter().map(|directory| directory.join(format!("{name}.debug"))).collect()
    }

    fn downloaded(&self, id: Option<&[u8]>) -> Option<Elf> {
        Elf::open(&debuginfod("debuginfo", id.filter(|_| self.may_download)?)?).ok()
    }
}

/// `.build-id/ab/cdef…`
pub(super) fn build_id_path(id: &[u8]) -> Option<String> {
    let (first, rest) = id.split_first()?;
    Some(format!(".build-id/{first:02x}/{}", hex::encode(rest)))
}

/// Whether the user has named a debuginfod server. Without one, nothing is ever downloaded.
pub fn debuginfod_is_set() -> bool {
    std::env::var_os("DEBUGINFOD_URLS")
        .is_some_and(|urls| !urls.as_encoded_bytes().trim_ascii().is_empty())
}

/// Fetches an "executable" or its "debuginfo" into the user's debuginfod cache.
pub(super) fn debuginfod(what: &str, id: &[u8]) -> Option<PathBuf> {
    if !debuginfod_is_set() {
        return None;
    }
    let output = Command::new("debuginfod-find")
        .args([what, &hex::encode(id)])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then(|| path_from_bytes(output.stdout.trim_ascii_end()))
}

/// The symbol table that Fedora's MiniDebugInfo keeps, compressed, in a stripped file.
pub(super) fn embedded_symbols(main: &Elf) -> Option<Elf> {
    let compressed = &main.section(".gnu_debugdata")?.data[..];
    let mut data = Vec::new();
    let reader =
        lzma_rust2::XzReader::new_mem_limit(compressed, false, (MAX_EMBEDDED >> 10) as u32);
    reader.take(MAX_EMBEDDED).read_to_end(&mut data).ok()?;
    Elf::parse(&main.path, data.into()).ok()
}

/// `.debug_sup` is a version, a flag, a path and a checksum.
fn supplement_checksum(file: &Elf) -> Option<&[u8]> {
    let rest = file.section(".debug_sup")?.data.get(3..)?;
    rest.get(until_nul(rest).len()..)
}

/// `path` as it would be if `root` were the root directory.
pub(super) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn real_directory(file: &Elf) -> PathBuf {
    let path = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
    path.parent().unwrap_or(&path).to_owned()
}

fn opened(paths: Vec<PathBuf>) -> impl Iterator<Item = Elf> {
    paths.into_iter().filter_map(|path| Elf::open(&path).ok())
}

fn with_suffix(name: &OsStr, suffix: &str) -> std::ffi::OsString {
    [name, OsStr::new(suffix)].into_iter().collect()
}

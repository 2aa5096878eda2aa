//! The places where files that belong to a module may be. What proves that a file belongs to it is
//! a matter for its format.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use tracing::debug;

use super::Finder;
use crate::host::file::path_from_bytes;
use crate::host::tracer::before_slow_work;
use crate::locked;

/// Where distributions install debug files.
pub(super) const SYSTEM_DEBUG_DIRECTORY: &str = "/usr/lib/debug";

/// What came of this command's downloads, by artifact and build id. A command may run in several
/// passes, and none is to wait for the same failure again.
static DOWNLOADS: Mutex<BTreeMap<String, Option<PathBuf>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DebugSearch {
    /// The file that a debugger found.
    pub(super) known_file: Option<PathBuf>,
    /// The user's directories, then the system's.
    pub(super) directories: Vec<PathBuf>,
    /// The module's path as the program saw it, which debug directories mirror.
    pub(super) original_path: PathBuf,
    pub(super) may_download: bool,
}

impl DebugSearch {
    /// Where the debug file of `main` may be, best first. `linked_name` is what `main` calls it.
    pub(super) fn places_for_debug_file(
        &self,
        main: &Path,
        build_id: Option<&[u8]>,
        linked_name: Option<&OsStr>,
    ) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.known_file.clone());
        paths.extend(self.places_by_build_id(build_id));

        let beside = real_directory(main);
        let own_name = self.original_path.file_name().unwrap_or_default();
        let usual_name = with_suffix(own_name, ".debug");
        for name in [linked_name, Some(&usual_name), Some(own_name)].into_iter().flatten() {
            paths.push(beside.join(name));
            paths.push(beside.join(".debug").join(name));
            for directory in &self.directories {
                paths.push(under(directory, &self.original_path.with_file_name(name)));
                paths.push(directory.join(name));
            }
        }
        paths
    }

    /// Where the supplement that the file `debug` names may be.
    pub(super) fn places_for_supplement(
        &self,
        debug: &Path,
        build_id: Option<&[u8]>,
        recorded: &Path,
    ) -> Vec<PathBuf> {
        let mut paths = self.places_by_build_id(build_id);
        paths.extend(self.places_for(debug, recorded));
        // The user's directory may be a copy of another machine's system directory.
        if let Ok(rest) = recorded.strip_prefix(SYSTEM_DEBUG_DIRECTORY) {
            paths.extend(self.directories.iter().map(|directory| directory.join(rest)));
        }
        paths
    }

    /// Where the package of the split units of `main` may be.
    pub(super) fn places_for_package(&self, main: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for module_path in [main, &self.original_path] {
            let package = with_suffix(module_path.as_os_str(), ".dwp");
            paths.extend(self.places_for(main, Path::new(&package)));
        }
        paths
    }

    /// Where a file that `holder` names may be: as recorded, beside it, or in a debug directory.
    pub(super) fn places_for(&self, holder: &Path, recorded: &Path) -> Vec<PathBuf> {
        let beside = real_directory(holder);
        let name = recorded.file_name().unwrap_or_default();
        let mut paths = vec![beside.join(recorded), beside.join(name)];
        for directory in &self.directories {
            paths.push(under(directory, recorded));
            paths.push(directory.join(name));
        }
        paths
    }

    fn places_by_build_id(&self, build_id: Option<&[u8]>) -> Vec<PathBuf> {
        let Some(link) = build_id.and_then(build_id_path) else { return Vec::new() };
        self.directories.iter().map(|directory| directory.join(format!("{link}.debug"))).collect()
    }

    /// The last resort: a debug file from the user's debuginfod server.
    pub(super) fn download(&self, build_id: Option<&[u8]>) -> Option<PathBuf> {
        if !self.may_download {
            return None;
        }
        debuginfod("debuginfo", build_id?)
    }
}

/// Why a file that a search tried could not be opened.
pub(super) enum OpenFailure {
    /// Nothing is at that path, as at most that a search tries.
    Absent,
    /// Something is there, but it is damaged, of another format, or closed to the user.
    Unreadable(String),
}

impl From<anyhow::Error> for OpenFailure {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::NotFound) => Self::Absent,
            _ => Self::Unreadable(format!("{error:#}")),
        }
    }
}

/// `.build-id/ab/cdef…`
pub(super) fn build_id_path(build_id: &[u8]) -> Option<String> {
    let (first, rest) = build_id.split_first()?;
    Some(format!(".build-id/{first:02x}/{}", hex::encode(rest)))
}

/// Fetches an "executable" or its "debuginfo" into the user's debuginfod cache. Nothing is ever
/// downloaded unless the user has named a server.
pub(super) fn debuginfod(artifact: &str, build_id: &[u8]) -> Option<PathBuf> {
    let build_id = hex::encode(build_id);
    let servers = std::env::var_os("DEBUGINFOD_URLS").unwrap_or_default();
    if servers.as_encoded_bytes().trim_ascii().is_empty() {
        debug!(artifact, build_id, "debuginfod: not asked, as DEBUGINFOD_URLS names no server");
        return None;
    }

    let mut downloads = locked(&DOWNLOADS);
    let outcome = downloads.entry(format!("{artifact} {build_id}"));
    outcome.or_insert_with(|| run_debuginfod_find(artifact, &build_id)).clone()
}

impl Finder {
    /// Lets a new command ask the server again.
    pub fn forget_downloads() {
        locked(&DOWNLOADS).clear();
    }
}

fn run_debuginfod_find(artifact: &str, build_id: &str) -> Option<PathBuf> {
    before_slow_work("a download");
    let mut command = Command::new("debuginfod-find");
    match command.args([artifact, build_id]).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            let path = path_from_bytes(output.stdout.trim_ascii_end());
            debug!(artifact, build_id, ?path, "debuginfod: fetched");
            Some(path)
        }
        Ok(output) => {
            let reason = String::from_utf8_lossy(output.stderr.trim_ascii());
            debug!(artifact, build_id, ?reason, "debuginfod: not fetched");
            None
        }
        Err(error) => {
            debug!(artifact, build_id, %error, "debuginfod: cannot run debuginfod-find");
            None
        }
    }
}

/// `path` as it would be if `root` were the root directory.
pub(super) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// The directory of a file, once symbolic links are followed.
fn real_directory(file: &Path) -> PathBuf {
    let path = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    path.parent().unwrap_or(&path).to_owned()
}

fn with_suffix(name: &OsStr, suffix: &str) -> OsString {
    [name, OsStr::new(suffix)].into_iter().collect()
}

//! Finding the very file that a module was loaded from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tracing::debug;

use super::debug_search::{
    DebugSearch, OpenFailure, SYSTEM_DEBUG_DIRECTORY, build_id_path, debuginfod, under,
};
use super::module::{Difference, Identity};
use super::{Image, Module, formats};
use crate::debuggee::LoadedModule;
use crate::host::file::Stamp;
use crate::locked;

/// The most symbolic links that are followed in a row, since they may form a loop.
const MAX_LINKS: usize = 16;

/// Where to look for files.
#[derive(Clone, Default)]
pub struct Finder {
    pub exe: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub lib_dirs: Vec<PathBuf>,
    pub debug_dirs: Vec<PathBuf>,
    pub no_debug_info: bool,
    pub cache: ImageCache,
}

/// A module's file.
pub(super) struct Found {
    pub image: Arc<Image>,
    pub identity: Identity,
}

/// Why a module has no file.
#[derive(Clone, Debug)]
pub enum Missing {
    NotFound,
    /// A file of that name exists, but it is another build.
    Mismatched {
        path: PathBuf,
        build_id: Option<Vec<u8>>,
    },
    /// No build id tells the file from the module's own, but its contents do.
    Differs {
        path: PathBuf,
        difference: Difference,
    },
    /// `reason` is the system's or the parser's own account.
    Unreadable {
        path: PathBuf,
        reason: String,
    },
    /// The file is the module's debug file, which has its build id but none of its bytes.
    OnlyDebugInfo {
        path: PathBuf,
    },
}

/// Parsed files, kept from one debugger command to the next until they change on disk.
#[derive(Clone, Default)]
pub struct ImageCache(Arc<Mutex<HashMap<PathBuf, Cached>>>);

struct Cached {
    stamp: Stamp,
    image: Arc<Image>,
}

impl ImageCache {
    fn open(&self, path: &Path, search: DebugSearch) -> Result<Arc<Image>> {
        let stamp = Stamp::of(&path.metadata()?);
        let mut cache = locked(&self.0);
        if let Some(cached) = cache.get(path)
            && cached.stamp == stamp
            && cached.image.search == search
            && !cached.image.have_debug_files_changed()
        {
            return Ok(cached.image.clone());
        }

        let image = Arc::new(formats::open_image(path, search)?);
        cache.insert(path.to_owned(), Cached { stamp, image: image.clone() });
        Ok(image)
    }
}

impl Finder {
    /// Opens a file that the user named.
    pub fn open(&self, path: &Path) -> Result<Arc<Image>> {
        debug!(?path, "opening a file that the user named");
        let module = LoadedModule { path: path.to_owned(), ..LoadedModule::default() };
        self.cache.open(path, self.debug_search(&module))
    }

    /// Opens the executable that the user named, if they named one.
    pub(super) fn open_exe(&self) -> Result<Option<Arc<Image>>> {
        let Some(path) = &self.exe else { return Ok(None) };
        let context = || format!("cannot read the executable {}", path.display());
        self.open(path).with_context(context).map(Some)
    }

    /// The first candidate that is the module's own file. Failing that, what was wrong with the
    /// first that exists.
    pub(super) fn find(&self, module: &Module) -> Result<Found, Missing> {
        let download = std::iter::once_with(|| debuginfod("executable", module.build_id()?));
        let mut first_problem = Missing::NotFound;
        for path in self.candidates(module).into_iter().chain(download.flatten()) {
            match self.try_candidate(&path, module) {
                Ok(found) => {
                    debug!(module = ?module.name(), ?path, "module file: accepted");
                    return Ok(found);
                }
                Err(Missing::NotFound) => debug!(?path, "module file: absent"),
                Err(problem) => {
                    log_refusal(module, &problem);
                    if matches!(first_problem, Missing::NotFound) {
                        first_problem = problem;
                    }
                }
            }
        }
        debug!(module = ?module.path(), "no file was accepted for this module");
        Err(first_problem)
    }

    /// The local paths at which a module's file may be, best first.
    fn candidates(&self, module: &Module) -> Vec<PathBuf> {
        let loaded = module.loaded();
        let name = loaded.path.file_name().unwrap_or_default();

        let mut paths = Vec::new();
        if module.is_executable {
            paths.extend(self.exe.clone());
        }
        paths.extend(loaded.local_paths.iter().cloned());
        paths.extend(self.lib_dirs.iter().map(|directory| directory.join(name)));
        if let Some(root) = &self.sysroot {
            paths.push(resolve_in(root, &loaded.path));
            paths.push(resolve_in(root, &with_usr_toggled(&loaded.path)));
        }
        paths.push(loaded.path.clone());
        if let Some(exe) = &self.exe {
            paths.push(exe.with_file_name(name));
        }
        if let Some(link) = module.build_id().and_then(build_id_path) {
            let directories = self.debug_directories(loaded);
            paths.extend(directories.iter().map(|directory| directory.join(&link)));
        }
        paths
    }

    fn try_candidate(&self, path: &Path, module: &Module) -> Result<Found, Missing> {
        let opened = self.cache.open(path, self.debug_search(module.loaded()));
        let image = opened.map_err(|error| match OpenFailure::from(error) {
            OpenFailure::Absent => Missing::NotFound,
            OpenFailure::Unreadable(reason) => {
                Missing::Unreadable { path: path.to_owned(), reason }
            }
        })?;

        Ok(Found { identity: module.identify(&image)?, image })
    }

    fn debug_search(&self, module: &LoadedModule) -> DebugSearch {
        DebugSearch {
            known_file: module.debug_file.clone(),
            directories: self.debug_directories(module),
            original_path: module.path.clone(),
            may_download: !self.no_debug_info,
        }
    }

    /// The user's directories, then the system's under each root that the module may come from.
    fn debug_directories(&self, module: &LoadedModule) -> Vec<PathBuf> {
        let mut roots = Vec::from_iter(self.sysroot.as_deref());
        roots.extend(other_roots(module));
        roots.push(Path::new("/"));

        let mut directories = self.debug_dirs.clone();
        directories.extend(roots.iter().map(|root| under(root, Path::new(SYSTEM_DEBUG_DIRECTORY))));
        directories.dedup();
        directories
    }
}

fn log_refusal(module: &Module, problem: &Missing) {
    match problem {
        Missing::NotFound => {}
        Missing::OnlyDebugInfo { path } => {
            debug!(?path, "module file: refused, as it holds only debug info")
        }
        Missing::Mismatched { path, build_id } => debug!(
            ?path,
            wanted = module.build_id().map(hex::encode),
            found = build_id.as_ref().map(hex::encode),
            "module file: refused, as it is another build"
        ),
        Missing::Differs { path, difference } => {
            debug!(?path, ?difference, "module file: refused, as its contents differ");
        }
        Missing::Unreadable { path, reason } => {
            debug!(?path, ?reason, "module file: refused, as it is unreadable");
        }
    }
}

/// The roots, such as a container's, through which the debuggee reaches a module's file.
fn other_roots(module: &LoadedModule) -> impl Iterator<Item = &Path> {
    let depth = module.path.components().count().saturating_sub(1);
    let relative = module.path.strip_prefix("/").unwrap_or(&module.path);
    let mirrors = module.local_paths.iter().filter(move |path| path.ends_with(relative));
    mirrors.filter_map(move |path| path.ancestors().nth(depth))
}

/// Distributions disagree on whether /lib is /usr/lib, so this gives a path's other spelling.
fn with_usr_toggled(path: &Path) -> PathBuf {
    match path.strip_prefix("/usr") {
        Ok(rest) => rest.to_owned(),
        Err(_) => under(Path::new("/usr"), path),
    }
}

/// Follows a library's symbolic links without leaving `root`, as absolute ones otherwise would.
fn resolve_in(root: &Path, path: &Path) -> PathBuf {
    let mut local = under(root, path);
    for _ in 0..MAX_LINKS {
        local = match local.read_link() {
            Ok(link) if link.is_absolute() => under(root, &link),
            Ok(link) => local.with_file_name(link),
            // It is no link. Whatever else is wrong with it shows when it is opened.
            Err(_) => break,
        };
    }
    local
}

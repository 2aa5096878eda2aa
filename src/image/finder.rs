//! Finding the very file that a module was loaded from.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::debug_files::{build_id_path, debuginfod, under};
use super::{DebugSearch, Elf, Image};
use crate::debuggee::LoadedModule;
use crate::host::file::Stamp;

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

/// Why a module has no file.
#[derive(Clone, Debug)]
pub enum Missing {
    NotFound,
    /// A file of that name exists, but it is another build.
    Mismatched {
        path: PathBuf,
        build_id: Option<Vec<u8>>,
    },
    Unreadable {
        path: PathBuf,
        reason: String,
    },
}

/// Parsed files, kept from one debugger command to the next until they change on disk.
#[derive(Clone, Default)]
pub struct ImageCache(Arc<Mutex<HashMap<PathBuf, Cached>>>);

type Cached = (Stamp, Arc<Image>);

impl Finder {
    /// Opens a file that the user named.
    pub fn open(&self, path: &Path) -> Result<Arc<Image>> {
        self.open_for(path, &LoadedModule { path: path.to_owned(), ..LoadedModule::default() })
    }

    fn open_for(&self, path: &Path, module: &LoadedModule) -> Result<Arc<Image>> {
        let search = DebugSearch {
            known_file: module.debug_file.clone(),
            directories: self.debug_directories(module),
            original_path: module.path.clone(),
            may_download: !self.no_debug_info,
        };
        let stamp = Stamp::of(&path.metadata()?);
        let mut cache = crate::locked(&self.cache.0);
        if let Some((_, image)) =
            cache.get(path).filter(|(old, image)| *old == stamp && image.search == search)
        {
            return Ok(image.clone());
        }
        let image = Arc::new(Image::new(Elf::open(path)?, search));
        cache.insert(path.to_owned(), (stamp, image.clone()));
        Ok(image)
    }

    fn debug_directories(&self, module: &LoadedModule) -> Vec<PathBuf> {
        let system = Path::new("/usr/lib/debug");
        // A file reached through another root, such as a container's, has its debug files there.
        let depth = module.path.components().count().saturating_sub(1);
        let relative = module.path.strip_prefix("/").unwrap_or(&module.path);
        let other_roots = module
            .local_paths
            .iter()
            .filter(|path| path.ends_with(relative))
            .filter_map(|path| path.ancestors().nth(depth));
        let roots = self.sysroot.as_deref().into_iter().chain(other_roots).chain([Path::new("/")]);
        let mut directories = self.debug_dirs.clone();
        directories.extend(roots.map(|root| under(root, system)));
        directories.dedup();
        directories
    }

    /// The first candidate that `is_same` accepts.
    pub(super) fn find(
        &self,
        module: &LoadedModule,
        is_executable: bool,
        is_same: impl Fn(&Elf) -> bool,
    ) -> Result<Arc<Image>, Missing> {
        let name = module.path.file_name().unwrap_or_default();
        let mut paths: Vec<PathBuf> = self.exe.iter().filter(|_| is_executable).cloned().collect();
        paths.extend(module.local_paths.iter().cloned());
        paths.extend(self.lib_dirs.iter().map(|directory| directory.join(name)));
        if let Some(root) = &self.sysroot {
            paths.push(resolve_in(root, &module.path));
            // Distributions disagree on whether /lib is /usr/lib.
            paths.push(resolve_in(
                root,
                &module
                    .path
                    .strip_prefix("/usr")
                    .map_or_else(|_| under(Path::new("/usr"), &module.path), Path::to_owned),
            ));
        }
        paths.push(module.path.clone());
        paths.extend(self.exe.iter().map(|exe| exe.with_file_name(name)));
        let id = module.build_id.as_deref();
        if let Some(link) = id.and_then(build_id_path) {
            paths.extend(
                self.debug_directories(module).iter().map(|directory| directory.join(&link)),
            );
        }
        let download = std::iter::once_with(|| debuginfod("executable", id?)).flatten();

        let mut missing = Missing::NotFound;
        for path in paths.into_iter().chain(download) {
            let problem = match self.open_for(&path, module) {
                Ok(image) if !is_same(&image.elf) => {
                    Missing::Mismatched { path, build_id: image.elf.build_id().map(<[u8]>::to_vec) }
                }
                Ok(image) if is_debug_only(&image.elf) => {
                    Missing::Unreadable { path, reason: "it holds only debug info".into() }
                }
                Ok(image) => return Ok(image),
                Err(error)
                    if error
                        .downcast_ref::<std::io::Error>()
                        .is_some_and(|error| error.kind() == ErrorKind::NotFound) =>
                {
                    continue;
                }
                Err(error) => Missing::Unreadable { path, reason: format!("{error:#}") },
            };
            if matches!(missing, Missing::NotFound) {
                missing = problem;
            }
        }
        Err(missing)
    }
}

/// A debug file shares its original's build id, but has none of its bytes.
fn is_debug_only(file: &Elf) -> bool {
    file.sections
        .iter()
        .any(|section| section.name == ".text" && section.kind == object::elf::SHT_NOBITS)
}

/// Follows a library's symbolic links without leaving `root`, as absolute ones otherwise would.
fn resolve_in(root: &Path, path: &Path) -> PathBuf {
    let mut local = under(root, path);
    for _ in 0..16 {
        local = match local.read_link() {
            Ok(link) if link.is_absolute() => under(root, &link),
            Ok(link) => local.with_file_name(link),
            Err(_) => break,
        };
    }
    local
}

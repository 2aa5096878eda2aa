//! Parsed debug info, kept from one debugger command to the next.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tracing::debug;

use super::{DebugInfo, Demangler, Problem};
use crate::image::Image;
use crate::locked;

struct Cached {
    /// A file that changes on disk gets a new image.
    image: Arc<Image>,
    debug_info: Arc<dyn DebugInfo>,
}

/// The debug info of each image, by the image's path. Clones share it.
#[derive(Clone, Default)]
pub struct DebugInfoCache(Arc<Mutex<HashMap<PathBuf, Cached>>>);

impl DebugInfoCache {
    /// An image's debug info; `None` if it has none.
    pub fn of(&self, image: &Arc<Image>, demangler: Demangler) -> Option<Arc<dyn DebugInfo>> {
        let mut files = locked(&self.0);
        if let Some(cached) = files.get(image.path())
            && Arc::ptr_eq(&cached.image, image)
        {
            return Some(cached.debug_info.clone());
        }

        let debug_info = super::open(image, demangler)?;
        let cached = Cached { image: image.clone(), debug_info: debug_info.clone() };
        files.insert(image.path().to_owned(), cached);
        Some(debug_info)
    }

    /// The cache for a new command, which then answers as a fresh process would.
    ///
    /// A file that has had a problem is dropped. The new command may not meet that problem, or the
    /// user may have supplied what was missing. What is kept was read without any problem, so
    /// reading it again would give the same.
    pub fn for_command(&self) -> Self {
        locked(&self.0).retain(|path, cached| {
            let is_sound = cached.debug_info.problems().is_empty();
            if !is_sound {
                debug!(?path, "debug info had problems, so it will be read anew");
            }
            is_sound
        });
        self.clone()
    }

    /// What this command has found wrong so far in an image's debug info.
    pub fn problems(&self, image: &Image) -> Vec<Problem> {
        match locked(&self.0).get(image.path()) {
            Some(cached) => cached.debug_info.problems(),
            None => Vec::new(),
        }
    }
}

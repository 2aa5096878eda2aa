//! Parsed debug info, kept from one debugger command to the next.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{DebugInfo, Demangler, Problem};
use crate::image::Image;
use crate::locked;

struct Cached {
    /// A file that changes on disk gets a new image.
    image: Arc<Image>,
    debug_info: Arc<dyn DebugInfo>,
}

#[derive(Clone, Default)]
pub struct DebugInfoCache(Arc<Mutex<HashMap<PathBuf, Cached>>>);

impl DebugInfoCache {
    pub fn of(&self, image: &Arc<Image>, demangler: Demangler) -> Option<Arc<dyn DebugInfo>> {
        let mut cache = locked(&self.0);
        if let Some(cached) = cache.get(image.path())
            && Arc::ptr_eq(&cached.image, image)
        {
            return Some(cached.debug_info.clone());
        }
        let debug_info = super::open(image, demangler)?;
        cache.insert(
            image.path().to_owned(),
            Cached { image: image.clone(), debug_info: debug_info.clone() },
        );
        Some(debug_info)
    }

    /// The same parsed files, for a new command.
    pub fn for_command(&self) -> Self {
        self.clone()
    }

    /// What went wrong so far in reading this image's debug info.
    pub fn problems(&self, image: &Image) -> Vec<Problem> {
        let cache = locked(&self.0);
        cache.get(image.path()).map(|cached| cached.debug_info.problems()).unwrap_or_default()
    }
}

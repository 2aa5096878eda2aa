//! The vDSO: a library that the kernel maps into each process, and that has no file.

use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::AddressSpace;
use crate::debuggee::{AT_SYSINFO_EHDR, LoadedModule};
use crate::image::debug_search::DebugSearch;
use crate::image::{Image, Module, formats};

const NAME: &str = "[vdso]";
/// Real ones have two to four pages.
const MAX_SIZE: u64 = 64 << 10;

impl AddressSpace {
    /// Like [`Self::module_at`], but it knows the vDSO too, which has code and no classes.
    pub fn code_module_at(&self, address: u64) -> Option<&Module> {
        self.module_at(address).or_else(|| {
            let base = self.vdso_base_for(address)?;
            let vdso = self.vdso.get_or_init(|| self.read_vdso(base)).as_ref()?;
            vdso.has_page_at(address).then_some(vdso)
        })
    }

    /// It may be true even where a dump lacks the vDSO's bytes.
    pub fn is_in_vdso(&self, address: u64) -> bool {
        self.vdso_base_for(address).is_some()
    }

    /// Where the vDSO starts, if the address is in it.
    fn vdso_base_for(&self, address: u64) -> Option<u64> {
        let base = self.debuggee.auxv(AT_SYSINFO_EHDR)?;
        (base..self.vdso_end(base)).contains(&address).then_some(base)
    }

    fn vdso_end(&self, base: u64) -> u64 {
        let end = self.mapping_at(base).map_or(u64::MAX, |mapping| mapping.range.end);
        end.min(base.saturating_add(MAX_SIZE))
    }

    /// The whole of its file is mapped, so memory stands in for that.
    fn read_vdso(&self, base: u64) -> Option<Module> {
        let bytes = self.read_up_to(base, (self.vdso_end(base) - base) as usize);
        let format = formats::parse_image(Path::new(NAME), bytes.into())
            .inspect_err(|error| debug!(%error, "the vDSO cannot be read"))
            .ok()?;
        let image = Arc::new(Image::new(format, DebugSearch::default()));
        let loaded = LoadedModule { path: NAME.into(), base, ..LoadedModule::default() };
        Some(Module::new(self.debuggee(), loaded, Arc::default()).with_file(Ok(image)))
    }
}

//! Whether a file is the very one that a module was loaded from.
//!
//! A build id settles it. Without one, the file must agree with all that the debuggee holds of it.

use tracing::debug;

use super::Module;
use super::comparison::{Comparison, Difference};
use crate::debuggee::mapping_at;
use crate::host::file::Stamp;
use crate::image::{Image, Missing};

/// How much of a file is compared with a dump.
const MAX_COMPARED: u64 = 256 << 20;
/// How much is compared where reading is slow, or keeps a process waiting for a likely file.
const MAX_COMPARED_LIVE: u64 = 1 << 20;

/// How sure it is that a file is a module's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::image) enum Identity {
    Proven,
    /// Nothing speaks against it, but the debuggee lacks code in which it might differ.
    Unproven,
}

impl Module {
    /// Compares a file with the best evidence that the debuggee has of this module.
    pub(in crate::image) fn identify(&self, image: &Image) -> Result<Identity, Missing> {
        let path = image.path().to_owned();
        if !self.has_headers_of(image) {
            let build_id = image.format.build_id().map(<[u8]>::to_vec);
            return Err(Missing::Mismatched { path, build_id });
        }
        if image.format.is_debug_only() {
            return Err(Missing::OnlyDebugInfo { path });
        }
        let has_build_id = self.build_id().is_some();
        if has_build_id && !image.format.is_rewritten() {
            return Ok(Identity::Proven);
        }

        match self.compare_contents(image) {
            Ok(_) if has_build_id => Ok(Identity::Proven),
            Ok(identity) => {
                debug!(?path, ?identity, "there is no build id, and no contents differ");
                Ok(identity)
            }
            Err(difference) => Err(Missing::Differs { path, difference }),
        }
    }

    fn has_headers_of(&self, image: &Image) -> bool {
        let plan = image.format.load_plan();
        if image.format.arch() != self.arch {
            return false;
        }
        // patchelf keeps the build id when it moves the start of a file that has fixed addresses.
        if self.resident_plan.is_none() && plan.is_fixed && plan.first_address != self.base() {
            return false;
        }
        if let Some(build_id) = self.build_id() {
            return image.format.build_id() == Some(build_id);
        }

        if let Some(resident) = &self.resident_plan {
            return plan.segments == resident.segments && plan.entry == resident.entry;
        }
        if let Some(recorded) = self.loader_table {
            let bias = self.base().wrapping_sub(plan.first_address);
            let table = plan.loader_table.as_ref();
            return table.is_some_and(|table| table.start.wrapping_add(bias) == recorded);
        }
        true
    }

    fn compare_contents(&self, image: &Image) -> Result<Identity, Difference> {
        let Some(debuggee) = self.debuggee.as_deref() else { return Ok(Identity::Unproven) };
        let comparison = Comparison::new(debuggee, &*image.format, self.base());
        comparison.headers()?;

        let mapping = mapping_at(debuggee.mappings(), self.base());
        let is_local_process =
            !debuggee.is_dump() && mapping.is_some_and(|mapping| mapping.file.is_some());
        if is_local_process && self.is_reached_by_source(image) {
            // The kernel always offers the executable. A library that was replaced may be out of
            // reach, and its path then leads to the new one.
            if !self.is_executable {
                comparison.read_only_bytes(MAX_COMPARED_LIVE)?;
            }
            return Ok(Identity::Proven);
        }

        comparison.pointers()?;
        if is_local_process || debuggee.is_dump() {
            return comparison.read_only_bytes(MAX_COMPARED);
        }
        // A debugger may answer from the very file that is in doubt.
        comparison.read_only_bytes(MAX_COMPARED_LIVE)?;
        Ok(Identity::Unproven)
    }

    /// Whether this is the file at the best path that the source itself offers.
    fn is_reached_by_source(&self, image: &Image) -> bool {
        let offered = self.loaded.local_paths.first().unwrap_or(&self.loaded.path);
        match (offered.metadata(), image.path().metadata()) {
            (Ok(left), Ok(right)) => Stamp::of(&left) == Stamp::of(&right),
            _ => false,
        }
    }
}

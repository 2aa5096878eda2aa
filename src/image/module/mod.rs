//! An executable or library at its place in a program. Addresses here are run-time addresses.
//!
//! This file says which file a module is and where it lies. The others ask that file questions.

mod code;
mod comparison;
mod data;
mod identity;
mod symbols;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use self::comparison::Difference;
pub(super) use self::identity::Identity;
use super::finder::Found;
use super::plan::{LoadPlan, Segment};
use super::{Finder, Image, Missing, formats};
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Arch, Debuggee, LoadedModule};

/// Code reaches the rest of its module by 32-bit displacements, so no part lies further away.
const MAX_SPAN: u64 = 2 << 30;

pub struct Module {
    loaded: LoadedModule,
    arch: Arch,
    pub is_executable: bool,
    /// From the headers in memory, which describe the module even when its file is missing.
    resident_plan: Option<LoadPlan>,
    /// The end of its file's last mapping, for when it has neither headers nor a file.
    mapped_end: u64,
    /// Where the loader's own records say that its [`LoadPlan::loader_table`] is.
    loader_table: Option<u64>,
    finder: Arc<Finder>,
    /// What a file is compared with where no build id vouches for it.
    debuggee: Option<Arc<dyn Debuggee>>,
    file: OnceLock<Result<Found, Missing>>,
}

impl Module {
    pub fn new(debuggee: &dyn Debuggee, mut loaded: LoadedModule, finder: Arc<Finder>) -> Self {
        let mut resident_plan = None;
        if let Some(headers) = formats::resident_headers(debuggee, loaded.base) {
            loaded.build_id = headers.build_id.or(loaded.build_id);
            resident_plan = headers.plan;
        }
        Self {
            mapped_end: mapped_end(debuggee, &loaded),
            loaded,
            arch: debuggee.arch(),
            is_executable: false,
            resident_plan,
            loader_table: None,
            finder,
            debuggee: None,
            file: OnceLock::new(),
        }
    }

    /// Adds the evidence by which a file is checked where there is no build id.
    pub(super) fn with_debuggee(self, debuggee: Arc<dyn Debuggee>) -> Self {
        Self { debuggee: Some(debuggee), ..self }
    }

    /// Adds the evidence by which a file is checked where the dump has no headers for it.
    pub(super) fn with_loader_table(self, address: u64) -> Self {
        Self { loader_table: Some(address), ..self }
    }

    /// Settles what the module's file is, so that there is no search.
    pub fn with_file(self, file: Result<Arc<Image>, Missing>) -> Self {
        self.with_found(file.map(|image| Found { image, identity: Identity::Proven }))
    }

    pub(super) fn with_found(self, file: Result<Found, Missing>) -> Self {
        Self { file: OnceLock::from(file), ..self }
    }

    pub(super) fn loaded(&self) -> &LoadedModule {
        &self.loaded
    }

    /// As the program saw it.
    pub fn path(&self) -> &Path {
        &self.loaded.path
    }

    /// The file name, for display.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn base(&self) -> u64 {
        self.loaded.base
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.loaded.build_id.as_deref()
    }

    /// Finds and opens the file on first use. [`Self::missing`] then says why there is none.
    pub fn image(&self) -> Option<&Arc<Image>> {
        self.file.get_or_init(|| self.finder.find(self)).as_ref().ok().map(|found| &found.image)
    }

    /// The file, if it has been asked for.
    pub fn opened_image(&self) -> Option<&Arc<Image>> {
        self.file.get()?.as_ref().ok().map(|found| &found.image)
    }

    /// The file in use, if it may be another build for all that the debuggee holds.
    pub(super) fn unproven_file(&self) -> Option<&Path> {
        match self.file.get()? {
            Ok(Found { image, identity: Identity::Unproven }) => Some(image.path()),
            Ok(_) | Err(_) => None,
        }
    }

    /// Why the file is missing, if it has been asked for.
    pub fn missing(&self) -> Option<&Missing> {
        self.file.get()?.as_ref().err()
    }

    /// The executable that the user named, if it was passed over as another build.
    pub fn rejected_exe(&self) -> Option<&Path> {
        if !self.is_executable {
            return None;
        }
        let used = self.opened_image()?.path();
        self.finder.exe.as_deref().filter(|named| *named != used)
    }

    /// Opens the file only where the debuggee lacks the headers.
    pub(super) fn plan(&self) -> Option<&LoadPlan> {
        self.resident_plan.as_ref().or_else(|| Some(self.image()?.format.load_plan()))
    }

    pub fn range(&self) -> Range<u64> {
        let end = match self.plan() {
            Some(plan) => self.base().saturating_add(plan.size),
            None => self.mapped_end,
        };
        self.base()..end
    }

    /// How far the loader moved it from its file addresses.
    fn bias(&self) -> u64 {
        self.base().wrapping_sub(self.plan().map_or(0, |plan| plan.first_address))
    }

    /// Whether it is known to run with no loader.
    pub fn is_static(&self) -> bool {
        self.plan().is_some_and(|plan| !plan.needs_loader)
    }

    pub fn to_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias())
    }

    pub fn to_runtime(&self, file_address: u64) -> u64 {
        file_address.wrapping_add(self.bias())
    }

    fn range_to_runtime(&self, range: &Range<u64>) -> Range<u64> {
        self.to_runtime(range.start)..self.to_runtime(range.end)
    }

    /// With their file addresses. Empty where it has neither headers nor a file.
    fn segments(&self) -> &[Segment] {
        self.plan().map_or(&[], |plan| &plan.segments)
    }

    fn segment_contains(&self, segment: &Segment, address: u64) -> bool {
        self.range_to_runtime(&segment.range).contains(&address)
    }

    /// Whether an address is in one of its segments, rather than in a gap between two.
    pub(super) fn is_loaded(&self, address: u64) -> bool {
        self.segments().iter().any(|segment| self.segment_contains(segment, address))
    }

    /// Whether an address is on a page of one of its segments. Where those are far apart, the
    /// kernel may put other mappings between them.
    pub(super) fn has_page_at(&self, address: u64) -> bool {
        let page = self.to_file(address) / PAGE;
        let has_page = |segment: &Segment| {
            (segment.range.start / PAGE..segment.range.end.div_ceil(PAGE)).contains(&page)
        };
        let segments = self.segments();
        self.range().contains(&address) && (segments.is_empty() || segments.iter().any(has_page))
    }

    pub fn writable_segments(&self) -> impl Iterator<Item = Range<u64>> {
        let writable = self.segments().iter().filter(|segment| segment.writable);
        writable.map(|segment| self.range_to_runtime(&segment.range))
    }

    /// At least the size of its thread-local data in one thread.
    pub fn thread_local_size(&self) -> u64 {
        self.plan().map_or(0, |plan| plan.thread_local_size)
    }
}

/// The end of the run of mappings of a module's file that starts at its base.
fn mapped_end(debuggee: &dyn Debuggee, module: &LoadedModule) -> u64 {
    let mappings = debuggee.mappings();
    let first = mappings.partition_point(|mapping| mapping.range.start < module.base);
    let mut end = module.base;
    for mapping in &mappings[first..] {
        match &mapping.file {
            _ if mapping.range.start - module.base > MAX_SPAN => break,
            Some(file) if file.path == module.path => end = mapping.range.end,
            Some(_) => break,
            // Its zeroed variables have no file, and BOLT puts code after them.
            None => {}
        }
    }
    end
}

//! jemalloc.

use std::ops::Range;

use super::runs::{Found, Run, RunReader};
use super::{FindThreadLocals, Unchecked};
use crate::image::AddressSpace;

pub(super) struct Jemalloc;

impl<'a> RunReader<'a> for Jemalloc {
    const LINKS_FREE_BLOCKS: bool = false;

    fn find(space: &'a AddressSpace, _: FindThreadLocals) -> Result<Option<Self>, Unchecked> {
        let is_loaded = space.modules().iter().any(|module| module.name().contains("libjemalloc"));
        if is_loaded { Err(Unchecked::OtherAllocator("jemalloc")) } else { Ok(None) }
    }
    fn regions(&self) -> &[Range<u64>] {
        &[]
    }
    fn metadata(&self) -> &[Range<u64>] {
        &[]
    }
    fn run_at(&self, _: u64) -> Result<Option<Run>, Unchecked> {
        Ok(None)
    }
    fn runs(&self) -> Found<Run> {
        Found { items: Vec::new(), gap: None }
    }
    fn free_in(&self, _: &Run) -> Found<u64> {
        Found { items: Vec::new(), gap: None }
    }
    fn cached(&self) -> Found<u64> {
        Found { items: Vec::new(), gap: None }
    }
}

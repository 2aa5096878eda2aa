//! What ELF program headers mean, in the words that all formats share.

use std::ops::Range;

use object::elf;

use crate::debuggee::Debuggee;
use crate::debuggee::headers::{self, Headers, Resident};
use crate::image::plan::{LoadPlan, ResidentHeaders, Segment};

/// The headers of the module at `base`, if the debuggee holds its first page.
pub fn resident_headers(debuggee: &dyn Debuggee, base: u64) -> Option<ResidentHeaders> {
    let Resident { headers, build_id } = Resident::at(debuggee, base)?;
    let plan = if headers.segments.is_empty() { None } else { Some(load_plan(&headers)) };
    Some(ResidentHeaders { plan, build_id })
}

pub(super) fn load_plan(headers: &Headers) -> LoadPlan {
    LoadPlan {
        first_address: headers.first_address(),
        size: headers.loaded_size(),
        entry: headers.entry,
        is_fixed: headers.kind == elf::ET_EXEC,
        needs_loader: headers.of_kind(elf::PT_INTERP).next().is_some(),
        segments: headers.loads().map(segment).collect(),
        relocated_constants: headers.of_kind(elf::PT_GNU_RELRO).map(extent).collect(),
        loader_table: headers.of_kind(elf::PT_DYNAMIC).next().map(extent),
        thread_local_size: thread_local_size(headers),
    }
}

fn segment(load: &headers::Segment) -> Segment {
    Segment {
        range: extent(load),
        readable: load.has(elf::PF_R),
        writable: load.has(elf::PF_W),
        executable: load.has(elf::PF_X),
        stored: load.offset..load.offset.saturating_add(load.file_size),
        alignment: load.align,
    }
}

fn extent(header: &headers::Segment) -> Range<u64> {
    header.address..header.end()
}

/// Each block may be padded by as much as its alignment.
fn thread_local_size(headers: &Headers) -> u64 {
    let blocks = headers.of_kind(elf::PT_TLS);
    blocks.map(|block| block.memory_size.saturating_add(block.align)).fold(0, u64::saturating_add)
}

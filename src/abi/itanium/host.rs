//! Finding the derived class whose construction a nameless group would serve.

use super::index::primaries_with_virtual_bases;
use super::layout::probe_layout;
use super::vtt::vptrs_before;
use crate::abi::{Class, ClassLayout, Construction, Program, VtablePrefix};
use crate::image::Module;

/// A derived class that has the group's class as a base, with the offsets that the group has.
pub(super) struct Host {
    pub construction: Construction,
    /// Another base's vptr lies between this base and its virtual bases. In a complete object
    /// those follow at once (Itanium ABI 2.4).
    pub has_base_in_between: bool,
}

/// Looks among all the module's classes, for a group whose VTT the optimiser has dropped.
pub(super) fn host_without_vtt(
    program: &Program,
    module: &Module,
    base: &ClassLayout,
) -> Option<Host> {
    if !base.has_virtual_bases(0) {
        return None;
    }
    let mut hosts: Vec<Host> = primaries_with_virtual_bases(program, module)
        .iter()
        .filter(|derived| derives_from(&derived.class, base.class()))
        .filter_map(|derived| placed_in(base, &probe_layout(program, derived)?))
        .collect();

    // A host's own table may be a construction group in turn, and then one of several fits.
    let has_base_in_between = hosts.iter().any(|host| host.has_base_in_between);
    let last = hosts.pop()?;
    let is_sole = hosts.iter().all(|host| host.construction.complete == last.construction.complete);
    let construction = if is_sole { last.construction } else { Construction::default() };
    Some(Host { construction, has_base_in_between })
}

fn derives_from(derived: &Class, base: &Class) -> bool {
    derived.all_bases().iter().any(|inherited| inherited.class.is(base))
}

/// Looks for a derived class's VTT around `mentions`, the words that hold the group's primary vptr.
pub(super) fn listed_in_vtt(
    program: &Program,
    layout: &ClassLayout,
    mentions: &[u64],
) -> Option<Host> {
    for &entry in mentions {
        let primaries: Vec<VtablePrefix> =
            vptrs_before(program, entry).filter(VtablePrefix::is_primary).collect();

        // Any of these may start the VTT. The nearer ones may also be the construction groups of
        // classes in between, so the furthest is tried first.
        for (position, complete) in primaries.iter().enumerate().rev() {
            let between = &primaries[..position];
            if let Some(host) = as_base_of(program, layout, complete, between) {
                return Some(host);
            }
        }
    }
    None
}

/// Holds the group against a VTT that starts with `complete`. `between` are the primary vptrs
/// between that start and the group's own entry.
fn as_base_of(
    program: &Program,
    base: &ClassLayout,
    complete: &VtablePrefix,
    between: &[VtablePrefix],
) -> Option<Host> {
    if !derives_from(&complete.class, base.class()) {
        return None;
    }
    let whole = probe_layout(program, complete)?;

    // A VTT has one group for each subobject of a class. One more belongs to the VTT that follows.
    let mut earlier_groups: Vec<u64> = between
        .iter()
        .filter(|prefix| prefix.class.is(base.class()) && prefix.vptr != base.prefix.vptr)
        .map(|prefix| prefix.vptr)
        .collect();
    earlier_groups.dedup();
    let instances = whole.subobjects.iter().filter(|part| part.class.is(base.class())).count();
    if earlier_groups.len() >= instances {
        return None;
    }
    placed_in(base, &whole)
}

fn placed_in(base: &ClassLayout, whole: &ClassLayout) -> Option<Host> {
    let fitting_offsets: Vec<i64> = whole.subobjects[1..]
        .iter()
        .filter(|part| part.class.is(base.class()) && virtual_bases_fit(base, whole, part.offset))
        .map(|part| part.offset)
        .collect();
    let offset = match fitting_offsets[..] {
        [] => return None,
        [only] => Some(only),
        _ => None,
    };
    Some(Host {
        construction: Construction { complete: whole.class().name.clone(), offset },
        has_base_in_between: fitting_offsets.iter().any(|&at| has_base_in_between(base, whole, at)),
    })
}

/// Whether `whole` has a vptr within the span of `base`, put at an offset, where that has no base.
fn has_base_in_between(base: &ClassLayout, whole: &ClassLayout, offset: i64) -> bool {
    let last = base.subobjects.iter().map(|part| part.offset).max().unwrap_or(0);
    let mut vptrs = whole.address_points.iter().map(|point| point.offset - offset);
    base.is_whole && vptrs.any(|vptr| (0..last).contains(&vptr) && base.at(vptr).next().is_none())
}

/// Whether `base`, put at an offset in `whole`, has its virtual bases where `whole` has them.
fn virtual_bases_fit(base: &ClassLayout, whole: &ClassLayout, offset: i64) -> bool {
    base.subobjects.iter().filter(|part| part.is_virtual()).all(|shared| {
        let mut there = whole.at(offset + shared.offset);
        there.any(|index| whole.subobjects[index].class.is(&shared.class))
    })
}

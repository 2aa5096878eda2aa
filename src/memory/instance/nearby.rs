//! From an address that holds no usable vptr to the object around it, by the vptrs nearby.

use std::ops::Range;

use super::{Instance, disagreement, instance_at, may_be_vptr};
use crate::abi::{Program, Subobject};
use crate::memory::Memory;

/// How many bytes before and after an address vptrs are sought.
#[derive(Clone, Copy)]
struct Reach {
    before: u64,
    after: u64,
}

/// From a member to a vptr of its object. Large members, such as buffers, follow their vptr.
const MEMBER_TO_VPTR: Reach = Reach { before: 64 << 10, after: 4 << 10 };
/// From one vptr of an object to another.
const VPTR_TO_VPTR: Reach = Reach { before: 4 << 10, after: 4 << 10 };
/// From a base that seems complete to a vptr of the derived class.
const BASE_TO_DERIVED: Reach = Reach { before: 512, after: 0 };

/// From an object to one that it is a member of. Every sound object pays for this search.
const OBJECT_TO_HOLDER: u64 = 1 << 10;
const MAX_HOLDERS: usize = 8;

/// Objects can hold many others, but each costs a look at its class.
const MAX_CANDIDATES: usize = 256;

/// The object that would have a vptr at this address, going by another of its vptrs.
pub fn owner_of_vptr(program: &Program, address: u64) -> Option<Instance> {
    instances_near(program, address, VPTR_TO_VPTR)
        .find(|owner| owner.layout.vptr_at(owner.offset_of(address)).is_some())
}

/// An object just before this seemingly complete one, which shows it to be only a base: the
/// derived object itself, or another of its bases.
pub fn derived_around(program: &Program, memory: &Memory, base: &Instance) -> Option<Instance> {
    let outer = instances_near(program, base.top, BASE_TO_DERIVED).find(|outer| {
        outer.top != base.top && (has_as_base(outer, base) || share_virtual_base(outer, base))
    })?;

    // What lies before a block of its own is left from another object.
    match memory.heap.block_at(base.top) {
        Some(block) if !block.contains(&outer.top) => None,
        _ => Some(outer),
    }
}

fn has_as_base(outer: &Instance, base: &Instance) -> bool {
    let mut indices = outer.layout.at(outer.offset_of(base.top));
    indices.any(|index| outer.layout.subobjects[index].class.is(base.layout.class()))
}

/// Two bases of one object have their common virtual bases in the same place, once both are built.
fn share_virtual_base(left: &Instance, right: &Instance) -> bool {
    virtual_bases(right).any(|of_right| {
        virtual_bases(left).any(|of_left| {
            left.address_of(of_left.offset) == right.address_of(of_right.offset)
                && of_left.class.is(&of_right.class)
        })
    })
}

fn virtual_bases(instance: &Instance) -> impl Iterator<Item = &Subobject> {
    instance.layout.subobjects.iter().filter(|subobject| subobject.is_virtual())
}

/// The innermost sound object that is known to reach this address.
pub fn instance_around(program: &Program, address: u64) -> Option<Instance> {
    instances_near(program, address, MEMBER_TO_VPTR).take(MAX_CANDIDATES).find(|instance| {
        known_size(program, instance).is_some_and(|size| address.wrapping_sub(instance.top) < size)
            && disagreement(program, instance).is_none()
    })
}

/// The sound object that debug info shows to reach over this one: one shortly before it, or else
/// the one that starts its heap block.
pub fn holder_of(
    program: &Program,
    object: &Instance,
    heap_block: Option<&Range<u64>>,
) -> Option<Instance> {
    let space = &program.space;
    let block_start = heap_block.map(|block| block.start);
    let floor = object.top.saturating_sub(OBJECT_TO_HOLDER).max(block_start.unwrap_or(0));
    let word = space.arch().word;
    let nearby = (1..=object.top.saturating_sub(floor) / word).map(|back| object.top - back * word);

    // A holder's class is rarely in a third module, and that one's files are left closed.
    let home = space.module_at(object.layout.prefix.vptr)?.base();
    let is_near_home = |place: &u64| {
        let module = space.pointer(*place).ok().and_then(|vptr| space.module_at(vptr));
        module.is_some_and(|module| module.is_executable || module.base() == home)
    };
    let nearest = likely_vptrs(program, nearby, object.top).filter(is_near_home);
    let first = likely_vptrs(program, block_start.into_iter(), object.top).filter(is_near_home);

    let candidates = nearest.filter_map(|place| probe(program, place)).take(MAX_HOLDERS);
    candidates.chain(first.filter_map(|place| probe(program, place))).find(|holder| {
        holder.top < object.top
            && program.size(&holder.layout).is_some_and(|size| object.top - holder.top < size)
            && disagreement(program, holder).is_none()
    })
}

/// How many bytes are sure to be an object's own.
fn known_size(program: &Program, instance: &Instance) -> Option<u64> {
    let layout = &instance.layout;
    if let Some(size) = program.size(layout) {
        return Some(size);
    }
    // A base under construction has other bases between itself and its virtual ones.
    if layout.construction.is_some() {
        return None;
    }
    Some(layout.least_size(&program.space))
}

/// The object that starts the heap block or global around an address, unless it is known to
/// end sooner.
pub fn instance_starting_block(
    program: &Program,
    memory: &Memory,
    address: u64,
) -> Option<Instance> {
    let start = match program.space.symbols_containing(address).first() {
        Some(global) => global.address,
        None => memory.heap.block_at(address)?.start,
    };
    let instance = probe(program, start).filter(|instance| instance.top == start)?;

    match program.size(&instance.layout) {
        Some(size) if address - start >= size => None,
        _ => Some(instance),
    }
}

/// The objects that have a vptr near an address: first those before it, and the nearest first.
fn instances_near(program: &Program, address: u64, reach: Reach) -> impl Iterator<Item = Instance> {
    let word = program.space.arch().word;
    let start = address - address % word;
    let before = (0..=reach.before / word).map(move |index| start.wrapping_sub(index * word));
    let after = (0..=reach.after / word).map(move |index| start.wrapping_add(index * word));

    likely_vptrs(program, before, address)
        .chain(likely_vptrs(program, after, address))
        .filter_map(|place| probe(program, place))
}

/// Those of some places, other than `except`, that may hold a vptr. No object spans memory that
/// cannot be read, so they end there.
fn likely_vptrs(
    program: &Program,
    places: impl Iterator<Item = u64>,
    except: u64,
) -> impl Iterator<Item = u64> {
    places
        .map_while(|place| Some((place, program.space.pointer(place).ok()?)))
        .filter(move |(place, word)| *place != except && may_be_vptr(program, *word))
        .map(|(place, _)| place)
}

/// Most words are not vptrs, and why one is not does not matter here.
fn probe(program: &Program, place: u64) -> Option<Instance> {
    instance_at(program, place).ok()
}

//! Objects in memory: from a vptr to its object, and from an address to the object around it.

use std::sync::Arc;

use crate::abi::Program;
use crate::abi::{AddressPoint, ClassLayout, NoVtable, Subobject, VtablePrefix};
use crate::memory::Memory;
use crate::runtime::smart_pointer;

/// How far from an address the vptrs of its object are sought.
const BEFORE: u64 = 64 << 10;
const AFTER: u64 = 4 << 10;
/// How far before a seemingly complete object a derived class's vptr is sought.
const BEFORE_BASE: u64 = 512;

#[derive(Clone)]
pub struct Instance {
    pub top: u64,
    pub layout: Arc<ClassLayout>,
}

impl Instance {
    pub fn address_of(&self, offset: i64) -> u64 {
        self.top.wrapping_add_signed(offset)
    }

    pub fn offset_of(&self, address: u64) -> i64 {
        address.wrapping_sub(self.top) as i64
    }

    pub fn label(&self) -> String {
        self.layout.class().label()
    }
}

fn shared(instance: &Instance) -> impl Iterator<Item = &Subobject> {
    instance.layout.subobjects.iter().filter(|part| part.is_virtual())
}

/// The object that the vptr at this address speaks of. Its other vptrs may disagree.
pub fn instance_at(program: &Program, address: u64) -> Result<Instance, NoVtable> {
    let prefix = program.prefix(program.space.word(address).map_err(|_| NoVtable::NotDumped)?)?;
    let top = program.space.arch().offset(address, prefix.offset_to_top);
    let layout = program.layout(&prefix, Some(top))?;
    let is_listed = layout.vptr_at(-prefix.offset_to_top) == Some(prefix.vptr);
    if is_listed { Ok(Instance { top, layout }) } else { Err(NoVtable::NotOne) }
}

/// The first vptr that is not what the class puts there.
pub fn disagreement(program: &Program, instance: &Instance) -> Option<AddressPoint> {
    instance.layout.address_points.iter().copied().find(|point| {
        let word = program.space.pointer(instance.address_of(point.offset));
        // Another module's copy of the same table is as good.
        let is_copy = |prefix: VtablePrefix| {
            prefix.offset_to_top == -point.offset && prefix.class.is(instance.layout.class())
        };
        !word.is_ok_and(|word| word == point.vptr || program.prefix(word).is_ok_and(is_copy))
    })
}

/// Whether an object lies in a `make_shared` block that only weak pointers keep. It has been
/// destroyed, though its vptr may be intact. `word_at` reads the words before it.
#[inline]
pub fn has_expired(program: &Program, top: u64, word_at: impl Fn(u64) -> u64) -> bool {
    let is_vptr_of = |word: u64, name_part: &str| {
        let prefix = program.prefix(word);
        prefix.is_ok_and(|prefix| {
            prefix.class.name.as_ref().is_some_and(|name| name.contains(name_part))
        })
    };
    smart_pointer::is_in_expired_block(program.space.arch(), top, word_at, is_vptr_of)
}

/// The objects whose vptrs are within these distances of an address, nearest first.
fn instances_near(
    program: &Program,
    address: u64,
    before: u64,
    after: u64,
) -> impl Iterator<Item = Instance> {
    let word = program.space.arch().word;
    let start = address - address % word;
    let side = move |distance: u64, step: i64| {
        let places = (0..=(distance / word) as i64)
            .map(move |index| start.wrapping_add_signed(index * step));
        let words = places.map_while(|at| Some((at, program.space.pointer(at).ok()?)));
        words
            .filter(move |(at, word)| *at != address && may_be_vptr(program, *word))
            .map(|(at, _)| at)
    };
    side(before, -(word as i64))
        .chain(side(after, word as i64))
        .filter_map(|at| instance_at(program, at).ok())
}

/// Spares the files of modules that a neighbouring word merely points into.
pub fn may_be_vptr(program: &Program, word: u64) -> bool {
    let module = program.space.module_at(word.wrapping_sub(1));
    module.is_some_and(|module| module.may_be_constant(word - 1))
}

/// The object that would have a vptr at this address, going by another of its vptrs.
pub fn owner_of_vptr(program: &Program, address: u64) -> Option<Instance> {
    instances_near(program, address, AFTER, AFTER)
        .find(|it| it.layout.vptr_at(it.offset_of(address)).is_some())
}

/// An object just before this seemingly complete one, which shows it to be only a base: the
/// derived object itself, or another of its bases.
pub fn derived_around(program: &Program, memory: &Memory, base: &Instance) -> Option<Instance> {
    let is_around = |outer: &Instance| {
        let is_it = |part: usize| outer.layout.subobjects[part].class.is(base.layout.class());
        // An earlier base that is built already has its virtual bases in the same place.
        let is_shared = |part: &Subobject| {
            shared(outer).any(|it| {
                outer.address_of(it.offset) == base.address_of(part.offset)
                    && it.class.is(&part.class)
            })
        };
        outer.top != base.top
            && (outer.layout.at(outer.offset_of(base.top)).any(is_it)
                || shared(base).any(is_shared))
    };
    let found = instances_near(program, base.top, BEFORE_BASE, 0).find(is_around)?;
    // What lies before a block of its own is left from another object.
    memory.heap.block_at(base.top).is_none_or(|block| block.contains(&found.top)).then_some(found)
}

/// The innermost sound object that is known to reach this address.
pub fn instance_around(program: &Program, address: u64) -> Option<Instance> {
    let covers = |it: &Instance| {
        let least =
            Some(it.layout.least_size(&program.space)).filter(|_| it.layout.construction.is_none());
        let size = program.size(&it.layout).or(least);
        size.is_some_and(|size| address.wrapping_sub(it.top) < size)
            && disagreement(program, it).is_none()
    };
    // Objects can hold many others, but each costs a look at its class.
    instances_near(program, address, BEFORE, AFTER).take(256).find(covers)
}

/// The object that starts the heap block or global around an address, unless it is known to
/// end sooner.
pub fn instance_starting_block(
    program: &Program,
    memory: &Memory,
    address: u64,
) -> Option<Instance> {
    let global = program.space.symbols_containing(address).first().map(|symbol| symbol.address);
    let start = global.or_else(|| Some(memory.heap.block_at(address)?.start))?;
    let found = instance_at(program, start).ok().filter(|it| it.top == start)?;
    program.size(&found.layout).is_none_or(|size| address - found.top < size).then_some(found)
}

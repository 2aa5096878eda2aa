//! Objects in memory: from a vptr to its object, and whether that object is whole.

mod expired;
mod nearby;

use std::sync::Arc;

pub use expired::{expired_storage_at, has_expired};
pub use nearby::{
    derived_around, holder_of, instance_around, instance_starting_block, owner_of_vptr,
};

use crate::abi::{AddressPoint, ClassLayout, NoVtable, Program};

/// A complete object.
#[derive(Clone)]
pub struct Instance {
    /// Its address.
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

/// The object that the vptr at this address speaks of. Its other vptrs may disagree.
pub fn instance_at(program: &Program, address: u64) -> Result<Instance, NoVtable> {
    let vptr = program.space.word(address).map_err(|_| NoVtable::NotDumped)?;
    let prefix = program.prefix(vptr)?;
    let top = program.space.arch().offset(address, prefix.offset_to_top);
    let layout = program.layout(&prefix, Some(top))?;

    if layout.vptr_at(-prefix.offset_to_top) != Some(prefix.vptr) {
        return Err(NoVtable::NotOne);
    }
    Ok(Instance { top, layout })
}

/// The first vptr that is not what the class puts there, or that cannot be read.
pub fn disagreement(program: &Program, instance: &Instance) -> Option<AddressPoint> {
    let mut address_points = instance.layout.address_points.iter().copied();
    address_points.find(|expected| !has_vptr(program, instance, *expected))
}

fn has_vptr(program: &Program, instance: &Instance, expected: AddressPoint) -> bool {
    let Ok(stored) = program.space.pointer(instance.address_of(expected.offset)) else {
        return false;
    };
    // Another module's copy of the same table is as good.
    stored == expected.vptr
        || program.prefix(stored).is_ok_and(|prefix| {
            prefix.offset_to_top == -expected.offset && prefix.class.is(instance.layout.class())
        })
}

/// A test that spares the files of modules that a word merely points into.
pub fn may_be_vptr(program: &Program, word: u64) -> bool {
    // A vptr of a table without slots points just past it, but the prefix is always before it.
    let in_prefix = word.wrapping_sub(1);
    program.space.module_at(in_prefix).is_some_and(|module| module.may_be_constant(in_prefix))
}

//! Where each base and each vptr is in an object of one class.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Class, Definition, VtablePrefix};
use crate::debuginfo::Placement;
use crate::image::AddressSpace;
use crate::runtime::library::is_type_info_class;

/// A subobject is referred to by its index in `subobjects`, and 0 is the object itself.
pub struct ClassLayout {
    /// Of the primary table.
    pub prefix: VtablePrefix,
    /// In the order in which their tables are stored, or by offset if those are split.
    pub address_points: Vec<AddressPoint>,
    /// The object itself, then its bases, depth first. A virtual base comes once.
    pub subobjects: Vec<Subobject>,
    /// Every base is known.
    pub is_whole: bool,
    /// Set if the tables are those of a base while a derived class is built or destroyed.
    pub construction: Option<Construction>,
    /// Set if the tables may be a complete object's, but as well those of such a base.
    pub may_be_construction: Option<Construction>,
    /// An optimiser has made each table a constant of its own.
    pub is_split: bool,
}

/// One vptr of a class: where it is in the object, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressPoint {
    pub offset: i64,
    pub vptr: u64,
}

/// Whose construction a group of tables serves.
#[derive(Clone, Debug, Default)]
pub struct Construction {
    /// The class of the complete object.
    pub complete: Option<String>,
    /// Where the base is in it.
    pub offset: Option<i64>,
}

pub struct Subobject {
    pub class: Arc<Class>,
    /// From the start of the object. Only under construction can it be negative.
    pub offset: i64,
    /// The first subobject that has it as a direct base, and how that one finds it.
    pub parent: Option<(usize, Placement)>,
    /// The subobject of each direct base of `class`.
    pub bases: Vec<usize>,
    /// Itself and all its bases.
    pub parts: BTreeSet<usize>,
    /// Sought on first use.
    pub(super) definition: OnceLock<Option<Definition>>,
}

impl Subobject {
    pub fn is_virtual(&self) -> bool {
        matches!(self.parent, Some((_, Placement::Virtual { .. })))
    }
}

impl ClassLayout {
    pub fn class(&self) -> &Arc<Class> {
        &self.subobjects[0].class
    }

    /// What the vptr at an offset holds, if there is one.
    pub fn vptr_at(&self, offset: i64) -> Option<u64> {
        let point = self.address_points.iter().find(|point| point.offset == offset)?;
        Some(point.vptr)
    }

    /// How far the bases and vptrs reach.
    pub fn least_size(&self, space: &AddressSpace) -> u64 {
        let vptr_size = space.arch().word as i64;
        let vptr_ends = self.address_points.iter().map(|point| point.offset + vptr_size);
        let base_ends = self.subobjects.iter().map(|subobject| subobject.offset + 1);
        vptr_ends.chain(base_ends).max().unwrap_or(0) as u64
    }

    /// Whether its objects are themselves RTTI.
    pub fn is_type_info(&self) -> bool {
        let mut names = self.subobjects.iter().filter_map(|part| part.class.name.as_deref());
        names.any(is_type_info_class)
    }

    /// Every subobject.
    pub(super) fn indices(&self) -> Range<usize> {
        0..self.subobjects.len()
    }

    /// The subobjects at an offset.
    pub fn at(&self, offset: i64) -> impl Iterator<Item = usize> + Clone {
        self.indices().filter(move |&index| self.subobjects[index].offset == offset)
    }

    /// Whether `inner` is `outer` or one of its bases.
    pub fn contains(&self, outer: usize, inner: usize) -> bool {
        self.subobjects[outer].parts.contains(&inner)
    }

    /// A number that is greater for a class than for any of its bases.
    pub(super) fn derivedness(&self, index: usize) -> usize {
        self.subobjects[index].parts.len()
    }

    /// Whether a subobject has direct or indirect virtual bases.
    pub fn has_virtual_bases(&self, index: usize) -> bool {
        let parts = &self.subobjects[index].parts;
        parts.iter().any(|&part| part != index && self.subobjects[part].is_virtual())
    }

    /// The subobjects through which one is reached, from the complete object to itself.
    pub fn path_to(&self, index: usize) -> Vec<usize> {
        let mut path = vec![index];
        let mut current = index;
        while let Some((parent, _)) = self.subobjects[current].parent {
            path.push(parent);
            current = parent;
        }
        path.reverse();
        path
    }
}

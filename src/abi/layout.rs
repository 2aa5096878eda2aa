//! Where each base and each vptr is in an object of one class.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::{
    AddressPoint, Class, Construction, Definition, MAX_ENTRIES, MAX_SUBOBJECTS, NoVtable, Program,
    VtablePrefix,
};
use crate::debuginfo::Placement;
use crate::image::AddressSpace;
use crate::runtime::library::is_type_info_class;

pub struct ClassLayout {
    /// Of the first table.
    pub prefix: VtablePrefix,
    /// In the order in which their tables are stored.
    pub address_points: Vec<AddressPoint>,
    /// The object itself, then its bases, depth first. A virtual base comes once.
    pub subobjects: Vec<Subobject>,
    /// Every base is known.
    pub is_whole: bool,
    /// Set if the tables are those of a base while a derived class is built or destroyed.
    pub construction: Option<Construction>,
}

pub struct Subobject {
    pub class: Arc<Class>,
    pub offset: i64,
    /// How the first subobject that has it as a direct base finds it.
    pub parent: Option<(usize, Placement)>,
    /// The subobject of each direct base of `class`.
    pub bases: Vec<usize>,
    /// Itself and all its bases.
    pub parts: BTreeSet<usize>,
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

    pub fn vptr_at(&self, offset: i64) -> Option<u64> {
        self.address_points.iter().find(|point| point.offset == offset).map(|point| point.vptr)
    }

    /// How far the bases and vptrs reach.
    pub fn least_size(&self, space: &AddressSpace) -> u64 {
        let vptrs = self.address_points.iter().map(|point| point.offset + space.arch().word as i64);
        vptrs.chain(self.subobjects.iter().map(|part| part.offset + 1)).max().unwrap_or(0) as u64
    }

    pub fn is_type_info(&self) -> bool {
        self.subobjects
            .iter()
            .any(|part| part.class.name.as_deref().is_some_and(is_type_info_class))
    }

    /// The subobjects at an offset.
    pub fn at(&self, offset: i64) -> impl Iterator<Item = usize> + Clone {
        (0..self.subobjects.len()).filter(move |index| self.subobjects[*index].offset == offset)
    }

    /// Whether `inner` is `outer` or one of its bases.
    pub fn contains(&self, outer: usize, inner: usize) -> bool {
        self.subobjects[outer].parts.contains(&inner)
    }

    pub fn has_virtual_bases(&self, index: usize) -> bool {
        let parts = &self.subobjects[index].parts;
        parts.iter().any(|part| *part != index && self.subobjects[*part].is_virtual())
    }

    /// The number that is stored `at` bytes from the vptr at this offset, and its address.
    pub fn stored(&self, space: &AddressSpace, offset: i64, at: i64) -> Option<(u64, i64)> {
        let address = self.vptr_at(offset)?.wrapping_add_signed(at);
        Some((address, self.prefix.format.number(space, address, 0).ok()?))
    }

    fn add(
        &mut self,
        space: &AddressSpace,
        class: &Arc<Class>,
        offset: i64,
        parent: Option<(usize, Placement)>,
    ) -> Result<usize, NoVtable> {
        let index = self.subobjects.len();
        if index == MAX_SUBOBJECTS {
            return Err(NoVtable::TooLarge);
        }
        self.is_whole &= class.bases.is_some();
        let (bases, parts, definition) = (Vec::new(), BTreeSet::from([index]), OnceLock::new());
        self.subobjects.push(Subobject {
            class: class.clone(),
            offset,
            parent,
            bases,
            parts,
            definition,
        });
        for base in class.direct_bases() {
            let (distance, shared) = match base.placement {
                Placement::Fixed { offset } => (offset, None),
                Placement::Virtual { stored_at } => {
                    let is_it = |it: &Subobject| it.is_virtual() && it.class.is(&base.class);
                    let (_, distance) =
                        self.stored(space, offset, stored_at).ok_or(NoVtable::NotOne)?;
                    (distance, self.subobjects.iter().position(is_it))
                }
            };
            let offset = offset.checked_add(distance).filter(|it| it.unsigned_abs() < 1 << 40);
            let offset = offset.ok_or(NoVtable::NotOne)?;
            let part = match shared {
                // A class cannot be its own base, nor a virtual base be in two places.
                Some(part)
                    if self.subobjects[part].offset != offset || self.is_open(part, index) =>
                {
                    return Err(NoVtable::NotOne);
                }
                Some(part) => part,
                None => self.add(space, &base.class, offset, Some((index, base.placement)))?,
            };
            let inherited = self.subobjects[part].parts.clone();
            self.subobjects[index].bases.push(part);
            self.subobjects[index].parts.extend(inherited);
        }
        Ok(index)
    }

    fn is_open(&self, outer: usize, inner: usize) -> bool {
        self.path_to(inner).contains(&outer)
    }

    /// The subobjects through which one is reached, from the complete object to itself.
    pub fn path_to(&self, index: usize) -> Vec<usize> {
        let parent = |index: &usize| Some(self.subobjects[*index].parent?.0);
        let mut path: Vec<_> = std::iter::successors(Some(index), parent).collect();
        path.reverse();
        path
    }
}

impl Program {
    /// The shape of the group that any of its tables leads to. Without RTTI, an object that
    /// starts at `top` helps to find tables that have no slots.
    pub fn layout(
        &self,
        prefix: &VtablePrefix,
        top: Option<u64>,
    ) -> Result<Arc<ClassLayout>, NoVtable> {
        let first = self.primary(prefix, top).ok_or(NoVtable::NotOne)?;
        self.layouts.get(first.vptr, || self.read_layout(first, top).map(Arc::new))
    }

    fn read_layout(&self, prefix: VtablePrefix, top: Option<u64>) -> Result<ClassLayout, NoVtable> {
        let bytes = prefix.symbol.as_ref().map_or(0, |it| it.range.end - it.range.start);
        if bytes / prefix.format.entry_size(&self.space) > MAX_ENTRIES {
            return Err(NoVtable::TooLarge);
        }
        let mut layout = self.plain_layout(&prefix, &prefix.class, top)?;
        if prefix.class.bases.is_none()
            && let Some(class) = self.class_from_debug_info(&layout)
        {
            layout = self.plain_layout(&prefix, &class, top).unwrap_or(layout);
        }
        layout.construction = match &prefix.symbol {
            Some(symbol) => symbol.construction.clone(),
            None => self.construction(&layout),
        };
        Ok(layout)
    }

    /// Places the bases of `class`, without asking what the tables are for.
    pub(super) fn plain_layout(
        &self,
        first: &VtablePrefix,
        class: &Arc<Class>,
        top: Option<u64>,
    ) -> Result<ClassLayout, NoVtable> {
        let (prefix, address_points) = (first.clone(), self.address_points(first, top));
        if address_points.len() > MAX_SUBOBJECTS {
            return Err(NoVtable::TooLarge);
        }
        let mut layout = ClassLayout {
            prefix,
            address_points,
            subobjects: Vec::new(),
            is_whole: true,
            construction: None,
        };
        layout.add(&self.space, class, 0, None)?;
        if layout.is_whole {
            let offsets: BTreeSet<_> = layout.subobjects.iter().map(|it| it.offset).collect();
            layout.address_points.retain(|point| offsets.contains(&point.offset));
        }
        Ok(layout)
    }
}

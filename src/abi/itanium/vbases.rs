//! Which entries before each table's prefix are vbase offsets.
//!
//! RTTI gives the entry of a direct virtual base only; call that an *anchor*. The others follow
//! from the ABI's order (Itanium ABI 2.5.2), which depends on which bases are primary, and so on
//! which have a vptr. Where that is in doubt, each possibility is held against the tables, and what
//! all the fitting ones say is kept.

use std::collections::BTreeMap;

use super::entries::{index_of_place, place_of_index, stored_offset};
use crate::abi::{ClassLayout, MAX_ENTRIES};
use crate::debuginfo::Placement;
use crate::image::AddressSpace;

/// Each subobject in doubt doubles the work. Past either limit, only the anchors are reported.
const MAX_DOUBTS: usize = 10;
const MAX_SUBOBJECTS_TO_ORDER: usize = 256;

/// The virtual base of each vbase offset, by its place: 0 is next to the offset to top.
type Places = BTreeMap<usize, usize>;

/// The vbase offsets of one table.
pub(super) struct VbaseOffsets {
    pub places: Places,
    /// The table has no others, so any further offset is a vcall offset.
    pub are_all: bool,
}

impl VbaseOffsets {
    /// How many entries it takes to reach the furthest of them.
    pub fn extent(&self) -> usize {
        extent(&self.places)
    }
}

fn extent(places: &Places) -> usize {
    places.keys().last().map_or(0, |place| place + 1)
}

/// For each table. `is_dynamic` tells for each subobject whether it has a vptr.
pub(super) fn vbase_offsets(
    space: &AddressSpace,
    layout: &ClassLayout,
    is_dynamic: &[Option<bool>],
) -> Vec<VbaseOffsets> {
    let fitting = fitting_orders(space, layout, is_dynamic);
    let points = layout.address_points.iter();
    points.map(|point| agreed_offsets(space, layout, &fitting, point.offset)).collect()
}

/// The places for each subobject, once for each guess that the tables bear out.
fn fitting_orders(
    space: &AddressSpace,
    layout: &ClassLayout,
    known: &[Option<bool>],
) -> Vec<Vec<Places>> {
    let doubts: Vec<usize> = layout
        .indices()
        .filter(|&index| known[index].is_none() && may_affect_order(layout, index))
        .collect();
    if !layout.is_whole
        || doubts.len() > MAX_DOUBTS
        || layout.subobjects.len() > MAX_SUBOBJECTS_TO_ORDER
    {
        return Vec::new();
    }

    let mut is_dynamic: Vec<bool> = known.iter().map(|known| known.unwrap_or(true)).collect();
    let mut fitting = Vec::new();
    for bits in 0..1u32 << doubts.len() {
        for (bit, &index) in doubts.iter().enumerate() {
            is_dynamic[index] = bits & (1 << bit) != 0;
        }
        if let Some(places) = Guess::new(space, layout, &is_dynamic).places_if_fitting() {
            fitting.push(places);
        }
    }
    fitting
}

/// Whether this could be the primary base of a class with vbase offsets.
fn may_affect_order(layout: &ClassLayout, index: usize) -> bool {
    match layout.subobjects[index].parent {
        Some((parent, Placement::Fixed { offset })) => {
            offset == 0 && layout.has_virtual_bases(parent)
        }
        Some((_, Placement::Virtual { .. })) | None => may_be_virtual_primary(layout, index),
    }
}

/// The offsets of the table of the vptr at `offset`, if all fitting guesses agree on them.
fn agreed_offsets(
    space: &AddressSpace,
    layout: &ClassLayout,
    fitting: &[Vec<Places>],
    offset: i64,
) -> VbaseOffsets {
    let mut answers = fitting.iter().map(|by_subobject| -> Places {
        layout.at(offset).flat_map(|sharer| by_subobject[sharer].clone()).collect()
    });
    if let Some(first) = answers.next()
        && answers.all(|other| other == first)
    {
        return VbaseOffsets { places: first, are_all: true };
    }

    let places = layout.at(offset).flat_map(|sharer| anchors(space, layout, sharer)).collect();
    let needs_none =
        layout.is_whole && !layout.at(offset).any(|sharer| layout.has_virtual_bases(sharer));
    VbaseOffsets { places, are_all: needs_none }
}

/// The places of a subobject's direct virtual bases.
fn anchors(space: &AddressSpace, layout: &ClassLayout, index: usize) -> Places {
    let subobject = &layout.subobjects[index];
    let entry_size = layout.prefix.format.entry_size(space) as i64;

    let mut anchors = Places::new();
    for (base, &base_index) in subobject.class.direct_bases().iter().zip(&subobject.bases) {
        if let Placement::Virtual { stored_at } = base.placement
            && let Some(place) = place_of_index(stored_at / entry_size)
            && place < MAX_ENTRIES as usize
        {
            anchors.insert(place, base_index);
        }
    }
    anchors
}

/// The ABI's order, worked out for one guess at which subobjects have a vptr.
struct Guess<'a> {
    space: &'a AddressSpace,
    layout: &'a ClassLayout,
    is_dynamic: &'a [bool],
    /// For each subobject with virtual bases, the base with which its class shares its vptr.
    primary_bases: Vec<Option<usize>>,
    places: Vec<Places>,
}

impl<'a> Guess<'a> {
    fn new(space: &'a AddressSpace, layout: &'a ClassLayout, is_dynamic: &'a [bool]) -> Self {
        let count = layout.subobjects.len();
        let primary_bases = vec![None; count];
        Self { space, layout, is_dynamic, primary_bases, places: vec![Places::new(); count] }
    }

    /// The places for each subobject, or `None` if the tables rule this guess out.
    fn places_if_fitting(mut self) -> Option<Vec<Places>> {
        let layout = self.layout;
        let mut bases_first: Vec<usize> =
            layout.indices().filter(|&index| layout.has_virtual_bases(index)).collect();
        bases_first.sort_by_key(|&index| layout.derivedness(index));

        for index in bases_first {
            let virtual_bases = virtual_bases_in_graph_order(layout, index);
            self.primary_bases[index] = self.primary_base(index, &virtual_bases);
            let anchors = anchors(self.space, layout, index);
            self.places[index] = self.order(index, &virtual_bases, &anchors);
            if !self.fits_table(index, &anchors) {
                return None;
            }
        }
        self.explains_shared_addresses().then_some(self.places)
    }

    /// Itanium ABI 2.4, step I: the first dynamic non-virtual base. Failing that, the first nearly
    /// empty virtual base that is not already some base's primary, or else just the first.
    fn primary_base(&self, index: usize, virtual_bases: &[usize]) -> Option<usize> {
        let subobjects = &self.layout.subobjects;
        let mut direct = subobjects[index].bases.iter().copied();
        let non_virtual =
            direct.find(|&base| !subobjects[base].is_virtual() && self.is_dynamic[base]);
        if non_virtual.is_some() {
            return non_virtual;
        }

        let mut nearly_empty =
            virtual_bases.iter().copied().filter(|&base| self.is_nearly_empty_primary(base));
        let is_taken = |base: usize| {
            subobjects[index].parts.iter().any(|&part| self.primary_bases[part] == Some(base))
        };
        nearly_empty.clone().find(|&base| !is_taken(base)).or_else(|| nearly_empty.next())
    }

    /// Sizes are unknown. But a virtual base that any class takes as primary ends up at the address
    /// of one such class, and a dynamic one can get there in no other way.
    fn is_nearly_empty_primary(&self, index: usize) -> bool {
        self.is_dynamic[index] && may_be_virtual_primary(self.layout, index)
    }

    /// A class keeps its primary base's offsets, and adds one for each further virtual base.
    fn order(&self, index: usize, virtual_bases: &[usize], anchors: &Places) -> Places {
        let primary = self.primary_bases[index];
        let mut places = primary.map(|base| self.places[base].clone()).unwrap_or_default();
        let added: Vec<usize> = virtual_bases
            .iter()
            .copied()
            .filter(|base| !places.values().any(|inherited| inherited == base))
            .collect();

        // A virtual primary's vcall offsets come in between, and only an anchor counts them.
        let mut start = extent(&places);
        if primary.is_some_and(|base| self.layout.subobjects[base].is_virtual())
            && let Some(anchored) = start_by_anchor(&added, anchors)
        {
            start = start.max(anchored);
        }
        places.extend((start..).zip(added));
        places
    }

    /// Whether RTTI and the table's values are as the order for this subobject has them.
    fn fits_table(&self, index: usize, anchors: &Places) -> bool {
        let subobjects = &self.layout.subobjects;
        let offset = subobjects[index].offset;
        let places = &self.places[index];

        // Only a virtual primary base can be lost to another class, and so be elsewhere.
        let is_primary_in_place = self.primary_bases[index]
            .is_none_or(|base| subobjects[base].is_virtual() || subobjects[base].offset == offset);

        let entry_size = self.layout.prefix.format.entry_size(self.space) as i64;
        let leads_to = |place: usize, base: usize| {
            let stored_at = index_of_place(place) * entry_size;
            stored_offset(self.space, self.layout, offset, stored_at)
                .is_some_and(|stored| stored.value == subobjects[base].offset - offset)
        };
        is_primary_in_place
            && anchors.iter().all(|(place, base)| places.get(place) == Some(base))
            && places.iter().all(|(&place, &base)| leads_to(place, base))
    }

    /// Whether each dynamic virtual base at a derived class's address is primary for a class there.
    fn explains_shared_addresses(&self) -> bool {
        let layout = self.layout;
        layout.indices().filter(|&base| self.is_nearly_empty_primary(base)).all(|base| {
            let mut sharers = layout.at(layout.subobjects[base].offset);
            sharers.any(|sharer| self.primary_bases[sharer] == Some(base))
        })
    }
}

/// The place of the first of these bases, counting back from one that is anchored.
fn start_by_anchor(bases: &[usize], anchors: &Places) -> Option<usize> {
    anchors.iter().find_map(|(place, anchored)| {
        let position = bases.iter().position(|base| base == anchored)?;
        place.checked_sub(position)
    })
}

/// Whether this is a virtual base at the address of a class that derives from it. It is then
/// either that class's primary base, or empty.
pub(super) fn may_be_virtual_primary(layout: &ClassLayout, index: usize) -> bool {
    let base = &layout.subobjects[index];
    base.is_virtual()
        && layout.at(base.offset).any(|other| other != index && layout.contains(other, index))
}

/// Whether some class may have lost its virtual primary base to another. Its table keeps the
/// base's slots, but no call uses them, and compilers leave them null.
pub(super) fn may_have_lost_primary(layout: &ClassLayout) -> bool {
    layout.indices().filter(|&base| may_be_virtual_primary(layout, base)).any(|base| {
        let offset = layout.subobjects[base].offset;
        let mut subobjects = layout.subobjects.iter();
        subobjects.any(|derived| derived.offset != offset && derived.parts.contains(&base))
    })
}

/// In inheritance graph order: depth first, left to right, each once.
fn virtual_bases_in_graph_order(layout: &ClassLayout, index: usize) -> Vec<usize> {
    let mut order = Vec::new();
    let mut pending = vec![index];
    while let Some(next) = pending.pop() {
        if !order.contains(&next) {
            order.push(next);
            pending.extend(layout.subobjects[next].bases.iter().rev());
        }
    }
    order.retain(|&base| base != index && layout.subobjects[base].is_virtual());
    order
}

//! Which bases have a vptr, and which entries before each table are vbase offsets.
//!
//! RTTI gives the entry of a direct virtual base only. The others follow from the ABI's order,
//! which depends on which bases are primary, and so on which have a vptr. Where RTTI cannot tell
//! that, each possibility is held against the tables, and what all the fitting ones say is kept.

use std::collections::BTreeMap;

use super::{ClassLayout, Program};
use crate::debuginfo::Placement;

/// Past this many classes in doubt, only the entries that RTTI gives are reported.
const MAX_DOUBTS: usize = 10;

/// The virtual base of each vbase offset, by its place: 0 is next to the offset to top.
pub type Places = BTreeMap<usize, usize>;

impl Program {
    /// For each subobject, whether it has a vptr. `owners` are known to declare virtual functions.
    pub(super) fn dynamic_parts(
        &self,
        layout: &ClassLayout,
        owners: &[usize],
    ) -> Vec<Option<bool>> {
        let parts = &layout.subobjects;
        let direct = |index: usize| {
            let has_table = layout.vptr_at(parts[index].offset).is_some();
            if index == 0 || owners.contains(&index) || layout.has_virtual_bases(index) {
                return Some(true);
            }
            // A construction group leaves out the tables that are the same as in the base's own.
            if !has_table && layout.construction.is_none() {
                return Some(false);
            }
            let is_alone = layout.at(parts[index].offset).all(|it| layout.contains(index, it));
            if has_table && is_alone && layout.is_whole {
                return Some(true);
            }
            let class = &self.definition(layout, index)?.class;
            (class.declares_vptr || class.bases.is_empty()).then_some(class.declares_vptr)
        };
        let mut known: Vec<_> = (0..parts.len()).map(direct).collect();
        let follows = |known: &[Option<bool>], index: usize| {
            let is_dynamic = |other: usize| known[other] == Some(true);
            let is_sibling =
                |other| !layout.contains(other, index) && !layout.contains(index, other);
            let mut twins = (0..parts.len()).filter(|it| parts[*it].class.is(&parts[index].class));
            if parts[index].parts.iter().copied().any(is_dynamic) {
                return Some(true);
            }
            let is_in_plain =
                (0..parts.len()).any(|it| known[it] == Some(false) && layout.contains(it, index));
            let is_displaced =
                layout.at(parts[index].offset).any(|it| is_dynamic(it) && is_sibling(it));
            let has_plain_bases = parts[index].bases.iter().all(|it| known[*it] == Some(false));
            let is_described = has_plain_bases && self.definition(layout, index).is_some();
            if is_in_plain || is_displaced || is_described {
                Some(false)
            } else {
                twins.find_map(|it| known[it])
            }
        };
        for _ in 0..3 {
            for index in (0..parts.len()).rev() {
                known[index] = known[index].or_else(|| follows(&known, index));
            }
        }
        known
    }

    /// The vbase offsets of each table, and whether those are all that it has.
    pub(super) fn vbase_places(
        &self,
        layout: &ClassLayout,
        known: &[Option<bool>],
    ) -> Vec<(Places, bool)> {
        let parts = &layout.subobjects;
        let may_be_primary = |index: &usize| match parts[*index].parent {
            Some((parent, Placement::Fixed { offset })) => {
                offset == 0 && layout.has_virtual_bases(parent)
            }
            _ => shares_address(layout, *index),
        };
        let doubts: Vec<_> =
            (0..parts.len()).filter(|it| known[*it].is_none()).filter(may_be_primary).collect();
        let is_tractable = layout.is_whole && doubts.len() <= MAX_DOUBTS && parts.len() <= 256;
        let guesses = if is_tractable { 0..1u32 << doubts.len() } else { 0..0 };
        let fitting: Vec<Vec<Places>> = guesses
            .filter_map(|guess| {
                let mut is_dynamic: Vec<_> = known.iter().map(|it| it.unwrap_or(true)).collect();
                (0..)
                    .zip(&doubts)
                    .for_each(|(bit, index)| is_dynamic[*index] = guess >> bit & 1 == 1);
                self.places_given(layout, &is_dynamic)
            })
            .collect();
        let of_table = |offset: i64| {
            let merged = |all: &Vec<Places>| {
                Places::from_iter(layout.at(offset).flat_map(|it| all[it].clone()))
            };
            let mut answers = fitting.iter().map(merged);
            match answers.next() {
                Some(first) if answers.all(|other| other == first) => (first, true),
                _ => {
                    let has_none = layout.is_whole
                        && !layout.at(offset).any(|it| layout.has_virtual_bases(it));
                    (layout.at(offset).flat_map(|it| self.anchors(layout, it)).collect(), has_none)
                }
            }
        };
        layout.address_points.iter().map(|point| of_table(point.offset)).collect()
    }

    /// The places of a subobject's direct virtual bases.
    fn anchors(&self, layout: &ClassLayout, index: usize) -> Places {
        let (own, size) =
            (&layout.subobjects[index], layout.prefix.format.entry_size(&self.space) as i64);
        let place = |(base, part): (&super::Base, &usize)| match base.placement {
            Placement::Virtual { stored_at } => {
                let place = usize::try_from(-(stored_at / size) - 3).ok()?;
                (place < super::MAX_ENTRIES as usize).then_some((place, *part))
            }
            Placement::Fixed { .. } => None,
        };
        own.class.direct_bases().iter().zip(&own.bases).filter_map(place).collect()
    }

    /// The places for each subobject, or `None` if the tables rule this guess out.
    fn places_given(&self, layout: &ClassLayout, is_dynamic: &[bool]) -> Option<Vec<Places>> {
        let parts = &layout.subobjects;
        let size = layout.prefix.format.entry_size(&self.space) as i64;
        let mut bases_first: Vec<_> = (0..parts.len()).collect();
        bases_first.sort_by_key(|index| parts[*index].parts.len());
        let (mut primaries, mut all) = (vec![None; parts.len()], vec![Places::new(); parts.len()]);
        for index in bases_first.into_iter().filter(|it| layout.has_virtual_bases(*it)) {
            let (own, shared) = (&parts[index], virtual_bases(layout, index));
            let plain =
                own.bases.iter().copied().find(|it| !parts[*it].is_virtual() && is_dynamic[*it]);
            // A virtual base can be primary only if it is nearly empty, and then it is always
            // primary for some class, whose address it shares.
            let mut nearly_empty =
                shared.iter().copied().filter(|it| is_dynamic[*it] && shares_address(layout, *it));
            let is_taken = |base: &usize| own.parts.iter().any(|it| primaries[*it] == Some(*base));
            let free = nearly_empty.clone().find(|it| !is_taken(it));
            let primary = plain.or(free).or_else(|| nearly_empty.next());
            primaries[index] = primary;

            let mut places = primary.map(|it| all[it].clone()).unwrap_or_default();
            let new: Vec<_> =
                shared.iter().filter(|it| !places.values().any(|old| old == *it)).collect();
            let (anchors, used) =
                (self.anchors(layout, index), places.keys().last().map_or(0, |it| it + 1));
            // A virtual primary's vcall offsets come in between, and only an anchor counts them.
            let anchored = anchors.iter().find_map(|(place, base)| {
                place.checked_sub(new.iter().position(|it| *it == base)?)
            });
            let start =
                anchored.filter(|start| *start > used && plain.is_none() && primary.is_some());
            places.extend((start.unwrap_or(used)..).zip(new.into_iter().copied()));
            let holds = |(place, base): (&usize, &usize)| {
                let stored = layout.stored(&self.space, own.offset, -(*place as i64 + 3) * size);
                stored.is_some_and(|(_, value)| value == parts[*base].offset - own.offset)
            };
            let fits = plain.is_none_or(|it| parts[it].offset == own.offset)
                && anchors.iter().all(|(place, base)| places.get(place) == Some(base))
                && places.iter().all(holds);
            all[index] = fits.then_some(places)?;
        }
        let is_placed =
            |index: usize| layout.at(parts[index].offset).any(|it| primaries[it] == Some(index));
        let mut sharing =
            (0..parts.len()).filter(|it| is_dynamic[*it] && shares_address(layout, *it));
        sharing.all(is_placed).then_some(all)
    }
}

/// Whether this is a virtual base at the address of a class that derives from it.
pub(super) fn shares_address(layout: &ClassLayout, index: usize) -> bool {
    let own = &layout.subobjects[index];
    own.is_virtual() && layout.at(own.offset).any(|it| it != index && layout.contains(it, index))
}

/// In inheritance graph order: depth first, left to right, each once.
fn virtual_bases(layout: &ClassLayout, index: usize) -> Vec<usize> {
    let (mut order, mut pending) = (Vec::new(), vec![index]);
    while let Some(next) = pending.pop() {
        if !order.contains(&next) {
            order.push(next);
            pending.extend(layout.subobjects[next].bases.iter().rev());
        }
    }
    order.into_iter().skip(1).filter(|it| layout.subobjects[*it].is_virtual()).collect()
}

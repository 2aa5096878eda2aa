//! VTTs: the lists of vptrs that the constructors of a class with virtual bases hand to its bases.

use super::{ClassLayout, MAX_ENTRIES, Program, VtablePrefix};

const MAX_PLACES: usize = 256;

/// Whose construction a group of tables serves.
#[derive(Clone, Debug)]
pub struct Construction {
    /// The class of the complete object.
    pub complete: Option<String>,
    /// Where the base is in it.
    pub offset: Option<i64>,
}

impl Program {
    /// The entries of the class's VTT; none if it has no virtual bases, or the VTT was dropped.
    pub fn vtt(&self, layout: &ClassLayout) -> Vec<VtablePrefix> {
        if let Some(range) =
            layout.prefix.symbol.as_ref().and_then(|it| self.vtt_symbol(&it.name, it.range.start))
        {
            return self
                .vptrs_from(range.start, 1)
                .take_while(|(at, _)| range.contains(at))
                .map(|it| it.1)
                .collect();
        }
        let is_own = |prefix: &VtablePrefix| {
            let complete =
                || self.layout(prefix, None).ok()?.construction.as_ref()?.complete.clone();
            layout.address_points.iter().any(|point| point.vptr == prefix.vptr)
                || complete() == layout.class().name
        };
        let from = |start: u64| {
            Vec::from_iter(self.vptrs_from(start, 1).map(|it| it.1).take_while(is_own))
        };
        self.vtt_places(layout).into_iter().map(from).max_by_key(Vec::len).unwrap_or_default()
    }

    /// Consecutive words that are vptrs, going up or down.
    fn vptrs_from(&self, start: u64, step: i64) -> impl Iterator<Item = (u64, VtablePrefix)> {
        let step = step * self.space.arch().word as i64;
        let places =
            (0..MAX_ENTRIES as i64).map(move |index| start.wrapping_add_signed(index * step));
        places.map_while(|at| Some((at, self.prefix(self.space.pointer(at).ok()?).ok()?)))
    }

    /// The constants that hold the shape's first vptr.
    fn vtt_places(&self, layout: &ClassLayout) -> Vec<u64> {
        self.constants_holding(layout, layout.prefix.vptr)
    }

    fn constants_holding(&self, layout: &ClassLayout, value: u64) -> Vec<u64> {
        let module =
            self.space.module_at(layout.prefix.vptr - 1).filter(|_| layout.has_virtual_bases(0));
        let arch = self.space.arch();
        let wanted = &mut [0; 8][..arch.word as usize];
        arch.store(value, wanted);
        let mut places = Vec::new();
        for range in module.into_iter().flat_map(|module| module.vtable_ranges()) {
            let bytes = self.space.bytes(range.clone());
            let found = memchr::memmem::find_iter(&bytes, wanted).map(|at| range.start + at as u64);
            places.extend(found.filter(|at| at % arch.word == 0).take(MAX_PLACES));
        }
        places
    }

    /// Tells a construction vtable that has no symbol.
    pub(super) fn construction(&self, layout: &ClassLayout) -> Option<Construction> {
        let listed = self.construction_by_vtt(layout);
        // A class's own layout is its tightest, and has no virtual base before its start.
        let offsets =
            |layout: &ClassLayout| Vec::from_iter(layout.subobjects.iter().map(|part| part.offset));
        let (own, word) = (offsets(layout), self.space.arch().word);
        let twins = self
            .constants_holding(layout, layout.prefix.typeinfo)
            .into_iter()
            .filter_map(|at| self.prefix(at + word).ok());
        let twins =
            twins.filter(|prefix| prefix.offset_to_top == 0 && prefix.vptr != layout.prefix.vptr);
        let layouts = twins.filter_map(|prefix| {
            Some(offsets(&self.plain_layout(&prefix, &prefix.class, None).ok()?))
        });
        let rivals: Vec<_> = layouts
            .filter(|other| other.iter().zip(&own).all(|(other, own)| (0..=*own).contains(other)))
            .collect();
        if own.iter().any(|offset| *offset < 0) || rivals.iter().any(|other| *other != own) {
            return listed.or(Some(Construction { complete: None, offset: None }));
        }
        // With no rival, it may have been folded with the class's own, which constructors name.
        let is_named_by_code = || {
            self.space
                .module_at(layout.prefix.vptr - 1)
                .is_some_and(|it| it.is_used_by_code(layout.prefix.vptr))
        };
        listed.filter(|_| !rivals.is_empty() || !is_named_by_code())
    }

    /// It is listed in a derived class's VTT.
    fn construction_by_vtt(&self, layout: &ClassLayout) -> Option<Construction> {
        self.vtt_places(layout).into_iter().find_map(|place| {
            let earlier = self.vptrs_from(place, -1).skip(1).map(|(_, prefix)| prefix);
            let firsts: Vec<_> = earlier.filter(|prefix| prefix.offset_to_top == 0).collect();
            let owner_at = |position: usize| {
                let owner = &firsts[position];
                let is_base = |base: &&super::Base| base.class.is(layout.class());
                owner.class.all_bases().iter().find(|base| is_base(base))?;
                let whole = self.plain_layout(owner, &owner.class, None).ok()?;
                let fitting: Vec<_> =
                    (1..whole.subobjects.len()).filter(|it| fits(layout, &whole, *it)).collect();
                // A VTT has one group for each base. One more belongs to the VTT that follows.
                let mut others: Vec<_> = firsts[..position]
                    .iter()
                    .filter(|prefix| {
                        prefix.class.is(layout.class()) && prefix.vptr != layout.prefix.vptr
                    })
                    .map(|prefix| prefix.vptr)
                    .collect();
                others.dedup();
                let instances =
                    whole.subobjects.iter().filter(|it| it.class.is(layout.class())).count();
                (!fitting.is_empty() && others.len() < instances).then(|| Construction {
                    complete: whole.class().name.clone(),
                    offset: (fitting.len() == 1).then(|| whole.subobjects[fitting[0]].offset),
                })
            };
            (0..firsts.len()).rev().find_map(owner_at)
        })
    }
}

/// Whether the virtual bases of `part` lie as they do around one subobject of `whole`.
fn fits(part: &ClassLayout, whole: &ClassLayout, index: usize) -> bool {
    let base = &whole.subobjects[index];
    base.class.is(part.class())
        && part.subobjects.iter().filter(|it| it.is_virtual()).all(|shared| {
            whole
                .at(base.offset + shared.offset)
                .any(|it| whole.subobjects[it].class.is(&shared.class))
        })
}

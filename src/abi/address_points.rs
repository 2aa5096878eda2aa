//! Finding all the tables of a group from one of them.

use super::{MAX_ENTRIES, Program, VtablePrefix};
use crate::image::SymbolKind;

/// One vptr of a class: where it is in the object, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressPoint {
    pub offset: i64,
    pub vptr: u64,
}

impl Program {
    /// The first table of the group. `top` is where an object that uses it starts.
    pub(super) fn primary(&self, prefix: &VtablePrefix, top: Option<u64>) -> Option<VtablePrefix> {
        if prefix.offset_to_top == 0 {
            return Some(prefix.clone());
        }
        if prefix.typeinfo != 0 {
            return self.prefix(self.primary_by_rtti(prefix)?).ok();
        }
        let symbol = prefix.symbol.as_ref()?;
        let in_object = top.and_then(|top| self.prefix(self.space.pointer(top).ok()?).ok());
        let is_first =
            |first: &VtablePrefix| first.offset_to_top == 0 && first.class.is(&prefix.class);
        in_object.filter(is_first).or_else(|| self.primary_in(&symbol.name, symbol.range.clone()))
    }

    pub(super) fn primary_by_rtti(&self, prefix: &VtablePrefix) -> Option<u64> {
        let (space, format) = (&self.space, prefix.format);
        let earlier = (0..MAX_ENTRIES as i64).map(|back| format.entry(space, prefix.vptr, -back));
        let readable = earlier.map_while(|vptr| Some((vptr, format.number(space, vptr, -2).ok()?)));
        let mut firsts = readable.filter(|(vptr, to_top)| {
            *to_top == 0
                && format.typeinfo(space, *vptr).is_ok_and(|it| self.class_at(it).is_some())
        });
        let (vptr, _) = firsts.next()?;
        (format.typeinfo(space, vptr) == Ok(prefix.typeinfo)).then_some(vptr)
    }

    /// The first table in a vtable symbol.
    pub(super) fn primary_in(
        &self,
        name: &str,
        range: std::ops::Range<u64>,
    ) -> Option<VtablePrefix> {
        let places =
            (range.start.checked_add(8)?..=range.end).step_by(4).take(MAX_ENTRIES as usize);
        let mut prefixes = places.filter_map(|vptr| self.prefix(vptr).ok());
        let first = prefixes.next().filter(|prefix| prefix.offset_to_top == 0);
        if first.as_ref().is_some_and(|prefix| prefix.typeinfo != 0) {
            return first;
        }
        // Without RTTI, zero offsets come before the two zeros of the head. The VTT knows.
        let listed =
            self.vtt_symbol(name, range.start).and_then(|vtt| self.space.pointer(vtt.start).ok());
        let with_rtti =
            || prefixes.take(64).find(|prefix| prefix.typeinfo != 0 && prefix.offset_to_top == 0);
        listed.and_then(|vptr| self.prefix(vptr).ok()).or_else(with_rtti).or(first)
    }

    /// The VTT that goes with a vtable symbol.
    pub(super) fn vtt_symbol(&self, vtable: &str, near: u64) -> Option<std::ops::Range<u64>> {
        let name = format!("_ZTT{}", vtable.strip_prefix("_ZTV")?);
        let found = self.space.module_at(near)?.symbols_named(&name, SymbolKind::Data);
        found.iter().min_by_key(|it| it.address.abs_diff(near)).map(|it| it.address..it.end())
    }

    /// Every table of the group, in the order in which they are stored.
    pub(super) fn address_points(
        &self,
        first: &VtablePrefix,
        top: Option<u64>,
    ) -> Vec<AddressPoint> {
        let (space, format) = (&self.space, first.format);
        let size = format.entry_size(space);
        let count =
            first.symbol.as_ref().map_or(MAX_ENTRIES, |it| (it.range.end - first.vptr) / size);
        let mut address_points = vec![AddressPoint { offset: 0, vptr: first.vptr }];
        let listed = self.vtt_entries_without_rtti(first);
        for index in 2..=count.min(MAX_ENTRIES) as i64 {
            let vptr = format.entry(space, first.vptr, index);
            let Ok(to_top) = format.number(space, vptr, -2) else { break };
            let typeinfo = format.typeinfo(space, vptr).unwrap_or(u64::MAX);
            let offset = to_top.wrapping_neg();
            let is_new = address_points.iter().all(|point| point.offset != offset);
            let is_offset = to_top.unsigned_abs() < 1 << 40;
            let is_code =
                |vptr, index| format.address(space, vptr, index).is_ok_and(|it| space.is_code(it));
            let is_table = if first.typeinfo == 0 {
                let in_object =
                    |top: u64| space.pointer(top.wrapping_add_signed(offset)) == Ok(vptr);
                let has_slot = || index < count as i64 && is_code(vptr, 0) && to_top < 0;
                typeinfo == 0
                    && (listed.contains(&vptr) || top.is_some_and(in_object) || has_slot())
            } else if first.symbol.is_none() {
                let starts_group = to_top == 0 && self.class_at(typeinfo).is_some();
                let is_entry = is_offset || is_code(vptr, -2) || to_top as u64 == first.typeinfo;
                if starts_group || !is_entry {
                    break;
                }
                typeinfo == first.typeinfo && space.module_at(to_top as u64).is_none()
            } else {
                typeinfo == first.typeinfo
            };
            if is_table && is_new && is_offset {
                address_points.push(AddressPoint { offset, vptr });
            }
        }
        address_points
    }

    fn vtt_entries_without_rtti(&self, first: &VtablePrefix) -> Vec<u64> {
        let symbol = first.symbol.as_ref().filter(|_| first.typeinfo == 0);
        let vtt = symbol.and_then(|it| self.vtt_symbol(&it.name, it.range.start));
        let entries = vtt.into_iter().flat_map(|vtt| vtt.step_by(self.space.arch().word as usize));
        entries.take(MAX_ENTRIES as usize).map_while(|at| self.space.pointer(at).ok()).collect()
    }
}

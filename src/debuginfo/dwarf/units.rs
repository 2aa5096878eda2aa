//! Loading one unit, wherever it is: in the file, its dwz supplement, a `.dwo` or a `.dwp`.

use std::collections::HashMap;

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use gimli::{
    AttributeValue, DebugInfo, DebugInfoOffset, DebugTypeSignature, DwarfPackage, DwoId, SectionId,
    UnitHeader, UnitOffset, UnitType,
};
use rayon::prelude::*;

use super::outline::Outline;
use super::sections::{Extent, Reader, Sections};
use super::{Die, Dwarf};
use crate::host::file::path_from_bytes;
use crate::locked;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Main,
    Supplement,
    Split(DwoId),
}

pub struct Unit {
    pub home: Home,
    pub sections: Arc<gimli::Dwarf<Reader>>,
    pub inner: gimli::Unit<Reader>,
    /// A split unit's file names are in its skeleton's line table.
    pub skeleton: Option<Arc<Unit>>,
    pub(super) outline: OnceLock<Outline>,
}

impl Unit {
    fn new(
        home: Home,
        sections: Arc<gimli::Dwarf<Reader>>,
        header: UnitHeader<Reader>,
    ) -> gimli::Result<Self> {
        let inner = sections.unit(header)?;
        Ok(Self { home, sections, inner, skeleton: None, outline: OnceLock::new() })
    }

    pub fn get(&self) -> gimli::UnitRef<'_, Reader> {
        self.inner.unit_ref(&self.sections)
    }
}

/// By where they start. `None` for one that cannot be read.
type Loaded = HashMap<(Home, usize), Option<Arc<Unit>>>;
type Whole = Arc<gimli::Dwarf<Reader>>;
type TypeUnits = HashMap<DebugTypeSignature, UnitHeader<Reader>>;
/// The addresses that units cover, as (start, end, unit offset), sorted.
type Coverage = Vec<(u64, u64, usize)>;

#[derive(Default)]
pub struct Units {
    pub main: Sections,
    pub supplement: Option<Sections>,
    loaded: Mutex<Loaded>,
    /// Where the units of a file start, as far as it has been read, and then where the last ends.
    starts: Mutex<HashMap<Home, Vec<usize>>>,
    type_units: Mutex<HashMap<Home, (Whole, TypeUnits)>>,
    types: Mutex<HashMap<DebugTypeSignature, Die>>,
    package: OnceLock<Option<DwarfPackage<Reader>>>,
    listed: OnceLock<Coverage>,
    unlisted: OnceLock<Coverage>,
    all: OnceLock<Vec<Arc<Unit>>>,
}

impl Units {
    pub fn new(main: Sections, supplement: Option<Sections>) -> Self {
        Self { main, supplement, ..Self::default() }
    }

    fn sections(&self, home: Home) -> Result<&Sections> {
        match home {
            Home::Supplement => self.supplement.as_ref().context("its dwz file is missing"),
            _ => Ok(&self.main),
        }
    }

    fn load(&self, home: Home, offset: usize) -> Result<Unit> {
        let sections = self.sections(home)?;
        sections.prepare(offset);
        let info = sections.end_of_record(SectionId::DebugInfo, offset)?;
        let header = DebugInfo::from(sections.prefix(SectionId::DebugInfo, info)?)
            .header_from_offset(DebugInfoOffset(offset))?;
        let abbreviations = sections.prefix(SectionId::DebugAbbrev, usize::MAX)?;
        let abbreviations = Arc::new(header.abbreviations(&abbreviations.into())?);
        let root = header.entry(&abbreviations, header.root_offset())?;
        let line = match root.attr_value(gimli::DW_AT_stmt_list) {
            Some(AttributeValue::DebugLineRef(start)) => {
                sections.end_of_record(SectionId::DebugLine, start.0)?
            }
            _ => 0,
        };
        let supplement = self.supplement.as_ref().filter(|_| home == Home::Main);
        let sections = Arc::new(sections.view(Extent { info, line }, supplement)?);
        let inner = gimli::Unit::new_with_abbreviations(&sections, header, abbreviations)?;
        Ok(Unit { home, sections, inner, skeleton: None, outline: OnceLock::new() })
    }

    /// Calls `read` with the starts of the units up to the one that holds `offset`.
    fn with_starts<T>(&self, home: Home, offset: usize, read: impl Fn(&[usize]) -> T) -> Result<T> {
        let sections = self.sections(home)?;
        let mut starts = locked(&self.starts);
        let starts = starts.entry(home).or_insert_with(|| vec![0]);
        while let Some(&next) = starts
            .last()
            .filter(|next| **next <= offset && **next < sections.size(SectionId::DebugInfo))
        {
            starts.push(sections.end_of_record(SectionId::DebugInfo, next)?);
        }
        Ok(read(&starts[..starts.len() - 1]))
    }
}

impl Dwarf {
    /// The unit that starts at this offset. A skeleton gives way to its split unit.
    fn unit(&self, home: Home, offset: usize) -> Option<Arc<Unit>> {
        if let Some(known) = locked(&self.units.loaded).get(&(home, offset)) {
            return known.clone();
        }
        let unit = self.noting(self.units.load(home, offset)).map(Arc::new);
        let unit = unit.map(|unit| self.split_unit(&unit).map_or(unit, Arc::new));
        locked(&self.units.loaded).entry((home, offset)).or_insert(unit).clone()
    }

    fn split_unit(&self, skeleton: &Arc<Unit>) -> Option<Unit> {
        let id = skeleton.inner.dwo_id?;

        let name = skeleton.get().attr_string(skeleton.inner.dwo_name().ok()??).ok()?;
        let path = path_from_bytes(skeleton.inner.comp_dir.as_deref().unwrap_or_default())
            .join(path_from_bytes(&name));
        let sections = self.split_sections(id, &path, &skeleton.sections)?;
        let header = headers(&sections).find(|header| signature(header).is_none())?;
        let mut unit = self.noting(Unit::new(Home::Split(id), sections, header))?;
        unit.inner.copy_relocated_attributes(&skeleton.inner);
        Some(Unit { skeleton: Some(skeleton.clone()), ..unit })
    }

    pub(super) fn split_sections(
        &self,
        id: DwoId,
        recorded: &Path,
        parent: &gimli::Dwarf<Reader>,
    ) -> Option<Arc<gimli::Dwarf<Reader>>> {
        let packaged = self.package().and_then(|package| package.find_cu(id, parent).ok()?);
        let found = packaged.or_else(|| {
            self.image.split_files(&self.file, recorded).find_map(|file| {
                let mut split = Sections::of(&file, true).ok()?.view(Extent::WHOLE, None).ok()?;
                split.make_dwo(parent);
                let has_id = |header| split.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id));
                headers(&split).any(has_id).then_some(split)
            })
        });
        if found.is_none() {
            self.note(super::Problem::SplitUnitMissing { file: recorded.to_owned() });
        }
        found.map(Arc::new)
    }

    fn package(&self) -> Option<&DwarfPackage<Reader>> {
        let open = |file| {
            let sections = Sections::of(&file, true).ok()?;
            let empty = sections.prefix(SectionId::EhFrame, 0).ok()?;
            DwarfPackage::load(|id| sections.prefix(id, usize::MAX), empty).ok()
        };
        let find = || self.image.packages().find_map(open);
        self.units.package.get_or_init(find).as_ref()
    }

    /// The entry that a reference in `unit` leads to.
    pub(super) fn follow(&self, unit: &Arc<Unit>, value: AttributeValue<Reader>) -> Option<Die> {
        let (home, offset) = match (value, unit.home) {
            (AttributeValue::UnitRef(offset), _) => return Some(Die::new(unit, offset)),
            (AttributeValue::DebugTypesRef(signature), _) => return self.type_of(unit, signature),
            (AttributeValue::DebugInfoRef(offset), Home::Split(_)) => {
                return Some(Die::new(unit, offset.to_unit_offset(&unit.inner.header)?));
            }
            (AttributeValue::DebugInfoRef(offset), home) => (home, offset.0),
            (AttributeValue::DebugInfoRefSup(offset), _) => (Home::Supplement, offset.0),
            _ => return None,
        };
        let last_before =
            |starts: &[usize]| starts[..starts.partition_point(|at| *at <= offset)].last().copied();
        let start = self.units.with_starts(home, offset, last_before).ok()??;
        Some(Die::new(&self.unit(home, start)?, UnitOffset(offset - start)))
    }

    /// The type that a type unit defines.
    fn type_of(&self, from: &Unit, wanted: DebugTypeSignature) -> Option<Die> {
        if let Some(known) = locked(&self.units.types).get(&wanted) {
            return Some(known.clone());
        }
        let packaged = || self.package()?.find_tu(wanted, &from.sections).ok()?;
        let (sections, header) = match from.skeleton.as_ref().and_then(|_| packaged()) {
            Some(sections) => {
                headers(&sections).next().map(|header| (Arc::new(sections), header))?
            }
            None => self.with_type_units(from, |sections, listed| {
                Some((sections.clone(), listed.get(&wanted)?.clone()))
            })??,
        };
        let (_, offset) = signature(&header)?;
        let unit = self.noting(Unit::new(from.home, sections, header))?;
        let die = Die::new(&Arc::new(Unit { skeleton: from.skeleton.clone(), ..unit }), offset);
        Some(locked(&self.units.types).entry(wanted).or_insert(die).clone())
    }

    fn with_type_units<T>(
        &self,
        from: &Unit,
        read: impl FnOnce(&Arc<gimli::Dwarf<Reader>>, &TypeUnits) -> T,
    ) -> Option<T> {
        let mut files = locked(&self.units.type_units);
        if let std::collections::hash_map::Entry::Vacant(place) = files.entry(from.home) {
            let sections = match from.home {
                Home::Split(_) => from.sections.clone(),
                _ => Arc::new(self.whole()?),
            };
            let listed =
                headers(&sections).filter_map(|header| Some((signature(&header)?.0, header)));
            let listed = listed.collect();
            place.insert((sections, listed));
        }
        files.get(&from.home).map(|(sections, listed)| read(sections, listed))
    }

    pub(super) fn whole(&self) -> Option<gimli::Dwarf<Reader>> {
        self.units.main.prepare(usize::MAX);
        self.noting(self.units.main.view(Extent::WHOLE, self.units.supplement.as_ref()))
    }

    /// The units with code at this address. Folded and inline functions can be in several.
    pub(super) fn units_at(&self, address: u64) -> impl Iterator<Item = Arc<Unit>> {
        let covering = |coverage: &Coverage| -> Vec<usize> {
            let before = &coverage[..coverage.partition_point(|(start, ..)| *start <= address)];
            let near = before.iter().rev().take(1024).filter(|(_, end, _)| address < *end);
            let mut offsets: Vec<_> = near.map(|(.., offset)| *offset).collect();
            offsets.sort_unstable();
            offsets.dedup();
            offsets
        };
        let listed = self.units.listed.get_or_init(|| self.listed_ranges());
        let mut offsets = covering(listed);
        if offsets.is_empty() {
            offsets = covering(self.units.unlisted.get_or_init(|| self.unlisted_ranges(listed)));
        }
        offsets.into_iter().take(4).filter_map(|offset| self.unit(Home::Main, offset))
    }

    fn listed_ranges(&self) -> Coverage {
        let section = self.noting(self.units.main.prefix(SectionId::DebugAranges, usize::MAX));
        let Some(section) = section else { return Vec::new() };
        let (mut coverage, mut sets) = (Vec::new(), gimli::DebugAranges::from(section).headers());
        while let Ok(Some(set)) = sets.next() {
            let mut entries = set.entries();
            while let Ok(Some(entry)) = entries.next() {
                coverage.push((entry.range().begin, entry.range().end, set.debug_info_offset().0));
            }
        }
        usable(coverage)
    }

    /// clang writes no `.debug_aranges`, so its units are asked one by one.
    fn unlisted_ranges(&self, listed: &Coverage) -> Coverage {
        let listed: std::collections::HashSet<_> = listed.iter().map(|range| range.2).collect();
        let Some(sections) = self.whole() else { return Vec::new() };
        let ranges_of = |header: UnitHeader<Reader>| {
            let offset = header.offset().0;
            let mut ranges = sections.unit_ranges(&sections.unit(header).ok()?).ok()?;
            let ranges = std::iter::from_fn(move || ranges.next().ok()?);
            Some(ranges.map(move |range| (range.begin, range.end, offset)))
        };
        let unlisted = headers(&sections)
            .filter(|header| signature(header).is_none() && !listed.contains(&header.offset().0));
        usable(unlisted.filter_map(ranges_of).flatten().collect())
    }

    /// Every compilation unit, and every unit that holds types for them.
    pub(super) fn all_units(&self) -> &[Arc<Unit>] {
        self.units.all.get_or_init(|| {
            self.units.main.prepare(usize::MAX);
            let starts = self.units.with_starts(Home::Main, usize::MAX, <[usize]>::to_vec);
            let load =
                |start: &usize| self.unit(Home::Main, *start).inspect(|unit| _ = unit.outline());
            let units: Vec<_> = match self.noting(starts).unwrap_or_default() {
                few if few.len() < 8 => few.iter().filter_map(load).collect(),
                many => many.par_iter().filter_map(load).collect(),
            };
            let mut types = Vec::new();
            let mut homes = std::collections::HashSet::new();
            for unit in units.iter().filter(|unit| homes.insert(unit.home)) {
                let listed =
                    self.with_type_units(unit, |_, listed| Vec::from_iter(listed.keys().copied()));
                let found = listed.into_iter().flatten().filter_map(|it| self.type_of(unit, it));
                types.extend(found.map(|die| die.unit));
            }
            let plain = units.into_iter().filter(|unit| signature(&unit.inner.header).is_none());
            self.with_imports(plain.chain(types))
        })
    }

    /// These units, and the partial units that they import.
    pub(super) fn with_imports(&self, units: impl Iterator<Item = Arc<Unit>>) -> Vec<Arc<Unit>> {
        let mut seen = std::collections::HashSet::new();
        let mut all: Vec<_> = units.filter(|unit| seen.insert(Arc::as_ptr(unit))).collect();
        let mut next = 0;
        while let Some(unit) = all.get(next).cloned() {
            let imported =
                unit.imports().filter_map(|die| self.reference(&die, gimli::DW_AT_import));
            all.extend(imported.map(|die| die.unit).filter(|unit| seen.insert(Arc::as_ptr(unit))));
            next += 1;
        }
        all
    }
}

/// The linker moves code that it drops to address 0.
fn usable(mut coverage: Coverage) -> Coverage {
    coverage.retain(|(start, end, _)| 0 < *start && start < end);
    coverage.sort_unstable();
    coverage
}

fn headers(sections: &gimli::Dwarf<Reader>) -> impl Iterator<Item = UnitHeader<Reader>> + use<> {
    let (mut units, mut types) = (sections.units(), sections.type_units());
    std::iter::from_fn(move || units.next().ok()?)
        .chain(std::iter::from_fn(move || types.next().ok()?))
}

fn signature(header: &UnitHeader<Reader>) -> Option<(DebugTypeSignature, UnitOffset)> {
    match header.type_() {
        UnitType::Type { type_signature, type_offset }
        | UnitType::SplitType { type_signature, type_offset } => {
            Some((type_signature, type_offset))
        }
        _ => None,
    }
}

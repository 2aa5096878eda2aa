//! Loading units one at a time, wherever they are kept.
//!
//! This file loads those of the main file and of its dwz supplement, and follows references
//! between units. `split` and `type_units` load the other kinds, and `coverage` tells which unit
//! has the code at an address. `unit` and `outline` read the entries of one unit, `lines` its line
//! table, and `locations` its location lists.

mod coverage;
mod lines;
mod locations;
mod outline;
mod split;
#[cfg(test)]
mod tests;
mod type_units;
mod unit;

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use anyhow::Result;
use gimli::{AttributeValue, DebugInfoOffset, SectionId, UnitHeader, UnitOffset};
use rayon::prelude::*;
use tracing::debug;

use super::memo::Memo;
use super::sections::{Extent, FileKind, Reader, Sections, View};
use crate::debuginfo::Problem;
use crate::debuginfo::model::UnitId;
use crate::debuginfo::problems::{DamageLog, Problems};
use crate::host::tracer::before_slow_work;
use crate::image::{DebugFile, Image, Supplement};
use crate::locked;
use coverage::Coverage;
use split::Package;
use type_units::{TypeUnits, is_type_unit};
use unit::{Home, Origin};
pub(super) use unit::{Unit, is_class};

/// Fewer units than this are not worth starting the thread pool for.
const MIN_UNITS_FOR_THREADS: usize = 8;

/// Debug info of up to this size is searched whole in a fraction of a second.
const MAX_QUICK_SIZE: usize = 48 << 20;

/// About how many bytes of entries a program has for each byte of its line tables.
const INFO_PER_LINE_BYTE: usize = 6;

/// Where a reference leads.
#[derive(Clone)]
pub(super) struct Referent {
    pub unit: Arc<Unit>,
    pub offset: UnitOffset,
}

/// The main file or its supplement: one whose units are found by their offset in `.debug_info`.
struct UnitFile {
    home: Home,
    sections: Sections,
    /// Where its units start, as far as it has been read, and then where the last of those ends.
    boundaries: Mutex<Vec<usize>>,
    /// By where they start. `None` for one that cannot be read.
    loaded: Memo<usize, Option<Arc<Unit>>>,
}

impl UnitFile {
    fn open(home: Home, file: &DebugFile, problems: &Problems) -> Self {
        Self {
            home,
            sections: Sections::open(file, FileKind::Plain, problems),
            boundaries: Mutex::new(vec![0]),
            loaded: Memo::default(),
        }
    }

    /// Steps from unit to unit, until one ends past `offset` or the section ends or is damaged.
    fn read_boundaries_past(&self, offset: usize, boundaries: &mut Vec<usize>) {
        let section_size = self.sections.size(SectionId::DebugInfo);
        while let Some(&start) = boundaries.last()
            && start <= offset
            && start < section_size
        {
            let end = self.sections.end_of_record(SectionId::DebugInfo, start);
            let Some(end) = self.sections.damage.checked(end) else { return };
            boundaries.push(end);
        }
    }

    /// Where the unit that holds this offset starts.
    fn start_of_unit_at(&self, offset: usize) -> Option<usize> {
        let mut boundaries = locked(&self.boundaries);
        self.read_boundaries_past(offset, &mut boundaries);

        let next = boundaries.partition_point(|boundary| *boundary <= offset);
        if next == boundaries.len() {
            self.sections.damage.record("a reference leads past the last unit");
            return None;
        }
        Some(boundaries[next - 1])
    }

    fn all_starts(&self) -> Vec<usize> {
        let mut boundaries = locked(&self.boundaries);
        self.read_boundaries_past(usize::MAX, &mut boundaries);
        boundaries[..boundaries.len() - 1].to_vec()
    }
}

/// All the units of one image.
pub(super) struct Units {
    image: Arc<Image>,
    debug_file: DebugFile,
    problems: Problems,
    main: UnitFile,
    /// The file into which dwz moved what several debug files share (7.3.6).
    supplement: Option<UnitFile>,
    package: OnceLock<Option<Package>>,
    type_units: TypeUnits,
    coverage: Coverage,
    all: OnceLock<Vec<Arc<Unit>>>,
    /// The [`UnitId::owner`] of these units.
    owner: usize,
    /// Every unit that has been loaded, at its [`UnitId::number`].
    numbered: RwLock<Vec<Arc<Unit>>>,
}

impl Units {
    /// `debug_file` is the image's own file, or the separate one that has its DWARF.
    pub fn open(image: Arc<Image>, debug_file: DebugFile) -> Self {
        static NEXT_OWNER: AtomicUsize = AtomicUsize::new(0);

        let problems = Problems::default();
        let supplement = match image.supplement(&debug_file) {
            Supplement::Found(file) => Some(UnitFile::open(Home::Supplement, &file, &problems)),
            Supplement::NotNeeded => None,
            Supplement::Missing => {
                problems.record(Problem::SupplementMissing { file: debug_file.path().to_owned() });
                None
            }
        };
        Self {
            main: UnitFile::open(Home::Main, &debug_file, &problems),
            supplement,
            image,
            debug_file,
            problems,
            package: OnceLock::new(),
            type_units: TypeUnits::default(),
            coverage: Coverage::default(),
            all: OnceLock::new(),
            owner: NEXT_OWNER.fetch_add(1, Ordering::Relaxed),
            numbered: RwLock::default(),
        }
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.problems.sorted()
    }

    /// Where the main file's damage is recorded.
    pub fn damage(&self) -> &DamageLog {
        &self.main.sections.damage
    }

    /// `None` for a unit of another image.
    pub fn by_id(&self, id: UnitId) -> Option<Arc<Unit>> {
        if id.owner != self.owner {
            return None;
        }
        self.numbered.read().unwrap_or_else(PoisonError::into_inner).get(id.number).cloned()
    }

    /// Gives a newly parsed unit its id.
    fn add(&self, origin: Origin, parsed: gimli::Unit<Reader>) -> Arc<Unit> {
        let mut numbered = self.numbered.write().unwrap_or_else(PoisonError::into_inner);
        let id = UnitId { owner: self.owner, number: numbered.len() };
        let unit = Arc::new(Unit::new(id, origin, parsed));
        numbered.push(unit.clone());
        unit
    }

    /// The unit that starts at this offset. A skeleton gives way to its split unit.
    fn starting_at(&self, file: &UnitFile, start: usize) -> Option<Arc<Unit>> {
        file.loaded.get_or_make(start, || {
            let unit = file.sections.damage.checked(self.load(file, start))?;
            Some(self.split_unit_of(&unit).unwrap_or(unit))
        })
    }

    /// Inflates `.debug_info` and `.debug_line` only as far as this unit's part of each.
    fn load(&self, file: &UnitFile, start: usize) -> Result<Arc<Unit>> {
        before_slow_work("loading a unit");
        let sections = &file.sections;
        sections.inflate_ahead(start);

        let info_end = sections.end_of_record(SectionId::DebugInfo, start)?;
        let info = gimli::DebugInfo::from(sections.prefix(SectionId::DebugInfo, info_end)?);
        let header = info.header_from_offset(DebugInfoOffset(start))?;
        let abbreviations =
            header.abbreviations(&sections.whole(SectionId::DebugAbbrev)?.into())?;

        let root = header.entry(&abbreviations, header.root_offset())?;
        let line_end = match root.attr_value(gimli::DW_AT_stmt_list) {
            Some(AttributeValue::DebugLineRef(line_start)) => {
                sections.end_of_record(SectionId::DebugLine, line_start.0)?
            }
            _ => 0,
        };

        let supplement = if file.home == Home::Main { self.supplement_sections() } else { None };
        let view = Arc::new(sections.view(Extent { info: info_end, line: line_end }, supplement)?);
        let parsed = gimli::Unit::new_with_abbreviations(&view, header, Arc::new(abbreviations))?;
        let damage = sections.damage.clone();
        let lists = Some(sections.lists.clone());
        Ok(self.add(Origin { home: file.home, view, lists, damage, skeleton: None }, parsed))
    }

    fn supplement_sections(&self) -> Option<&Sections> {
        self.supplement.as_ref().map(|file| &file.sections)
    }

    /// All of the main file's sections. It is slow if they are large and compressed.
    fn whole_view(&self) -> Option<View> {
        before_slow_work("indexing debug info");
        self.main.sections.inflate_ahead(usize::MAX);
        self.damage().checked(self.main.sections.view(Extent::WHOLE, self.supplement_sections()))
    }

    /// The entry that a reference in a unit leads to (7.5.5). `None` comes with a problem.
    pub fn follow(&self, from: &Arc<Unit>, reference: AttributeValue<Reader>) -> Option<Referent> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Referent { unit: from.clone(), offset }),
            AttributeValue::DebugTypesRef(signature) => self.type_with_signature(from, signature),
            AttributeValue::DebugInfoRef(offset) => match from.origin.home {
                Home::Main => self.entry_at(&self.main, offset),
                Home::Supplement => self.entry_in_supplement(offset),
                Home::Split(_) => split::entry_within(from, offset),
            },
            AttributeValue::DebugInfoRefSup(offset) => self.entry_in_supplement(offset),
            _ => {
                from.damage().record("a reference has the form of another kind of value");
                None
            }
        }
    }

    fn entry_in_supplement(&self, offset: DebugInfoOffset) -> Option<Referent> {
        let Some(supplement) = &self.supplement else {
            let file = self.debug_file.path().to_owned();
            self.problems.record(Problem::SupplementMissing { file });
            return None;
        };
        self.entry_at(supplement, offset)
    }

    fn entry_at(&self, file: &UnitFile, offset: DebugInfoOffset) -> Option<Referent> {
        let start = file.start_of_unit_at(offset.0)?;
        let unit = self.starting_at(file, start)?;
        Some(Referent { unit, offset: UnitOffset(offset.0 - start) })
    }

    /// Whether [`Self::all`] takes only a moment. This goes by size and not by what is already
    /// loaded, so that an answer does not depend on the questions before it.
    pub fn are_quick_to_load(&self) -> bool {
        let info_size = self.main.sections.size(SectionId::DebugInfo);
        // With split units only the line tables tell how large the program is.
        let line_size = self.main.sections.size(SectionId::DebugLine);
        info_size.max(line_size.saturating_mul(INFO_PER_LINE_BYTE)) <= MAX_QUICK_SIZE
    }

    /// Every compilation unit, and every unit that holds types for them, in a fixed order.
    pub fn all(&self) -> &[Arc<Unit>] {
        self.all.get_or_init(|| {
            before_slow_work("loading all units");
            let mut units = self.load_main_file();
            let type_units = self.type_units_beside(&units);
            // DWARF 5 keeps type units among the others, and `type_units` has those too.
            units.retain(|unit| !is_type_unit(&unit.parsed.header));
            units.extend(type_units);

            let units = self.with_imports(units);
            debug!(file = ?self.debug_file.path(), count = units.len(), "loaded all units");
            units
        })
    }

    fn load_main_file(&self) -> Vec<Arc<Unit>> {
        self.main.sections.inflate_ahead(usize::MAX);
        let starts = self.main.all_starts();

        let load = |start: &usize| {
            let unit = self.starting_at(&self.main, *start)?;
            // Every search needs the outline, and here it is read on all cores.
            unit.outline();
            Some(unit)
        };
        if starts.len() < MIN_UNITS_FOR_THREADS {
            starts.iter().filter_map(load).collect()
        } else {
            starts.par_iter().filter_map(load).collect()
        }
    }

    /// These units, and the partial units that they import (3.2.5), each once.
    pub fn with_imports(&self, mut units: Vec<Arc<Unit>>) -> Vec<Arc<Unit>> {
        let mut seen = HashSet::new();
        units.retain(|unit| seen.insert(unit.id));

        let mut next = 0;
        while let Some(importer) = units.get(next).cloned() {
            for import in importer.imports() {
                if let Some(reference) = importer.value(import, gimli::DW_AT_import)
                    && let Some(imported) = self.follow(&importer, reference)
                    && seen.insert(imported.unit.id)
                {
                    units.push(imported.unit);
                }
            }
            next += 1;
        }
        units
    }
}

/// The headers of the units in `.debug_info`, and then of those in DWARF 4's `.debug_types`.
fn headers(view: &View, damage: &DamageLog) -> impl Iterator<Item = UnitHeader<Reader>> {
    let mut in_info = view.units();
    let mut in_types = view.type_units();
    let in_info = damage.until_damage(move || in_info.next());
    in_info.chain(damage.until_damage(move || in_types.next()))
}

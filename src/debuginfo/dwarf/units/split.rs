//! Split DWARF (7.3.2). The main file keeps only a skeleton of each unit, and the rest is in a
//! `.dwo` file or in a `.dwp` package of them (7.3.5).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{DebugInfoOffset, DebugTypeSignature, DwarfPackage, DwoId};
use tracing::debug;

use super::type_units::is_type_unit;
use super::unit::{Home, Origin, Unit};
use super::{Referent, Units, headers};
use crate::debuginfo::Problem;
use crate::debuginfo::dwarf::sections::{Extent, FileKind, ListSections, Reader, Sections, View};
use crate::debuginfo::problems::DamageLog;
use crate::host::file::path_from_bytes;
use crate::image::DebugFile;

/// A `.dwp` file.
pub(super) struct Package {
    index: DwarfPackage<Reader>,
    damage: DamageLog,
}

/// The sections of a `.dwo` file, or one unit's part of those of a package.
pub(super) struct SplitSections {
    pub view: Arc<View>,
    pub lists: Option<Arc<ListSections>>,
    pub damage: DamageLog,
}

impl Package {
    /// Takes the outcome of a look-up in the index.
    fn part(&self, found: gimli::Result<Option<View>>) -> Option<SplitSections> {
        let view = self.damage.checked(found)??;
        Some(SplitSections { view: Arc::new(view), lists: None, damage: self.damage.clone() })
    }
}

impl Units {
    /// `None` if this unit is no skeleton, or its split unit is not at hand.
    pub(super) fn split_unit_of(&self, skeleton: &Arc<Unit>) -> Option<Arc<Unit>> {
        let id = skeleton.parsed.dwo_id?;
        let SplitSections { view, lists, damage } =
            self.split_sections(id, &recorded_path(skeleton)?, &skeleton.origin.view)?;

        let header = headers(&view, &damage).find(|header| !is_type_unit(header))?;
        let mut parsed = damage.checked(view.unit(header))?;
        parsed.copy_relocated_attributes(&skeleton.parsed);

        let skeleton = Some(skeleton.clone());
        Some(self.add(Origin { home: Home::Split(id), view, lists, damage, skeleton }, parsed))
    }

    /// Looks in the package, and then for the file at the path that the compiler `recorded`.
    fn split_sections(&self, id: DwoId, recorded: &Path, main: &View) -> Option<SplitSections> {
        if let Some(package) = self.package() {
            if let Some(part) = package.part(package.index.find_cu(id, main)) {
                debug!(?recorded, "split unit found in the package");
                return Some(part);
            }
            debug!(?recorded, "the package lacks this split unit");
        }

        for file in self.image.split_files(&self.debug_file, recorded) {
            if let Some(sections) = self.open_split_file(&file, id, main) {
                debug!(file = ?file.path(), "split file accepted");
                return Some(sections);
            }
            debug!(file = ?file.path(), ?id, "split file refused: no unit in it has this id");
        }

        self.problems.record(Problem::SplitUnitMissing { file: recorded.to_owned() });
        None
    }

    /// `None` unless the file has the unit with this id. One from another build has not.
    fn open_split_file(&self, file: &DebugFile, id: DwoId, main: &View) -> Option<SplitSections> {
        let sections = Sections::open(file, FileKind::Split, &self.problems);
        let damage = sections.damage.clone();
        let mut view = damage.checked(sections.view(Extent::WHOLE, None))?;
        view.make_dwo(main);

        let has_the_unit = headers(&view, &damage)
            .filter(|header| !is_type_unit(header))
            .filter_map(|header| damage.checked(view.unit(header)))
            .any(|unit| unit.dwo_id == Some(id));
        if !has_the_unit {
            return None;
        }
        Some(SplitSections { view: Arc::new(view), lists: Some(sections.lists), damage })
    }

    /// The part of the package that holds a type unit, for a split unit that refers to it.
    pub(super) fn packaged_type_unit(
        &self,
        from: &Unit,
        signature: DebugTypeSignature,
    ) -> Option<SplitSections> {
        let package = self.package()?;
        package.part(package.index.find_tu(signature, &from.origin.view))
    }

    fn package(&self) -> Option<&Package> {
        let find = || self.image.packages().find_map(|file| self.open_package(&file));
        self.package.get_or_init(find).as_ref()
    }

    fn open_package(&self, file: &DebugFile) -> Option<Package> {
        debug!(file = ?file.path(), "reading a package of split units");
        let sections = Sections::open(file, FileKind::Package, &self.problems);
        let index = DwarfPackage::load(|id| sections.whole(id), sections.empty_reader());
        Some(Package { index: sections.damage.checked(index)?, damage: sections.damage })
    }
}

/// Where the compiler wrote a skeleton's split unit.
fn recorded_path(skeleton: &Unit) -> Option<PathBuf> {
    let name = skeleton.damage().checked(skeleton.parsed.dwo_name())??;
    let name = skeleton.string(name)?;
    let directory = skeleton.parsed.comp_dir.as_deref().unwrap_or_default();
    Some(path_from_bytes(directory).join(path_from_bytes(&name)))
}

/// The entry at an offset in `.debug_info.dwo`. Only one unit of each split file is loaded.
pub(super) fn entry_within(unit: &Arc<Unit>, offset: DebugInfoOffset) -> Option<Referent> {
    let offset = offset.to_unit_offset(&unit.parsed.header);
    let offset = unit.damage().checked(offset.ok_or("a reference leads out of its split unit"))?;
    Some(Referent { unit: unit.clone(), offset })
}

//! Debug info in DWARF 2 to 5. Section numbers in comments are those of the DWARF 5 standard.
//!
//! Nothing is indexed up front. An address leads to one unit, and a class is reached through the
//! unit of one of its functions. From the bottom up:
//!
//! - `sections` has a file's bytes, and `units` loads units from them, wherever they are kept.
//! - `die` is a handle to one entry, and `declarations` tells its name, scope and source line.
//!   `spelling` makes that name the demangler's.
//! - `classes`, `members`, `types`, `type_names`, `functions` and `frames` read each kind of thing.
//! - `scopes` finds the functions and blocks around an instruction, for `frames` and `locals`.
//!   `homes` reads where a local is, and `pieces` what one word of it holds.
//! - `search` finds a class by its name, and `variables` a variable by its address.
//!
//! Every parse error goes to the `DamageLog` of its file before it becomes a `None`.

mod classes;
mod declarations;
mod die;
mod frames;
mod functions;
mod homes;
mod locals;
mod members;
mod memo;
mod pieces;
mod scopes;
mod search;
mod sections;
mod spelling;
mod type_names;
mod types;
mod units;
mod variables;

use std::sync::Arc;

use gimli::UnitOffset;
use tracing::debug;

use super::{
    ClassInfo, DebugInfo, Demangler, EntryId, Function, Local, Location, Member, Method, Problem,
    Reach, Shape, SourceFrame, Variable,
};
use crate::image::Image;
use crate::names::MemberName;
use die::Die;
use memo::Memo;
use units::Units;
use variables::VariableIndex;

/// How far references and scopes are followed. Damaged debug info can have cycles.
const MAX_DEPTH: usize = 32;

/// Stands in a name for a part that cannot be read.
const UNREADABLE_NAME: &str = "?";

/// The DWARF of one executable or library.
pub(super) struct Dwarf {
    units: Units,
    demangler: Demangler,
    /// The size of a pointer, in bytes.
    word_size: u64,
    is_big_endian: bool,
    variables: VariableIndex,
    /// `None` for an entry that defines no class.
    classes: Memo<EntryId, Option<Arc<ClassInfo>>>,
}

impl Dwarf {
    /// `None` if the image has no DWARF, in itself or in a separate file.
    pub fn open(image: &Arc<Image>, demangler: Demangler) -> Option<Self> {
        let Some(file) = image.dwarf_file() else {
            debug!(image = ?image.path(), "no DWARF");
            return None;
        };
        debug!(image = ?image.path(), file = ?file.path(), "reading DWARF");

        Some(Self {
            demangler,
            word_size: file.arch().word,
            is_big_endian: file.arch().big_endian,
            variables: VariableIndex::default(),
            units: Units::open(image.clone(), file),
            classes: Memo::default(),
        })
    }

    /// `None` for an id of another file.
    fn die(&self, id: EntryId) -> Option<Die<'_>> {
        Some(Die::new(self, self.units.by_id(id.unit)?, UnitOffset(id.offset)))
    }
}

impl DebugInfo for Dwarf {
    fn find_class(
        &self,
        name: &str,
        functions: &[Function],
        nearby: &[u64],
        reach: Reach,
    ) -> Option<Arc<ClassInfo>> {
        search::through_functions(self, name, functions)
            .or_else(|| search::near_code(self, name, functions, nearby))
            .or_else(|| search::in_all_units(self, name, reach))
    }

    fn class_anywhere(&self, name: &str, reach: Reach) -> Option<Arc<ClassInfo>> {
        search::in_all_units(self, name, reach)
    }

    fn class(&self, id: EntryId) -> Option<Arc<ClassInfo>> {
        classes::defined_by(&self.die(id)?)
    }

    fn completed(&self, id: EntryId, reach: Reach) -> Option<Arc<ClassInfo>> {
        search::completed(&self.die(id)?, reach)
    }

    fn declared_class(&self, name: &str) -> Option<Arc<ClassInfo>> {
        let declaration = search::declaration(self, name)?;
        Some(Arc::new(classes::declared_by(&declaration)))
    }

    fn polymorphic_classes(&self) -> Vec<(String, EntryId)> {
        search::polymorphic_classes(self)
    }

    fn members(&self, class: &ClassInfo, reach: Reach) -> Vec<Member> {
        self.die(class.id).map(|class| members::of_class(&class, reach)).unwrap_or_default()
    }

    fn variable_at(&self, address: u64, nearby: &[u64], reach: Reach) -> Option<Variable> {
        variables::at(self, address, nearby, reach)
    }

    fn method_name(&self, class: &ClassInfo, method: &Method) -> Option<MemberName> {
        let die = self.die(method.id)?;
        die.demangled_name().or_else(|| {
            let parameters = type_names::parameters(&die);
            MemberName::parse(format!("{}::{}{parameters}", class.name, method.name))
        })
    }

    fn linkage_name(&self, method: &Method) -> Option<String> {
        self.die(method.id)?.linkage_name()
    }

    fn parameters(&self, method: &Method) -> String {
        match self.die(method.id) {
            Some(method) => type_names::parameters(&method),
            None => format!("({UNREADABLE_NAME})"),
        }
    }

    fn has_using_declaration(&self, class: &ClassInfo, name: &str) -> bool {
        self.die(class.id).is_some_and(|class| classes::has_using_declaration(&class, name))
    }

    fn qualified_name(&self, id: EntryId) -> String {
        match self.die(id) {
            Some(die) => die.qualified_name(),
            None => UNREADABLE_NAME.to_owned(),
        }
    }

    fn location(&self, id: EntryId) -> Option<Location> {
        self.die(id)?.location()
    }

    fn class_location(&self, id: EntryId) -> Option<Location> {
        classes::location(&self.die(id)?)
    }

    fn definition_of(&self, function: Function) -> Option<Location> {
        functions::find(self, function)?.location()
    }

    fn frames(&self, address: u64) -> Vec<SourceFrame> {
        frames::at(self, address)
    }

    fn locals(&self, address: u64) -> Vec<Local> {
        locals::at(self, address)
    }

    fn shape(&self, of_type: EntryId) -> Shape {
        self.die(of_type).and_then(|of_type| types::shape(&of_type)).unwrap_or(Shape::Other)
    }

    fn size_of(&self, of_type: EntryId, reach: Reach) -> Option<u64> {
        types::size_of(&self.die(of_type)?, reach)
    }

    fn result_type(&self, function: u64) -> Option<EntryId> {
        Some(functions::result_type(self, function)?.id())
    }

    fn is_c_code(&self, address: u64) -> Option<bool> {
        functions::is_c_code(self, address)
    }

    fn sources(&self) -> Vec<String> {
        self.units.all().iter().filter_map(|unit| unit.source_name()).collect()
    }

    fn problems(&self) -> Vec<Problem> {
        self.units.problems()
    }
}

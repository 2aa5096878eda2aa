//! Where an entry is declared: in which scope, under which name, and on which line.

use std::iter::successors;

use gimli::AttributeValue;

use super::die::Die;
use super::{MAX_DEPTH, UNREADABLE_NAME, spelling};
use crate::debuginfo::Location;

impl<'a> Die<'a> {
    /// This entry, and then those that it completes, ending in the declaration. An instance of an
    /// inline function completes its abstract one (3.3.8), and a definition its declaration (2.13.2).
    pub fn origins(&self) -> impl Iterator<Item = Self> + use<'a> {
        let completed = |die: &Self| {
            let abstract_instance = die.reference(gimli::DW_AT_abstract_origin);
            abstract_instance.or_else(|| die.reference(gimli::DW_AT_specification))
        };
        successors(Some(self.clone()), completed).take(MAX_DEPTH)
    }

    /// The last of [`Self::origins`].
    pub fn declaration(&self) -> Self {
        self.origins().last().unwrap_or_else(|| self.clone())
    }

    /// An entry leaves out whichever of file and line is the same as in its declaration (2.14).
    pub fn location(&self) -> Option<Location> {
        let line = self.origins().find_map(|die| die.number(gimli::DW_AT_decl_line))?;
        if line == 0 {
            // The compiler's way to say that there is no line.
            return None;
        }

        // The index counts in the line table of the unit that gives it.
        let with_file = self.origins().find(|die| die.has(gimli::DW_AT_decl_file))?;
        let AttributeValue::FileIndex(index) = with_file.value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        Some(Location { file: with_file.unit.file_path(index)?, line })
    }

    /// The namespace, class or function in which this entry is declared.
    pub fn scope(&self) -> Option<Self> {
        let declaration = self.declaration();
        let parent = declaration.unit.parent(declaration.offset)?;
        Some(declaration.neighbour(parent).through_signature())
    }

    /// With all its scopes, and as far as can be told in the demangler's spelling.
    pub fn qualified_name(&self) -> String {
        let mut parts = Vec::new();
        let mut outermost = self.clone();
        for die in successors(Some(self.clone()), Self::scope).take(MAX_DEPTH) {
            parts.push(die.unqualified_name());
            outermost = die;
        }

        // Without its scopes, a name could be taken for that of another class.
        if outermost.unit.is_parent_lost(outermost.offset) {
            parts.push(UNREADABLE_NAME.to_owned());
        }
        parts.reverse();
        parts.join("::")
    }

    /// This entry's part of a qualified name, in the demangler's spelling where it has no name.
    fn unqualified_name(&self) -> String {
        match (self.origins().find_map(|die| die.name()), self.tag()) {
            (Some(name), gimli::DW_TAG_subprogram) if name != "main" => format!("{name}()"),
            (Some(name), _) => spelling::as_demangled(name),
            (None, gimli::DW_TAG_null) => UNREADABLE_NAME.to_owned(),
            (None, _) if self.has(gimli::DW_AT_name) => UNREADABLE_NAME.to_owned(),
            (None, gimli::DW_TAG_namespace) => "(anonymous namespace)".to_owned(),
            (None, _) => "{unnamed type}".to_owned(),
        }
    }
}

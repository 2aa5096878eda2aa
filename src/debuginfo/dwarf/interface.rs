//! DWARF as the layers above see it.

use std::sync::Arc;

use gimli::UnitOffset;

use super::{
    ClassInfo, Die, Dwarf, EntryId, Function, Location, Member, Method, Problem, Reach, SourceFrame,
};
use crate::debuginfo::DebugInfo;
use crate::locked;
use crate::names::MemberName;

impl Dwarf {
    pub(super) fn id(&self, die: &Die) -> EntryId {
        let unit = Arc::as_ptr(&die.unit).addr();
        locked(&self.numbered).entry(unit).or_insert_with(|| die.unit.clone());
        EntryId { unit, offset: die.offset.0 }
    }

    pub(super) fn die(&self, id: EntryId) -> Die {
        Die::new(&locked(&self.numbered)[&id.unit], UnitOffset(id.offset))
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
        self.find_class(name, functions, nearby, reach)
    }

    fn class_anywhere(&self, name: &str, reach: Reach) -> Option<Arc<ClassInfo>> {
        self.class_anywhere(name, reach)
    }

    fn class(&self, id: EntryId) -> Option<Arc<ClassInfo>> {
        self.class(&self.die(id))
    }

    fn completed(&self, id: EntryId, reach: Reach) -> Option<Arc<ClassInfo>> {
        self.completed(&self.die(id), reach)
    }

    fn declared_class(&self, name: &str) -> Option<Arc<ClassInfo>> {
        Some(Arc::new(self.declared_class(&self.declaration(name)?)))
    }

    fn polymorphic_classes(&self) -> Vec<(String, EntryId)> {
        self.polymorphic_classes().into_iter().map(|(name, die)| (name, self.id(&die))).collect()
    }

    fn members(&self, class: &ClassInfo, reach: Reach) -> Vec<Member> {
        self.members(class, reach)
    }

    fn method_name(&self, class: &ClassInfo, method: &Method) -> Option<MemberName> {
        self.method_name(class, method)
    }

    fn linkage_name(&self, method: &Method) -> Option<String> {
        self.die(method.id).linkage_name()
    }

    fn parameters(&self, method: &Method) -> String {
        self.parameters(&self.die(method.id))
    }

    fn has_using_declaration(&self, class: &ClassInfo, name: &str) -> bool {
        self.has_using_declaration(class, name)
    }

    fn qualified_name(&self, id: EntryId) -> String {
        self.qualified_name(&self.die(id))
    }

    fn location(&self, id: EntryId) -> Option<Location> {
        self.location(&self.die(id))
    }

    fn class_location(&self, id: EntryId) -> Option<Location> {
        self.class_location(&self.die(id))
    }

    fn definition_of(&self, function: Function) -> Option<Location> {
        self.definition_of(function)
    }

    fn frames(&self, address: u64) -> Vec<SourceFrame> {
        self.frames(address)
    }

    fn argument_pointee(&self, address: u64, position: usize) -> Option<EntryId> {
        Some(self.id(&self.argument_pointee(address, position)?))
    }

    fn sources(&self) -> Vec<String> {
        self.sources().collect()
    }

    fn problems(&self) -> Vec<Problem> {
        self.problems()
    }
}

//! The bases of a class that has no RTTI, from debug info.

use std::collections::HashMap;
use std::sync::Arc;

use super::definition::of_base;
use super::symbol::member_name;
use super::{Base, Class, ClassLayout, Definition, MAX_INHERITANCE_DEPTH, MAX_SUBOBJECTS, Program};
use crate::debuginfo::BaseInfo;

/// The layout's class, with the bases that its definition lists.
pub(super) fn class_from_debug_info(program: &Program, layout: &ClassLayout) -> Option<Arc<Class>> {
    let definition = program.definition(layout, 0)?;
    let mut reader = HierarchyReader { program, layout, classes: HashMap::new() };
    let class = layout.class();
    Some(Arc::new(Class {
        name: class.name.clone(),
        mangled: class.mangled.clone(),
        typeinfo: class.typeinfo,
        bases: reader.bases_of(definition, 0),
    }))
}

struct HierarchyReader<'a> {
    program: &'a Program,
    layout: &'a ClassLayout,
    /// By name, so that a class that is inherited twice is read once.
    classes: HashMap<String, Arc<Class>>,
}

impl HierarchyReader<'_> {
    /// `None` past a limit, which leaves the bases unknown.
    fn bases_of(&mut self, derived: &Definition, depth: usize) -> Option<Vec<Base>> {
        if depth > MAX_INHERITANCE_DEPTH || self.classes.len() > MAX_SUBOBJECTS {
            return None;
        }
        let mut bases = Vec::new();
        for base in &derived.class.bases {
            let class = self.class_of(derived, base, depth + 1);
            bases.push(Base { class, placement: base.placement });
        }
        Some(bases)
    }

    fn class_of(&mut self, derived: &Definition, base: &BaseInfo, depth: usize) -> Arc<Class> {
        if let Some(known) = self.classes.get(&base.name) {
            return known.clone();
        }

        let mut class = Class { name: Some(base.name.clone()), ..Class::default() };
        if let Some(definition) = of_base(self.program, self.layout, derived, base) {
            class.name = name_in_symbols(&definition).or(class.name);
            class.bases = self.bases_of(&definition, depth);
        }

        let class = Arc::new(class);
        self.classes.insert(base.name.clone(), class.clone());
        class
    }
}

/// The class's name as the demangler spells it, which is what the names in slots are matched with.
fn name_in_symbols(definition: &Definition) -> Option<String> {
    let member = definition.class.methods.iter().find_map(|method| {
        let symbol = definition.debug_info.linkage_name(method)?;
        member_name(&symbol)
    })?;
    Some(member.scope().to_owned())
}

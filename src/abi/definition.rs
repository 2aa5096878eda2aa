//! Matching classes with their definitions in debug info.

use std::sync::Arc;

use tracing::debug;

use super::itanium::{self, Code};
use super::{Class, ClassLayout, Program};
use crate::debuginfo::{
    BaseInfo, ClassInfo, DebugInfo, EntryId, Function, Method, Placement, Reach,
};
use crate::image::Module;
use crate::names::MemberName;

/// A class, and the debug info that its ids refer to.
#[derive(Clone)]
pub struct Definition {
    pub debug_info: Arc<dyn DebugInfo>,
    pub class: Arc<ClassInfo>,
}

impl Definition {
    pub fn name_of(&self, method: &Method) -> Option<MemberName> {
        self.debug_info.method_name(&self.class, method)
    }

    /// The virtual method that this class declares with the same signature.
    pub fn virtual_like(&self, wanted: &MemberName) -> Option<&Method> {
        let mut methods = self.class.methods.iter();
        methods.find(|method| method.is_virtual && self.has_signature(method, wanted))
    }

    fn has_signature(&self, method: &Method, wanted: &MemberName) -> bool {
        if wanted.is_destructor() {
            return method.is_destructor();
        }

        // The bare name is a cheap first test, but tools spell conversion operators differently.
        let may_match =
            wanted.name().starts_with(&method.name) || method.name.starts_with("operator");
        may_match && self.name_of(method).is_some_and(|name| name.has_signature_of(wanted))
    }

    /// The definition of a class that this one mentions, wherever in its module that is.
    fn completed(&self, id: EntryId, reach: Reach) -> Option<Self> {
        Some(self.beside(self.debug_info.completed(id, reach)?))
    }

    fn beside(&self, class: Arc<ClassInfo>) -> Self {
        Self { debug_info: self.debug_info.clone(), class }
    }
}

/// The definition of a subobject's class, unless RTTI contradicts it.
pub(super) fn of_subobject<'a>(
    program: &Program,
    layout: &'a ClassLayout,
    index: usize,
) -> Option<&'a Definition> {
    let subobject = &layout.subobjects[index];
    let definition = subobject.definition.get_or_init(|| {
        let found = find(program, layout, index)?;
        if !has_same_bases(&subobject.class, &found.class) {
            debug!(class = ?found.class.name, "definition refused: RTTI gives other bases");
            return None;
        }
        Some(found)
    });
    definition.as_ref()
}

/// Tries the cheapest ways first.
fn find(program: &Program, layout: &ClassLayout, index: usize) -> Option<Definition> {
    let mention = mention_as_base(program, layout, index);
    if let Some((derived, id)) = mention
        && let Some(class) = derived.debug_info.class(id)
    {
        return Some(derived.beside(class));
    }

    if let Some(found) = search_by_name(program, layout, &layout.subobjects[index].class) {
        return Some(found);
    }

    if let Some((derived, id)) = mention
        && let Some(found) = derived.completed(id, program.reach)
    {
        return Some(found);
    }
    if index == 0 && layout.construction.is_none() {
        return None;
    }
    through_own_vtable(program, layout, layout.subobjects[index].class.name.as_deref()?)
}

/// The definition of a base of the layout's class, at any depth, that `derived` may only declare.
pub(super) fn of_base(
    program: &Program,
    layout: &ClassLayout,
    derived: &Definition,
    base: &BaseInfo,
) -> Option<Definition> {
    let by_name = Class { name: Some(base.name.clone()), ..Class::default() };
    derived
        .completed(base.id, program.reach)
        .or_else(|| through_own_vtable(program, layout, &base.name))
        .or_else(|| search_by_name(program, layout, &by_name))
}

/// Compilers define a class in the unit that has its vtable, and only declare it in the others.
/// The functions in that vtable lead to the unit.
fn through_own_vtable(program: &Program, derived: &ClassLayout, base: &str) -> Option<Definition> {
    if program.space.no_debug_info {
        return None;
    }
    let home = program.space.module_at(derived.prefix.vptr - 1)?;
    let own = program.layout_by_name(base, home)?;
    debug!(class = ?base, "a base has its own vtable at {:#x}", own.prefix.vptr);
    search_by_name(program, &own, own.class())
}

/// The definition of the class that has this subobject as a direct base, and its entry for the
/// base. That may be only a declaration.
fn mention_as_base<'a>(
    program: &Program,
    layout: &'a ClassLayout,
    index: usize,
) -> Option<(&'a Definition, EntryId)> {
    let (parent, _) = layout.subobjects[index].parent?;
    let position = layout.subobjects[parent].bases.iter().position(|&base| base == index)?;
    let derived = of_subobject(program, layout, parent)?;
    Some((derived, derived.class.bases.get(position)?.id))
}

/// Guards against another class of the same name, or another version of it.
fn has_same_bases(class: &Class, defined: &ClassInfo) -> bool {
    let Some(bases) = &class.bases else { return true };
    if bases.len() != defined.bases.len() {
        return false;
    }
    bases.iter().zip(&defined.bases).all(|(base, listed)| match listed.placement {
        Placement::Virtual { .. } => base.is_virtual(),
        Placement::Fixed { .. } => base.placement == listed.placement,
    })
}

/// Looks in the modules of the class's own functions, of its typeinfo and of the vtable.
fn search_by_name(program: &Program, layout: &ClassLayout, class: &Class) -> Option<Definition> {
    let space = &program.space;
    if space.no_debug_info {
        return None;
    }
    let name = class.name.as_deref()?;
    let slot_code = itanium::code_in_primary_table(program, layout);
    let functions = functions_of(name, &slot_code);

    let first_function = functions.first().map(|function| function.address);
    let homes = [first_function, class.typeinfo, Some(layout.prefix.vptr - 1)];
    let mut modules: Vec<&Module> =
        homes.into_iter().flatten().filter_map(|address| space.module_at(address)).collect();
    modules.dedup_by_key(|module| module.base());

    modules.into_iter().find_map(|module| {
        let found = search_module(program, module, name, &functions, &slot_code);
        let is_found = found.is_some();
        debug!(class = ?name, module = ?module.path(), is_found, "sought a class in debug info");
        found
    })
}

/// The member functions of a class among this code, at their run-time addresses.
fn functions_of<'a>(class_name: &str, slot_code: &'a [Arc<Code>]) -> Vec<Function<'a>> {
    let mut functions = Vec::new();
    for code in slot_code {
        for callee in &code.callees {
            if callee.thunk.is_none() && callee.name.scope() == class_name {
                functions.push(Function { address: code.address, name: &callee.name });
            }
        }
    }
    functions
}

fn search_module(
    program: &Program,
    module: &Module,
    class_name: &str,
    functions: &[Function],
    slot_code: &[Arc<Code>],
) -> Option<Definition> {
    let debug_info = program.debug_info_of(module)?;
    let range = module.range();

    let functions: Vec<Function> = functions
        .iter()
        .filter(|function| range.contains(&function.address))
        .map(|function| Function { address: module.to_file(function.address), name: function.name })
        .collect();
    let nearby: Vec<u64> = slot_code
        .iter()
        .filter(|code| range.contains(&code.address))
        .map(|code| module.to_file(code.address))
        .collect();

    let class = debug_info.find_class(class_name, &functions, &nearby, program.reach)?;
    Some(Definition { debug_info, class })
}

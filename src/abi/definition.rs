//! Matching classes with their definitions in debug info.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Base, Class, ClassLayout, MAX_ENTRIES, MAX_SUBOBJECTS, Program};
use crate::abi::itanium::mangling::member_name;
use crate::debuginfo::{self, DebugInfo, EntryId, Function, Method, Placement};
use crate::names::MemberName;

#[derive(Clone)]
pub struct Definition {
    pub debug_info: Arc<dyn DebugInfo>,
    pub class: Arc<debuginfo::ClassInfo>,
}

impl Definition {
    pub fn name_of(&self, method: &Method) -> Option<MemberName> {
        self.debug_info.method_name(&self.class, method)
    }

    /// The virtual method that this class declares with the same signature.
    pub fn virtual_like(&self, wanted: &MemberName) -> Option<&Method> {
        self.class.methods.iter().filter(|method| method.is_virtual).find(|method| {
            let may_match =
                wanted.name().starts_with(&method.name) || method.name.starts_with("operator");
            match wanted.is_destructor() {
                true => method.is_destructor(),
                false => {
                    may_match && self.name_of(method).is_some_and(|it| it.has_signature_of(wanted))
                }
            }
        })
    }
}

impl Program {
    /// The size of an object. While a derived class is built, the base is not laid out as itself.
    pub fn size(&self, layout: &ClassLayout) -> Option<u64> {
        Some(self.definition(layout, 0).filter(|_| layout.construction.is_none())?.class.size)
    }

    pub fn definition<'a>(&self, layout: &'a ClassLayout, index: usize) -> Option<&'a Definition> {
        let subobject = &layout.subobjects[index];
        let agrees = |found: &Definition| {
            let listed = found.class.bases.iter().map(|base| base.placement);
            subobject.class.bases.as_ref().is_none_or(|bases| {
                let is_same = |(base, placement): (&Base, Placement)| match placement {
                    Placement::Virtual { .. } => {
                        matches!(base.placement, Placement::Virtual { .. })
                    }
                    fixed => base.placement == fixed,
                };
                bases.len() == listed.len() && bases.iter().zip(listed).all(is_same)
            })
        };
        let find = || {
            let declared = subobject.parent.and_then(|(parent, _)| {
                let position =
                    layout.subobjects[parent].bases.iter().position(|it| *it == index)?;
                let derived = self.definition(layout, parent)?;
                Some((&derived.debug_info, derived.class.bases.get(position)?.id))
            });
            let through = |(debug_info, id): (&Arc<dyn DebugInfo>, EntryId), is_thorough: bool| {
                let class = if is_thorough {
                    debug_info.completed(id, self.reach)
                } else {
                    debug_info.class(id)
                };
                Some(Definition { debug_info: debug_info.clone(), class: class? })
            };
            (declared.and_then(|it| through(it, false)))
                .or_else(|| self.search(layout, &subobject.class))
                .or_else(|| declared.and_then(|it| through(it, true)))
                .filter(agrees)
        };
        subobject.definition.get_or_init(find).as_ref()
    }

    /// Looks in the modules of the class's own functions, of its typeinfo and of the vtable.
    fn search(&self, layout: &ClassLayout, class: &Class) -> Option<Definition> {
        let name = class.name.as_deref().filter(|_| !self.space.no_debug_info)?;
        let (space, format) = (&self.space, layout.prefix.format);
        let slots = (0..MAX_ENTRIES as i64)
            .map_while(|at| format.address(space, layout.prefix.vptr, at).ok());
        let in_group =
            layout.prefix.symbol.as_ref().map_or(u64::MAX, |it| it.range.end - layout.prefix.vptr);
        let slots =
            slots.take((in_group / format.entry_size(space)) as usize).filter(|it| *it != 0);
        let codes: Vec<_> =
            slots.take_while(|it| space.is_code(*it)).map(|it| self.code_at(it)).collect();
        let own = || {
            let callees =
                codes.iter().flat_map(|code| code.callees.iter().map(|it| (code.address, it)));
            callees.filter(|(_, it)| it.thunk.is_none() && it.name.scope() == name)
        };
        let homes = own()
            .map(|(address, _)| address)
            .take(1)
            .chain(class.typeinfo)
            .chain([layout.prefix.vptr - 1]);
        let mut modules: Vec<_> = homes.filter_map(|address| space.module_at(address)).collect();
        modules.dedup_by_key(|module| module.base());
        modules.into_iter().find_map(|module| {
            let debug_info = self.debug_info_of(module)?;
            let here =
                |address: u64| module.range().contains(&address).then(|| module.to_file(address));
            let functions =
                own().filter_map(|(at, it)| Some(Function { address: here(at)?, name: &it.name }));
            let nearby: Vec<_> = codes.iter().filter_map(|code| here(code.address)).collect();
            let class =
                debug_info.find_class(name, &functions.collect::<Vec<_>>(), &nearby, self.reach)?;
            Some(Definition { debug_info, class })
        })
    }

    /// The hierarchy of a class that has no RTTI.
    pub(super) fn class_from_debug_info(&self, layout: &ClassLayout) -> Option<Arc<Class>> {
        let (own, definition) = (layout.class(), self.definition(layout, 0)?);
        let bases = self.bases_from_debug_info(definition, &mut HashMap::new(), 0);
        let (name, mangled) = (own.name.clone(), own.mangled.clone());
        Some(Arc::new(Class { name, mangled, typeinfo: own.typeinfo, bases }))
    }

    fn bases_from_debug_info(
        &self,
        derived: &Definition,
        known: &mut HashMap<String, Arc<Class>>,
        depth: usize,
    ) -> Option<Vec<Base>> {
        if depth > 256 || known.len() > MAX_SUBOBJECTS {
            return None;
        }
        let debug_info = &derived.debug_info;
        let mut bases = Vec::new();
        for base in &derived.class.bases {
            let class = known.get(&base.name).cloned().unwrap_or_else(|| {
                let found = debug_info.completed(base.id, self.reach);
                let found = found.map(|class| Definition { debug_info: debug_info.clone(), class });
                // Symbols are matched against this name, so it takes their spelling.
                let methods = found.iter().flat_map(|it| &it.class.methods);
                let member = methods
                    .filter_map(|method| debug_info.linkage_name(method))
                    .find_map(|it| member_name(&it));
                Arc::new(Class {
                    name: Some(member.map_or(base.name.clone(), |it| it.scope().to_owned())),
                    bases: found.and_then(|it| self.bases_from_debug_info(&it, known, depth + 1)),
                    ..Class::default()
                })
            });
            known.insert(base.name.clone(), class.clone());
            bases.push(Base { class, placement: base.placement });
        }
        Some(bases)
    }
}

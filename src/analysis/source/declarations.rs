//! What the source says that a pointer points at.
//!
//! Debug info tells where each variable is, and the symbolic machine what is there. A pointer that
//! no variable holds has the type of the member that it was loaded from, of the argument that a
//! caller passed, or of the function that returned it.

use std::cell::Cell;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::abi::{Definition, Program};
use crate::analysis::describe;
use crate::analysis::members::{field_at, with_bases};
use crate::cpu::{Moment, Source, Traced, Value};
use crate::debuginfo::{BaseInfo, DebugInfo, EntryId, Home, Local, Shape};
use crate::image::Module;
use crate::runtime::library::{is_runtime_file, is_standard_class};

/// How many values are looked at for one pointer.
const MAX_STEPS: usize = 48;
/// How many members within members are followed. In damaged debug info a class can hold itself.
const MAX_DEPTH: usize = 24;

/// A place in an object of some type.
#[derive(Clone)]
pub struct Pointee {
    pub debug_info: Arc<dyn DebugInfo>,
    of_type: EntryId,
    offset: u64,
    /// False in code that several functions share, since debug info describes only one of them.
    pub is_sure: bool,
}

/// What lies around a place, and at it.
#[derive(Default)]
pub struct Surroundings {
    /// Outermost first, each with the offset of the place in it.
    pub classes: Vec<(Definition, u64)>,
    /// The innermost one is only declared, and so is not among them.
    pub declared: Option<(EntryId, u64)>,
    /// The members that lead to it, without the standard library's own.
    pub members: Vec<String>,
    /// Set if a pointer is there: the type that it points at.
    pub pointer_to: Option<EntryId>,
}

impl Surroundings {
    /// Those of the classes and their bases, the outermost first. None unless all are known.
    fn class_names(&self, program: &Program) -> Vec<String> {
        let parts: Vec<_> =
            self.classes.iter().flat_map(|(class, _)| with_bases(program, class)).collect();
        let is_known = |base: &BaseInfo| parts.iter().any(|(part, _)| part.class.name == base.name);
        let mut bases = parts.iter().flat_map(|(part, _)| &part.class.bases);
        if self.declared.is_some() || !bases.all(is_known) {
            return Vec::new();
        }
        parts.iter().map(|(part, _)| part.class.name.clone()).collect()
    }
}

impl Pointee {
    pub fn within(debug_info: &Arc<dyn DebugInfo>, of_type: EntryId, offset: u64) -> Self {
        Self { debug_info: Arc::clone(debug_info), of_type, offset, is_sure: true }
    }

    pub fn further(&self, distance: i64) -> Option<Self> {
        Some(Self { offset: self.offset.checked_add_signed(distance)?, ..self.clone() })
    }

    pub fn surroundings(&self, program: &Program) -> Surroundings {
        let mut found = Surroundings::default();
        let (mut of_type, mut offset) = (self.of_type, self.offset);
        for _ in 0..MAX_DEPTH {
            let class = match self.debug_info.shape(of_type) {
                Shape::Class(class) => class,
                Shape::Array { element, element_size } if element_size > 0 => {
                    (of_type, offset) = (element, offset % element_size);
                    continue;
                }
                Shape::Pointer(pointee) if offset == 0 => {
                    found.pointer_to = Some(pointee);
                    break;
                }
                _ => break,
            };
            let Some(defined) = self.debug_info.completed(class, program.reach) else {
                found.declared = Some((class, offset));
                break;
            };
            if offset >= defined.size || defined.is_union {
                break;
            }

            let class = Definition { debug_info: Arc::clone(&self.debug_info), class: defined };
            let field = field_at(program, &class, offset);
            found.classes.push((class, offset));
            let Some(field) = field else { break };
            let Some(member_type) = field.member.of_type else { break };
            (of_type, offset) = (member_type, offset - field.byte_offset());
            if !found.classes.iter().any(|(outer, _)| is_standard_class(&outer.class.name)) {
                found.members.extend(field.member.name);
            }
        }
        found
    }

    /// What the pointer at this place points at, once `added` is added to it.
    fn followed(&self, program: &Program, added: i64) -> Option<Self> {
        let of_type = self.surroundings(program).pointer_to?;
        Some(Self { of_type, offset: u64::try_from(added).ok()?, ..self.clone() })
    }
}

/// Each declaration that tells, the nearest first. One that contradicts the nearest is left out: a
/// cast lies between the two, or its variable's place has been given to another.
pub fn pointees(program: &Program, pointer: &Traced) -> Vec<Pointee> {
    let mut found = Search { program, steps_left: Cell::new(MAX_STEPS) }.pointees(pointer);
    let mut seen = FxHashSet::default();
    found.retain(|pointee| seen.insert((pointee.of_type, pointee.offset)));
    if found.len() < 2 {
        return found;
    }

    let mut nearest: Option<Vec<String>> = None;
    found.retain(|pointee| {
        let classes = pointee.surroundings(program).class_names(program);
        let Some(outermost) = classes.first() else { return true };
        let nearest = nearest.get_or_insert_with(|| classes.clone());
        nearest.contains(outermost) || classes.contains(&nearest[0])
    });
    found
}

/// The debug info of some code. The runtime's own is large, and knows none of the program's types.
pub fn debug_info_at(program: &Program, address: u64) -> Option<(&Module, Arc<dyn DebugInfo>)> {
    let module =
        program.space.module_at(address).filter(|module| !is_runtime_file(&module.name()))?;
    Some((module, program.debug_info_of(module)?))
}

struct Search<'a> {
    program: &'a Program,
    steps_left: Cell<usize>,
}

impl Search<'_> {
    fn pointees(&self, pointer: &Traced) -> Vec<Pointee> {
        let Some(steps_left) = self.steps_left.get().checked_sub(1) else { return Vec::new() };
        self.steps_left.set(steps_left);

        // Every element of an array has the same type.
        let pointer = &pointer.without_index();
        let mut found = self.by_locals(pointer);
        if pointer.is_in_frame() {
            // Only its own function knows what is there now.
            return found;
        }
        found.extend(self.by_terms(pointer));
        for source in pointer.sources() {
            match source {
                Source::Copied(copy) => found.extend(self.pointees(&copy)),
                Source::Perhaps(copy)
                    if copy.number().is_ok() && copy.number() == pointer.number() =>
                {
                    found.extend(self.pointees(&copy));
                }
                Source::Perhaps(_) => {}
                Source::Loaded(load) => {
                    let places = self.pointees(&load.place).into_iter();
                    found.extend(
                        places.filter_map(|place| place.followed(self.program, load.added)),
                    );
                }
                Source::Returned { function, added } => {
                    found.extend(self.by_result(function, added))
                }
            }
        }
        if found.is_empty() {
            found.extend(self.by_global(pointer));
        }
        found
    }

    /// A variable may hold the value only for a while, so its birth is looked at too.
    fn by_locals(&self, pointer: &Traced) -> Vec<Pointee> {
        let Traced { activation, value, .. } = pointer;
        let function = &activation.function;
        let Some((module, debug_info)) = debug_info_at(self.program, activation.at) else {
            return Vec::new();
        };
        if value.as_constant().is_some() {
            return Vec::new();
        }
        let space = &self.program.space;
        let is_folded = !space.symbols_at(function.start()).is_empty()
            && describe::sole_name(space, function.start()).is_none();

        let mut found = Vec::new();
        for at in [activation.at].into_iter().chain(function.birth_of(*value)) {
            let Some(moment) = function.moment(at) else { continue };
            for local in debug_info.locals(module.to_file(at)) {
                let whole = Pointee {
                    debug_info: Arc::clone(&debug_info),
                    of_type: local.of_type,
                    offset: 0,
                    is_sure: !is_folded,
                };
                found.extend(self.by_local(&moment, &local, &whole, *value));
            }
        }
        found
    }

    /// `whole` is the start of the variable itself.
    fn by_local(
        &self,
        moment: &Moment,
        local: &Local,
        whole: &Pointee,
        pointer: Value,
    ) -> Option<Pointee> {
        let holding = |held: Value| whole.followed(self.program, pointer.past(held)?);
        let start = match local.home {
            Home::Value { register, offset } => {
                return holding(moment.register(register)?.plus(offset));
            }
            Home::EntryValue { register, offset } => {
                return holding(moment.on_entry(register)?.plus(offset));
            }
            Home::AtRegister { register, offset } => moment.register(register)?.plus(offset),
            Home::AtFrame { offset } => moment.frame_address()?.plus(offset),
        };

        let within = |place: Value| {
            let inside = whole.further(place.past(start)?)?;
            let size = whole.debug_info.size_of(local.of_type, self.program.reach)?;
            (inside.offset < size).then_some(inside)
        };
        within(pointer).or_else(|| {
            moment.words().find_map(|(place, content)| {
                let added = pointer.past(content)?;
                within(place)?.followed(self.program, added)
            })
        })
    }

    /// A pointer to a member adds an adjustment to the object's address.
    fn by_terms(&self, pointer: &Traced) -> Vec<Pointee> {
        let (true, Ok(total)) = (pointer.value.is_sum(), pointer.number()) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for (term, number) in pointer.terms(total) {
            let distance = total.wrapping_sub(number) as i64;
            found.extend(self.pointees(&term).iter().filter_map(|start| start.further(distance)));
        }
        found
    }

    fn by_result(&self, function: u64, added: i64) -> Option<Pointee> {
        let (module, debug_info) = debug_info_at(self.program, function)?;
        let of_type = debug_info.result_type(module.to_file(function))?;
        let is_sure = describe::sole_name(&self.program.space, function).is_some();
        Pointee { debug_info, of_type, offset: 0, is_sure }.followed(self.program, added)
    }

    fn by_global(&self, pointer: &Traced) -> Option<Pointee> {
        let address = pointer.number().ok()?;
        let (module, debug_info) = debug_info_at(self.program, address)?;
        // Without a symbol it is no variable, but a constant or a word of the GOT.
        module.symbols_containing(address).first()?;

        let user = pointer.activation.at;
        let nearby = Vec::from_iter(module.range().contains(&user).then(|| module.to_file(user)));
        let variable =
            debug_info.variable_at(module.to_file(address), &nearby, self.program.reach)?;
        let offset = module.to_file(address) - variable.start;
        Some(Pointee { debug_info, of_type: variable.of_type?, offset, is_sure: true })
    }
}

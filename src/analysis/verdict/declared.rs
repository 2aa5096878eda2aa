//! What debug info declares at an object's address: in a global, or in an object around it.
//!
//! A vptr tells only what was last written. The declaration tells what ought to be there.

use std::ops::Range;

use crate::abi::{Definition, Program};
use crate::analysis::members::{Field, definition, fields_of_class, has_vptr, with_bases};
use crate::debuginfo::Placement;
use crate::image::Module;
use crate::memory::instance::{Instance, holder_of};
use crate::names::spelling::may_be_same;
use crate::runtime::wrapper::{
    ALTERNATIVES, ENGAGED_FLAG, FIRST_ALTERNATIVE, INDEX, MAX_ALTERNATIVES, OTHER_ALTERNATIVES,
    Wrapper,
};

/// How many members within members are followed. In damaged debug info a class can hold itself.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Declared {
    /// A variable or member of the object's own class.
    Itself,
    /// One of this class, which has the object's class as a base.
    Derived(String),
    /// The payload of an optional or variant that holds no such object now.
    EmptyPayload { wrapper: String, start: u64 },
    /// A number or pointer that is too small for the object, in the one that starts its heap block.
    Scalar { holder: String, member: String },
    /// Nothing, or storage that may hold anything.
    Unknown,
}

/// A class, and where one of its objects starts.
struct Place {
    class: Definition,
    start: u64,
}

/// What one level of a declaration leads to.
enum Step {
    Into(Place),
    /// The payload of the wrapper that was last entered is empty.
    Empty,
    Lost,
}

pub(super) fn at(
    program: &Program,
    object: &Instance,
    heap_block: Option<&Range<u64>>,
) -> Declared {
    let walk = Walk { program, object };
    if let Some(variable) = walk.variable() {
        return walk.down_from(variable);
    }
    let Some(holder) = holder_of(program, object, heap_block) else { return Declared::Unknown };
    let Some(class) = program.definition(&holder.layout, 0) else { return Declared::Unknown };
    let place = Place { class: class.clone(), start: holder.top };

    // Elsewhere the holder's own vptr may be the stale one. `free` overwrites a block's first word.
    if heap_block.is_some_and(|block| block.start == holder.top)
        && let Some(member) = walk.scalar_in(&place)
    {
        return Declared::Scalar { holder: holder.label(), member };
    }
    walk.down_from(place)
}

/// The offsets at which a class has the object's class as a base, virtual bases aside.
pub(super) fn base_offsets(program: &Program, class: &Definition, object: &Instance) -> Vec<u64> {
    let Some(name) = &object.layout.class().name else { return Vec::new() };
    let bases = with_bases(program, class).into_iter().skip(1);
    bases
        .filter(|(base, _)| may_be_same(&base.class.name, name) && has_vptr(program, base))
        .map(|(_, offset)| offset)
        .collect()
}

/// A walk down through declarations, towards one object.
struct Walk<'a> {
    program: &'a Program,
    object: &'a Instance,
}

impl Walk<'_> {
    /// The global that holds the object, or its element that does.
    fn variable(&self) -> Option<Place> {
        let module = self.program.space.module_at(self.object.top)?;
        let debug_info = self.program.debug_info_of(module)?;
        let address = module.to_file(self.object.top);
        let variable =
            debug_info.variable_at(address, &self.code_in(module), self.program.reach)?;
        let class = debug_info.completed(variable.class?, self.program.reach)?;
        let start = self.element_start(module.to_runtime(variable.start), variable.element_size);
        Some(Place { class: Definition { debug_info, class }, start })
    }

    /// The object's functions in a module, as file addresses. Its variable is often in their unit.
    fn code_in(&self, module: &Module) -> Vec<u64> {
        let group = self.program.group(&self.object.layout);
        let code = group.tables.iter().flat_map(|table| &table.slots).map(|slot| slot.address);
        let own = code.filter(|address| module.range().contains(address));
        own.map(|address| module.to_file(address)).collect()
    }

    fn element_start(&self, start: u64, element_size: Option<u64>) -> u64 {
        let offset = self.object.top.wrapping_sub(start);
        match element_size.and_then(|size| offset.checked_rem(size)) {
            Some(within_element) => self.object.top - within_element,
            None => start,
        }
    }

    fn offset_in(&self, place: &Place) -> u64 {
        self.object.top.wrapping_sub(place.start)
    }

    fn down_from(&self, mut place: Place) -> Declared {
        let mut wrapper: Option<String> = None;
        for _ in 0..MAX_DEPTH {
            if let Some(declared) = self.as_class_or_base(&place) {
                return declared;
            }
            if Wrapper::of_class(&place.class.class.name).is_some() {
                wrapper = Some(place.class.class.name.clone());
            }
            place = match (self.step(&place, wrapper.is_some()), &wrapper) {
                (Step::Into(inner), _) => inner,
                (Step::Empty, Some(wrapper)) => {
                    return Declared::EmptyPayload { wrapper: wrapper.clone(), start: place.start };
                }
                (Step::Empty | Step::Lost, _) => break,
            };
        }
        Declared::Unknown
    }

    fn as_class_or_base(&self, place: &Place) -> Option<Declared> {
        let name = self.object.layout.class().name.as_deref()?;
        let declared = &place.class.class.name;
        let offset = self.offset_in(place);
        if offset == 0 && may_be_same(declared, name) {
            return Some(Declared::Itself);
        }
        let is_base = base_offsets(self.program, &place.class, self.object).contains(&offset)
            || (offset == 0 && self.has_virtual_base(&place.class, name));
        is_base.then(|| Declared::Derived(declared.clone()))
    }

    fn has_virtual_base(&self, class: &Definition, name: &str) -> bool {
        with_bases(self.program, class).iter().any(|(part, _)| {
            part.class.bases.iter().any(|base| {
                matches!(base.placement, Placement::Virtual { .. }) && may_be_same(&base.name, name)
            })
        })
    }

    fn step(&self, place: &Place, is_in_wrapper: bool) -> Step {
        let fields: Vec<Field> = fields_of_class(self.program, &place.class).collect();
        if is_in_wrapper {
            if let Some(index) = named(&fields, &INDEX) {
                return self.held_alternative(place, &fields, index).unwrap_or(Step::Lost);
            }
            if let Some(flag) = named(&fields, &ENGAGED_FLAG)
                && self.offset_in(place) < flag.byte_offset()
                && self.value_of(place, flag) == Some(0)
            {
                return Step::Empty;
            }
        } else if place.class.class.is_union {
            return Step::Lost;
        }

        // An optional's union has only one member with room for a vptr.
        let mut roomy = fields.iter().filter(|field| self.has_room_for_vptr(place, field));
        match (roomy.next(), roomy.next()) {
            (Some(field), None) => self.enter_field(place, field),
            _ => Step::Lost,
        }
    }

    fn has_room_for_vptr(&self, place: &Place, field: &Field) -> bool {
        let Some(offset) = self.offset_in(place).checked_sub(field.byte_offset()) else {
            return false;
        };
        let end = offset.saturating_add(self.program.space.arch().word);
        byte_size(field).is_none_or(|size| end <= size)
    }

    fn enter_field(&self, place: &Place, field: &Field) -> Step {
        let Some(class) = field.class.clone() else { return Step::Lost };
        let start = place.start.wrapping_add(field.byte_offset());
        Step::Into(Place { class, start: self.element_start(start, field.member.element_size) })
    }

    /// The alternative that a variant holds. `None` if its description or index cannot be followed.
    fn held_alternative(&self, place: &Place, fields: &[Field], index: &Field) -> Option<Step> {
        let storage = named(fields, &ALTERNATIVES)?;
        let position = self.value_of(place, index)?;
        // An exception has left it without a value.
        if position == -1 {
            return Some(Step::Empty);
        }

        let mut union = storage.class.clone()?;
        let position = u64::try_from(position).ok().filter(|index| *index < MAX_ALTERNATIVES)?;
        for _ in 0..position {
            let members = union.debug_info.members(&union.class, self.program.reach);
            let rest = members.iter().find(|member| is_any(&member.name, &OTHER_ALTERNATIVES))?;
            union = definition(self.program, &union, rest.class?)?;
        }

        let alternatives: Vec<Field> = fields_of_class(self.program, &union).collect();
        let held = named(&alternatives, &FIRST_ALTERNATIVE)?;
        let place = Place { class: union, start: place.start.wrapping_add(storage.byte_offset()) };
        if self.has_room_for_vptr(&place, held) {
            Some(self.enter_field(&place, held))
        } else {
            Some(Step::Empty)
        }
    }

    /// A flag or an index. One that cannot be read shows nothing.
    fn value_of(&self, place: &Place, field: &Field) -> Option<i64> {
        let size = byte_size(field).filter(|size| (1..=size_of::<u64>() as u64).contains(size))?;
        self.program.space.signed(place.start.wrapping_add(field.byte_offset()), size).ok()
    }

    /// The name of a plain member that the object would overrun. An array may be meant as storage.
    fn scalar_in(&self, place: &Place) -> Option<String> {
        let object_size = self.program.size(&self.object.layout)?;
        let field = fields_of_class(self.program, &place.class)
            .find(|field| field.byte_offset() == self.offset_in(place))?;
        let is_scalar = field.class.is_none() && field.member.element_size.is_none();
        if is_scalar && byte_size(&field)? < object_size { field.member.name } else { None }
    }
}

fn byte_size(field: &Field) -> Option<u64> {
    Some(field.member.bit_size? / u64::from(u8::BITS))
}

fn named<'a>(fields: &'a [Field], names: &[&str]) -> Option<&'a Field> {
    fields.iter().find(|field| is_any(&field.member.name, names))
}

fn is_any(name: &Option<String>, names: &[&str]) -> bool {
    name.as_deref().is_some_and(|name| names.contains(&name))
}

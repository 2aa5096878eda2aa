//! The data members of an object, from debug info.

use std::sync::Arc;

use crate::abi::{ClassLayout, Definition, MAX_SUBOBJECTS, Program};
use crate::debuginfo::{BaseInfo, EntryId, Member, Placement};
use crate::runtime::library::{is_standard_class, is_vector};

/// How many members within members are followed. In damaged debug info a class can hold itself.
const MAX_DEPTH: usize = 16;

const BITS_PER_BYTE: u64 = 8;

/// A member of one of an object's subobjects.
pub struct Field {
    pub subobject: usize,
    /// From the start of the complete object.
    pub bit_offset: u64,
    pub member: Member,
    /// The member's class, or that of its elements.
    pub class: Option<Definition>,
}

impl Field {
    /// The byte of the complete object in which it starts.
    pub fn byte_offset(&self) -> u64 {
        self.bit_offset / BITS_PER_BYTE
    }

    /// Whether it holds the first bit of this byte. If its size is unknown, only its start counts.
    fn covers(&self, offset: u64) -> bool {
        let Some(bit) = offset.saturating_mul(BITS_PER_BYTE).checked_sub(self.bit_offset) else {
            return false;
        };
        bit < self.member.bit_size.unwrap_or(1)
    }

    /// An empty class has a size of 1, but may share its byte with another member.
    fn may_be_empty(&self) -> bool {
        self.class.as_ref().is_some_and(|definition| definition.class.size <= 1)
    }
}

/// The definition of a class that `holder` refers to.
pub fn definition(program: &Program, holder: &Definition, id: EntryId) -> Option<Definition> {
    let class = holder.debug_info.completed(id, program.reach)?;
    Some(Definition { debug_info: Arc::clone(&holder.debug_info), class })
}

/// The members that `holder` itself declares, if it lies `offset` bytes into an object.
fn own_fields(program: &Program, holder: &Definition, subobject: usize, offset: u64) -> Vec<Field> {
    let start = offset.wrapping_mul(BITS_PER_BYTE);
    let mut fields = Vec::new();
    for member in holder.debug_info.members(&holder.class, program.reach) {
        let bit_offset = start.wrapping_add(member.bit_offset);
        let class = member.class.and_then(|id| definition(program, holder, id));
        fields.push(Field { subobject, bit_offset, member, class });
    }
    fields
}

/// The members of every subobject whose class is described.
pub fn fields(program: &Program, layout: &ClassLayout) -> Vec<Field> {
    let mut fields = Vec::new();
    for (index, subobject) in layout.subobjects.iter().enumerate() {
        // While a base is being built, its virtual bases can lie before it.
        let Ok(offset) = u64::try_from(subobject.offset) else { continue };
        if let Some(holder) = program.definition(layout, index) {
            fields.extend(own_fields(program, holder, index, offset));
        }
    }
    fields
}

/// The members of a class and of its non-virtual bases. Each base's are read only when reached.
pub fn fields_of_class(program: &Program, class: &Definition) -> impl Iterator<Item = Field> {
    let parts = with_bases(program, class).into_iter();
    parts.flat_map(|(part, offset)| own_fields(program, &part, 0, offset))
}

/// The class and its non-virtual bases, each with its offset.
pub fn with_bases(program: &Program, class: &Definition) -> Vec<(Definition, u64)> {
    let mut parts = vec![(class.clone(), 0_u64)];
    for next in 0..MAX_SUBOBJECTS {
        let Some((derived, derived_offset)) = parts.get(next).cloned() else { break };
        for base in &derived.class.bases {
            if let Placement::Fixed { offset } = base.placement
                && let Some(found) = definition(program, &derived, base.id)
            {
                parts.push((found, derived_offset.wrapping_add_signed(offset)));
            }
        }
    }
    parts
}

/// Whether a class starts with a vptr.
pub fn has_vptr(program: &Program, class: &Definition) -> bool {
    let is_virtual = |base: &BaseInfo| matches!(base.placement, Placement::Virtual { .. });
    with_bases(program, class).iter().any(|(part, _)| {
        // The base that has the vptr may be only declared.
        part.class.declares_vptr
            || part.class.bases.iter().any(is_virtual)
            || part.class.methods.iter().any(|method| method.is_virtual)
    })
}

/// The way from an object to one of its members.
pub struct MemberPath {
    /// Such as `queue.items[2]`.
    pub path: String,
    /// A member that has a vptr starts exactly here.
    pub starts_polymorphic: bool,
}

/// The member that holds a byte, or the element that does if the member is an array.
struct Step {
    /// Such as `items[2]`. Empty for an anonymous union.
    name: String,
    class: Option<Definition>,
    /// Of the byte, within the member or element.
    offset: u64,
}

fn step_to(fields: Vec<Field>, offset: u64) -> Option<Step> {
    let field = covering(fields, offset)?;

    let mut offset = offset - field.byte_offset();
    let mut name = field.member.name.unwrap_or_default();
    if let Some(element_size) = field.member.element_size
        && element_size > 0
    {
        name += &format!("[{}]", offset / element_size);
        offset %= element_size;
    }
    Some(Step { name, class: field.class, offset })
}

/// The member at an offset. The standard library's own members are left out of the path.
pub fn member_at(program: &Program, layout: &ClassLayout, mut offset: u64) -> Option<MemberPath> {
    let mut names = Vec::new();
    let mut starts_polymorphic = false;
    let mut is_in_standard_class = false;

    let mut candidates = fields(program, layout);
    for _ in 0..MAX_DEPTH {
        let Some(step) = step_to(candidates, offset) else { break };
        if !step.name.is_empty() && !is_in_standard_class {
            names.push(step.name);
        }

        let Some(inner) = step.class else { break };
        offset = step.offset;
        is_in_standard_class |= is_standard_class(&inner.class.name);
        starts_polymorphic |= offset == 0 && has_vptr(program, &inner);
        candidates = fields_of_class(program, &inner).collect();
    }

    if names.is_empty() {
        return None;
    }
    Some(MemberPath { path: names.join("."), starts_polymorphic })
}

/// Whether a `std::vector` starts at an offset.
pub fn is_vector_at(program: &Program, layout: &ClassLayout, mut offset: u64) -> bool {
    let mut candidates = fields(program, layout);
    for _ in 0..MAX_DEPTH {
        let Some(Step { class: Some(inner), offset: within, .. }) = step_to(candidates, offset)
        else {
            break;
        };
        if is_vector(&inner.class.name) {
            return within == 0;
        }
        offset = within;
        candidates = fields_of_class(program, &inner).collect();
    }
    false
}

/// The member of a class, or of one of its non-virtual bases, that holds a byte.
pub fn field_at(program: &Program, class: &Definition, offset: u64) -> Option<Field> {
    covering(fields_of_class(program, class), offset)
}

fn covering(fields: impl IntoIterator<Item = Field>, offset: u64) -> Option<Field> {
    fields.into_iter().filter(|field| field.covers(offset)).min_by_key(Field::may_be_empty)
}

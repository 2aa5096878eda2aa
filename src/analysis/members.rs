//! The data members of an object, from debug info.

use std::sync::Arc;

use crate::abi::{ClassLayout, Definition, Program};
use crate::debuginfo::{Member, Placement};
use crate::runtime::library::is_standard_class;

const MAX_DEPTH: usize = 16;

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
    fn covers(&self, offset: u64) -> bool {
        offset
            .saturating_mul(8)
            .checked_sub(self.bit_offset)
            .is_some_and(|bit| bit < self.member.bit_size.unwrap_or(1))
    }
}

fn definition(
    program: &Program,
    holder: &Definition,
    id: crate::debuginfo::EntryId,
) -> Option<Definition> {
    Some(Definition {
        debug_info: Arc::clone(&holder.debug_info),
        class: holder.debug_info.completed(id, program.reach)?,
    })
}

fn own_fields(program: &Program, holder: &Definition, subobject: usize, offset: u64) -> Vec<Field> {
    let field = |member: Member| Field {
        subobject,
        bit_offset: offset.wrapping_mul(8).wrapping_add(member.bit_offset),
        class: member.class.and_then(|id| definition(program, holder, id)),
        member,
    };
    holder.debug_info.members(&holder.class, program.reach).into_iter().map(field).collect()
}

/// The members of every subobject whose class is described.
pub fn fields(program: &Program, layout: &ClassLayout) -> Vec<Field> {
    let of_subobject = |index: usize| {
        let offset = u64::try_from(layout.subobjects[index].offset).ok()?;
        Some(own_fields(program, program.definition(layout, index)?, index, offset))
    };
    (0..layout.subobjects.len()).filter_map(of_subobject).flatten().collect()
}

/// The class and its non-virtual bases, each with its offset.
pub fn with_bases(program: &Program, class: &Definition) -> Vec<(Definition, u64)> {
    let (mut all, mut next) = (vec![(class.clone(), 0u64)], 0);
    while let Some((derived, offset)) =
        all.get(next).filter(|_| next < crate::abi::MAX_SUBOBJECTS).cloned()
    {
        all.extend(derived.class.bases.iter().filter_map(|base| match base.placement {
            Placement::Fixed { offset: more } => {
                Some((definition(program, &derived, base.id)?, offset.wrapping_add_signed(more)))
            }
            Placement::Virtual { .. } => None,
        }));
        next += 1;
    }
    all
}

/// Whether a class starts with a vptr.
pub fn has_vptr(program: &Program, class: &Definition) -> bool {
    with_bases(program, class).iter().any(|(part, _)| {
        part.class.declares_vptr
            || part.class.bases.iter().any(|it| matches!(it.placement, Placement::Virtual { .. }))
    })
}

pub struct MemberPath {
    /// Such as `queue.items[2]`.
    pub path: String,
    /// A member that has a vptr starts exactly here.
    pub starts_polymorphic: bool,
}

/// The member at an offset. The standard library's own members are left out of the path.
pub fn member_at(program: &Program, layout: &ClassLayout, offset: u64) -> Option<MemberPath> {
    let (mut fields, mut offset) = (fields(program, layout), offset);
    let (mut parts, mut starts_polymorphic, mut is_private) = (Vec::new(), false, false);
    for _ in 0..MAX_DEPTH {
        let is_empty = |it: &Field| it.class.as_ref().is_some_and(|it| it.class.size <= 1);
        let Some(field) = fields.into_iter().filter(|it| it.covers(offset)).min_by_key(is_empty)
        else {
            break;
        };
        offset -= field.bit_offset / 8;
        let mut name = field.member.name.clone().unwrap_or_default();
        let element = field.member.element_size.filter(|size| *size > 0);
        if let Some(size) = element {
            name += &format!("[{}]", offset / size);
            offset %= size;
        }
        parts.extend(Some(name).filter(|name| !name.is_empty() && !is_private));
        let Some(class) = field.class else { break };
        is_private |= is_standard_class(&class.class.name);
        starts_polymorphic |= offset == 0 && has_vptr(program, &class);
        fields = with_bases(program, &class)
            .iter()
            .flat_map(|(part, at)| own_fields(program, part, 0, *at))
            .collect();
    }
    (!parts.is_empty()).then(|| MemberPath { path: parts.join("."), starts_polymorphic })
}

/// The class that the pointer at an offset points to, also inside a smart pointer.
pub fn pointee_at(
    program: &Program,
    class: &Definition,
    offset: u64,
    depth: usize,
) -> Option<Definition> {
    let parts = with_bases(program, class);
    let fields = parts.iter().flat_map(|(part, at)| own_fields(program, part, 0, *at));
    fields.filter(|field| field.covers(offset) && depth < MAX_DEPTH).find_map(|field| {
        match (&field.class, &field.member.pointee) {
            (Some(inner), _) => {
                pointee_at(program, inner, offset - field.bit_offset / 8, depth + 1)
            }
            (None, pointee) => definition(program, class, (*pointee)?),
        }
    })
}

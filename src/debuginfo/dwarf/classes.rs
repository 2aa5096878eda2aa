//! Reading a class's bases, methods and members.

use std::sync::Arc;

use gimli::{AttributeValue, Operation};

use super::outline::is_class;
use super::{BaseInfo, ClassInfo, Member, Method, Placement};
use super::{Die, Dwarf, Location, Reach};
use crate::locked;
use crate::names::MemberName;

impl Dwarf {
    /// `None` for a mere declaration.
    pub(super) fn class(&self, die: &Die) -> Option<Arc<ClassInfo>> {
        let die = self.reference(die, gimli::DW_AT_signature).unwrap_or_else(|| die.clone());
        if let Some(known) = locked(&self.classes).get(&die) {
            return known.clone();
        }
        let class = self.read_class(&die).map(Arc::new);
        locked(&self.classes).entry(die).or_insert(class).clone()
    }

    fn read_class(&self, die: &Die) -> Option<ClassInfo> {
        if !is_class(die.tag()) || die.has(gimli::DW_AT_declaration) {
            return None;
        }
        let bases = die.children(gimli::DW_TAG_inheritance);
        let methods = die.children(gimli::DW_TAG_subprogram);
        Some(ClassInfo {
            name: self.qualified_name(die),
            size: die.number(gimli::DW_AT_byte_size)?,
            bases: bases.iter().map(|base| self.base(die, base)).collect::<Option<_>>()?,
            declares_vptr: die.children(gimli::DW_TAG_member).iter().any(is_vptr),
            methods: methods.into_iter().filter_map(|it| self.method(die, it)).collect(),
            id: self.id(die),
        })
    }

    /// What a bare declaration tells. g++ lists the virtual functions that are not pure in one.
    pub(super) fn declared_class(&self, die: &Die) -> ClassInfo {
        let methods = die
            .children(gimli::DW_TAG_subprogram)
            .into_iter()
            .filter_map(|it| self.method(die, it));
        let mut methods: Vec<_> = methods.collect();
        methods.sort_by_key(|it| {
            [gimli::DW_AT_decl_line, gimli::DW_AT_decl_column]
                .map(|name| self.die(it.id).number(name))
        });
        ClassInfo {
            id: self.id(die),
            name: self.qualified_name(die),
            size: 0,
            bases: Vec::new(),
            declares_vptr: false,
            methods,
        }
    }

    fn base(&self, derived: &Die, base: &Die) -> Option<BaseInfo> {
        let die = self.underlying(&self.reference(base, gimli::DW_AT_type)?)?;
        let at =
            i64::try_from(constant(base, gimli::DW_AT_data_member_location).unwrap_or(0)).ok()?;
        // A virtual base's expression loads the vptr and subtracts a constant from it.
        let placement = match is_virtual(base) {
            true => Placement::Virtual { stored_at: -at },
            false => Placement::Fixed { offset: at },
        };
        let is_public = is_public(derived, base);
        Some(BaseInfo { name: self.qualified_name(&die), id: self.id(&die), placement, is_public })
    }

    pub(super) fn members(&self, class: &ClassInfo, reach: Reach) -> Vec<Member> {
        let is_field = |die: &Die| !die.has(gimli::DW_AT_declaration) && !is_vptr(die);
        let fields = self.die(class.id).children(gimli::DW_TAG_member).into_iter().filter(is_field);
        fields.filter_map(|field| self.member(&field, reach)).collect()
    }

    fn member(&self, field: &Die, reach: Reach) -> Option<Member> {
        let of_type = self.reference(field, gimli::DW_AT_type)?;
        let size = self.size_of(&of_type, reach, 0).and_then(|size| size.checked_mul(8));
        let width = field.number(gimli::DW_AT_bit_size);
        let start =
            constant(field, gimli::DW_AT_data_member_location).unwrap_or(0).checked_mul(8)?;
        let old_style = field
            .entry()?
            .attr(gimli::DW_AT_bit_offset)
            .map(|offset| offset.udata_value().unwrap_or(offset.sdata_value().unwrap_or(0) as u64));
        let bit_offset = match old_style {
            // Before DWARF 4, bits count from the most significant one of the storage unit.
            Some(from_top) if self.file.arch().big_endian => start.wrapping_add(from_top),
            Some(from_top) => {
                let unit = field.number(gimli::DW_AT_byte_size).map(|bytes| bytes << 3).or(size)?;
                start.wrapping_add(unit).wrapping_sub(from_top).wrapping_sub(width?)
            }
            None => field.number(gimli::DW_AT_data_bit_offset).unwrap_or(start),
        };
        let element = self.element_type(&of_type);
        Some(Member {
            name: field.name(),
            type_name: self.type_name(&of_type),
            bit_offset,
            bit_size: width.or(size),
            is_bit_field: width.is_some(),
            element_size: element
                .as_ref()
                .filter(|it| Some(*it) != self.underlying(&of_type).as_ref())
                .and_then(|it| self.size_of(it, reach, 0)),
            pointee: self.pointee(&of_type).map(|die| self.id(&die)),
            class: element.filter(|die| is_class(die.tag())).map(|die| self.id(&die)),
        })
    }

    /// The method's name as its symbol would demangle, or else as its types spell it.
    pub(super) fn method_name(&self, class: &ClassInfo, method: &Method) -> Option<MemberName> {
        self.die(method.id).linkage_name().and_then(|symbol| (self.demangler)(&symbol)).or_else(
            || {
                MemberName::parse(format!(
                    "{}::{}{}",
                    class.name,
                    method.name,
                    self.parameters(&self.die(method.id))
                ))
            },
        )
    }

    /// Where a class is declared. A bare declaration may tell only through its methods.
    pub(super) fn class_location(&self, die: &Die) -> Option<Location> {
        let methods = || die.children(gimli::DW_TAG_subprogram);
        self.location(die).or_else(|| methods().iter().find_map(|method| self.location(method)))
    }

    /// Whether the class has `using Base::name`. Only g++ records that.
    pub(super) fn has_using_declaration(&self, class: &ClassInfo, name: &str) -> bool {
        let declarations = self.die(class.id).children(gimli::DW_TAG_imported_declaration);
        declarations.iter().any(|it| {
            self.reference(it, gimli::DW_AT_import).and_then(|it| it.name()).as_deref()
                == Some(name)
        })
    }
}

impl Dwarf {
    fn method(&self, class: &Die, die: Die) -> Option<Method> {
        let name = die.name()?;
        let parameters = die.children(gimli::DW_TAG_formal_parameter);
        let has_this = parameters.first().is_some_and(|it| it.has(gimli::DW_AT_artificial));
        let virtuality = die.value(gimli::DW_AT_virtuality);
        Some(Method {
            is_virtual: is_virtual(&die),
            slot: constant(&die, gimli::DW_AT_vtable_elem_location)
                .filter(|_| !name.starts_with('~')),
            is_public: is_public(class, &die),
            is_pure: virtuality
                == Some(AttributeValue::Virtuality(gimli::DW_VIRTUALITY_pure_virtual)),
            is_implicit: die.has(gimli::DW_AT_artificial),
            is_defaulted: die.number(gimli::DW_AT_defaulted) == Some(1),
            is_deleted: die.has(gimli::DW_AT_deleted),
            is_static: !has_this,
            parameter_count: parameters.len() - usize::from(has_this),
            name,
            id: self.id(&die),
        })
    }
}

fn is_vptr(member: &Die) -> bool {
    member.has(gimli::DW_AT_artificial) && member.name().is_some_and(|it| it.starts_with("_vptr"))
}

fn is_virtual(die: &Die) -> bool {
    die.number(gimli::DW_AT_virtuality).is_some_and(|virtuality| virtuality != 0)
}

fn is_public(class: &Die, member: &Die) -> bool {
    match member.value(gimli::DW_AT_accessibility) {
        Some(access) => access == AttributeValue::Accessibility(gimli::DW_ACCESS_public),
        None => class.tag() != gimli::DW_TAG_class_type,
    }
}

/// An attribute that is a number, or else the first constant in its expression.
fn constant(die: &Die, name: gimli::DwAt) -> Option<u64> {
    die.number(name).or_else(|| {
        let mut operations =
            die.value(name)?.exprloc_value()?.operations(die.unit.inner.encoding());
        std::iter::from_fn(|| operations.next().ok()?).find_map(|operation| match operation {
            Operation::UnsignedConstant { value } | Operation::PlusConstant { value } => {
                Some(value)
            }
            Operation::SignedConstant { value } => Some(value.unsigned_abs()),
            _ => None,
        })
    })
}

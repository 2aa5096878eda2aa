//! Reading a class's bases, methods and members.

use std::sync::Arc;

use gimli::{AttributeValue, Operation};

use super::outline::is_class;
use super::{Die, Dwarf, Location, Reach};
use crate::locked;
use crate::names::MemberName;

pub struct Class {
    pub die: Die,
    /// Qualified, as the compiler spelt it.
    pub name: String,
    pub size: u64,
    /// Direct bases, in declaration order.
    pub bases: Vec<Base>,
    /// It has a vptr of its own, rather than sharing a base's or having none.
    pub declares_vptr: bool,
    pub methods: Vec<Method>,
}

pub struct Base {
    pub name: String,
    /// Perhaps only a declaration.
    pub die: Die,
    pub placement: Placement,
    pub is_public: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Fixed {
        offset: i64,
    },
    /// Its offset is stored this far from the derived class's vptr.
    Virtual {
        stored_at: i64,
    },
}

pub struct Method {
    pub die: Die,
    pub name: String,
    pub is_virtual: bool,
    /// `None` for a destructor, for which compilers record nothing useful.
    pub slot: Option<u64>,
    pub is_public: bool,
    pub is_pure: bool,
    /// The compiler declared it.
    pub is_implicit: bool,
    pub is_defaulted: bool,
    pub is_deleted: bool,
    pub is_static: bool,
    /// Without `this`.
    pub parameter_count: usize,
}

/// A non-static data member other than the vptr.
pub struct Member {
    pub name: Option<String>,
    pub type_name: String,
    pub bit_offset: u64,
    pub bit_size: Option<u64>,
    pub is_bit_field: bool,
    /// Set for an array.
    pub element_size: Option<u64>,
    /// Its class, or that of its elements if it is an array. Perhaps only a declaration.
    pub class: Option<Die>,
    /// The class that it points or refers to.
    pub pointee: Option<Die>,
}

impl Method {
    pub fn is_destructor(&self) -> bool {
        self.name.starts_with('~')
    }

    pub fn linkage_name(&self) -> Option<String> {
        self.die.linkage_name()
    }
}

impl Dwarf {
    /// `None` for a mere declaration.
    pub fn class(&self, die: &Die) -> Option<Arc<Class>> {
        let die = self.reference(die, gimli::DW_AT_signature).unwrap_or_else(|| die.clone());
        if let Some(known) = locked(&self.classes).get(&die) {
            return known.clone();
        }
        let class = self.read_class(&die).map(Arc::new);
        locked(&self.classes).entry(die).or_insert(class).clone()
    }

    fn read_class(&self, die: &Die) -> Option<Class> {
        if !is_class(die.tag()) || die.has(gimli::DW_AT_declaration) {
            return None;
        }
        let bases = die.children(gimli::DW_TAG_inheritance);
        let methods = die.children(gimli::DW_TAG_subprogram);
        Some(Class {
            name: self.qualified_name(die),
            size: die.number(gimli::DW_AT_byte_size)?,
            bases: bases.iter().map(|base| self.base(die, base)).collect::<Option<_>>()?,
            declares_vptr: die.children(gimli::DW_TAG_member).iter().any(is_vptr),
            methods: methods.into_iter().filter_map(|it| method(die, it)).collect(),
            die: die.clone(),
        })
    }

    /// What a bare declaration tells. g++ lists the virtual functions that are not pure in one.
    pub fn declared_class(&self, die: &Die) -> Class {
        let methods =
            die.children(gimli::DW_TAG_subprogram).into_iter().filter_map(|it| method(die, it));
        let mut methods: Vec<_> = methods.collect();
        methods.sort_by_key(|it| {
            [gimli::DW_AT_decl_line, gimli::DW_AT_decl_column].map(|name| it.die.number(name))
        });
        Class {
            die: die.clone(),
            name: self.qualified_name(die),
            size: 0,
            bases: Vec::new(),
            declares_vptr: false,
            methods,
        }
    }

    fn base(&self, derived: &Die, base: &Die) -> Option<Base> {
        let die = self.underlying(&self.reference(base, gimli::DW_AT_type)?)?;
        let at =
            i64::try_from(constant(base, gimli::DW_AT_data_member_location).unwrap_or(0)).ok()?;
        // A virtual base's expression loads the vptr and subtracts a constant from it.
        let placement = match is_virtual(base) {
            true => Placement::Virtual { stored_at: -at },
            false => Placement::Fixed { offset: at },
        };
        let is_public = is_public(derived, base);
        Some(Base { name: self.qualified_name(&die), die, placement, is_public })
    }

    pub fn members(&self, class: &Class, reach: Reach) -> Vec<Member> {
        let is_field = |die: &Die| !die.has(gimli::DW_AT_declaration) && !is_vptr(die);
        let fields = class.die.children(gimli::DW_TAG_member).into_iter().filter(is_field);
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
            pointee: self.pointee(&of_type),
            class: element.filter(|die| is_class(die.tag())),
        })
    }

    /// The method's name as its symbol would demangle, or else as its types spell it.
    pub fn method_name(&self, class: &Class, method: &Method) -> Option<MemberName> {
        method.linkage_name().and_then(|symbol| (self.demangler)(&symbol)).or_else(|| {
            MemberName::parse(format!(
                "{}::{}{}",
                class.name,
                method.name,
                self.parameters(&method.die)
            ))
        })
    }

    /// Where a class is declared. A bare declaration may tell only through its methods.
    pub fn class_location(&self, die: &Die) -> Option<Location> {
        let methods = || die.children(gimli::DW_TAG_subprogram);
        self.location(die).or_else(|| methods().iter().find_map(|method| self.location(method)))
    }

    /// Whether the class has `using Base::name`. Only g++ records that.
    pub fn has_using_declaration(&self, class: &Class, name: &str) -> bool {
        let declarations = class.die.children(gimli::DW_TAG_imported_declaration);
        declarations.iter().any(|it| {
            self.reference(it, gimli::DW_AT_import).and_then(|it| it.name()).as_deref()
                == Some(name)
        })
    }
}

fn method(class: &Die, die: Die) -> Option<Method> {
    let name = die.name()?;
    let parameters = die.children(gimli::DW_TAG_formal_parameter);
    let has_this = parameters.first().is_some_and(|it| it.has(gimli::DW_AT_artificial));
    let virtuality = die.value(gimli::DW_AT_virtuality);
    Some(Method {
        is_virtual: is_virtual(&die),
        slot: constant(&die, gimli::DW_AT_vtable_elem_location).filter(|_| !name.starts_with('~')),
        is_public: is_public(class, &die),
        is_pure: virtuality == Some(AttributeValue::Virtuality(gimli::DW_VIRTUALITY_pure_virtual)),
        is_implicit: die.has(gimli::DW_AT_artificial),
        is_defaulted: die.number(gimli::DW_AT_defaulted) == Some(1),
        is_deleted: die.has(gimli::DW_AT_deleted),
        is_static: !has_this,
        parameter_count: parameters.len() - usize::from(has_this),
        name,
        die,
    })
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

//! The names and sizes of types.

use std::cell::Cell;

use super::die::MAX_DEPTH;
use super::outline::is_class;
use super::{Die, Dwarf, Reach};

/// Entries that one type name may visit.
const MAX_PARTS: usize = 256;

struct Speller<'a> {
    dwarf: &'a Dwarf,
    keeps_typedefs: bool,
    budget: Cell<usize>,
}

impl Dwarf {
    fn inner_type(&self, die: &Die) -> Option<Die> {
        self.reference(die, gimli::DW_AT_type)
    }

    /// The type behind typedefs and qualifiers.
    pub(super) fn underlying(&self, die: &Die) -> Option<Die> {
        let mut chain = std::iter::successors(Some(die.clone()), |die| self.inner_type(die));
        let found = chain.by_ref().take(MAX_DEPTH).find(|die| {
            !matches!(
                die.tag(),
                gimli::DW_TAG_typedef
                    | gimli::DW_TAG_const_type
                    | gimli::DW_TAG_volatile_type
                    | gimli::DW_TAG_restrict_type
                    | gimli::DW_TAG_atomic_type
            )
        })?;
        Some(self.reference(&found, gimli::DW_AT_signature).unwrap_or(found))
    }

    /// The underlying type, or that of an array's elements.
    pub(super) fn element_type(&self, die: &Die) -> Option<Die> {
        let inner = |die: &Die| self.underlying(&self.inner_type(die)?);
        let chain = std::iter::successors(self.underlying(die), inner);
        chain.take(MAX_DEPTH).find(|die| die.tag() != gimli::DW_TAG_array_type)
    }

    /// The class that a pointer or reference type leads to.
    pub(super) fn pointee(&self, die: &Die) -> Option<Die> {
        let kinds = [
            gimli::DW_TAG_pointer_type,
            gimli::DW_TAG_reference_type,
            gimli::DW_TAG_rvalue_reference_type,
        ];
        let pointer = self.underlying(die).filter(|it| kinds.contains(&it.tag()))?;
        self.underlying(&self.inner_type(&pointer)?).filter(|it| is_class(it.tag()))
    }

    /// The class behind the argument in one register of the function at an address. Classes and
    /// floating-point numbers are passed otherwise, so nothing is known past one.
    pub(super) fn argument_pointee(&self, address: u64, position: usize) -> Option<Die> {
        let mut functions =
            self.units_at(address).flat_map(|unit| unit.functions_at(address).collect::<Vec<_>>());
        let function = self.origins(&functions.next()?).last()?;
        let takes_one_register = |of_type: &Die| {
            let is_float = |it: &Die| {
                it.value(gimli::DW_AT_encoding)
                    == Some(gimli::AttributeValue::Encoding(gimli::DW_ATE_float))
            };
            let is_small = self
                .size_of(of_type, Reach::Quick, 0)
                .is_some_and(|size| size <= self.file.arch().word);
            is_small
                && self.underlying(of_type).is_some_and(|it| !is_class(it.tag()) && !is_float(&it))
        };
        let returns_class = self
            .inner_type(&function)
            .and_then(|it| self.underlying(&it))
            .is_some_and(|it| is_class(it.tag()));
        let parameters = function.children(gimli::DW_TAG_formal_parameter);
        let types: Vec<_> = parameters
            .get(..=position)?
            .iter()
            .map(|it| self.inner_type(it))
            .collect::<Option<_>>()?;
        self.pointee(&types[position])
            .filter(|_| !returns_class && types.iter().all(takes_one_register))
    }

    pub(super) fn size_of(&self, die: &Die, reach: Reach, depth: usize) -> Option<u64> {
        let die = self.underlying(die).filter(|_| depth < MAX_DEPTH)?;
        let word = self.file.arch().word;
        die.number(gimli::DW_AT_byte_size).or_else(|| match die.tag() {
            gimli::DW_TAG_array_type => {
                let element = self.size_of(&self.inner_type(&die)?, reach, depth + 1)?;
                lengths(&die)
                    .try_fold(element, |size, length| size.checked_mul(length.unwrap_or(0)))
            }
            gimli::DW_TAG_ptr_to_member_type => {
                let member = self.underlying(&self.inner_type(&die)?)?;
                Some(if member.tag() == gimli::DW_TAG_subroutine_type { 2 * word } else { word })
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_unspecified_type => Some(word),
            tag if is_class(tag) => Some(self.completed(&die, reach)?.size),
            _ => None,
        })
    }

    /// As the source wrote it.
    pub(super) fn type_name(&self, die: &Die) -> String {
        Speller::new(self, true).declared(Some(die.clone()), String::new())
    }

    /// A function's parameters and qualifiers, with typedefs resolved: `(char const*) const`.
    pub(super) fn parameters(&self, function: &Die) -> String {
        Speller::new(self, false).parameters(function)
    }
}

fn lengths(array: &Die) -> impl Iterator<Item = Option<u64>> {
    array.children(gimli::DW_TAG_subrange_type).into_iter().map(|range| {
        let from_bound = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
        range.number(gimli::DW_AT_count).or_else(from_bound)
    })
}

impl<'a> Speller<'a> {
    fn new(dwarf: &'a Dwarf, keeps_typedefs: bool) -> Self {
        Self { dwarf, keeps_typedefs, budget: Cell::new(MAX_PARTS) }
    }

    /// C declarators read inside out; `outer` is what is already known to follow the type.
    fn declared(&self, die: Option<Die>, outer: String) -> String {
        let Some(die) = die else { return format!("void{outer}") };
        let Some(budget) = self.budget.get().checked_sub(1) else { return "...".into() };
        self.budget.set(budget);
        let die = self.dwarf.reference(&die, gimli::DW_AT_signature).unwrap_or(die);
        let grouped = match outer.is_empty() || outer.starts_with('[') {
            true => outer.clone(),
            false => format!(" ({})", outer.trim_start()),
        };
        let outer = match die.tag() {
            gimli::DW_TAG_pointer_type => format!("*{outer}"),
            gimli::DW_TAG_reference_type => format!("&{outer}"),
            gimli::DW_TAG_rvalue_reference_type => format!("&&{outer}"),
            gimli::DW_TAG_const_type if !outer.starts_with(" const") => format!(" const{outer}"),
            gimli::DW_TAG_volatile_type => format!(" volatile{outer}"),
            gimli::DW_TAG_const_type | gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => {
                outer
            }
            gimli::DW_TAG_typedef if !self.keeps_typedefs => outer,
            gimli::DW_TAG_subroutine_type => grouped + &self.parameters(&die),
            gimli::DW_TAG_array_type => lengths(&die).fold(grouped, |text, length| {
                format!("{text}[{}]", length.map(|it| it.to_string()).unwrap_or_default())
            }),
            gimli::DW_TAG_ptr_to_member_type => {
                let class = self.dwarf.reference(&die, gimli::DW_AT_containing_type);
                format!(" {}::*{outer}", self.declared(class, String::new()))
            }
            _ => return self.dwarf.qualified_name(&die) + &outer,
        };
        self.declared(self.dwarf.inner_type(&die), outer)
    }

    fn parameters(&self, function: &Die) -> String {
        let (mut list, mut qualifiers) = (Vec::new(), String::new());
        for parameter in function.children(gimli::DW_TAG_formal_parameter) {
            let of_type =
                self.dwarf.inner_type(&parameter).and_then(|it| self.dwarf.underlying(&it));
            let name = self.declared(of_type, String::new());
            if !parameter.has(gimli::DW_AT_artificial) {
                list.push(name);
            } else if qualifiers.is_empty() {
                let own = name.rsplit('>').next().unwrap_or_default();
                let present = |word: &&str| own.split([' ', '*']).any(|part| part == word.trim());
                qualifiers = [" const", " volatile"].into_iter().filter(present).collect();
            }
        }
        if !function.children(gimli::DW_TAG_unspecified_parameters).is_empty() {
            list.push("...".into());
        }
        for (name, text) in [(gimli::DW_AT_reference, " &"), (gimli::DW_AT_rvalue_reference, " &&")]
        {
            qualifiers += if function.has(name) { text } else { "" };
        }
        format!("({}){qualifiers}", list.join(", "))
    }
}

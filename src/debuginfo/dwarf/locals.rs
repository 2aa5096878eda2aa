//! The arguments and variables that are in scope at an instruction (4.1).

use gimli::{DwAt, Expression};

use super::die::Die;
use super::homes::{self, Piece, Storage, Sum};
use super::members::BITS_PER_BYTE;
use super::scopes::{self, RunningFunction};
use super::sections::Reader;
use super::units::is_class;
use super::{Dwarf, pieces, types};
use crate::debuginfo::{Home, Local};

/// Innermost scope first, and within a function `this` first.
pub(super) fn at(dwarf: &Dwarf, address: u64) -> Vec<Local> {
    // Folded functions share their code, and not their types.
    let Some(scopes) = scopes::at(dwarf, address).filter(|scopes| !scopes.is_folded) else {
        return Vec::new();
    };
    // Inlined functions use the stack frame of the one that they are in.
    let frame_base = scopes.functions.last().and_then(|outer| frame_base(&outer.entry, address));

    let mut locals = Vec::new();
    for function in &scopes.functions {
        let variables = variables_of(function);
        let is_inlined = function.entry.tag() == gimli::DW_TAG_inlined_subroutine;
        let read = |variable| {
            let mut words = read(variable, address, frame_base).unwrap_or_default();
            if !is_inlined && has_one_place(variable) {
                words.iter_mut().for_each(take_as_passed);
            }
            words
        };
        let mut own: Vec<_> = variables.iter().flat_map(read).collect();
        own.sort_by_key(|local| local.name.as_deref() != Some("this"));
        locals.extend(own);
    }
    locals
}

/// Whether it is a parameter that is said to stay in one place all through its function.
fn has_one_place(variable: &Die) -> bool {
    variable.tag() == gimli::DW_TAG_formal_parameter
        && variable
            .value(gimli::DW_AT_location)
            .is_some_and(|place| place.exprloc_value().is_some())
}

/// g++ says so of a parameter that is never used, too, though its register goes to other values.
fn take_as_passed(parameter: &mut Local) {
    if let Home::Value { register, offset } = parameter.home {
        parameter.home = Home::EntryValue { register, offset };
    }
}

fn frame_base(function: &Die, address: u64) -> Option<Sum> {
    let expression = expression_at(function, gimli::DW_AT_frame_base, address)?;
    function.unit.damage().checked(homes::frame_base(expression, function.unit.encoding()))?
}

fn expression_at(die: &Die, attribute: DwAt, address: u64) -> Option<Expression<Reader>> {
    die.unit.location_at(die.value(attribute)?, address)
}

fn variables_of<'a>(function: &RunningFunction<'a>) -> Vec<Die<'a>> {
    let mut variables = Vec::new();
    for scope in function.blocks.iter().chain([&function.entry]) {
        for child in scope.unit.children(scope.offset).children {
            let die = scope.neighbour(child.offset);
            match child.tag {
                gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable => variables.push(die),
                // g++ groups the arguments of a variadic template.
                gimli::DW_TAG_GNU_formal_parameter_pack => {
                    variables
                        .extend(die.children().tagged(gimli::DW_TAG_formal_parameter).cloned());
                }
                _ => {}
            }
        }
    }
    variables
}

/// The variable itself, or else its words.
fn read(variable: &Die, address: u64, frame_base: Option<Sum>) -> Option<Vec<Local>> {
    let expression = expression_at(variable, gimli::DW_AT_location, address)?;
    let storage = homes::storage(expression, frame_base, variable.unit.encoding());
    let storage = variable.unit.damage().checked(storage)?;
    if matches!(&storage, Storage::Pieces(pieces) if pieces.is_empty()) {
        // Its type may be in another unit, which need not be loaded then.
        return None;
    }

    let of_type = types::of_declared(variable)?;
    let name = variable.origins().find_map(|origin| origin.name());
    let pieces = match storage {
        Storage::Whole(home) if is_in_memory(home) || !has_parts(&of_type) => {
            return Some(vec![Local { name, of_type: of_type.id(), home }]);
        }
        Storage::Whole(home) => {
            vec![Piece { bit_offset: 0, bit_size: pieces::bit_size(&of_type)?, home }]
        }
        Storage::Pieces(pieces) => pieces,
    };

    let word_bits = variable.dwarf.word_size * BITS_PER_BYTE;
    let words = pieces.iter().filter(|piece| piece.bit_size == word_bits);
    let local = |word: &Piece| {
        let member_type = pieces::type_of_word(&of_type, word.bit_offset)?;
        Some(Local { name: name.clone(), of_type: member_type.id(), home: word.home })
    };
    Some(words.filter_map(local).collect())
}

fn is_in_memory(home: Home) -> bool {
    matches!(home, Home::AtRegister { .. } | Home::AtFrame { .. })
}

fn has_parts(of_type: &Die) -> bool {
    let tag = types::underlying(of_type).map(|underlying| underlying.tag());
    tag.is_some_and(|tag| is_class(tag) || tag == gimli::DW_TAG_array_type)
}

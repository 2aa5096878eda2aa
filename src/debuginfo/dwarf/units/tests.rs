//! Reading a unit that is assembled here byte by byte, whole and damaged.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use gimli::{RunTimeEndian, SectionId, UnitOffset};

use super::unit::{Home, Origin, Unit};
use crate::debuginfo::dwarf::sections::{View, reader};
use crate::debuginfo::model::UnitId;
use crate::debuginfo::problems::Problems;

// Abbreviation codes.
const END: u8 = 0;
const UNIT: u8 = 1;
const STRUCT: u8 = 2;
const MEMBER: u8 = 3;
const UNDEFINED: u8 = 99;

/// Each is a code, a tag, whether it has children, and pairs of attribute and form (7.5.3).
#[rustfmt::skip]
const ABBREVIATIONS: &[u8] = &[
    UNIT, 0x11, 1, 0, 0,
    STRUCT, 0x13, 1, /* name: string */ 0x03, 0x08, /* sibling: ref1 */ 0x01, 0x11, 0, 0,
    MEMBER, 0x0d, 0, /* name: string */ 0x03, 0x08, 0, 0,
    END,
];

// The offsets of the entries in `sound_unit`.
const OUTER: UnitOffset = UnitOffset(12);
const FIRST: UnitOffset = UnitOffset(16);
const SECOND: UnitOffset = UnitOffset(19);
const INNER: UnitOffset = UnitOffset(22);
const UNIT_END: u8 = 31;

/// `struct O { a; b; struct I { c; }; }`
#[rustfmt::skip]
fn sound_unit() -> Vec<u8> {
    vec![
        /* length */ 28, 0, 0, 0, /* version */ 4, 0, /* abbreviations */ 0, 0, 0, 0, /* word */ 8,
        UNIT,
            STRUCT, b'O', 0, UNIT_END,
                MEMBER, b'a', 0,
                MEMBER, b'b', 0,
                STRUCT, b'I', 0, UNIT_END - 1,
                    MEMBER, b'c', 0,
                END,
            END,
        END,
    ]
}

fn with_second_member_starting(byte: u8) -> Vec<u8> {
    let mut info = sound_unit();
    info[SECOND.0] = byte;
    info
}

fn load(info: Vec<u8>, problems: &Problems) -> Unit {
    let section = |id| {
        let bytes = match id {
            SectionId::DebugInfo => Bytes::from(info.clone()),
            SectionId::DebugAbbrev => Bytes::from(ABBREVIATIONS),
            _ => Bytes::new(),
        };
        gimli::Result::Ok(reader(bytes, RunTimeEndian::Little))
    };
    let view = Arc::new(View::load(section).unwrap());
    let parsed = view.unit(view.units().next().unwrap().unwrap()).unwrap();
    let damage = problems.damage_in(Path::new("program"));
    let origin = Origin { home: Home::Main, view, lists: None, damage, skeleton: None };
    Unit::new(UnitId { owner: 0, number: 0 }, origin, parsed)
}

fn children_of_outer(unit: &Unit) -> Vec<UnitOffset> {
    unit.children(OUTER).children.iter().map(|child| child.offset).collect()
}

#[test]
fn a_sound_unit_gives_children_and_scopes_without_a_problem() {
    let problems = Problems::default();
    let unit = load(sound_unit(), &problems);

    assert_eq!(children_of_outer(&unit), [FIRST, SECOND, INNER]);
    assert!(!unit.children(OUTER).is_cut_short);
    assert_eq!(unit.classes_with_stem("I"), [INNER]);
    assert_eq!(unit.parent(INNER), Some(OUTER));
    assert_eq!(unit.parent(OUTER), None);
    assert_eq!(problems.sorted(), []);
}

#[test]
fn a_damaged_child_is_not_taken_for_the_end_of_the_list() {
    for byte in [UNDEFINED, END] {
        let problems = Problems::default();
        let unit = load(with_second_member_starting(byte), &problems);

        assert_eq!(children_of_outer(&unit), [FIRST], "with code {byte}");
        assert!(unit.children(OUTER).is_cut_short, "with code {byte}");
        assert_eq!(problems.sorted().len(), 1, "with code {byte}: {:?}", problems.sorted());
    }
}

#[test]
fn a_class_behind_damage_is_not_taken_for_a_global_one() {
    let unit = load(with_second_member_starting(UNDEFINED), &Problems::default());

    assert!(unit.is_parent_lost(INNER));
    assert!(!unit.is_parent_lost(OUTER));
}

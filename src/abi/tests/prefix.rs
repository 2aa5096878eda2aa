//! Which words are vptrs, and why the others are not.

use super::{ARCHES, class_of_vptr, group_at};
use crate::abi::refusal::{NoClass, Refusal};
use crate::abi::{Format, NoVtable, catalog};
use crate::debuggee::Fault;
use crate::testing::itanium::{
    CODE, CONSTANTS, ItaniumBuilder, OBJECTS, Pipe, Shapes, Table, VARIABLES,
};
use crate::testing::{AARCH64, X86_64};

#[test]
fn a_secondary_table_names_the_complete_class_and_the_way_to_it() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let pipe = Pipe::add_to(&mut cxx);

        for program in [cxx.build(), cxx.strip().build()] {
            let prefix = program.prefix(pipe.vtable.points[1].vptr).unwrap();
            assert_eq!(prefix.class.label(), "Pipe", "{arch:?}");
            assert_eq!(prefix.offset_to_top, -2 * cxx.word(), "{arch:?}");
            assert_eq!(prefix.typeinfo, pipe.class.typeinfo, "{arch:?}");
        }
    }
}

#[test]
fn only_the_address_points_of_a_group_are_vptrs() {
    for arch in ARCHES {
        let mut with_rtti = ItaniumBuilder::new(arch);
        let mut without_rtti = ItaniumBuilder::without_rtti(arch);
        let vtable = Pipe::add_to(&mut with_rtti).vtable;
        let vtable_without_rtti = Pipe::add_to(&mut without_rtti).vtable;

        for (build, program, vtable) in [
            ("named", with_rtti.build(), &vtable),
            ("stripped", with_rtti.strip().build(), &vtable),
            ("without RTTI", without_rtti.build(), &vtable_without_rtti),
        ] {
            let accepted: Vec<u64> =
                vtable.range.clone().filter(|&address| program.prefix(address).is_ok()).collect();
            let expected: Vec<u64> = vtable.points.iter().map(|point| point.vptr).collect();
            assert_eq!(accepted, expected, "{build}, {arch:?}");
        }
    }
}

#[test]
fn each_wrong_place_has_its_own_reason() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let shapes = Shapes::add_to(&mut cxx);
        let vtable = &shapes.circle_vtable;
        let program = cxx.build();

        for (word, refusal) in [
            (0, Refusal::NotInModule),
            (OBJECTS.start + 8, Refusal::NotInModule),
            (vtable.vptr() + 1, Refusal::Misaligned),
            (shapes.circle.typeinfo + arch.word, Refusal::InsideOtherSymbol),
            (VARIABLES.start + 8, Refusal::NotConstantData),
            (CODE.start + 8, Refusal::NotConstantData),
            (vtable.range.start + arch.word, Refusal::NoRoomForPrefix),
            (CONSTANTS.end - 8, Refusal::NoTypeinfoOrSymbol),
        ] {
            assert_eq!(class_of_vptr(&program, word), Err(refusal), "{word:#x} on {arch:?}");
            assert_eq!(program.prefix(word).err(), Some(NoVtable::NotOne), "{refusal:?}");
        }
    }
}

#[test]
fn an_address_is_no_offset_to_top() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();
    cxx.memory.write_word(vptr - 16, 0x7fff_0000_0000);
    assert_eq!(class_of_vptr(&cxx.build(), vptr), Err(Refusal::OffsetToTopTooLarge));
}

#[test]
fn a_symbol_does_not_excuse_a_wrong_typeinfo_pointer() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();
        cxx.memory.write_word(vptr - arch.word, VARIABLES.start);

        let refusal = Refusal::Typeinfo(NoClass::NotTypeinfo);
        assert_eq!(class_of_vptr(&cxx.build(), vptr), Err(refusal), "{arch:?}");
    }
}

#[test]
fn the_base_pointer_in_a_typeinfo_is_not_taken_for_a_prefix() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let circle = Shapes::add_to(&mut cxx).circle;
        let after_base_pointer = circle.typeinfo + 3 * arch.word;

        let found = class_of_vptr(&cxx.strip().build(), after_base_pointer);
        assert_eq!(found, Err(Refusal::NoSlots), "{arch:?}");
    }
}

#[test]
fn a_table_that_is_in_neither_dump_nor_file_is_absent_rather_than_wrong() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();
    cxx.executable().without_file();
    cxx.memory.leave_out_of_dump(CONSTANTS);

    let program = cxx.build();
    assert_eq!(class_of_vptr(&program, vptr), Err(Refusal::PrefixUnreadable(Fault::NotDumped)));
    assert_eq!(program.prefix(vptr).err(), Some(NoVtable::NotDumped));
}

#[test]
fn without_rtti_only_the_symbol_names_the_class() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::without_rtti(arch);
        let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();

        assert_eq!(class_of_vptr(&cxx.build(), vptr), Ok("Circle".into()), "{arch:?}");
        assert_eq!(cxx.strip().build().prefix(vptr).err(), Some(NoVtable::Nameless), "{arch:?}");
    }
}

#[test]
fn a_group_that_two_classes_share_names_neither() {
    let mut cxx = ItaniumBuilder::without_rtti(X86_64);
    let vtable = Shapes::add_to(&mut cxx).circle_vtable;
    cxx.executable().data_symbol("_ZTV4Disc", vtable.range.clone());

    let prefix = cxx.build().prefix(vtable.vptr()).unwrap();
    assert_eq!(prefix.class.name, None);
    assert_eq!(prefix.symbol.unwrap().folded, ["Disc", "Circle"]);
}

#[test]
fn a_tag_on_a_vptr_is_ignored() {
    let mut cxx = ItaniumBuilder::new(AARCH64);
    let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();
    assert_eq!(cxx.build().prefix(vptr | 0x2a << 56).unwrap().vptr, vptr);
}

#[test]
fn a_relative_table_counts_from_its_address_point() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let class = cxx.class("Circle", &[]);
    let area = cxx.method(&class, "area");
    let proxy = cxx.constant("_ZTI6Circle.rtti_proxy", &[class.typeinfo]).start;
    let vptr = CONSTANTS.end - 0x100;
    cxx.executable().data_symbol("_ZTV6Circle", vptr - 8..vptr + 4);
    cxx.memory.write_integer(vptr - 4, 4, proxy.wrapping_sub(vptr));
    cxx.memory.write_integer(vptr, 4, area.wrapping_sub(vptr));

    let group = group_at(&cxx.build(), vptr);
    assert_eq!(group.layout.prefix.format, Format::Relative);
    assert_eq!(group.layout.prefix.typeinfo, class.typeinfo);
    assert_eq!(Vec::from_iter(group.slots().map(|slot| slot.address)), [area]);
}

#[test]
fn the_catalog_lists_each_group_once_with_or_without_symbols() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        Pipe::add_to(&mut cxx);
        let lone = cxx.class("Lone", &[]);
        let run = cxx.method(&lone, "run");
        cxx.vtable(&lone, &[Table::primary(&[run])]);

        for program in [cxx.build(), cxx.strip().build()] {
            let primaries = catalog::vtables_in(&program, &program.space.modules()[0]);
            let names: Vec<String> = primaries.iter().map(|prefix| prefix.class.label()).collect();
            assert_eq!(names, ["Reader", "Writer", "Pipe", "Lone"], "{arch:?}");
        }
    }
}

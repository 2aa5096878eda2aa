//! Where the bases and vptrs are.

use super::{ARCHES, layout_at};
use crate::abi::refusal::Refusal;
use crate::abi::{ClassLayout, NoVtable, itanium};
use crate::testing::X86_64;
use crate::testing::itanium::{Diamond, ItaniumBuilder, Pipe, Table};

fn subobjects(layout: &ClassLayout) -> Vec<(String, i64)> {
    layout.subobjects.iter().map(|part| (part.class.label(), part.offset)).collect()
}

#[test]
fn any_table_of_a_diamond_leads_to_one_virtual_base_where_its_offset_says() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let vtable = Diamond::add_to(&mut cxx).join_vtable;
        let expected = [("Join", 0), ("Left", 0), ("Node", 5), ("Right", 2)]
            .map(|(name, words)| (name.to_owned(), words * cxx.word()));

        for program in [cxx.build(), cxx.strip().build()] {
            for point in &vtable.points {
                let layout = layout_at(&program, point.vptr);
                assert_eq!(subobjects(&layout), expected, "{arch:?}");
                assert_eq!(layout.address_points, vtable.points, "{arch:?}");
                assert!(layout.is_whole, "{arch:?}");
            }
        }
    }
}

#[test]
fn without_rtti_the_tables_are_found_but_not_the_bases() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::without_rtti(arch);
        let pipe = Pipe::add_to(&mut cxx).vtable;
        let join = Diamond::add_to(&mut cxx).join_vtable;
        let program = cxx.build();

        for (name, vtable) in [("Pipe", pipe), ("Join", join)] {
            let layout = layout_at(&program, vtable.points[1].vptr);
            assert_eq!(layout.address_points, vtable.points, "{name} on {arch:?}");
            assert_eq!(subobjects(&layout), [(name.to_owned(), 0)], "{arch:?}");
            assert!(!layout.is_whole, "{name} on {arch:?}");
        }
    }
}

#[test]
fn a_class_with_only_a_virtual_base_has_a_table_without_slots() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let word = cxx.word();
        let data = cxx.class("Data", &[]);
        let holder = cxx.class("Holder", &[data.virtually(-3 * word)]);
        let vtable = cxx.vtable(&holder, &[Table::primary(&[]).with_offsets(&[word])]);

        for program in [cxx.build(), cxx.strip().build()] {
            let layout = layout_at(&program, vtable.vptr());
            let expected = [("Holder".to_owned(), 0), ("Data".to_owned(), word)];
            assert_eq!(subobjects(&layout), expected, "{arch:?}");
        }
    }
}

#[test]
fn tables_that_disagree_on_a_virtual_base_are_refused() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let vtable = Diamond::add_to(&mut cxx).join_vtable;
    let vbase_offset_of_right = vtable.points[1].vptr - 24;
    cxx.memory.write_word(vbase_offset_of_right, 64);

    let program = cxx.build();
    let prefix = program.prefix(vtable.vptr()).unwrap();
    let refusal = itanium::layout_of(&program, &prefix, None).err();
    assert_eq!(refusal, Some(Refusal::VirtualBaseInTwoPlaces));
}

#[test]
fn a_class_whose_subobjects_double_at_each_step_is_too_large() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let mut class = cxx.class("Step0", &[]);
    let run = cxx.method(&class, "run");
    for step in 1..=30 {
        class = cxx.class(&format!("Step{step}"), &[class.at(0), class.at(4 << step)]);
    }
    let vtable = cxx.vtable(&class, &[Table::primary(&[run])]);

    let program = cxx.build();
    let prefix = program.prefix(vtable.vptr()).unwrap();
    assert_eq!(program.layout(&prefix, None).err(), Some(NoVtable::TooLarge));
}

//! Construction groups and VTTs.

use super::{ARCHES, layout_at};
use crate::testing::X86_64;
use crate::testing::itanium::{Diamond, ItaniumBuilder, Pipe, Table};

#[test]
fn a_construction_group_names_the_complete_class_with_or_without_symbols() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let diamond = Diamond::add_to(&mut cxx);
        let groups =
            [("Left", &diamond.left_in_join, 0), ("Right", &diamond.right_in_join, 2 * cxx.word())];

        for program in [cxx.build(), cxx.strip().build()] {
            for (name, vtable, offset) in groups {
                let layout = layout_at(&program, vtable.vptr());
                assert_eq!(layout.class().label(), name, "{arch:?}");
                let construction = layout.construction.as_ref().expect(name);
                assert_eq!(construction.complete.as_deref(), Some("Join"), "{name} on {arch:?}");
                assert_eq!(construction.offset, Some(offset), "{name} on {arch:?}");
            }
        }
    }
}

#[test]
fn a_class_whose_vtt_follows_that_of_a_derived_class_is_not_under_construction() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let diamond = Diamond::add_to(&mut cxx);
        let program = cxx.strip().build();

        for vtable in [diamond.left_vtable, diamond.join_vtable] {
            let layout = layout_at(&program, vtable.vptr());
            assert!(layout.construction.is_none(), "{} on {arch:?}", layout.class().label());
        }
    }
}

#[test]
fn a_group_that_is_looser_than_another_of_its_class_is_for_construction() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let diamond = Diamond::add_to(&mut cxx);
    let run = cxx.function("run");
    let tables = [
        Table::primary(&[run]).with_offsets(&[80]),
        Table::secondary(80, &[run]).with_offsets(&[0]),
    ];
    let in_no_vtt = cxx.vtable(&diamond.left, &tables);

    let layout = layout_at(&cxx.strip().build(), in_no_vtt.vptr());
    assert_eq!(layout.construction.as_ref().expect("a construction group").complete, None);
}

#[test]
fn a_listed_group_that_code_uses_directly_may_be_the_class_s_own() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let vptr = Diamond::add_to(&mut cxx).right_in_join.vptr();
    cxx.strip().executable().used_by_code(vptr);
    assert!(layout_at(&cxx.build(), vptr).construction.is_none());
}

#[test]
fn a_vtt_is_read_to_its_end_with_or_without_symbols() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let diamond = Diamond::add_to(&mut cxx);
        let pipe = Pipe::add_to(&mut cxx);

        for program in [cxx.build(), cxx.strip().build()] {
            let vtt_of = |vptr: u64| -> Vec<u64> {
                program.vtt(&layout_at(&program, vptr)).iter().map(|prefix| prefix.vptr).collect()
            };
            assert_eq!(vtt_of(diamond.join_vtable.vptr()), diamond.join_vtt, "{arch:?}");
            assert!(vtt_of(pipe.vtable.vptr()).is_empty(), "no virtual bases, on {arch:?}");
        }
    }
}

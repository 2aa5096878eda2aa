//! Sound, absent, damaged and oversized RTTI.

use super::{ARCHES, class_of_typeinfo};
use crate::abi::refusal::{Damage, Limit, NoClass, Refusal};
use crate::abi::{Class, MAX_SUBOBJECTS, NoVtable, catalog};
use crate::debuggee::Fault;
use crate::debuginfo::Placement;
use crate::testing::X86_64;
use crate::testing::itanium::{
    Diamond, ItaniumBuilder, OBJECTS, RUNTIME, RUNTIME_CONSTANTS, Shapes, Table, VARIABLES,
};

fn bases(class: &Class) -> Vec<(String, Placement)> {
    class.direct_bases().iter().map(|base| (base.class.label(), base.placement)).collect()
}

#[test]
fn the_three_kinds_of_typeinfo_are_told_apart_without_any_symbol() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let word = cxx.word();
        let shapes = Shapes::add_to(&mut cxx);
        let diamond = Diamond::add_to(&mut cxx);
        cxx.strip().memory.module(RUNTIME).strip();
        let program = cxx.build();
        let bases_at = |typeinfo| bases(&program.class_at(typeinfo).unwrap());

        let at = |name: &str, offset| (name.to_owned(), Placement::Fixed { offset });
        assert_eq!(bases_at(shapes.shape.typeinfo), [], "{arch:?}");
        assert_eq!(bases_at(shapes.circle.typeinfo), [at("Shape", 0)], "{arch:?}");
        assert_eq!(bases_at(diamond.join.typeinfo), [at("Left", 0), at("Right", 2 * word)]);

        let node = ("Node".to_owned(), Placement::Virtual { stored_at: -3 * word });
        assert_eq!(bases_at(diamond.left.typeinfo), [node], "{arch:?}");
    }
}

#[test]
fn a_relocation_tells_the_kind_where_the_runtime_is_not_at_hand() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let shape = Shapes::add_to(&mut cxx).shape;
    cxx.memory.leave_out_of_dump(RUNTIME_CONSTANTS).module(RUNTIME).without_file();

    cxx.executable().import("_ZTVN10__cxxabiv117__class_type_infoE", shape.typeinfo);

    assert_eq!(class_of_typeinfo(&cxx.build(), shape.typeinfo), Ok("Shape".into()));
}

#[test]
fn a_base_that_is_not_at_hand_is_unknown() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let circle = Shapes::add_to(&mut cxx).circle;
        cxx.memory.write_word(circle.typeinfo + 2 * arch.word, VARIABLES.start);
        cxx.memory.leave_out_of_dump(VARIABLES);
        let program = cxx.build();

        assert_eq!(class_of_typeinfo(&program, VARIABLES.start), Err(NoClass::Absent), "{arch:?}");
        let class = program.class_at(circle.typeinfo).unwrap();
        let base = &class.direct_bases()[0].class;
        assert!(base.name.is_none() && base.bases.is_none(), "{} on {arch:?}", base.label());
        assert!(class.may_have_virtual_bases(), "an unknown base may have some");
    }
}

#[test]
fn a_base_that_is_no_class_is_damage() {
    for arch in ARCHES {
        for wrong_base in [0, VARIABLES.start, OBJECTS.start] {
            let mut cxx = ItaniumBuilder::new(arch);
            let circle = Shapes::add_to(&mut cxx).circle;
            cxx.memory.write_word(circle.typeinfo + 2 * arch.word, wrong_base);

            let found = class_of_typeinfo(&cxx.build(), circle.typeinfo);
            let expected = Err(NoClass::Damaged(Damage::BaseIsNoClass));
            assert_eq!(found, expected, "{wrong_base:#x} on {arch:?}");
        }
    }
}

#[test]
fn too_many_direct_bases_are_past_a_limit() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let part = cxx.class("Part", &[]);
        let bases: Vec<_> = (0..=MAX_SUBOBJECTS as i64).map(|index| part.at(8 * index)).collect();
        let wide = cxx.class("Wide", &bases);
        let run = cxx.method(&wide, "run");
        let vtable = cxx.vtable(&wide, &[Table::primary(&[run])]);

        for program in [cxx.build(), cxx.strip().build()] {
            let found = class_of_typeinfo(&program, wide.typeinfo);
            assert_eq!(found, Err(NoClass::PastLimit(Limit::DirectBases)), "{arch:?}");
            assert_eq!(program.prefix(vtable.vptr()).err(), Some(NoVtable::TooLarge), "{arch:?}");

            let listed = catalog::vtables_in(&program, &program.space.modules()[0]);
            assert_eq!(listed[0].class.label(), "Wide", "{arch:?}");
            assert_eq!(program.layout(&listed[0], None).err(), Some(NoVtable::TooLarge));
        }
    }
}

#[test]
fn a_count_of_bases_that_are_not_there_is_damage() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let join = Diamond::add_to(&mut cxx).join;
        let base_count = join.typeinfo + 2 * arch.word + 4;
        cxx.memory.write_integer(base_count, 4, MAX_SUBOBJECTS as u64 + 1);

        let found = class_of_typeinfo(&cxx.build(), join.typeinfo);
        assert_eq!(found, Err(NoClass::Damaged(Damage::BaseIsNoClass)), "{arch:?}");
    }
}

#[test]
fn a_typeinfo_that_the_dump_cuts_short_is_not_dumped() {
    let refusal = Refusal::Typeinfo(NoClass::Damaged(Damage::CutShort(Fault::NotDumped)));
    assert_eq!(NoVtable::from(refusal), NoVtable::NotDumped);
}

//! No answer depends on what was asked before.

use std::fmt::Debug;
use std::sync::Arc;

use super::{ARCHES, class_of_typeinfo, class_of_vptr, layout_at};
use crate::abi::refusal::{Damage, Limit, NoClass};
use crate::abi::{AddressPoint, MAX_INHERITANCE_DEPTH, Program};
use crate::debuginfo::Reach;
use crate::testing::X86_64;
use crate::testing::itanium::{ItaniumBuilder, Shapes, Table};

/// Puts the questions to one program in the order given, and to another in reverse.
#[track_caller]
fn assert_in_both_orders<Question: Debug, Answer: Debug + PartialEq>(
    cxx: &ItaniumBuilder,
    ask: impl Fn(&Program, &Question) -> Answer,
    cases: &[(Question, Answer)],
) {
    let program = cxx.build();
    for (question, answer) in cases {
        assert_eq!(ask(&program, question), *answer, "{question:x?}, asked in order");
    }
    let program = cxx.build();
    for (question, answer) in cases.iter().rev() {
        assert_eq!(ask(&program, question), *answer, "{question:x?}, asked in reverse");
    }
}

/// Without RTTI or a VTT, only an object shows that a table without slots is one.
#[test]
fn what_one_object_shows_of_its_tables_is_not_passed_on_to_others() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::without_rtti(arch);
        let word = cxx.word();
        let class = cxx.class("Holder", &[]);
        let run = cxx.method(&class, "run");
        let tables = [
            Table::primary(&[run]).with_offsets(&[4 * word]),
            Table::secondary(2 * word, &[]).with_offsets(&[2 * word]),
        ];
        let vtable = cxx.vtable(&class, &tables);
        let sound = cxx.instance(&vtable);
        let damaged = cxx.instance(&vtable);
        cxx.memory.write_word(damaged + 2 * arch.word, 0);

        let tables_given = |program: &Program, top: &Option<u64>| -> Vec<AddressPoint> {
            let layout = program.layout(&program.prefix(vtable.vptr()).unwrap(), *top).unwrap();
            program.group(&layout).tables.iter().map(|table| table.point).collect()
        };
        let primary_only = vtable.points[..1].to_vec();
        let cases = [
            (Some(sound), vtable.points.clone()),
            (None, primary_only.clone()),
            (Some(damaged), primary_only),
        ];
        assert_in_both_orders(&cxx, tables_given, &cases);
    }
}

#[test]
fn objects_of_one_class_share_a_layout_and_a_group() {
    for mut cxx in [ItaniumBuilder::new(X86_64), ItaniumBuilder::without_rtti(X86_64)] {
        let vtable = Shapes::add_to(&mut cxx).circle_vtable;
        let object = cxx.instance(&vtable);
        let program = cxx.build();

        let alone = layout_at(&program, vtable.vptr());
        let of_object = program.layout(&alone.prefix, Some(object)).unwrap();
        assert!(Arc::ptr_eq(&alone, &of_object), "the layout was read twice");
        let is_same_group = Arc::ptr_eq(&program.group(&alone), &program.group(&of_object));
        assert!(is_same_group, "the group was read twice");
    }
}

#[test]
fn a_longer_search_does_not_inherit_the_definitions_of_a_quick_one() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let vptr = Shapes::add_to(&mut cxx).circle_vtable.vptr();
    let mut program = cxx.build();
    assert_eq!(program.size(&layout_at(&program, vptr)), None);

    program.reach = Reach::Everywhere;
    let layout = layout_at(&program, vptr);
    assert!(layout.subobjects[0].definition.get().is_none(), "the quick search's miss was kept");
}

#[test]
fn the_limit_on_depth_is_a_fact_of_each_class() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let mut chain = vec![cxx.class("Step0", &[])];
    for depth in 1..=MAX_INHERITANCE_DEPTH + 40 {
        chain.push(cxx.class(&format!("Step{depth}"), &[chain[depth - 1].at(0)]));
    }

    let sound = |depth: usize| (depth, Ok(format!("Step{depth}")));
    let too_deep = |depth: usize| (depth, Err(NoClass::PastLimit(Limit::Depth)));
    let cases = [
        sound(100),
        sound(MAX_INHERITANCE_DEPTH),
        too_deep(MAX_INHERITANCE_DEPTH + 1),
        too_deep(MAX_INHERITANCE_DEPTH + 40),
    ];
    let ask = |program: &Program, depth: &usize| class_of_typeinfo(program, chain[*depth].typeinfo);
    assert_in_both_orders(&cxx, ask, &cases);
}

#[test]
fn a_cycle_of_bases_damages_the_classes_that_reach_it_and_no_others() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let sound = cxx.class("Sound", &[]);
    let first = cxx.class("First", &[sound.at(0)]);
    let second = cxx.class("Second", &[sound.at(0), first.at(8)]);
    let derived = cxx.class("Derived", &[second.at(0)]);
    cxx.memory.write_word(first.typeinfo + 16, second.typeinfo);

    let damaged = Err(NoClass::Damaged(Damage::OwnBase));
    let cases = [
        (derived.typeinfo, damaged.clone()),
        (second.typeinfo, damaged.clone()),
        (first.typeinfo, damaged),
        (sound.typeinfo, Ok("Sound".into())),
    ];
    assert_in_both_orders(&cxx, |program, typeinfo| class_of_typeinfo(program, *typeinfo), &cases);
}

#[test]
fn a_vtable_without_rtti_is_never_a_typeinfo_and_always_a_vtable() {
    #[derive(Debug)]
    enum Question {
        ClassOfTypeinfo(u64),
        ClassOfVptr(u64),
    }

    let mut cxx = ItaniumBuilder::without_rtti(X86_64);
    let vtable = Shapes::add_to(&mut cxx).circle_vtable;
    let ask = |program: &Program, question: &Question| match *question {
        Question::ClassOfTypeinfo(address) => class_of_typeinfo(program, address).ok(),
        Question::ClassOfVptr(vptr) => class_of_vptr(program, vptr).ok(),
    };
    let cases = [
        (Question::ClassOfTypeinfo(vtable.range.start), None),
        (Question::ClassOfVptr(vtable.vptr()), Some("Circle".into())),
    ];
    assert_in_both_orders(&cxx, ask, &cases);
}

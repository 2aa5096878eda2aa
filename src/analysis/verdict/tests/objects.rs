//! Real objects: sound, in transition, of another type, or asked about at the wrong place.

use super::*;
use crate::report::evidence::{LikelyCause, PureCall, TransitionSign, VptrConflict};
use crate::report::notes::Note;
use crate::report::show::{NextCommand, Transition};
use crate::testing::itanium::Diamond;

/// The evidence for a base with no pure functions.
fn base_in_charge(base: &str, complete: &str, sign: TransitionSign) -> Evidence {
    let transition = Transition {
        in_charge: Some(base.into()),
        complete: Some(complete.into()),
        pure_calls: Vec::new(),
    };
    Evidence::InTransition { class: base.into(), sign, transition }
}

#[test]
fn an_object_is_valid_through_each_of_its_bases() {
    let (mut cxx, pipe) = with_pipe();
    let top = cxx.instance(&pipe.vtable);
    let writer = top + WRITER_OFFSET as u64;

    for operand in [Operand::at(top), pointer_to("Reader", top), pointer_to("Writer", writer)] {
        let report = report_on(&cxx, &operand);
        assert_eq!(report.verdict, Verdict::Valid, "{operand:?}: {:?}", report.explanation);
        let object = report.object.expect("a valid object is described");
        assert_eq!(object.class.as_deref(), Some("Pipe"));
        assert_eq!(object.address, Some(Address(top)));
    }
}

#[test]
fn an_abstract_class_in_charge_lists_its_pure_calls() {
    let (mut cxx, shapes) = with_shapes();
    let object = cxx.instance(&shapes.shape_vtable);

    let explanation = explained(&cxx, &Operand::at(object), Verdict::InTransition);
    let Evidence::InTransition { sign, transition, .. } = &explanation.evidence else {
        panic!("{explanation:?} is no transition");
    };
    assert_eq!(*sign, TransitionSign::AbstractClass);
    // Without debug info, nothing names the method of a pure slot.
    assert_eq!(transition.pure_calls, [PureCall::Slot { index: 0, vptr_offset: 0 }]);
    assert_eq!(explanation.next_command, Some(NextCommand::Crash));
}

#[test]
fn a_construction_vtable_names_the_complete_class() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let diamond = Diamond::add_to(&mut cxx);
    let object = cxx.instance(&diamond.left_in_join);

    assert_eq!(
        evidence_at(&cxx, object, Verdict::InTransition),
        base_in_charge("Left", "Join", TransitionSign::ConstructionVtable)
    );
}

#[test]
fn a_base_that_is_being_destroyed_is_seen_from_either_vptr() {
    let (mut cxx, pipe) = with_pipe();
    let top = cxx.instance(&pipe.vtable);
    let writer = top + WRITER_OFFSET as u64;
    cxx.write_instance(writer, &pipe.writer_vtable);

    let conflict = VptrConflict { expected: writer_in_pipe(top), found: "Writer".into() };
    assert_eq!(
        evidence_at(&cxx, top, Verdict::InTransition),
        base_in_charge("Writer", "Pipe", TransitionSign::MixedVptrs(conflict))
    );
    assert_eq!(
        evidence_at(&cxx, writer, Verdict::InTransition),
        base_in_charge("Writer", "Pipe", TransitionSign::EarlierVptr { distance: WRITER_OFFSET })
    );
}

#[test]
fn vptrs_of_unrelated_classes_are_a_mismatch() {
    let (mut cxx, pipe) = with_pipe();
    let shapes = Shapes::add_to(&mut cxx);
    let top = cxx.instance(&pipe.vtable);
    cxx.write_instance(top + WRITER_OFFSET as u64, &shapes.circle_vtable);

    let conflict = VptrConflict { expected: writer_in_pipe(top), found: "Circle".into() };
    assert_eq!(evidence_at(&cxx, top, Verdict::TypeMismatch), Evidence::UnrelatedVptrs(conflict));
}

#[test]
fn a_cast_that_skipped_the_offset_leads_to_the_real_base() {
    let (mut cxx, pipe) = with_pipe();
    let top = cxx.instance(&pipe.vtable);
    let base_address = Address(top + WRITER_OFFSET as u64);

    let explanation = explained(&cxx, &pointer_to("Writer", top), Verdict::TypeMismatch);
    let evidence = Evidence::BaseElsewhere {
        expected: "Writer".into(),
        class: "Pipe".into(),
        offset: 0,
        base_offset: WRITER_OFFSET,
        base_address,
    };
    assert_eq!(explanation.evidence, evidence);
    assert_eq!(explanation.likely_cause, Some(LikelyCause::CastSkippedOffset));
    assert_eq!(explanation.next_command, Some(NextCommand::Show(base_address)));
}

#[test]
fn a_wrong_downcast_is_a_mismatch() {
    let (mut cxx, shapes) = with_shapes();
    let circle = cxx.instance(&shapes.circle_vtable);

    assert_eq!(
        explained(&cxx, &pointer_to("Square", circle), Verdict::TypeMismatch).evidence,
        Evidence::NotDerived { expected: "Square".into(), class: "Circle".into() }
    );
}

#[test]
fn no_mismatch_is_claimed_while_the_bases_are_unknown() {
    let mut cxx = ItaniumBuilder::without_rtti(X86_64);
    let shapes = Shapes::add_to(&mut cxx);
    let circle = cxx.instance(&shapes.circle_vtable);

    assert_eq!(report_on(&cxx, &pointer_to("Shape", circle)).verdict, Verdict::Valid);
}

#[test]
fn a_plain_class_may_start_with_a_polymorphic_member() {
    let (mut cxx, shapes) = with_shapes();
    let holder = cxx.instance(&shapes.circle_vtable);
    let class = StaticClass { name: Some("Holder".into()), has_vptr: Some(false) };
    let operand = Operand { class: Some(class), ..Operand::at(holder) };

    let report = report_on(&cxx, &operand);
    assert_eq!(report.verdict, Verdict::Valid);
    let notes = report.limits.notes;
    assert!(
        matches!(&notes[..], [Note::StaticClassHasNoVptr(name)] if name == "Holder"),
        "{notes:?}"
    );

    cxx.memory.write_word(holder, 7);
    let explanation = explained(&cxx, &operand, Verdict::NotAVptr);
    assert_eq!(explanation.evidence, Evidence::PlainClass { class: Some("Holder".into()) });
    assert_eq!(explanation.next_command, None);
}

#[test]
fn an_address_between_two_vptrs_is_interior() {
    let (mut cxx, pipe) = with_pipe();
    let top = cxx.instance(&pipe.vtable);

    let explanation = explained(&cxx, &Operand::at(top + WORD), Verdict::Interior);
    let evidence = Evidence::Interior {
        address: Address(top + WORD),
        within: InObject { class: "Pipe".into(), top: Address(top), offset: WORD as i64 },
        part: None,
        is_certain: true,
    };
    assert_eq!(explanation.evidence, evidence);
    assert_eq!(explanation.next_command, Some(NextCommand::Layout(Address(top))));
}

#[test]
fn no_mismatch_is_claimed_of_a_name_that_cannot_be_demangled() {
    let (mut cxx, shapes) = with_shapes();
    let circle = cxx.instance(&shapes.circle_vtable);
    let space = cxx.build().space;
    let typeinfo = space.word(shapes.circle_vtable.vptr() - WORD).unwrap();
    cxx.memory.write_c_string(space.word(typeinfo + WORD).unwrap(), "N3odd");

    assert_eq!(report_on(&cxx, &pointer_to("odd::Circle", circle)).verdict, Verdict::Valid);
}

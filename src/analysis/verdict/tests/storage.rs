//! Addresses that cannot be read, and storage that the program no longer owns.

use super::*;
use crate::heap::List;
use crate::memory::instance::has_expired;
use crate::report::evidence::{Fill, FillWriter, FilledMemory, LikelyCause, Unreadable};
use crate::report::notes::{Doubt, Note};
use crate::report::show::{NextCommand, Storage};
use crate::testing::itanium::{OBJECTS, Table, VARIABLES};
use crate::testing::{Access, GlibcBuilder, S390X, X86};

fn unreadable(address: u64, reason: Unreadable) -> Evidence {
    Evidence::Unreadable { address: Address(address), reason }
}

#[test]
fn a_small_address_is_an_offset_from_null() {
    let (cxx, _) = with_shapes();
    assert_eq!(evidence_at(&cxx, 0, Verdict::Null), unreadable(0, Unreadable::Null));

    let explanation = explained(&cxx, &Operand::at(24), Verdict::Null);
    assert_eq!(explanation.evidence, unreadable(24, Unreadable::NearNull));
    assert_eq!(explanation.likely_cause, Some(LikelyCause::OffsetFromNull(24)));
    assert_eq!(explanation.next_command, None);
}

#[test]
fn unmapped_protected_and_not_dumped_stay_apart() {
    let (mut cxx, _) = with_shapes();
    let nowhere = 0x90_0000;
    let guard = 0xa0_0000;
    cxx.memory.map(guard..guard + 0x1000, Access::None).leave_out_of_dump(OBJECTS);

    assert_eq!(
        evidence_at(&cxx, nowhere, Verdict::Unmapped),
        unreadable(nowhere, Unreadable::Unmapped { fill: None })
    );
    assert_eq!(
        evidence_at(&cxx, guard, Verdict::Unmapped),
        unreadable(guard, Unreadable::Protected { fill: None })
    );
    assert_eq!(
        evidence_at(&cxx, OBJECTS.start, Verdict::NotDumped),
        unreadable(OBJECTS.start, Unreadable::NotDumped)
    );
}

#[test]
fn a_pointer_that_is_a_fill_pattern_names_its_writer() {
    let (cxx, _) = with_shapes();
    let explanation = explained(&cxx, &Operand::at(0x5a5a_5a5a_5a5a_5a5a), Verdict::Unmapped);
    let fill = Fill { writer: FillWriter::Jemalloc, memory: FilledMemory::Freed };
    assert_eq!(explanation.likely_cause, Some(LikelyCause::PointerIsFill(fill)));
}

#[test]
fn a_second_vptr_that_is_not_dumped_leaves_the_object_unjudged() {
    let (mut cxx, pipe) = with_pipe();
    let second_page = OBJECTS.start + 0x1000;
    let top = second_page - WRITER_OFFSET as u64;
    cxx.write_instance(top, &pipe.vtable);
    cxx.memory.leave_out_of_dump(second_page..OBJECTS.end);

    assert_eq!(
        evidence_at(&cxx, top, Verdict::NotDumped),
        unreadable(second_page, Unreadable::NotDumped)
    );
}

#[test]
fn a_freed_block_is_told_by_the_allocator_and_named_by_a_later_vptr() {
    let (mut cxx, pipe) = with_pipe();
    let mut heap = GlibcBuilder::new(X86_64);
    let gone = heap.allocate(32);
    let kept = heap.allocate(32);
    cxx.write_instance(gone, &pipe.vtable);
    cxx.write_instance(kept, &pipe.vtable);
    heap.free(gone, List::Tcache).add_to(&mut cxx.memory);

    let explanation = explained(&cxx, &Operand::at(gone), Verdict::Freed);
    let Evidence::Freed { block, leftover_class, .. } = explanation.evidence else {
        panic!("{explanation:?} names no free block");
    };
    assert_eq!(block.range, heap.usable(gone));
    assert_eq!(leftover_class.as_deref(), Some("Pipe"));
    assert_eq!(explanation.likely_cause, Some(LikelyCause::UseAfterFree));
    assert_eq!(explanation.next_command, Some(NextCommand::Refs(Address(gone))));

    let neighbour = report_on(&cxx, &Operand::at(kept));
    assert_eq!(neighbour.verdict, Verdict::Valid);
    assert_eq!(neighbour.storage, Some(Storage::Heap));
}

#[test]
fn an_intact_object_in_a_free_block_is_freed() {
    let (mut cxx, shapes) = with_shapes();
    let mut heap = GlibcBuilder::new(X86_64);
    let holder = heap.allocate(64);
    let member = holder + 4 * WORD;
    cxx.write_instance(member, &shapes.circle_vtable);
    heap.free(holder, List::Tcache).add_to(&mut cxx.memory);

    let evidence = evidence_at(&cxx, member, Verdict::Freed);
    let Evidence::Freed { leftover_class, .. } = &evidence else {
        panic!("{evidence:?} names no free block");
    };
    assert_eq!(leftover_class.as_deref(), Some("Circle"));
}

#[test]
fn an_object_is_freed_once_its_control_block_has_no_owners() {
    let (mut cxx, shapes) = with_shapes();
    let control_class = cxx.class("_Sp_counted_ptr_inplace<Circle>", &[]);
    let dispose = cxx.method(&control_class, "_M_dispose");
    let control_vtable = cxx.vtable(&control_class, &[Table::primary(&[dispose])]);
    let block = cxx.instance(&control_vtable);
    let owners = block + WORD;
    let weak_pointers = owners + 4;
    let object = block + 2 * WORD;
    cxx.write_instance(object, &shapes.circle_vtable);

    cxx.memory.write_integer(owners, 4, 1).write_integer(weak_pointers, 4, 1);
    assert_eq!(report_on(&cxx, &Operand::at(object)).verdict, Verdict::Valid);

    cxx.memory.write_integer(owners, 4, 0);
    assert_eq!(evidence_at(&cxx, object, Verdict::Freed), Evidence::Expired);
}

#[test]
fn an_expired_weak_ptr_outweighs_an_intact_vptr() {
    let (mut cxx, shapes) = with_shapes();
    let operand = Operand { is_expired: true, ..Operand::at(cxx.instance(&shapes.circle_vtable)) };
    assert_eq!(explained(&cxx, &operand, Verdict::Freed).evidence, Evidence::Expired);
}

#[test]
fn an_object_with_nothing_mapped_before_it_has_not_expired() {
    let (mut cxx, shapes) = with_shapes();
    cxx.write_instance(OBJECTS.start, &shapes.circle_vtable);
    assert_eq!(report_on(&cxx, &Operand::at(OBJECTS.start)).verdict, Verdict::Valid);
}

#[test]
fn storage_is_unchecked_unless_it_is_known() {
    let (mut cxx, shapes) = with_shapes();
    let anonymous = cxx.instance(&shapes.circle_vtable);
    cxx.write_instance(VARIABLES.start, &shapes.circle_vtable);

    assert_eq!(report_on(&cxx, &Operand::at(VARIABLES.start)).storage, Some(Storage::Global));
    let storage = report_on(&cxx, &Operand::at(anonymous)).storage;
    assert!(matches!(storage, Some(Storage::Unchecked { .. })), "{storage:?}");
}

#[test]
fn a_scan_tells_an_expired_object_from_its_neighbour_on_any_target() {
    for arch in [X86_64, X86, S390X] {
        let mut cxx = ItaniumBuilder::new(arch);
        let shapes = Shapes::add_to(&mut cxx);
        let control_class = cxx.class("_Sp_counted_ptr_inplace<Circle>", &[]);
        let dispose = cxx.method(&control_class, "_M_dispose");
        let control_vtable = cxx.vtable(&control_class, &[Table::primary(&[dispose])]);

        let block = OBJECTS.start + 0x1000;
        let owners = block + arch.word;
        let object = owners + 8;
        let neighbour = block + 32;
        cxx.write_instance(block, &control_vtable);
        cxx.memory.write_integer(owners, 4, 0).write_integer(owners + 4, 4, 1);
        cxx.write_instance(object, &shapes.circle_vtable);
        cxx.write_instance(neighbour, &shapes.circle_vtable);

        let program = cxx.build();
        let word_at = |address| program.space.word(address).unwrap();
        assert!(has_expired(&program, object, word_at), "{arch:?}");
        assert!(!has_expired(&program, neighbour, word_at), "{arch:?}");
    }
}

#[test]
fn counts_that_are_not_dumped_are_said_to_be_unchecked() {
    let (mut cxx, shapes) = with_shapes();
    let object = OBJECTS.start + 0x1000;
    cxx.write_instance(object, &shapes.circle_vtable);
    cxx.memory.leave_out_of_dump(OBJECTS.start..object);

    let notes = report_on(&cxx, &Operand::at(object)).limits.notes;
    assert!(matches!(notes[..], [Note::Doubt(Doubt::ControlBlockNotDumped)]), "{notes:?}");
}

#[test]
fn no_counts_are_missed_below_a_stack_pointer() {
    let (mut cxx, shapes) = with_shapes();
    let stack_pointer = OBJECTS.start + 0x1000;
    let object = stack_pointer + 0x10;
    cxx.write_instance(object, &shapes.circle_vtable);
    cxx.memory.leave_out_of_dump(OBJECTS.start..stack_pointer);
    cxx.memory.add_thread(1, &[("rsp", stack_pointer)], None);

    let report = report_on(&cxx, &Operand::at(object));
    assert_eq!(report.storage, Some(Storage::Stack));
    assert!(report.limits.notes.is_empty(), "{:?}", report.limits.notes);
}

#[test]
fn an_empty_wrapper_outweighs_an_intact_vptr() {
    let (mut cxx, shapes) = with_shapes();
    let wrapper = "std::optional<Circle>".to_owned();
    let at_circle = Operand::at(cxx.instance(&shapes.circle_vtable));
    let operand = Operand { empty_wrapper: Some(wrapper.clone()), ..at_circle };

    assert_eq!(
        explained(&cxx, &operand, Verdict::Freed).evidence,
        Evidence::EmptyWrapper { wrapper, leftover_class: Some("Circle".into()) }
    );
}

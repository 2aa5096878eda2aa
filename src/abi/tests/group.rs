//! What each entry of a table is.

use super::{ARCHES, group_at};
use crate::abi::{OffsetKind, Overrides, SlotKind, VirtualTable};
use crate::testing::X86_64;
use crate::testing::itanium::{DELETED, Diamond, ItaniumBuilder, PURE, Pipe, Shapes, Table};

/// `?` for a slot without one.
fn functions(table: &VirtualTable) -> Vec<&str> {
    let slots = table.slots.iter();
    slots.map(|slot| slot.function.as_ref().map_or("?", |name| name.qualified_name())).collect()
}

fn kinds(table: &VirtualTable) -> Vec<SlotKind> {
    table.slots.iter().map(|slot| slot.kind).collect()
}

fn offsets(table: &VirtualTable) -> Vec<(OffsetKind, i64)> {
    table.offsets.iter().map(|offset| (offset.kind, offset.value)).collect()
}

#[test]
fn a_thunk_leads_to_the_overrider_and_its_subobject() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let pipe = Pipe::add_to(&mut cxx);
        let group = group_at(&cxx.build(), pipe.vtable.vptr());

        assert_eq!(functions(&group.tables[0]), ["Reader::read", "Pipe::write"], "{arch:?}");
        assert_eq!(functions(&group.tables[1]), ["Pipe::write"], "{arch:?}");
        let slot = &group.tables[1].slots[0];
        assert_eq!(slot.thunk.unwrap().total(), -2 * cxx.word(), "{arch:?}");
        assert_eq!(slot.function_address, Some(pipe.write), "{arch:?}");
        assert_eq!(slot.owner, Some(0), "{arch:?}");
    }
}

#[test]
fn a_virtual_thunk_adds_the_vcall_offset_of_its_table() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let vtable = Diamond::add_to(&mut cxx).join_vtable;
        let group = group_at(&cxx.build(), vtable.vptr());

        let thunk = group.tables[2].slots[0].thunk.unwrap();
        let entry = vtable.points[2].vptr - 3 * arch.word;
        assert_eq!(thunk.vcall, Some((entry, -5 * cxx.word())), "{arch:?}");
    }
}

#[test]
fn a_nameless_thunk_is_read_from_its_instructions() {
    const SUB_RDI_16: [u8; 4] = [0x48, 0x83, 0xef, 0x10];
    const JMP: u8 = 0xe9;
    const RET: u8 = 0xc3;

    let mut cxx = ItaniumBuilder::new(X86_64);
    let pipe = Pipe::add_to(&mut cxx);
    let after_jump = pipe.write_thunk + 9;
    cxx.memory
        .write_bytes(pipe.write_thunk, &SUB_RDI_16)
        .write_bytes(pipe.write_thunk + 4, &[JMP])
        .write_integer(pipe.write_thunk + 5, 4, pipe.write.wrapping_sub(after_jump))
        .write_bytes(pipe.write, &[RET]);

    let group = group_at(&cxx.strip().build(), pipe.vtable.vptr());
    let slot = &group.tables[1].slots[0];
    assert_eq!(slot.kind, SlotKind::Thunk);
    assert_eq!(slot.thunk.unwrap().total(), -16);
    assert_eq!(slot.function_address, Some(pipe.write));
}

#[test]
fn a_diamond_has_the_same_slots_and_offsets_with_or_without_symbols() {
    const NODE: usize = 2;

    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let word = cxx.word();
        let vtable = Diamond::add_to(&mut cxx).join_vtable;

        for program in [cxx.build(), cxx.strip().build()] {
            let tables = &group_at(&program, vtable.vptr()).tables;
            let slot_counts: Vec<usize> = tables.iter().map(|table| table.slots.len()).collect();
            assert_eq!(slot_counts, [2, 1, 1], "{arch:?}");
            assert_eq!(offsets(&tables[0]), [(OffsetKind::Vbase(NODE), 5 * word)], "{arch:?}");
            assert_eq!(offsets(&tables[1]), [(OffsetKind::Vbase(NODE), 3 * word)], "{arch:?}");
            assert_eq!(offsets(&tables[2]), [(OffsetKind::Vcall, -5 * word)], "{arch:?}");
        }
    }
}

#[test]
fn a_zero_in_a_gap_is_a_vcall_offset_only_if_names_count_it() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let vptr = Diamond::add_to(&mut cxx).left_vtable.vptr();

        let named = group_at(&cxx.build(), vptr);
        assert_eq!(offsets(&named.tables[1]), [(OffsetKind::Vcall, 0)], "{arch:?}");
        let stripped = group_at(&cxx.strip().build(), vptr);
        assert_eq!(offsets(&stripped.tables[1]), [(OffsetKind::Unknown, 0)], "{arch:?}");
    }
}

/// `struct Face { virtual void show(); }; struct Card : virtual Face {};`
#[test]
fn the_vcall_offsets_of_a_virtual_primary_base_come_before_the_vbase_offsets() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let face = cxx.class("Face", &[]);
        let card = cxx.class("Card", &[face.virtually(-4 * cxx.word())]);
        let show = cxx.method(&face, "show");
        let vtable = cxx.vtable(&card, &[Table::primary(&[show]).with_offsets(&[0, 0])]);

        for program in [cxx.build(), cxx.strip().build()] {
            let table = &group_at(&program, vtable.vptr()).tables[0];
            let expected = [(OffsetKind::Vcall, 0), (OffsetKind::Vbase(1), 0)];
            assert_eq!(offsets(table), expected, "{arch:?}");
            assert_eq!(table.sharers, [0, 1], "{arch:?}");
        }
    }
}

#[test]
fn zeros_before_a_table_without_offsets_are_null_slots() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let pipe = Pipe::add_to(&mut cxx);
        let offset = 2 * cxx.word();
        let class = cxx.class("Filter", &[pipe.reader.at(0), pipe.writer.at(offset)]);
        let tables = [Table::primary(&[PURE, 0, 0]), Table::secondary(offset, &[PURE])];
        let vtable = cxx.vtable(&class, &tables);

        let group = group_at(&cxx.build(), vtable.vptr());
        let expected = [SlotKind::Pure, SlotKind::Null, SlotKind::Null];
        assert_eq!(kinds(&group.tables[0]), expected, "{arch:?}");
        assert_eq!(offsets(&group.tables[1]), [], "{arch:?}");
    }
}

#[test]
fn a_pure_slot_makes_a_class_abstract_and_a_deleted_one_does_not() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let shapes = Shapes::add_to(&mut cxx);
        let sealed = cxx.class("Sealed", &[]);
        let sealed_vtable = cxx.vtable(&sealed, &[Table::primary(&[DELETED])]);
        let program = cxx.strip().build();

        assert!(group_at(&program, shapes.shape_vtable.vptr()).is_abstract, "{arch:?}");
        assert!(!group_at(&program, shapes.circle_vtable.vptr()).is_abstract, "{arch:?}");
        let sealed = group_at(&program, sealed_vtable.vptr());
        assert_eq!(kinds(&sealed.tables[0]), [SlotKind::Deleted], "{arch:?}");
        assert!(!sealed.is_abstract, "{arch:?}");
    }
}

#[test]
fn a_nameless_table_ends_where_code_refers_to_the_next_constant() {
    for arch in ARCHES {
        let mut cxx = ItaniumBuilder::new(arch);
        let vtable = Shapes::add_to(&mut cxx).square_vtable;
        let callback = cxx.function("callback");
        let callbacks = cxx.constant("callbacks", &[callback, callback]);
        cxx.strip().executable().used_by_code(callbacks.start);

        assert_eq!(group_at(&cxx.build(), vtable.vptr()).slots().count(), 2, "{arch:?}");
    }
}

#[test]
fn of_folded_names_the_hierarchy_and_the_other_slots_leave_one() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let stranger = cxx.class("Stranger", &[]);
    let base = cxx.class("Base", &[]);
    let class = cxx.class("Box", &[base.at(0)]);
    let folded = cxx.method(&class, "width");
    cxx.fold_into(folded, &stranger, "size");
    cxx.fold_into(folded, &base, "width");
    cxx.fold_into(folded, &base, "height");
    let height = cxx.method(&class, "height");
    let vtable = cxx.vtable(&class, &[Table::primary(&[folded, height])]);

    let table = &group_at(&cxx.build(), vtable.vptr()).tables[0];
    assert_eq!(functions(table), ["Box::width", "Box::height"]);
    assert_eq!(table.slots[0].other_names.len(), 3);
}

#[test]
fn two_folded_methods_of_one_class_stay_unnamed() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let class = cxx.class("Box", &[]);
    let folded = cxx.method(&class, "width");
    cxx.fold_into(folded, &class, "height");
    let vtable = cxx.vtable(&class, &[Table::primary(&[folded, folded])]);

    let table = &group_at(&cxx.build(), vtable.vptr()).tables[0];
    assert_eq!(functions(table), ["?", "?"]);
    assert_eq!(kinds(table), [SlotKind::Function; 2]);
}

#[test]
fn an_empty_destructor_is_told_from_an_empty_method_by_the_deleting_one_after_it() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let class = cxx.class("Box", &[]);
    let [empty, deleting] = cxx.destructors(&class);
    cxx.fold_into(empty, &class, "reset");
    let vtable = cxx.vtable(&class, &[Table::primary(&[empty, deleting, empty])]);

    let table = &group_at(&cxx.build(), vtable.vptr()).tables[0];
    assert_eq!(functions(table), ["Box::~Box", "Box::~Box", "Box::reset"]);
}

#[test]
fn an_empty_base_has_no_vptr_though_one_is_at_its_address() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let tag = cxx.class("Tag", &[]);
    let base = cxx.class("Base", &[]);
    let class = cxx.class("Box", &[tag.at(0), base.at(0)]);
    let run = cxx.method(&base, "run");
    let vtable = cxx.vtable(&class, &[Table::primary(&[run])]);

    let named = group_at(&cxx.build(), vtable.vptr());
    assert_eq!(named.is_dynamic, [Some(true), Some(false), Some(true)]);
    let stripped = group_at(&cxx.strip().build(), vtable.vptr());
    assert_eq!(stripped.is_dynamic, [Some(true), None, None]);
}

#[test]
fn a_function_overrides_what_a_base_has_in_its_own_table() {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let pipe = Pipe::add_to(&mut cxx);
    let class = cxx.class("Peeker", &[pipe.reader.at(0)]);
    let slots = [cxx.method(&class, "read"), cxx.method(&class, "peek")];
    let vtable = cxx.vtable(&class, &[Table::primary(&slots)]);

    let program = cxx.build();
    let group = group_at(&program, vtable.vptr());
    let overridden: Vec<Overrides> = group
        .slots()
        .map(|slot| program.overrides(&group, 0, slot.function.as_ref().unwrap()))
        .collect();
    assert_eq!(overridden, [Overrides::Function("Reader::read".into()), Overrides::Nothing]);
}

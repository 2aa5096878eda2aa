//! Words that should be vptrs, and what each turns out to be.

use super::*;
use crate::report::evidence::{Fill, FillWriter, FilledMemory, LikelyCause, Reading, WordRole};
use crate::report::show::NextCommand;
use crate::testing::itanium::{CODE, OBJECTS, RUNTIME_CONSTANTS, VARIABLES};

/// Far from the objects that the builder makes, and with more than a page on either side.
const LONE_WORD: u64 = OBJECTS.start + 0x4000;

/// Stores a word where no object is near, checks the verdict, and returns what the word is.
#[track_caller]
fn reading_of(cxx: &mut ItaniumBuilder, word: u64, verdict: Verdict) -> Reading {
    cxx.memory.write_word(LONE_WORD, word);
    match evidence_at(cxx, LONE_WORD, verdict) {
        Evidence::BadWord { role, value, reading } => {
            assert_eq!(role, WordRole::Asked(Address(LONE_WORD)));
            assert_eq!(value, Address(word));
            reading
        }
        other => panic!("{other:?} is not about the word"),
    }
}

#[test]
fn a_run_of_zeros_is_measured_up_to_a_limit() {
    let (mut cxx, _) = with_shapes();
    let endless = reading_of(&mut cxx, 0, Verdict::ZeroedVptr);
    assert!(matches!(endless, Reading::ZeroRun { may_be_longer: true, .. }), "{endless:?}");

    cxx.memory.write_words(LONE_WORD - 2 * WORD, &[1, 0, 0, 0, 0, 1]);
    assert_eq!(
        reading_of(&mut cxx, 0, Verdict::ZeroedVptr),
        Reading::ZeroRun { start: Address(LONE_WORD - WORD), size: 4 * WORD, may_be_longer: false }
    );
}

#[test]
fn a_lost_vptr_is_placed_by_one_that_survives() {
    let (mut cxx, pipe) = with_pipe();
    let top = cxx.instance(&pipe.vtable);
    let writer = top + WRITER_OFFSET as u64;
    cxx.memory.write_words(writer - WORD, &[1, 0, 1]);
    let zeroed = |role| Evidence::BadWord { role, value: Address(0), reading: Reading::LoneZero };

    assert_eq!(
        evidence_at(&cxx, top, Verdict::ZeroedVptr),
        zeroed(WordRole::OtherVptr(writer_in_pipe(top)))
    );
    assert_eq!(
        evidence_at(&cxx, writer, Verdict::ZeroedVptr),
        zeroed(WordRole::AskedVptr { address: Address(writer), owner: writer_in_pipe(top) })
    );
}

#[test]
fn a_vptr_that_misses_its_address_point_says_by_how_much() {
    let (mut cxx, shapes) = with_shapes();
    let vptr = shapes.square_vtable.vptr();

    for distance in [-8, 1, 3, 5, 8] {
        assert_eq!(
            reading_of(&mut cxx, vptr.wrapping_add_signed(distance), Verdict::NotAVptr),
            Reading::OffAddressPoint {
                class: "Square".into(),
                address_point: Address(vptr),
                distance
            }
        );
    }
}

#[test]
fn a_vtable_that_makes_no_sense_is_unknown() {
    let (mut cxx, shapes) = with_shapes();
    let vptr = shapes.square_vtable.vptr();
    let offset_to_top = vptr - 2 * WORD;
    cxx.memory.write_word(offset_to_top, 1 << 60);

    let reading = reading_of(&mut cxx, vptr, Verdict::Unknown);
    assert_eq!(reading, Reading::DamagedVtable { place: "vtable for Square+16".into() });
}

#[test]
fn a_vtable_with_neither_rtti_nor_symbol_is_unknown() {
    let mut cxx = ItaniumBuilder::without_rtti(X86_64);
    let shapes = Shapes::add_to(&mut cxx);
    cxx.strip();

    let reading = reading_of(&mut cxx, shapes.square_vtable.vptr(), Verdict::Unknown);
    let Reading::NamelessVtable { entries } = reading else { panic!("{reading:?} lists no table") };
    assert_eq!(entries.len(), 2, "Square has two slots: {entries:?}");
}

#[test]
fn a_vptr_into_a_missing_file_is_not_dumped() {
    let (mut cxx, _) = with_shapes();
    let constants = 0x7100_0000..0x7100_1000;
    cxx.memory
        .add_library("plugin.so", constants.start)
        .constants(constants.clone())
        .without_file();
    cxx.memory.leave_out_of_dump(constants.clone());

    let reading = reading_of(&mut cxx, constants.start + 0x110, Verdict::NotDumped);
    assert!(matches!(reading, Reading::NotDumped { .. }), "{reading:?}");
    let report = report_on(&cxx, &Operand::at(LONE_WORD));
    assert_eq!(report.limits.missing_files.len(), 1);
}

#[test]
fn a_table_of_c_functions_is_foreign_and_is_listed() {
    let (mut cxx, _) = with_shapes();
    let entries = [cxx.function("open_file"), 0, cxx.function("close_file"), 0];
    let table = VARIABLES.start + 0x100;
    cxx.memory.write_words(table, &entries);
    cxx.executable().data_symbol("file_operations", table..table + 4 * WORD);

    let reading = reading_of(&mut cxx, table, Verdict::ForeignTable);
    let Reading::ForeignTable { place, entries } = reading else {
        panic!("{reading:?} lists no table");
    };
    assert_eq!(place.as_deref(), Some("file_operations"));
    let names: Vec<_> = entries.iter().map(|entry| entry.function.as_deref()).collect();
    assert_eq!(names, [Some("open_file"), None, Some("close_file")]);
    assert_eq!(report_on(&cxx, &Operand::at(LONE_WORD)).table, entries);
}

#[test]
fn the_address_of_a_pointer_leads_on_to_its_object() {
    let (mut cxx, shapes) = with_shapes();
    let circle = cxx.instance(&shapes.circle_vtable);

    assert_eq!(
        reading_of(&mut cxx, circle, Verdict::NotAVptr),
        Reading::PointerToObject { class: "Circle".into(), address: Address(circle) }
    );
    let explanation = explained(&cxx, &Operand::at(LONE_WORD), Verdict::NotAVptr);
    assert_eq!(explanation.next_command, Some(NextCommand::Show(Address(circle))));
}

#[test]
fn an_ordinary_pointer_says_what_it_points_at() {
    let (mut cxx, _) = with_shapes();
    let counter = VARIABLES.start + 0x100;
    cxx.executable().data_symbol("counter", counter..counter + WORD);
    cxx.executable().function_symbol("main", CODE.start..CODE.start + 0x10);

    let mut reading = |word| reading_of(&mut cxx, word, Verdict::NotAVptr);
    assert_eq!(reading(CODE.start + 4), Reading::PointerToCode { place: "main+4".into() });
    assert_eq!(reading(counter), Reading::PointerToData { place: "counter".into() });
    assert_eq!(reading(OBJECTS.start), Reading::PointerToHeapOrStack);
}

#[test]
fn only_an_aligned_word_near_the_libraries_is_dangling() {
    let (mut cxx, _) = with_shapes();
    let unloaded = RUNTIME_CONSTANTS.end + 0x8_0090;

    assert_eq!(reading_of(&mut cxx, unloaded, Verdict::DanglingVptr), Reading::Dangling);
    assert_eq!(reading_of(&mut cxx, unloaded + 1, Verdict::NotAVptr), Reading::Wild);
    assert_eq!(reading_of(&mut cxx, unloaded + (1 << 40), Verdict::NotAVptr), Reading::Wild);
}

#[test]
fn a_word_that_points_nowhere_is_read_as_bytes() {
    let (mut cxx, _) = with_shapes();
    let mut reading = |word| reading_of(&mut cxx, word, Verdict::NotAVptr);

    // These bytes are also printable and all alike, but a known pattern says the most.
    let fill = Fill { writer: FillWriter::Jemalloc, memory: FilledMemory::Freed };
    assert_eq!(reading(0x5a5a_5a5a_5a5a_5a5a), Reading::Fill(fill));
    assert_eq!(reading(0x9999_9999_9999_9999), Reading::RepeatedByte);
    assert_eq!(reading(7), Reading::SmallNumber);
    assert_eq!(reading(64), Reading::SmallNumber, "aligned, and within reach of a library");
    let text = |text: &str| Reading::Text { text: text.into(), start: None };
    assert_eq!(reading(u64::from_le_bytes(*b"overflow")), text("overflow"));
    assert_eq!(reading(u64::from_le_bytes(*b"hello\0\0\0")), text("hello"));
}

#[test]
fn a_heap_address_is_not_taken_for_a_short_string() {
    let (mut cxx, _) = with_shapes();
    for address in [0x5555_5556_6a70, 0x5641_5556_6a70] {
        assert_eq!(reading_of(&mut cxx, address, Verdict::NotAVptr), Reading::Wild);
    }
}

#[test]
fn no_stray_write_is_blamed_while_the_storage_may_be_free() {
    let (mut cxx, _) = with_shapes();
    let cause_of_zero = |cxx: &mut ItaniumBuilder, address: u64| {
        cxx.memory.write_words(address - WORD, &[1, 0, 1]);
        explained(cxx, &Operand::at(address), Verdict::ZeroedVptr).likely_cause
    };
    assert_eq!(cause_of_zero(&mut cxx, VARIABLES.start + WORD), Some(LikelyCause::StrayZero));
    assert_eq!(cause_of_zero(&mut cxx, LONE_WORD), None, "no allocator's state is known");
}

#[test]
fn a_misaligned_address_is_blamed_unless_it_has_a_vptr() {
    let (mut cxx, shapes) = with_shapes();
    let odd = LONE_WORD + 2;
    let explanation = explained(&cxx, &Operand::at(odd), Verdict::ZeroedVptr);
    assert_eq!(explanation.likely_cause, Some(LikelyCause::MisalignedPointer));

    cxx.memory.write_word(odd, shapes.circle_vtable.vptr());
    assert_eq!(report_on(&cxx, &Operand::at(odd)).verdict, Verdict::Valid, "a packed object");
}

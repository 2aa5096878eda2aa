//! Saying what a word is, when it should be a vptr and is not.

use super::Finding;
use crate::abi::NoVtable;
use crate::abi::Program;
use crate::abi::symbol::is_vtable;
use crate::analysis::describe;
use crate::debuggee::Fault;
use crate::memory::instance::instance_at;
use crate::report::Address;
use crate::report::show::{CodePointer, NextCommand, Verdict};

const MAX_LISTED: u64 = 64;
const MAX_RUN: u64 = 4096;

/// What allocators and compilers fill unused memory with, as 32-bit patterns.
const FILLS: [(u32, &str); 14] = [
    (0x5a5a_5a5a, "jemalloc writes it over freed memory"),
    (0xa5a5_a5a5, "jemalloc writes it into memory that is not initialised yet"),
    (0xe5e5_e5e5, "mozjemalloc writes it over freed memory"),
    (0xbebe_bebe, "AddressSanitizer writes it into memory that is not initialised yet"),
    (0xdddd_dddd, "debug allocators write it over freed memory"),
    (0xdfdf_dfdf, "mimalloc writes it over freed memory"),
    (0xefef_efef, "debug allocators write it over freed memory"),
    (0xcdcd_cdcd, "debug allocators write it into freed or uninitialised memory"),
    (0xabab_abab, "debug allocators write it into guard or uninitialised memory"),
    (0xaaaa_aaaa, "clang's -ftrivial-auto-var-init writes it into uninitialised variables"),
    (0xfefe_fefe, "g++'s -ftrivial-auto-var-init writes it into uninitialised variables"),
    (0xdead_beef, "programs write it over freed memory"),
    (0xbaad_f00d, "debug allocators write it into memory that is not initialised yet"),
    (0xfeee_feee, "debug allocators write it over freed memory"),
];

/// `subject` names the word in a sentence, such as "The word at 0x10".
pub(super) fn bad_vptr(
    program: &Program,
    address: u64,
    subject: &str,
    refusal: NoVtable,
) -> Finding {
    let word = match program.space.word(address) {
        Ok(word) => word,
        Err(fault) => return unreadable(program, address, fault),
    };
    let (pointer, is) = (program.space.arch().untagged(word), format!("{subject} is {word:#x}"));
    match refusal {
        _ if word == 0 => return zeroed(program, address, subject),
        NoVtable::NotOne => {}
        NoVtable::NotDumped => {
            let place = describe::label(&program.space, pointer);
            let evidence = format!(
                "{is}. What is at {place} cannot be told from the dump and the files at hand."
            );
            return Finding::new(Verdict::NotDumped, evidence);
        }
        NoVtable::TooLarge => {
            let (bases, entries) = (crate::abi::MAX_SUBOBJECTS, crate::abi::MAX_ENTRIES);
            let evidence = format!(
                "{is}. Its class is past the limit of {bases} bases or {entries} vtable \
                     entries."
            );
            return Finding::new(Verdict::Unknown, evidence)
                .likely("the type information is damaged");
        }
        NoVtable::Nameless => {
            let evidence = format!(
                "{is}. It points at what looks like a vtable, but no RTTI or symbol says \
                     whose."
            );
            let finding = Finding::new(Verdict::Unknown, evidence)
                .with_table(code_pointers(program, pointer));
            return finding.likely(
                "the program is stripped and built with -fno-rtti; its debug file would tell",
            );
        }
    }
    (off_its_point(program, pointer, &is))
        .or_else(|| damaged_vtable(program, pointer, &is))
        .or_else(|| foreign_table(program, pointer, &is))
        .or_else(|| plain_pointer(program, pointer, &is))
        .or_else(|| dangling(program, pointer, &is))
        .or_else(|| as_pattern(program, address, word, &is))
        .unwrap_or_else(|| {
            let what = if word < 1 << 20 {
                "a small number, not an address"
            } else {
                "where nothing is mapped"
            };
            Finding::new(Verdict::NotAVptr, format!("{is}, {what}.")).likely(
                "there is no polymorphic object here, it is not constructed yet, or it was \
                     overwritten",
            )
        })
}

pub(super) fn unreadable(program: &Program, address: u64, fault: Fault) -> Finding {
    let at = Address(address);
    match fault {
        Fault::Unmapped if address == 0 => {
            Finding::new(Verdict::Null, "The pointer is null.".into())
        }
        Fault::Unmapped if address < 1 << 16 => {
            Finding::new(Verdict::Null, format!("The pointer is {at}, just past null.")).likely(
                &format!("a base or member at +{address} was reached through a null pointer"),
            )
        }
        Fault::Unmapped => {
            let what = if program.space.mapping_at(address).is_some() {
                "The program may not read"
            } else {
                "Nothing is mapped at"
            };
            let fill = FILLS.iter().find(|(fill, _)| *fill == address as u32);
            let cause = fill.map(|(_, who)| format!("the pointer itself is a fill pattern: {who}"));
            Finding::new(Verdict::Unmapped, format!("{what} {at}.")).likely(
                cause
                    .as_deref()
                    .unwrap_or("the pointer is garbage, or its memory was returned to the system"),
            )
        }
        Fault::NotDumped => Finding::new(
            Verdict::NotDumped,
            format!("{at} was mapped, but its bytes are not in the dump."),
        )
        .likely("the dump is cut short, or coredump_filter or MADV_DONTDUMP left this memory out"),
    }
}

fn zeroed(program: &Program, address: u64, subject: &str) -> Finding {
    let word = program.space.arch().word;
    let run = |step: i64| {
        let is_zero =
            |index: &i64| program.space.word(address.wrapping_add_signed(index * step)) == Ok(0);
        (1..=(MAX_RUN / word) as i64).take_while(is_zero).count() as u64 * word
    };
    let (before, after) = (run(-(word as i64)), run(word as i64));
    if before + after < word {
        return Finding::new(
            Verdict::ZeroedVptr,
            format!("{subject} is 0, and the words around it are not."),
        )
        .likely("a stray write hit it, or it was never a vptr");
    }
    let more = if before.max(after) == MAX_RUN { "at least " } else { "" };
    let (size, start) = (before + word + after, Address(address - before));
    Finding::new(
        Verdict::ZeroedVptr,
        format!("{subject} is 0, in a run of {more}{size} zero bytes from {start}."),
    )
    .likely("memset or calloc cleared the object, or its constructor has not run")
}

fn off_its_point(program: &Program, pointer: u64, is: &str) -> Option<Finding> {
    program.space.module_at(pointer)?;
    let near = (1..=1024).map(|step| 4 * step).flat_map(|it: i64| [-it, it]).filter(|it| *it <= 64);
    near.into_iter().find_map(|distance| {
        let prefix = program.prefix(pointer.wrapping_add_signed(distance) & !3).ok()?;
        let group = program.group(&program.layout(&prefix, None).ok()?);
        let table = group.table_at(-prefix.offset_to_top)?;
        let size = prefix.format.entry_size(&program.space) as i64;
        let off = pointer.wrapping_sub(prefix.vptr) as i64;
        let is_inside = (-(table.offsets.len() as i64 + 2) * size..table.slots.len() as i64 * size)
            .contains(&off);
        let (side, class) = (if off < 0 { "before" } else { "past" }, prefix.class.label());
        let evidence = format!(
            "{is}, {} bytes {side} where a vptr of {class} points ({:#x}).",
            off.abs(),
            prefix.vptr
        );
        is_inside.then(|| {
            Finding::new(Verdict::NotAVptr, evidence)
                .likely("a stray write changed the vptr's low bytes, or code set it by hand")
        })
    })
}

fn damaged_vtable(program: &Program, pointer: u64, is: &str) -> Option<Finding> {
    program.space.symbols_containing(pointer).iter().find(|it| is_vtable(it.name))?;
    let place = describe::label(&program.space, pointer);
    let evidence =
        format!("{is}, in the {place}, whose offsets or type information make no sense.");
    Some(Finding::new(Verdict::Unknown, evidence).likely("the dump or the file is damaged"))
}

fn code_pointers(program: &Program, table: u64) -> Vec<CodePointer> {
    let word = program.space.arch().word;
    let around = program.space.symbols_containing(table);
    let end = around.first().map_or(u64::MAX, |symbol| symbol.end());
    let places =
        (0..MAX_LISTED).map(|index| table.wrapping_add(index * word)).take_while(|at| *at < end);
    let words = places.map_while(|at| program.space.pointer(at).ok());
    let mut entries: Vec<_> =
        words.take_while(|it| *it == 0 || program.space.is_code(*it)).collect();
    entries.truncate(entries.iter().rposition(|it| *it != 0).map_or(0, |last| last + 1));
    entries.into_iter().map(|it| describe::code_pointer(&program.space, it)).collect()
}

fn foreign_table(program: &Program, pointer: u64, is: &str) -> Option<Finding> {
    let entries = code_pointers(program, pointer);
    entries
        .iter()
        .take(3)
        .find(|entry| entry.address.0 != 0)
        .filter(|_| !program.space.is_code(pointer))?;
    let (place, cause) = match program.space.module_at(pointer) {
        Some(_) => (
            describe::label(&program.space, pointer),
            "this is a C struct with a table of functions, or a hook replaced the vptr",
        ),
        None => (
            "memory outside any library".into(),
            "a hook or a mock replaced the vptr with its own copy of the table",
        ),
    };
    let evidence = format!("{is}. It points at code pointers in {place}, which are no C++ vtable.");
    Some(Finding::new(Verdict::ForeignTable, evidence).likely(cause).with_table(entries))
}

fn plain_pointer(program: &Program, pointer: u64, is: &str) -> Option<Finding> {
    if program.space.word(pointer) == Err(Fault::Unmapped) {
        return None;
    }
    if let Ok(object) = instance_at(program, pointer) {
        let finding = Finding::new(
            Verdict::NotAVptr,
            format!("{is}, a pointer to an object of class {}.", object.label()),
        );
        return Some(
            finding
                .likely("this is the address of a pointer, not of its object")
                .next(NextCommand::Show(Address(pointer))),
        );
    }
    let what = match program.space.module_at(pointer) {
        Some(_) if program.space.is_code(pointer) => {
            format!("code: {}", describe::label(&program.space, pointer))
        }
        Some(_) => format!("data that is no vtable: {}", describe::label(&program.space, pointer)),
        None => "the heap or a stack".into(),
    };
    let finding = Finding::new(Verdict::NotAVptr, format!("{is}, a pointer to {what}."));
    Some(finding.likely("there is no polymorphic object here, or its storage was reused"))
}

fn dangling(program: &Program, pointer: u64, is: &str) -> Option<Finding> {
    // The kernel puts each new library next to the last mapping, so an unloaded one was near.
    let reach = if program.space.arch().word == 8 { 16 << 30 } else { 256 << 20 };
    let mut libraries = program.space.modules().iter().filter(|module| !module.is_executable);
    let is_near = libraries.any(|module| module.base().abs_diff(pointer) < reach);
    let is_dangling =
        is_near && pointer.is_multiple_of(4) && program.space.mapping_at(pointer).is_none();
    let evidence = format!("{is}, among the libraries' addresses, but nothing is mapped there.");
    is_dangling.then(|| {
        Finding::new(Verdict::DanglingVptr, evidence)
            .likely("the library with this object's class was unloaded by dlclose")
    })
}

fn as_pattern(program: &Program, address: u64, word: u64, is: &str) -> Option<Finding> {
    let size = program.space.arch().word as usize;
    let bytes = program.space.read_up_to(address, 48);
    let is_text = |byte: &&u8| byte.is_ascii_graphic() || b" \t\n".contains(byte);
    let text: String = bytes.iter().take_while(is_text).map(|byte| char::from(*byte)).collect();
    let fill = FILLS
        .iter()
        .find(|(fill, _)| *fill == word as u32 && [0, u64::from(*fill)].contains(&(word >> 32)));
    let (what, cause) = match fill {
        Some((_, who)) => ("a fill pattern".into(), *who),
        None if text.len() >= size
            || (text.len() >= 4 && bytes[text.len()] == 0 && word >> 40 != 0x55) =>
        {
            (
                format!("the text {text:?}"),
                "a string overran the buffer before it, or the storage was reused",
            )
        }
        None if bytes[..size].iter().all(|byte| *byte == bytes[0]) => {
            ("one byte repeated".into(), "memset filled it, or malloc did under MALLOC_PERTURB_")
        }
        None => return None,
    };
    Some(Finding::new(Verdict::NotAVptr, format!("{is}, which is {what}.")).likely(cause))
}

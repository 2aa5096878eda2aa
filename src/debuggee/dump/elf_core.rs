//! ELF core dumps, from the kernel, `gcore` or qemu-user.

use anyhow::{Result, ensure};
use bytes::Bytes;
use object::elf;
use tracing::debug;

use super::snapshot::{Extent, Listing, Snapshot, StoredMemory};
use crate::debuggee::auxv::Auxv;
use crate::debuggee::headers::{Headers, Note, Segment};
use crate::debuggee::maps_text::mapped_file;
use crate::debuggee::{
    Arch, Caveat, MappedFile, Mapping, Registers, Signal, Thread, mapping_at, sorted_and_disjoint,
};

/// The owner of the notes that every processor has.
const CORE: &[u8] = b"CORE";
/// The owner of the notes that hold a processor's further register sets.
const LINUX: &[u8] = b"LINUX";

/// An integer in a note.
#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    size: usize,
}

impl Field {
    /// `None` if the note is too short to have it.
    fn read(self, arch: Arch, note: &[u8]) -> Option<u64> {
        Some(arch.unsigned(note.get(self.offset..self.offset + self.size)?))
    }
}

/// Where things lie in `elf_prstatus` (the kernel's `linux/elfcore.h`) and in `siginfo_t`
/// (`asm-generic/siginfo.h`). Among the supported processors only the word size matters.
struct NoteLayout {
    pr_cursig: Field,
    pr_pid: Field,
    pr_reg_offset: usize,
    si_code: Field,
    si_addr: Field,
}

const LAYOUT_32: NoteLayout = NoteLayout {
    pr_cursig: Field { offset: 12, size: 2 },
    pr_pid: Field { offset: 24, size: 4 },
    pr_reg_offset: 72,
    si_code: Field { offset: 8, size: 4 },
    si_addr: Field { offset: 12, size: 4 },
};

const LAYOUT_64: NoteLayout = NoteLayout {
    pr_cursig: Field { offset: 12, size: 2 },
    pr_pid: Field { offset: 32, size: 4 },
    pr_reg_offset: 112,
    si_code: Field { offset: 8, size: 4 },
    si_addr: Field { offset: 16, size: 8 },
};

impl NoteLayout {
    fn of(arch: Arch) -> &'static Self {
        if arch.word == 8 { &LAYOUT_64 } else { &LAYOUT_32 }
    }
}

// NT_FILE starts with a count and a page size. Each file then has a start, an end and an offset in
// pages. The paths come last, each ended by a NUL.
const FILE_NOTE_HEADER_WORDS: usize = 2;
const FILE_NOTE_ENTRY_WORDS: usize = 3;

pub(super) fn parse(data: &Bytes) -> Result<Snapshot> {
    let headers = Headers::parse(data)?;
    ensure!(
        headers.kind == elf::ET_CORE,
        "it is a program or library, not a core dump; pass a program with --exe"
    );
    let arch = headers.arch;
    let notes = headers.notes(data);
    let mut loads: Vec<&Segment> = headers.loads().collect();
    loads.sort_by_key(|load| load.address);

    let mut caveats = Vec::new();
    let size = data.len() as u64;
    if let Some(expected) = headers.end_in_file()
        && expected > size
    {
        caveats.push(Caveat::CutShort { size, expected });
    }

    Ok(Snapshot {
        arch,
        memory: StoredMemory::new(loads.iter().map(|load| extent_of(load, data)).collect()),
        mappings: merge(&loads, file_mappings(arch, &notes)),
        listing: listing_of(&loads),
        modules: Vec::new(),
        threads: check_notes(&headers, &notes, data).map(|()| threads(arch, &notes, &loads)),
        auxv: Auxv::decode(arch, core_note(&notes, elf::NT_AUXV).unwrap_or_default()),
        caveats,
    })
}

fn listing_of(loads: &[&Segment]) -> Listing {
    if is_from_gcore(loads) { Listing::FilesAndStored } else { Listing::All }
}

/// The kernel and qemu align each segment to a page, and `gcore` does not.
fn is_from_gcore(loads: &[&Segment]) -> bool {
    loads.iter().all(|load| load.align <= 1)
}

/// Fails if damage may have cost a thread. Notes that are merely cut off have a caveat instead.
fn check_notes(headers: &Headers, notes: &[Note], data: &[u8]) -> Result<()> {
    for segment in headers.of_kind(elf::PT_NOTE) {
        let bytes = segment.bytes_in(data);
        if (bytes.len() as u64) < segment.file_size {
            return Ok(());
        }
        let addresses = bytes.as_ptr_range();
        let ends = notes.iter().map(|note| note.data.as_ptr_range().end);
        let last_end = ends.filter(|end| addresses.start < *end && *end <= addresses.end).max();
        let parsed = last_end.map_or(0, |end| end.addr() - addresses.start.addr());
        ensure!(
            bytes[parsed..].iter().all(|byte| *byte == 0),
            "the core's notes are damaged after {parsed} bytes, so its threads are unknown"
        );
    }
    Ok(())
}

fn core_note<'a>(notes: &[Note<'a>], kind: elf::NoteType) -> Option<&'a [u8]> {
    notes.iter().find(|note| note.owner == CORE && note.kind == kind).map(|note| note.data)
}

fn extent_of(load: &Segment, data: &Bytes) -> Extent {
    let in_file = load.bytes_in(data);
    // A damaged header can claim more bytes in the file than the segment has in memory.
    let size = in_file.len().min((load.end() - load.address) as usize);
    Extent { address: load.address, bytes: data.slice_ref(&in_file[..size]) }
}

/// The mappings that have a file, sorted. The note does not give their permissions.
fn file_mappings(arch: Arch, notes: &[Note]) -> Vec<Mapping> {
    let Some(note) = core_note(notes, elf::NT_FILE) else {
        debug!("the core has no NT_FILE note, so its mappings name no files");
        return Vec::new();
    };
    let Some(mut mappings) = parse_file_note(arch, note) else {
        debug!("the core's NT_FILE note is damaged, so its mappings name no files");
        return Vec::new();
    };
    mappings.sort_by_key(|mapping| mapping.range.start);
    mappings
}

/// `None` if the note is damaged.
fn parse_file_note(arch: Arch, note: &[u8]) -> Option<Vec<Mapping>> {
    let mut words = arch.words(note);
    let count = words.next()? as usize;
    let page_size = words.next()?;
    let table_words =
        count.checked_mul(FILE_NOTE_ENTRY_WORDS)?.checked_add(FILE_NOTE_HEADER_WORDS)?;
    let paths = note.get(table_words.checked_mul(arch.word as usize)?..)?;

    let mut mappings = Vec::new();
    for path in paths.split(|byte| *byte == 0).take(count) {
        let start = words.next()?;
        let end = words.next()?;
        let offset = words.next()?.checked_mul(page_size)?;
        let file = Some(mapped_file(path, offset));
        mappings.push(Mapping { range: start..end, readable: true, file, ..Mapping::default() });
    }
    Some(mappings)
}

/// Segments have permissions and NT_FILE has paths.
fn merge(loads: &[&Segment], file_mappings: Vec<Mapping>) -> Vec<Mapping> {
    let mut mappings = Vec::new();
    for load in loads {
        mappings.push(Mapping {
            range: load.address..load.end(),
            readable: load.has(elf::PF_R),
            writable: load.has(elf::PF_W),
            executable: load.has(elf::PF_X),
            file: file_starting_at(&file_mappings, load.address),
        });
    }
    // `gcore` writes no segment for what it omits. Where there is one, it is listed first and wins.
    mappings.extend(file_mappings);
    sorted_and_disjoint(mappings)
}

fn file_starting_at(file_mappings: &[Mapping], address: u64) -> Option<MappedFile> {
    let mapping = mapping_at(file_mappings, address)?;
    if mapping.range.start == address { mapping.file.clone() } else { None }
}

/// Each NT_PRSTATUS starts a thread, and the notes up to the next one belong to it.
fn threads(arch: Arch, notes: &[Note], loads: &[&Segment]) -> Vec<Thread> {
    let mut threads: Vec<Thread> = Vec::new();
    for note in notes {
        if note.owner == CORE && note.kind == elf::NT_PRSTATUS {
            let mut thread = parse_prstatus(arch, note.data);
            // Every thread repeats the signal, but the one that took it is written first.
            if !threads.is_empty() {
                thread.signal = None;
            }
            threads.push(thread);
        } else if let Some(thread) = threads.last_mut() {
            add_to_thread(arch, note, thread);
        }
    }
    // Only a debugger dumps a program that its signal has not killed.
    if !is_from_gcore(loads)
        && let Some(first) = threads.first_mut()
    {
        first.signal = first.signal.map(Signal::raised_by_program);
    }
    threads
}

fn parse_prstatus(arch: Arch, note: &[u8]) -> Thread {
    let layout = NoteLayout::of(arch);
    let registers = note.get(layout.pr_reg_offset..).unwrap_or_default();
    if registers.is_empty() {
        debug!(size = note.len(), "an NT_PRSTATUS note is too short to hold registers");
    }
    let signal = match layout.pr_cursig.read(arch, note) {
        None | Some(0) => None,
        Some(number) => Some(Signal::numbered(number as i32)),
    };
    Thread {
        id: layout.pr_pid.read(arch, note).unwrap_or(0),
        registers: Registers::from_kernel(arch, registers),
        signal,
    }
}

fn add_to_thread(arch: Arch, note: &Note, thread: &mut Thread) {
    if note.owner == LINUX {
        thread.registers.add_tls(arch, note.kind, note.data);
    } else if note.owner == CORE
        && note.kind == elf::NT_SIGINFO
        && let Some(signal) = &mut thread.signal
    {
        let layout = NoteLayout::of(arch);
        let code = layout.si_code.read(arch, note.data).map(|code| i64::from(code as i32));
        let address = layout.si_addr.read(arch, note.data);
        if address.is_none() {
            debug!(size = note.data.len(), "an NT_SIGINFO note is too short to hold an address");
        }
        *signal = Signal::from_siginfo(signal.number, code, address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debuggee::Cpu;

    const X86_64: Arch = Arch { cpu: Cpu::X86_64, word: 8, big_endian: false };

    fn file_note(words: &[u64], paths: &str) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).chain(paths.bytes()).collect()
    }

    #[test]
    fn the_file_note_counts_offsets_in_pages() {
        let note = file_note(&[1, 0x1000, 0x5000, 0x7000, 3], "/program\0");
        let mapping = parse_file_note(X86_64, &note).unwrap().remove(0);
        assert_eq!(mapping.range, 0x5000..0x7000);
        let file = mapping.file.unwrap();
        assert_eq!(file.path.to_str(), Some("/program"));
        assert_eq!(file.offset, 0x3000);
    }

    #[test]
    fn a_file_note_that_counts_more_than_it_holds_is_damaged() {
        for count in [2, u64::MAX / 8, u64::MAX] {
            let note = file_note(&[count, 0x1000, 0x5000, 0x7000, 3], "/program\0");
            assert!(parse_file_note(X86_64, &note).is_none(), "a count of {count}");
        }
    }

    #[test]
    fn only_the_first_thread_took_the_signal() {
        let mut status = [0; 336];
        status[LAYOUT_64.pr_cursig.offset] = 11;
        let note = || Note { owner: CORE, kind: elf::NT_PRSTATUS, data: &status };
        let threads = threads(X86_64, &[note(), note()], &[]);
        assert_eq!(threads[0].signal.and_then(|signal| signal.name()), Some("SIGSEGV"));
        assert!(threads[1].signal.is_none());
    }
}

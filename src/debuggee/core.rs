//! ELF core dumps, from the kernel, `gcore` or qemu-user.

use std::ops::Range;

use anyhow::{Result, ensure};
use bytes::Bytes;
use object::elf;

use super::Caveat;
use super::headers::{Headers, Note, Segment};
use super::mappings::{fault_at, mapped_file, sorted_and_disjoint};
use super::{Arch, Debuggee, Fault, LoadedModule, Mapping, Registers, Signal, Thread};

/// A dump in memory. A minidump is read into the same form.
pub struct Core {
    pub(super) arch: Arch,
    /// Sorted by address.
    pub(super) stored: Vec<Stored>,
    pub(super) mappings: Vec<Mapping>,
    /// Empty where the mappings give them.
    pub(super) modules: Vec<LoadedModule>,
    pub(super) threads: Vec<Thread>,
    pub(super) auxv: Vec<u64>,
    pub(super) caveats: Vec<Caveat>,
}

pub(super) struct Stored {
    pub address: u64,
    pub bytes: Bytes,
}

impl Core {
    pub(super) fn of(arch: Arch, mut stored: Vec<Stored>) -> Self {
        stored.sort_by_key(|it| (it.address, std::cmp::Reverse(it.bytes.len())));
        stored.retain(|it| !it.bytes.is_empty());
        stored.dedup_by(|next, kept| {
            next.address - kept.address + next.bytes.len() as u64 <= kept.bytes.len() as u64
        });
        let (mappings, modules, threads, auxv, caveats) = Default::default();
        Self { arch, stored, mappings, modules, threads, auxv, caveats }
    }

    pub fn parse(data: Bytes) -> Result<Self> {
        ensure!(data.starts_with(b"\x7fELF"), "it is neither an ELF core nor a minidump");
        let headers = Headers::parse(&data)?;
        ensure!(
            headers.kind == elf::ET_CORE,
            "it is a program or library, not a core dump; pass a program with --exe"
        );
        let arch = headers.arch;
        let mut loads: Vec<_> = headers.loads().cloned().collect();
        loads.sort_by_key(|load| load.address);
        let notes = headers.notes(&data);
        let note = |kind| notes.iter().find(|note| note.kind == kind && note.owner == b"CORE");
        let files = note(elf::NT_FILE).and_then(|note| mapped_files(arch, note.data));
        let stored = |load: &Segment| {
            let rest = data.get(load.offset as usize..).unwrap_or_default();
            let size = rest.len().min(load.file_size.min(load.end() - load.address) as usize);
            Stored { address: load.address, bytes: data.slice_ref(&rest[..size]) }
        };
        let whole = headers.segments.iter().map(|it| it.offset.saturating_add(it.file_size)).max();
        let cut = whole.filter(|whole| *whole > data.len() as u64);
        Ok(Self {
            mappings: merge(&loads, files.unwrap_or_default()),
            threads: threads(arch, &notes),
            auxv: note(elf::NT_AUXV)
                .map(|note| arch.words(note.data).collect())
                .unwrap_or_default(),
            caveats: Vec::from_iter(
                cut.map(|whole| Caveat::CutShort { size: data.len() as u64, expected: whole }),
            ),
            ..Self::of(arch, loads.iter().map(stored).collect())
        })
    }
}

impl Debuggee for Core {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, mut address: u64, mut buffer: &mut [u8]) -> Result<(), Fault> {
        while !buffer.is_empty() {
            let stored =
                self.borrow(address).ok_or_else(|| fault_at(&self.mappings, address, 1))?;
            let (part, rest) = buffer.split_at_mut(buffer.len().min(stored.len()));
            part.copy_from_slice(&stored[..part.len()]);
            address = address.wrapping_add(part.len() as u64);
            buffer = rest;
        }
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        let stored =
            self.stored[..self.stored.partition_point(|it| it.address <= address)].last()?;
        stored.bytes.get((address - stored.address) as usize..).filter(|rest| !rest.is_empty())
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let first = self.stored.partition_point(|it| it.address <= range.start).saturating_sub(1);
        let parts = self.stored[first..].iter().take_while(|it| it.address < range.end);
        let clipped = parts.map(|it| {
            it.address.max(range.start)
                ..range.end.min(it.address.saturating_add(it.bytes.len() as u64))
        });
        clipped.filter(|part| !part.is_empty()).collect()
    }

    fn is_dump(&self) -> bool {
        true
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.caveats.clone()
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> Vec<LoadedModule> {
        if self.modules.is_empty() { super::modules_in(self) } else { self.modules.clone() }
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        Ok(self.threads.clone())
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        super::auxv_entry(&self.auxv, key)
    }
}

/// NT_FILE: a count, a page size, that many (start, end, page offset) triples, then the paths.
fn mapped_files(arch: Arch, note: &[u8]) -> Option<Vec<Mapping>> {
    let word = arch.word as usize;
    let mut words = arch.words(note);
    let (count, page_size) = (words.next()? as usize, words.next()?);
    let paths = note.get(count.checked_mul(3 * word)?.checked_add(2 * word)?..)?;
    let mapping = |path: &[u8]| {
        let (range, offset) = (words.next()?..words.next()?, words.next()?.checked_mul(page_size)?);
        Some(Mapping {
            range,
            readable: true,
            file: Some(mapped_file(path, offset)),
            ..Mapping::default()
        })
    };
    paths.split(|byte| *byte == 0).take(count).map(mapping).collect()
}

/// Segments have permissions and NT_FILE has paths. `gcore` writes no segment for what it omits.
fn merge(loads: &[Segment], mut files: Vec<Mapping>) -> Vec<Mapping> {
    files.sort_by_key(|file| file.range.start);
    let mut mappings: Vec<_> = loads
        .iter()
        .map(|load| Mapping {
            range: load.address..load.end(),
            readable: load.has(elf::PF_R),
            writable: load.has(elf::PF_W),
            executable: load.has(elf::PF_X),
            file: super::mapping_at(&files, load.address)
                .filter(|file| file.range.start == load.address)
                .and_then(|file| file.file.clone()),
        })
        .collect();
    mappings.extend(files);
    sorted_and_disjoint(mappings)
}

fn threads(arch: Arch, notes: &[Note]) -> Vec<Thread> {
    // Offsets of pr_pid and pr_reg in elf_prstatus, and of si_addr in siginfo_t.
    let (pid_at, registers_at, address_at) =
        if arch.word == 8 { (32, 112, 16) } else { (24, 72, 12) };
    let mut threads: Vec<Thread> = Vec::new();
    for note in notes {
        let field =
            |at: usize, size: u64| Some(arch.unsigned(note.data.get(at..at + size as usize)?));
        let is_first = threads.is_empty();
        match (note.owner, note.kind, threads.last_mut()) {
            (b"CORE", elf::NT_PRSTATUS, _) => threads.push(Thread {
                id: field(pid_at, 4).unwrap_or(0),
                registers: Registers::from_kernel(
                    arch,
                    note.data.get(registers_at..).unwrap_or_default(),
                ),
                // Every thread repeats the signal, but the one that took it is written first.
                signal: field(12, 2)
                    .filter(|number| is_first && *number != 0)
                    .map(|number| Signal { number: number as i32, address: None }),
            }),
            (b"CORE", elf::NT_SIGINFO, Some(Thread { signal: Some(signal), .. })) => {
                let code = field(8, 4).map(|code| i64::from(code as i32));
                *signal = Signal::from_siginfo(signal.number, code, field(address_at, arch.word));
            }
            (b"LINUX", kind, Some(thread)) => thread.registers.add_tls(arch, kind, note.data),
            _ => {}
        }
    }
    threads
}

//! Minidumps of Linux processes, as lldb, Breakpad and Crashpad write them.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use minidump::format::{MINIDUMP_LOCATION_DESCRIPTOR, MINIDUMP_STREAM_TYPE as StreamType};
use minidump::system_info::{Cpu as Machine, Os};
use minidump::{
    Minidump, MinidumpContext, MinidumpException, MinidumpMemory64List, MinidumpMemoryList,
    MinidumpModule, MinidumpModuleList, MinidumpStream, MinidumpSystemInfo, MinidumpThreadList,
    Module,
};
use tracing::debug;

use super::snapshot::{Extent, Listing, Snapshot, StoredMemory};
use crate::debuggee::auxv::Auxv;
use crate::debuggee::{
    Arch, Caveat, Cpu, LoadedModule, Mapping, Registers, Signal, Thread, maps_text,
    sorted_and_disjoint,
};
use crate::slices::slice;

/// Larger than any processor's thread context.
const MAX_CONTEXT_SIZE: u32 = 4096;

/// Where `context_flags` is in an x86-64 context: after six words for parameters.
const X86_64_FLAGS_OFFSET: usize = 48;
/// lldb's own flag, `LLDBSpecific`, is bit 31: this bit of the flags' last byte. It says that
/// `fs_base` follows lldb's short form of the context.
const LLDB_FLAG: u8 = 0x80;
const LLDB_FLAG_OFFSET: usize = X86_64_FLAGS_OFFSET + 3;
const LLDB_FS_BASE_OFFSET: u64 = 720;

/// What later versions of lldb put in place of `si_code`.
const LLDB_EXCEPTION_FLAGS: u32 = u32::from_be_bytes(*b"LLDB");

/// For a file without a build id, lldb makes up an id from a checksum of this size.
const CHECKSUM_SIZE: usize = 4;

pub(super) fn parse(data: &Bytes) -> Result<Snapshot> {
    let dump = Minidump::read(&data[..]).context("it is a damaged minidump")?;
    let system: MinidumpSystemInfo = dump.get_stream().context("the minidump names no system")?;
    let arch = arch_of(&system)?;

    let reader = Reader { data, dump: &dump, system, arch };
    let extents = reader.extents();
    let memory_map = maps_text::parse(reader.raw_stream(StreamType::LinuxMaps));
    let mut caveats = Vec::from_iter(reader.cut());
    Ok(Snapshot {
        arch,
        listing: if memory_map.is_empty() { Listing::Stored } else { Listing::All },
        mappings: with_unlisted(memory_map, &extents),
        memory: StoredMemory::new(extents),
        modules: reader.modules(),
        threads: reader.threads(&mut caveats),
        auxv: Auxv::decode(arch, reader.raw_stream(StreamType::LinuxAuxv)),
        caveats,
    })
}

fn arch_of(system: &MinidumpSystemInfo) -> Result<Arch> {
    ensure!(
        matches!(system.os, Os::Linux | Os::Android),
        "it is a minidump from {}; only Linux is supported",
        system.os
    );
    let (cpu, word) = match system.cpu {
        Machine::X86_64 => (Cpu::X86_64, 8),
        Machine::Arm64 => (Cpu::Aarch64, 8),
        Machine::X86 => (Cpu::X86, 4),
        Machine::Arm => (Cpu::Arm, 4),
        other => bail!("it is a minidump for {other}, which is not supported"),
    };
    Ok(Arch { cpu, word, big_endian: false })
}

struct Reader<'a> {
    data: &'a Bytes,
    dump: &'a Minidump<'a, &'a [u8]>,
    system: MinidumpSystemInfo,
    arch: Arch,
}

impl<'a> Reader<'a> {
    fn stream<S: MinidumpStream<'a>>(&self, kind: StreamType) -> Option<S> {
        usable(kind, self.dump.get_stream())
    }

    /// Empty if the stream is absent or damaged.
    fn raw_stream(&self, kind: StreamType) -> &'a [u8] {
        usable(kind, self.dump.get_raw_stream(kind as u32)).unwrap_or_default()
    }

    /// A dump has a list with 32-bit offsets, one with 64-bit offsets, or both.
    fn extents(&self) -> Vec<Extent> {
        let extent = |address, bytes| Extent { address, bytes: self.data.slice_ref(bytes) };
        let mut extents = Vec::new();
        if let Some(list) = self.stream::<MinidumpMemoryList>(StreamType::MemoryListStream) {
            extents.extend(list.iter().map(|region| extent(region.base_address, region.bytes)));
        }
        if let Some(list) = self.stream::<MinidumpMemory64List>(StreamType::Memory64ListStream) {
            extents.extend(list.iter().map(|region| extent(region.base_address, region.bytes)));
        }
        extents
    }

    /// The caveat for a file that ends before one of its streams does.
    fn cut(&self) -> Option<Caveat> {
        let locations = self.dump.all_streams().map(|stream| stream.location);
        let ends = locations.map(|stream| u64::from(stream.rva) + u64::from(stream.data_size));
        let expected = ends.max()?;
        let size = self.data.len() as u64;
        (expected > size).then_some(Caveat::CutShort { size, expected })
    }

    fn modules(&self) -> Vec<LoadedModule> {
        let Some(list) = self.stream::<MinidumpModuleList>(StreamType::ModuleListStream) else {
            return Vec::new();
        };
        let mut modules = Vec::new();
        for module in list.iter() {
            // The vDSO is listed too, by a name that is no path.
            if !module.name.starts_with('/') {
                debug!(name = ?module.name, "a module of the minidump has no file");
                continue;
            }
            debug!(path = ?module.name, "the minidump lists a module");
            modules.push(LoadedModule {
                path: module.name.clone().into(),
                base: module.base_address(),
                build_id: build_id_of(module),
                ..LoadedModule::default()
            });
        }
        modules
    }

    /// The thread that took the signal comes first.
    fn threads(&self, caveats: &mut Vec<Caveat>) -> Result<Vec<Thread>> {
        let list: MinidumpThreadList = match self.dump.get_stream() {
            Err(minidump::Error::StreamNotFound) => return Ok(Vec::new()),
            outcome => outcome.context("the minidump's list of threads is damaged")?,
        };
        let exception = self.stream::<MinidumpException>(StreamType::ExceptionStream);

        let mut threads = Vec::new();
        let mut damaged = Vec::new();
        for thread in &list.threads {
            let id = thread.raw.thread_id;
            let exception = exception.as_ref().filter(|exception| exception.thread_id == id);
            let listed = || self.registers_at(thread.raw.thread_context);
            let registers = match exception {
                // The list may have the registers of a crash handler, and not those of the fault.
                Some(exception) => self
                    .registers_at(exception.raw.thread_context)
                    .or_else(|_| listed())
                    .with_context(|| format!("thread {id} of the minidump cannot be read, and it is the one that crashed"))?,
                None => listed().unwrap_or_else(|error| {
                    debug!(id, %error, "a thread of the minidump cannot be read");
                    damaged.push(id);
                    Registers::default()
                }),
            };
            threads.push(Thread { id: id.into(), registers, signal: exception.map(signal_of) });
        }
        if !damaged.is_empty() {
            caveats.push(Caveat::DamagedThreads(damaged));
        }
        threads.sort_by_key(|thread| thread.signal.is_none());
        Ok(threads)
    }

    fn registers_at(&self, location: MINIDUMP_LOCATION_DESCRIPTOR) -> Result<Registers> {
        let size = location.data_size.min(MAX_CONTEXT_SIZE);
        let mut bytes = slice(self.data, location.rva.into(), size.into())
            .context("its context lies outside the file")?
            .to_vec();
        // lldb leaves off the floating-point registers, without which the context does not parse.
        bytes.resize(MAX_CONTEXT_SIZE as usize, 0);
        let thread_pointer = self.take_lldb_extension(&mut bytes);
        let context = match MinidumpContext::read(&bytes, self.dump.endian, &self.system, None) {
            Ok(context) => context,
            Err(error) => bail!("its context is damaged: {error:?}"),
        };

        let names = Registers::names(self.arch.cpu).iter();
        let values = names.filter_map(|name| Some((*name, context.get_register(name)?)));
        let mut registers = Registers::from_named(self.arch.cpu, values);
        registers.pc = context.get_instruction_pointer();
        registers.thread_pointer = thread_pointer;
        Ok(registers)
    }

    /// Returns the thread pointer that lldb adds to a context. It clears the flag for that, which
    /// the parser would take for another processor's.
    fn take_lldb_extension(&self, context: &mut [u8]) -> Option<u64> {
        if self.arch.cpu != Cpu::X86_64 || context[LLDB_FLAG_OFFSET] & LLDB_FLAG == 0 {
            return None;
        }
        context[LLDB_FLAG_OFFSET] &= !LLDB_FLAG;
        let fs_base = self.arch.unsigned(slice(context, LLDB_FS_BASE_OFFSET, self.arch.word)?);
        (fs_base != 0).then_some(fs_base)
    }
}

/// On Linux the exception's code is the signal's number, and its flags are `si_code`.
fn signal_of(exception: &MinidumpException) -> Signal {
    let record = &exception.raw.exception_record;
    let number = record.exception_code as i32;
    match record.exception_flags {
        // These versions record a stop of any kind, so a `SIGTRAP` may be the debugger's.
        LLDB_EXCEPTION_FLAGS => Signal::numbered(number),
        // Earlier ones leave the flags out, and give the program counter as the address.
        0 => Signal::numbered(number).raised_by_program(),
        code => {
            let code = i64::from(code as i32);
            Signal::from_siginfo(number, Some(code), Some(record.exception_address))
                .raised_by_program()
        }
    }
}

/// Adds stored memory that the map does not list, whose permissions are unknown.
fn with_unlisted(mut mappings: Vec<Mapping>, extents: &[Extent]) -> Vec<Mapping> {
    for extent in extents {
        let range = extent.range();
        mappings.push(Mapping { range, readable: true, writable: true, ..Mapping::default() });
    }
    sorted_and_disjoint(mappings)
}

/// A dump is still of use without any one stream, so the log says which are absent or damaged.
fn usable<T>(kind: StreamType, stream: Result<T, minidump::Error>) -> Option<T> {
    match &stream {
        Ok(_) => {}
        Err(minidump::Error::StreamNotFound) => debug!(?kind, "the minidump has no such stream"),
        Err(error) => debug!(?kind, %error, "a stream of the minidump is damaged"),
    }
    stream.ok()
}

/// `None` if the module's id is anything but a build id.
fn build_id_of(module: &MinidumpModule) -> Option<Vec<u8>> {
    let id = hex::decode(module.code_identifier()?.as_str()).ok()?;
    if id.len() > CHECKSUM_SIZE { Some(id) } else { None }
}

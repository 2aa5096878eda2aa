//! Minidumps of Linux processes, as lldb writes them.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use minidump::format::MINIDUMP_STREAM_TYPE as Stream;
use minidump::system_info::{Cpu as Machine, Os};
use minidump::{
    Minidump, MinidumpContext, MinidumpException, MinidumpMemory64List, MinidumpMemoryList,
    MinidumpModuleList, MinidumpSystemInfo, MinidumpThreadList, Module,
};
use object::elf;

use super::core::{Core, Stored};
use super::mappings::sorted_and_disjoint;
use super::procfs::parse_maps;
use super::{Arch, LoadedModule, Mapping, Registers, Signal, Thread};

pub fn parse(data: Bytes) -> Result<Core> {
    let dump = Minidump::read(&data[..]).context("it is a damaged minidump")?;
    let system: MinidumpSystemInfo = dump.get_stream().context("the minidump names no system")?;
    ensure!(
        matches!(system.os, Os::Linux | Os::Android),
        "it is a minidump from {}; only Linux is supported",
        system.os
    );
    let arch = match system.cpu {
        Machine::X86_64 => Arch::from_elf(elf::EM_X86_64, true, false),
        Machine::Arm64 => Arch::from_elf(elf::EM_AARCH64, true, false),
        Machine::X86 => Arch::from_elf(elf::EM_386, false, false),
        Machine::Arm => Arch::from_elf(elf::EM_ARM, false, false),
        other => bail!("it is a minidump for {other}, which is not supported"),
    };
    let mut stored = Vec::new();
    let mut keep = |address, bytes| stored.push(Stored { address, bytes: data.slice_ref(bytes) });
    let (small, large) =
        (dump.get_stream::<MinidumpMemoryList>(), dump.get_stream::<MinidumpMemory64List>());
    small.iter().flat_map(|list| list.iter()).for_each(|it| keep(it.base_address, it.bytes));
    large.iter().flat_map(|list| list.iter()).for_each(|it| keep(it.base_address, it.bytes));

    let raw = |stream: Stream| dump.get_raw_stream(stream as u32).unwrap_or_default();
    let held = stored.iter().map(|it| Mapping {
        range: it.address..it.address.saturating_add(it.bytes.len() as u64),
        readable: true,
        writable: true,
        ..Mapping::default()
    });
    let mappings =
        sorted_and_disjoint(parse_maps(raw(Stream::LinuxMaps)).into_iter().chain(held).collect());
    let listed = dump.get_stream::<MinidumpModuleList>().unwrap_or_default();
    let module = |it: &minidump::MinidumpModule| LoadedModule {
        path: it.name.clone().into(),
        base: it.base_address(),
        build_id: it
            .code_identifier()
            .and_then(|id| hex::decode(id.as_str()).ok())
            .filter(|id| id.len() > 4),
        ..LoadedModule::default()
    };
    let modules = listed.iter().filter(|it| it.name.starts_with('/')).map(module).collect();
    let auxv = arch.words(raw(Stream::LinuxAuxv)).collect();
    Ok(Core {
        arch,
        mappings,
        modules,
        threads: threads(&data, &dump, &system, arch),
        auxv,
        ..Core::of(arch, stored)
    })
}

fn threads<'a>(
    data: &[u8],
    dump: &'a Minidump<'a, &'a [u8]>,
    system: &MinidumpSystemInfo,
    arch: Arch,
) -> Vec<Thread> {
    let exception = dump.get_stream::<MinidumpException>().ok();
    let listed = dump.get_stream::<MinidumpThreadList>().map(|it| it.threads).unwrap_or_default();
    let thread = |thread: &minidump::MinidumpThread| {
        // lldb leaves off the floating-point registers, without which the context does not parse.
        let place = thread.raw.thread_context;
        let mut bytes =
            crate::slices::slice(data, place.rva.into(), place.data_size.min(4096).into())?
                .to_vec();
        bytes.resize(4096, 0);
        let context = MinidumpContext::read(&bytes, dump.endian, system, None).ok()?;
        let named = Registers::names(arch.cpu)
            .iter()
            .filter_map(|name| Some((*name, context.get_register(name)?)));
        let own = exception.as_ref().filter(|it| it.thread_id == thread.raw.thread_id);
        Some(Thread {
            id: thread.raw.thread_id.into(),
            registers: Registers::from_named(
                arch.cpu,
                named.chain([("pc", context.get_instruction_pointer())]),
            ),
            signal: own.map(|it| Signal {
                number: it.raw.exception_record.exception_code as i32,
                address: None,
            }),
        })
    };
    let mut threads: Vec<_> = listed.iter().filter_map(thread).collect();
    threads.sort_by_key(|thread| thread.signal.is_none());
    threads
}

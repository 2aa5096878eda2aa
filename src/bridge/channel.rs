//! JSON lines to and from the debugger's script. Each side speaks only when the other has.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::debuggee::debugger::Link;
use crate::debuggee::{Cpu, Mapping, Registers, Signal, Thread};
use crate::locked;

const MAX_MESSAGE: u64 = 1 << 31;

/// The methods of `Debugger` in `scripts/vtbl_client.py`.
#[derive(Serialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Ask<'a> {
    Program,
    Mappings,
    Threads { registers: Vec<&'a str> },
    Read { address: u64, size: usize },
    Evaluate { expression: &'a str },
    Memory { pid: u32 },
}

pub struct Channel(Mutex<BufReader<UnixStream>>);

fn send(stream: &BufReader<UnixStream>, message: &impl Serialize) -> Result<()> {
    Ok(stream.get_ref().write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

/// `None` once the debugger has gone.
fn receive<T: DeserializeOwned>(stream: &mut BufReader<UnixStream>) -> Result<Option<T>> {
    let mut line = Vec::new();
    if stream.take(MAX_MESSAGE).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    serde_json::from_slice(&line).context("the debugger's script sent a malformed message")
}

impl Channel {
    pub fn on_standard_input() -> Result<Self> {
        let stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        stream.local_addr().context("`vtbl serve` is started by the command in gdb or lldb")?;
        Ok(Self(Mutex::new(BufReader::with_capacity(1 << 16, stream))))
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        receive(&mut locked(&self.0))
    }

    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        send(&locked(&self.0), message)
    }

    pub fn ask<T: DeserializeOwned>(&self, question: &Ask) -> Result<T> {
        let mut stream = locked(&self.0);
        send(&stream, question)?;
        let reply: Result<T, String> = receive(&mut stream)?.context("the debugger has gone")?;
        reply.map_err(|message| anyhow!(message))
    }
}

#[derive(Deserialize)]
struct Region {
    start: u64,
    end: u64,
    access: String,
}

#[derive(Deserialize)]
struct ThreadState {
    id: u64,
    registers: HashMap<String, u64>,
    signal: Option<i32>,
}

impl Link for Channel {
    fn read(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let digits: String = self.ask(&Ask::Read { address, size }).ok()?;
        hex::decode(digits).ok().filter(|bytes| bytes.len() == size)
    }

    fn mappings(&self) -> Vec<Mapping> {
        let mapping = |region: Region| Mapping {
            range: region.start..region.end,
            readable: region.access.contains('r'),
            writable: region.access.contains('w'),
            executable: region.access.contains('x'),
            file: None,
        };
        self.ask::<Vec<Region>>(&Ask::Mappings)
            .unwrap_or_default()
            .into_iter()
            .map(mapping)
            .collect()
    }

    fn threads(&self, cpu: Cpu) -> Result<Vec<Thread>> {
        let thread_pointer = if cpu == Cpu::Aarch64 { "tpidr" } else { "fs_base" };
        let registers = [Registers::names(cpu), &["pc", thread_pointer]].concat();
        let thread = |state: ThreadState| {
            let named = state
                .registers
                .iter()
                .map(|(name, value)| (if name == thread_pointer { "tp" } else { name }, *value));
            let signal = state.signal.map(|number| Signal { number, address: None });
            Thread {
                id: state.id,
                registers: Registers::from_named(cpu, named),
                signal: signal.filter(Signal::is_fatal),
            }
        };
        let states: Vec<ThreadState> = self.ask(&Ask::Threads { registers })?;
        let mut threads: Vec<_> = states.into_iter().map(thread).collect();
        threads.sort_by_key(|thread| thread.signal.is_none());
        Ok(threads)
    }

    fn memory(&self, pid: u32) -> Option<File> {
        let stream = locked(&self.0);
        send(&stream, &Ask::Memory { pid }).ok()?;
        let (mut byte, mut control) = ([0], nix::cmsg_space!(RawFd));
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let socket = stream.get_ref().as_raw_fd();
        let message =
            recvmsg::<()>(socket, &mut buffers, Some(&mut control), MsgFlags::MSG_CMSG_CLOEXEC)
                .ok()?;
        let ControlMessageOwned::ScmRights(descriptors) = message.cmsgs().ok()?.next()? else {
            return None;
        };
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Some(unsafe { File::from_raw_fd(*descriptors.first()?) })
    }
}

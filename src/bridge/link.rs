//! Asking the debugger about its program's memory and threads.

use std::collections::HashMap;
use std::fs::File;

use anyhow::Result;
use serde::Deserialize;
use tracing::debug;

use super::channel::{Channel, Question};
use crate::debuggee::debugger::Link;
use crate::debuggee::{Cpu, Mapping, Registers, Signal, Thread};
use crate::host::process::memory_path;

/// Both debuggers know the program counter by this name on every processor.
const PROGRAM_COUNTER: &str = "pc";

/// A mapping, as the script describes it.
#[derive(Deserialize)]
struct Region {
    start: u64,
    end: u64,
    /// Any of "r", "w" and "x".
    access: String,
}

impl Region {
    fn into_mapping(self) -> Mapping {
        Mapping {
            range: self.start..self.end,
            readable: self.access.contains('r'),
            writable: self.access.contains('w'),
            executable: self.access.contains('x'),
            file: None,
        }
    }
}

/// A thread, as the script describes it.
#[derive(Deserialize)]
struct ThreadState {
    id: u64,
    /// Those that were asked for, and that the debugger knows.
    registers: HashMap<String, u64>,
    signal: Option<i32>,
    /// `si_code` and `si_addr`, where the target tells them.
    signal_code: Option<i64>,
    signal_address: Option<u64>,
}

impl ThreadState {
    fn into_thread(self, cpu: Cpu) -> Thread {
        let values = self.registers.iter().map(|(name, value)| (name.as_str(), *value));
        let mut registers = Registers::from_named(cpu, values);
        registers.thread_pointer = self.registers.get(thread_pointer_name(cpu)).copied();

        let signal = self
            .signal
            .map(|number| Signal::from_siginfo(number, self.signal_code, self.signal_address));
        Thread { id: self.id, registers, signal }
    }
}

/// On a processor that has neither of these, the script leaves the register out.
fn thread_pointer_name(cpu: Cpu) -> &'static str {
    if cpu == Cpu::Aarch64 { "tpidr" } else { "fs_base" }
}

impl Link for Channel {
    fn read(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        // Most reads that fail are probes of a wild pointer, and the memory map says why.
        let digits: String = self.ask(&Question::Read { address, size }).ok()?;
        match hex::decode(digits) {
            Ok(bytes) if bytes.len() == size => Some(bytes),
            _ => {
                debug!(address, size, "the debugger's script sent malformed bytes");
                None
            }
        }
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        let regions: Vec<Region> = self.ask(&Question::Mappings)?;
        Ok(regions.into_iter().map(Region::into_mapping).collect())
    }

    fn threads(&self, cpu: Cpu) -> Result<Vec<Thread>> {
        let mut registers = Registers::names(cpu).to_vec();
        registers.extend([PROGRAM_COUNTER, thread_pointer_name(cpu)]);
        let states: Vec<ThreadState> = self.ask(&Question::Threads { registers })?;
        Ok(states.into_iter().map(|state| state.into_thread(cpu)).collect())
    }

    fn open_memory(&self, pid: u32) -> Result<File> {
        self.open(&memory_path(pid))
    }
}

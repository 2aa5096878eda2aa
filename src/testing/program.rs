//! Describing a program's memory, modules and threads.

use std::ops::Range;

use super::ModuleBuilder;
use super::debuggee::MemoryDebuggee;
use crate::debuggee::{Arch, Mapping, Registers, Signal, Thread};
use crate::image::AddressSpace;
use crate::image::seam::ImageKind;

/// What the program may do with a mapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A guard page, or address space that is only reserved.
    None,
    Read,
    ReadWrite,
    ReadExecute,
}

impl Access {
    pub(super) fn anonymous_mapping(self, range: Range<u64>) -> Mapping {
        Mapping {
            range,
            readable: self != Self::None,
            writable: self == Self::ReadWrite,
            executable: self == Self::ReadExecute,
            file: None,
        }
    }
}

#[derive(Clone)]
struct Write {
    address: u64,
    bytes: Vec<u8>,
}

/// The calls may come in any order. [`Self::build`] panics if mappings overlap, or if a write
/// lands outside them.
#[derive(Clone)]
pub struct ProgramBuilder {
    arch: Arch,
    anonymous: Vec<Mapping>,
    modules: Vec<ModuleBuilder>,
    writes: Vec<Write>,
    not_dumped: Vec<Range<u64>>,
    threads: Vec<Thread>,
}

impl ProgramBuilder {
    pub fn new(arch: Arch) -> Self {
        Self {
            arch,
            anonymous: Vec::new(),
            modules: Vec::new(),
            writes: Vec::new(),
            not_dumped: Vec::new(),
            threads: Vec::new(),
        }
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Adds an anonymous mapping, such as a heap or a stack.
    pub fn map(&mut self, range: Range<u64>, access: Access) -> &mut Self {
        self.anonymous.push(access.anonymous_mapping(range));
        self
    }

    /// Keeps a range mapped, but leaves its bytes out, as a dump may. A module's code and
    /// constants can then still be read from its file.
    pub fn leave_out_of_dump(&mut self, range: Range<u64>) -> &mut Self {
        self.not_dumped.push(range);
        self
    }

    /// Adds the executable, which is empty until the result is given ranges at or above `base`.
    pub fn add_executable(&mut self, name: &str, base: u64) -> &mut ModuleBuilder {
        self.modules.push(ModuleBuilder::new(name, base, ImageKind::Executable));
        self.module(name)
    }

    /// Adds a library, which is empty until the result is given ranges at or above `base`.
    pub fn add_library(&mut self, name: &str, base: u64) -> &mut ModuleBuilder {
        self.modules.push(ModuleBuilder::new(name, base, ImageKind::Library));
        self.module(name)
    }

    /// The last module that was added by this name, to say more about it.
    pub fn module(&mut self, name: &str) -> &mut ModuleBuilder {
        let found = self.modules.iter_mut().rfind(|module| module.name == name);
        found.unwrap_or_else(|| panic!("no module is called {name}"))
    }

    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> &mut Self {
        self.writes.push(Write { address, bytes: bytes.to_vec() });
        self
    }

    /// Writes the low `size` bytes of an integer, in the program's byte order.
    pub fn write_integer(&mut self, address: u64, size: u64, value: u64) -> &mut Self {
        let mut bytes = vec![0; size as usize];
        self.arch.store(value, &mut bytes);
        self.write_bytes(address, &bytes)
    }

    /// Writes a pointer-sized word.
    pub fn write_word(&mut self, address: u64, value: u64) -> &mut Self {
        self.write_integer(address, self.arch.word, value)
    }

    /// Writes pointer-sized words, one after another.
    pub fn write_words(&mut self, address: u64, values: &[u64]) -> &mut Self {
        for (index, value) in (0..).zip(values) {
            self.write_word(address + index * self.arch.word, *value);
        }
        self
    }

    /// Writes the text and a NUL.
    pub fn write_c_string(&mut self, address: u64, text: &str) -> &mut Self {
        self.write_bytes(address, &[text.as_bytes(), b"\0"].concat())
    }

    /// Registers go by the names of [`Registers::names`], "pc", and "tp" for the thread pointer.
    /// The others are unknown.
    pub fn add_thread(
        &mut self,
        id: u64,
        registers: &[(&str, u64)],
        signal: Option<Signal>,
    ) -> &mut Self {
        for (name, _) in registers {
            let is_known =
                ["pc", "tp"].contains(name) || Registers::names(self.arch.cpu).contains(name);
            assert!(is_known, "{:?} has no register called {name}", self.arch.cpu);
        }
        let registers = Registers::from_named(self.arch.cpu, registers.iter().copied());
        self.threads.push(Thread { id, registers, signal });
        self
    }

    /// The program as a dump of it would show it. The builder can be changed and used again.
    pub fn build(&self) -> AddressSpace {
        let mut mappings = self.anonymous.clone();
        mappings.extend(self.modules.iter().flat_map(ModuleBuilder::mappings));

        let mut debuggee =
            MemoryDebuggee::new(self.arch, mappings, self.not_dumped.clone(), self.threads.clone());
        for write in &self.writes {
            debuggee.write(write.address, &write.bytes);
        }

        let modules = self.modules.iter().map(|module| module.build(&debuggee)).collect();
        AddressSpace::with_modules(Box::new(debuggee), modules)
    }
}

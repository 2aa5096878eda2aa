//! An executable or library as a debuggee: laid out as the loader would, without running it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::format::ImageKind;
use super::plan::Segment;
use super::{AddressSpace, Finder, Image, Module, Symbol, SymbolKind};
use crate::debuggee::{
    Arch, Debuggee, Fault, LoadedModule, Mapping, Thread, mapping_at, sorted_and_disjoint,
};

/// Each symbol that another file defines gets this much made-up address space, past the file's.
const IMPORT_SIZE: u64 = 1024;
/// The first of them is at the next multiple of this.
const IMPORT_ALIGNMENT: u64 = 0x1_0000;

/// Where a file that can be moved is put: away from 0, so that an offset cannot be taken for an
/// address.
const BIAS_32_BIT: u64 = 1 << 28;
const BIAS_64_BIT: u64 = 1 << 40;

/// `is_data` tells by its name whether a symbol of another file is data, rather than a function.
pub fn open(path: &Path, finder: &Finder, is_data: fn(&str) -> bool) -> Result<AddressSpace> {
    let image = finder.open(path)?;
    match image.format.kind() {
        ImageKind::Executable | ImageKind::Library => {}
        ImageKind::Dump => bail!("it is a core dump; pass it with --core"),
        ImageKind::Object => bail!("it is not linked yet; pass an executable or a shared library"),
    }

    let plan = image.format.load_plan();
    let bias = bias_for(&image);
    let base = plan.first_address.wrapping_add(bias);
    let mut imports = Imports::after(base.saturating_add(plan.size), is_data);
    let debuggee = Box::new(Unloaded::new(image.clone(), bias, &mut imports));

    let loaded = LoadedModule { path: path.to_owned(), base, ..LoadedModule::default() };
    let mut module = Module::new(&*debuggee, loaded, Arc::new(finder.clone())).with_file(Ok(image));
    module.is_executable = true;

    let mut space = AddressSpace::with_modules(debuggee, vec![module]).with_imports(imports);
    space.no_debug_info = finder.no_debug_info;
    Ok(space)
}

fn bias_for(image: &Image) -> u64 {
    if image.format.load_plan().is_fixed {
        0
    } else if image.format.arch().word == 8 {
        BIAS_64_BIT
    } else {
        BIAS_32_BIT
    }
}

/// Made-up addresses for the symbols that other files define.
pub struct Imports {
    start: u64,
    /// In address order.
    names: Vec<String>,
    positions: HashMap<String, u64>,
    is_data: fn(&str) -> bool,
}

impl Imports {
    fn after(end_of_file: u64, is_data: fn(&str) -> bool) -> Self {
        let start = (end_of_file | (IMPORT_ALIGNMENT - 1)).saturating_add(1);
        Self { start, names: Vec::new(), positions: HashMap::new(), is_data }
    }

    /// A name that is new gets the next free address.
    pub(super) fn address_of(&mut self, name: &str) -> u64 {
        let position = match self.positions.get(name) {
            Some(position) => *position,
            None => {
                let position = self.names.len() as u64;
                self.names.push(name.to_owned());
                self.positions.insert(name.to_owned(), position);
                position
            }
        };
        self.start.wrapping_add(position * IMPORT_SIZE)
    }

    pub(super) fn containing(&self, address: u64) -> Option<Symbol<'_>> {
        let position = address.checked_sub(self.start)? / IMPORT_SIZE;
        let name = self.names.get(position as usize)?;
        let kind = if (self.is_data)(name) { SymbolKind::Data } else { SymbolKind::Function };
        Some(Symbol { name, address: self.start + position * IMPORT_SIZE, size: IMPORT_SIZE, kind })
    }
}

/// What the loader would change in a file.
#[derive(Default)]
pub struct Relocated {
    pub(super) segments: Vec<PatchedSegment>,
    /// The file addresses of the symbols whose bytes it would copy here from a library.
    pub(super) copied_symbols: Vec<u64>,
}

/// A segment that has relocations, with those applied.
pub(super) struct PatchedSegment {
    /// A run-time address.
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl PatchedSegment {
    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let offset = address.checked_sub(self.start)?;
        self.bytes.get(offset as usize..).filter(|rest| !rest.is_empty())
    }
}

struct Unloaded {
    image: Arc<Image>,
    bias: u64,
    mappings: Vec<Mapping>,
    patched: Vec<PatchedSegment>,
    /// What the loader would copy here from a library, and is therefore unknown.
    copied: Vec<Range<u64>>,
}

impl Unloaded {
    fn new(image: Arc<Image>, bias: u64, imports: &mut Imports) -> Self {
        let relocated = image.format.relocate(bias, imports);
        let moved =
            |range: Range<u64>| range.start.wrapping_add(bias)..range.end.wrapping_add(bias);

        let mut copied = Vec::new();
        for address in relocated.copied_symbols {
            if let Some(symbol) = image.symbols().at(address).first() {
                copied.push(moved(symbol.address..symbol.end()));
            }
        }

        let mapping_of = |segment: &Segment| Mapping {
            range: moved(segment.range.clone()),
            readable: true,
            writable: segment.writable,
            executable: segment.executable,
            file: None,
        };
        let segments = &image.format.load_plan().segments;
        let mappings = sorted_and_disjoint(segments.iter().map(mapping_of).collect());
        Self { image, bias, mappings, patched: relocated.segments, copied }
    }
}

impl Debuggee for Unloaded {
    fn arch(&self) -> Arch {
        self.image.format.arch()
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let is_copied = self.copied.iter().any(|range| range.contains(&address));
        if !is_copied
            && let Some(stored) = self.borrow(address).and_then(|bytes| bytes.get(..buffer.len()))
        {
            buffer.copy_from_slice(stored);
            return Ok(());
        }
        match mapping_at(&self.mappings, address) {
            Some(_) => Err(Fault::NotDumped),
            None => Err(Fault::Unmapped),
        }
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        let patched = self.patched.iter().find_map(|segment| segment.bytes_from(address));
        patched.or_else(|| self.image.format.bytes_at(address.wrapping_sub(self.bias)))
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> Vec<LoadedModule> {
        Vec::new()
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        Ok(Vec::new())
    }
}

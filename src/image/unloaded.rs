//! An executable or library laid out as the loader would, without running it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use object::elf;

use super::{AddressSpace, Finder, Image, Module};
use crate::debuggee::{Arch, Debuggee, Fault, LoadedModule, Mapping, Thread, mapping_at};

/// Each symbol that another file defines gets this much made-up address space, past the file's.
pub(super) const IMPORT_SIZE: u64 = 1024;

pub(super) struct Imports {
    pub is_data: fn(&str) -> bool,
    pub start: u64,
    pub names: Vec<String>,
}

struct Unloaded {
    image: Arc<Image>,
    bias: u64,
    mappings: Vec<Mapping>,
    /// The segments that have relocations, with those applied.
    relocated: Vec<(u64, Vec<u8>)>,
    /// What the loader would copy here from a library.
    copied: Vec<Range<u64>>,
}

/// `is_data` tells by its name whether a symbol of another file is data, rather than a function.
pub fn open(path: &Path, finder: &Finder, is_data: fn(&str) -> bool) -> Result<AddressSpace> {
    let image = finder.open(path)?;
    let (file, arch) = (&image.elf, image.elf.arch());
    match file.headers.kind {
        elf::ET_EXEC | elf::ET_DYN => {}
        elf::ET_CORE => bail!("it is a core dump; pass it with --core"),
        _ => bail!("it is not linked yet; pass an executable or a shared library"),
    }
    // Away from 0, so that an offset cannot be taken for an address.
    let bias = if file.headers.kind == elf::ET_DYN { 1 << (3 * arch.word + 16) } else { 0 };
    let base = file.headers.first_address().wrapping_add(bias);
    let end = base.saturating_add(file.headers.loaded_size());
    let mut imports =
        Imports { start: (end | 0xffff).saturating_add(1), names: Vec::new(), is_data };
    let (mut numbers, mut relocated, mut copied) = (HashMap::new(), Vec::new(), Vec::new());
    let (relocations, mut unread) = (image.relocations(), file.data.len());
    for segment in file.headers.loads() {
        let inside =
            relocations.from(segment.address).iter().take_while(|it| it.address < segment.end());
        let stored = file.bytes_at(segment.address).unwrap_or_default();
        // Headers that repeat a segment must not multiply the work.
        let Some(rest) =
            unread.checked_sub(stored.len()).filter(|_| inside.clone().next().is_some())
        else {
            continue;
        };
        let mut bytes = stored.to_vec();
        unread = rest;
        for relocation in inside {
            if relocation.is_copy {
                copied.extend(
                    image
                        .symbols()
                        .at(relocation.address)
                        .first()
                        .map(|it| it.address.wrapping_add(bias)..it.end().wrapping_add(bias)),
                );
                continue;
            }
            let value = relocation.target.map(|it| it.wrapping_add(bias)).or_else(|| {
                let name = relocations.symbol_name(relocation)?;
                let number = *numbers.entry(name).or_insert_with(|| {
                    imports.names.push(name.to_owned());
                    imports.names.len() as u64 - 1
                });
                Some(
                    imports
                        .start
                        .wrapping_add(number * IMPORT_SIZE)
                        .wrapping_add_signed(relocation.addend),
                )
            });
            let place = bytes.get_mut((relocation.address - segment.address) as usize..);
            if let (Some(value), Some(place)) =
                (value, place.and_then(|it| it.get_mut(..arch.word as usize)))
            {
                arch.store(value, place);
            }
        }
        relocated.push((segment.address.wrapping_add(bias), bytes));
    }
    let mapping = |segment: &crate::debuggee::headers::Segment| Mapping {
        range: segment.address.wrapping_add(bias)..segment.end().wrapping_add(bias),
        readable: true,
        writable: segment.has(elf::PF_W),
        executable: segment.has(elf::PF_X),
        file: None,
    };
    let mappings =
        crate::debuggee::sorted_and_disjoint(file.headers.loads().map(mapping).collect());
    let target = Box::new(Unloaded { image: image.clone(), bias, mappings, relocated, copied });
    let loaded = LoadedModule { path: path.to_owned(), base, ..LoadedModule::default() };
    let mut module =
        Module::new(&*target, loaded, Arc::new(finder.clone())).with_image(image.clone());
    module.is_executable = true;
    Ok(AddressSpace::with_modules(target, vec![module], finder.no_debug_info).with_imports(imports))
}

impl Debuggee for Unloaded {
    fn arch(&self) -> Arch {
        self.image.elf.arch()
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let is_copied = self.copied.iter().any(|range| range.contains(&address));
        let stored =
            self.borrow(address).and_then(|bytes| bytes.get(..buffer.len())).filter(|_| !is_copied);
        let fault =
            || mapping_at(&self.mappings, address).map_or(Fault::Unmapped, |_| Fault::NotDumped);
        buffer.copy_from_slice(stored.ok_or_else(fault)?);
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        let mut patched = self
            .relocated
            .iter()
            .filter_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..));
        patched
            .find(|rest| !rest.is_empty())
            .or_else(|| self.image.elf.bytes_at(address.wrapping_sub(self.bias)))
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

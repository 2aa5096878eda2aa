//! Where functions are defined, and what is inlined at an address.

use std::path::Path;
use std::sync::Mutex;

use addr2line::{Context, LookupContinuation, LookupResult};

use super::{Die, Dwarf, Location};
use super::{Function, SourceFrame};
use crate::locked;
use crate::names::{MemberName, stem};

impl Dwarf {
    /// Where the function of this name is defined. Folded functions share an address, not a line.
    pub(super) fn definition_of(&self, function: Function) -> Option<Location> {
        self.location(&self.function(function)?)
    }

    pub(super) fn function(&self, function: Function) -> Option<Die> {
        let is_it = |die: &Die| self.is_function(die, function.name);
        self.units_at(function.address).find_map(|unit| {
            // A function that was folded into another has lost its address.
            let has_full_name =
                |die: &Die| self.origins(die).any(|die| die.linkage_name().is_some());
            let by_name = || unit.defined_functions().find(|die| is_it(die) && has_full_name(die));
            unit.functions_at(function.address).find(is_it).or_else(by_name)
        })
    }

    fn is_function(&self, die: &Die, wanted: &MemberName) -> bool {
        let Some(name) = self.origins(die).find_map(|die| die.name()) else { return false };
        if stem(&name) != stem(wanted.name()) && !name.starts_with("operator") {
            return false;
        }
        match self.origins(die).find_map(|die| die.linkage_name()) {
            Some(symbol) => (self.demangler)(&symbol).is_some_and(|it| it.full == wanted.full),
            // g++ records no mangled name for a function with internal linkage.
            None => self.scope(die).and_then(|class| class.name()).is_some_and(|class| {
                stem(&class) == stem(wanted.scope()) && stem(&name) == stem(wanted.name())
            }),
        }
    }

    /// The function around an instruction, and those inlined there, innermost first.
    pub(super) fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let open = || self.noting(Context::from_dwarf(self.whole()?)).map(Mutex::new);
        let Some(context) = self.lines.get_or_init(open) else { return Vec::new() };
        let context = locked(context);
        let mut lookup = context.find_frames(address);
        let found = loop {
            match lookup {
                LookupResult::Output(found) => break found,
                LookupResult::Load { load, continuation } => {
                    let [directory, name] = [&load.comp_dir, &load.path]
                        .map(|part| String::from_utf8_lossy(part.as_deref().unwrap_or_default()));
                    let path = Path::new(&*directory).join(&*name);
                    lookup =
                        continuation.resume(self.split_sections(load.dwo_id, &path, &load.parent));
                }
            }
        };
        let Some(mut found) = self.noting(found) else { return Vec::new() };
        let frame = |frame: addr2line::Frame<_>| SourceFrame {
            function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
            location: frame
                .location
                .and_then(|at| Some(Location { file: at.file?.to_owned(), line: at.line?.into() })),
        };
        std::iter::from_fn(|| found.next().ok()?).map(frame).collect()
    }
}

//! Ways into the parsers for a fuzzer. Each function must return without a panic, whatever it is
//! given; what it answers does not matter. They are no part of the crate's interface.

use std::path::Path;

use crate::abi::itanium::mangling::{self, ThunkName};
use crate::abi::{Program, catalog};
use crate::analysis::operand::{self, Operand};
use crate::analysis::{census, crash, show};
use crate::bridge::line;
use crate::bridge::value::Value;
use crate::debuggee::{Registers, dump};
use crate::image::{AddressSpace, Finder, LandingPad, open_unloaded};
use crate::memory::Memory;
use crate::names::{self, MemberName, spelling};
use crate::render;
use crate::render::text::Text;

/// Opens dumps of one program, whose files it parses only once.
pub struct Dumps(Finder);

/// A dump that could be opened.
pub struct Dump(Program);

impl Default for Dumps {
    fn default() -> Self {
        Self(Finder { no_debug_info: true, ..Finder::default() })
    }
}

impl Dumps {
    /// `None` for one that is refused.
    pub fn open(&self, bytes: Vec<u8>) -> Option<Dump> {
        let debuggee = dump::parse(bytes.into()).ok()?;
        let space = AddressSpace::new(debuggee, self.0.clone()).ok()?;
        Some(Dump(Program::new(space, Default::default())))
    }
}

impl Dump {
    pub fn show(&self, addresses: &[u64]) {
        let memory = Memory::new(&self.0.space);
        for address in addresses {
            let report = show::show(&self.0, &memory, &Operand::at(*address));
            render::show::show(&mut Text::new(false, String::new()), &report);
        }
    }

    pub fn crash(&self) {
        let _ = crash::crash(&self.0, &Memory::new(&self.0.space));
    }

    /// Reads every vtable group and VTT of the executable.
    pub fn vtables(&self) {
        let program = &self.0;
        let Some(executable) = program.space.search_order().next() else { return };
        for prefix in catalog::vtables_in(program, executable) {
            if let Ok(layout) = program.layout(&prefix, None) {
                program.group(&layout);
                program.vtt(&layout);
            }
        }
    }

    /// Takes a census, and seeks the references to one object.
    pub fn scan(&self, object: u64) {
        let memory = Memory::new(&self.0.space);
        let _ = census::census(&self.0, &memory, &Default::default());
        census::references(&self.0, &memory, &Operand::at(object), 10);
    }

    /// Takes the input as a line typed in a debugger, and as the debugger's account of a value.
    pub fn bridge_message(&self, input: &[u8]) {
        for word in line::words(&String::from_utf8_lossy(input)) {
            line::has_side_effects(&word);
            operand::plain_address(&word);
        }
        if let Ok(value) = serde_json::from_slice::<Value>(input)
            && let Ok(operand) = value.operand(&self.0.space, "value")
        {
            show::show(&self.0, &Memory::new(&self.0.space), &operand);
        }
    }
}

/// Takes the input as the fields of an apport report, and as the lines of its core.
pub fn apport_report(input: &[u8]) {
    for start in ["ProblemType: Crash\n", "ProblemType: Crash\nCoreDump: base64\n "] {
        let _ = dump::parse([start.as_bytes(), input].concat().into());
    }
}

/// Reads the unwind and exception tables of a file, at each of these file addresses.
pub fn unwind_tables(path: &Path, addresses: impl Iterator<Item = u64>) {
    let Ok(space) = open_unloaded(path, &Finder::default(), |_| false) else { return };
    let registers = Registers { general: [Some(0); _], ..Registers::default() };
    let module = &space.modules()[0];
    for address in addresses.map(|address| module.to_runtime(address)) {
        module.described_function(address);
        module.unwind_step(address, &registers, &Some);
        let pads: Vec<LandingPad> = module.landing_pads(address);
        assert!(pads.iter().all(|pad| pad.calls.start != pad.calls.end));
    }
}

/// Takes the first line as a name, mangled or not, and compares it with the second.
pub fn mangled_names(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (first, second) = text.split_once('\n').unwrap_or((&text, ""));
    if let Some(thunk) = ThunkName::parse(first) {
        mangling::member_name(&thunk.target);
    }
    if let Some(member) = mangling::member_name(first) {
        assert!(member.qualified_name().ends_with(member.name()));
    }
    mangling::demangle_type(first);
    mangling::construction_vtable(first);
    for name in [mangling::readable(first), first.into()] {
        if let Some(member) = MemberName::parse(name.clone()) {
            assert!(member.full.starts_with(member.scope()) && member.has_signature_of(&member));
        }
        names::shorten(&name, input.len() % 64);
        spelling::may_be_same(&name, second);
    }
}

//! One step up a stack, by the call frame information in `.eh_frame` or `.debug_frame` (DWARF 5,
//! section 6.4).

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, Pointer, Register, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindExpression, UnwindSection, Value, Vendor,
};

use super::debug_frame::DebugFrame;
use super::file::Elf;
use super::landing_pads::DataArea;
use crate::debuggee::{Arch, Cpu, Registers};
use crate::image::format::{LandingPad, ReadWord, Restored, UnwindStep};

/// An expression can loop. Real ones, as in a PLT or a signal frame, take about ten operations.
const MAX_OPERATIONS: u32 = 256;

pub(super) type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// Why the tables give no answer.
enum Failure {
    /// There are none, or they do not cover the address.
    NotDescribed,
    /// A rule needs a register or a word of memory that is not known.
    UnknownInput,
    Damaged(gimli::Error),
}

impl From<gimli::Error> for Failure {
    fn from(error: gimli::Error) -> Self {
        match error {
            gimli::Error::NoUnwindInfoForAddress => Self::NotDescribed,
            _ => Self::Damaged(error),
        }
    }
}

/// Callers go on without the tables whatever the failure, so damage shows only in the log.
fn answer<T>(result: Result<T, Failure>, file: &Elf, address: u64) -> Option<T> {
    match result {
        Ok(value) => return Some(value),
        Err(Failure::NotDescribed | Failure::UnknownInput) => {}
        Err(Failure::Damaged(error)) => {
            tracing::debug!(path = ?file.path, %error, "damaged unwind table at {address:#x}");
        }
    }
    None
}

/// A file's `.eh_frame`, and a way to its `.debug_frame`, which is read only if it is needed.
pub(super) struct Tables<'a> {
    pub file: &'a Elf,
    pub debug_frame: &'a dyn Fn() -> Option<&'a DebugFrame>,
}

impl<'a> Tables<'a> {
    pub fn function_range(&self, address: u64) -> Option<Range<u64>> {
        let entry = match answer(Description::of(self.file, address), self.file, address) {
            Some(description) => description.entry,
            None => self.in_debug_frame(address)?.entry,
        };
        Some(entry.initial_address()..entry.end_address())
    }

    pub fn step(
        &self,
        address: u64,
        registers: &Registers,
        read_word: ReadWord,
    ) -> Option<UnwindStep> {
        let caller = match answer(Description::of(self.file, address), self.file, address) {
            Some(description) => Frame { description, registers, read_word }.caller(address),
            None => {
                let description = self.in_debug_frame(address)?;
                Frame { description, registers, read_word }.caller(address)
            }
        };
        answer(caller, self.file, address)
    }

    fn in_debug_frame(
        &self,
        address: u64,
    ) -> Option<Description<'a, gimli::DebugFrame<Slice<'a>>>> {
        let frames = (self.debug_frame)()?;
        let (section, bases) = (frames.section(), BaseAddresses::default());
        let offset = frames.entry_for(address)?;
        let entry = section.fde_from_offset(&bases, offset, gimli::DebugFrame::cie_from_offset);
        let entry = answer(entry.map_err(Failure::from), self.file, address)?;
        Some(Description { section, bases, entry })
    }
}

pub(super) fn landing_pads(file: &Elf, address: u64) -> Vec<LandingPad> {
    let pads = Description::of(file, address).and_then(|Description { entry, .. }| {
        let Some(Pointer::Direct(area)) = entry.lsda() else { return Err(Failure::NotDescribed) };
        let bytes = file.bytes_at(area).ok_or(gimli::Error::OffsetOutOfBounds(area))?;
        let area = DataArea {
            bytes: Slice::new(bytes, endian(file.arch())),
            address: area,
            word_size: file.arch().word as u8,
            function: entry.initial_address()..entry.end_address(),
        };
        Ok(area.landing_pads()?)
    });
    answer(pads, file, address).unwrap_or_default()
}

pub(super) fn endian(arch: Arch) -> RunTimeEndian {
    if arch.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little }
}

/// AArch64 has an operation of its own, which marks a return address as signed.
pub(super) fn vendor(arch: Arch) -> Vendor {
    if arch.cpu == Cpu::Aarch64 { Vendor::AArch64 } else { Vendor::Default }
}

/// The entry for one function, with what is needed to read it.
struct Description<'a, Section> {
    section: Section,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Slice<'a>>,
}

impl<'a> Description<'a, EhFrame<Slice<'a>>> {
    fn of(file: &'a Elf, address: u64) -> Result<Self, Failure> {
        let arch = file.arch();
        let endian = endian(arch);
        let frames = file.section(".eh_frame").ok_or(Failure::NotDescribed)?;
        let mut section = EhFrame::new(&frames.data, endian);
        section.set_address_size(arch.word as u8);
        section.set_vendor(vendor(arch));

        let header = file.section(".eh_frame_hdr");
        let bases = BaseAddresses::default()
            .set_eh_frame(frames.address)
            .set_eh_frame_hdr(header.map_or(0, |header| header.address));
        // The header is only an index. If it is damaged, a search of the entries does as well.
        let index = header.and_then(|header| {
            EhFrameHdr::new(&header.data, endian).parse(&bases, arch.word as u8).ok()
        });
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => {
                table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)?
            }
            None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset)?,
        };
        Ok(Self { section, bases, entry })
    }
}

/// A function that is running, and the state that its rules are applied to.
struct Frame<'a, 'file, Section> {
    description: Description<'file, Section>,
    registers: &'a Registers,
    read_word: ReadWord<'a>,
}

impl<'file, Section: UnwindSection<Slice<'file>>> Frame<'_, 'file, Section> {
    fn caller(&self, address: u64) -> Result<UnwindStep, Failure> {
        let Description { section, bases, entry } = &self.description;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address)?;

        // The canonical frame address, from which the other rules count.
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(*register)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => self.evaluate(*expression, None)?,
        };
        let restored = |register: Register| match row.register(register) {
            Some(RegisterRule::SameValue) | None => Restored::Untouched(register.0.into()),
            Some(rule) => self.apply(rule, cfa).map_or(Restored::Lost, Restored::Value),
        };
        Ok(UnwindStep {
            stack_pointer: cfa,
            return_address: restored(entry.cie().return_address_register()),
            general: std::array::from_fn(|number| restored(Register(number as u16))),
            is_signal_frame: entry.is_signal_trampoline(),
        })
    }

    /// The caller's value of a register that this frame has changed.
    fn apply(&self, rule: RegisterRule<usize>, cfa: u64) -> Result<u64, Failure> {
        match rule {
            RegisterRule::Offset(offset) => self.word(cfa.wrapping_add_signed(offset)),
            RegisterRule::ValOffset(offset) => Ok(cfa.wrapping_add_signed(offset)),
            RegisterRule::Register(other) => self.register(other),
            RegisterRule::Expression(place) => self.word(self.evaluate(place, Some(cfa))?),
            RegisterRule::ValExpression(value) => self.evaluate(value, Some(cfa)),
            _ => Err(Failure::NotDescribed),
        }
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        initial_value: Option<u64>,
    ) -> Result<u64, Failure> {
        let Description { section, entry, .. } = &self.description;
        let mut evaluation = expression.get(section)?.evaluation(entry.cie().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(value) = initial_value {
            evaluation.set_initial_value(value);
        }

        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => {
                    let value = evaluation.value_result().ok_or(Failure::NotDescribed)?;
                    return Ok(value.to_u64(u64::MAX)?);
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))?
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.word(address)?))?
                }
                _ => return Err(Failure::UnknownInput),
            }
        }
    }

    fn register(&self, register: Register) -> Result<u64, Failure> {
        let value = self.registers.general.get(usize::from(register.0));
        value.copied().flatten().ok_or(Failure::UnknownInput)
    }

    fn word(&self, address: u64) -> Result<u64, Failure> {
        (self.read_word)(address).ok_or(Failure::UnknownInput)
    }
}

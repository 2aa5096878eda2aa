//! One step up a stack, by the call frame information in `.eh_frame` (DWARF 5, section 6.4).

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, Pointer, Register, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindExpression, UnwindSection, Value,
};

use super::file::Elf;
use super::landing_pads::DataArea;
use crate::debuggee::{Cpu, Registers};
use crate::image::format::{LandingPad, ReadWord, Restored, UnwindStep};

/// An expression can loop. Real ones, as in a PLT or a signal frame, take about ten operations.
const MAX_OPERATIONS: u32 = 256;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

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

pub(super) fn function_range(file: &Elf, address: u64) -> Option<Range<u64>> {
    let entry = answer(Description::of(file, address), file, address)?.entry;
    Some(entry.initial_address()..entry.end_address())
}

pub(super) fn landing_pads(file: &Elf, address: u64) -> Vec<LandingPad> {
    let pads = Description::of(file, address).and_then(|Description { entry, .. }| {
        let Some(Pointer::Direct(area)) = entry.lsda() else { return Err(Failure::NotDescribed) };
        let bytes = file.bytes_at(area).ok_or(gimli::Error::OffsetOutOfBounds(area))?;
        let area = DataArea {
            bytes: Slice::new(bytes, endian(file)),
            address: area,
            word_size: file.arch().word as u8,
            function: entry.initial_address()..entry.end_address(),
        };
        Ok(area.landing_pads()?)
    });
    answer(pads, file, address).unwrap_or_default()
}

fn endian(file: &Elf) -> RunTimeEndian {
    if file.arch().big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little }
}

pub(super) fn step(
    file: &Elf,
    address: u64,
    registers: &Registers,
    read_word: ReadWord,
) -> Option<UnwindStep> {
    let caller = Description::of(file, address)
        .and_then(|description| Frame { description, registers, read_word }.caller(address));
    answer(caller, file, address)
}

/// The entry for one function, with what is needed to read it.
struct Description<'a> {
    section: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Slice<'a>>,
}

impl<'a> Description<'a> {
    fn of(file: &'a Elf, address: u64) -> Result<Self, Failure> {
        let arch = file.arch();
        let endian = endian(file);
        let frames = file.section(".eh_frame").ok_or(Failure::NotDescribed)?;
        let mut section = EhFrame::new(&frames.data, endian);
        section.set_address_size(arch.word as u8);
        if arch.cpu == Cpu::Aarch64 {
            // For the operation that marks a return address as signed.
            section.set_vendor(gimli::Vendor::AArch64);
        }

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
struct Frame<'a> {
    description: Description<'a>,
    registers: &'a Registers,
    read_word: ReadWord<'a>,
}

impl Frame<'_> {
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

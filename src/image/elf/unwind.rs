//! One step up a stack, by the call frame information in `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, RegisterRule, RunTimeEndian, UnwindContext, UnwindExpression,
    UnwindSection,
};

use super::file::Elf;
use crate::debuggee::{Cpu, Registers};
use crate::image::format::{ReadWord, Restored, UnwindStep};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

pub(super) fn function_range(file: &Elf, address: u64) -> Option<Range<u64>> {
    let entry = Description::of(file, address)?.entry;
    Some(entry.initial_address()..entry.end_address())
}

pub(super) fn step(
    file: &Elf,
    address: u64,
    own: &Registers,
    read_word: ReadWord,
) -> Option<UnwindStep> {
    let found = Description::of(file, address)?;
    let mut context = UnwindContext::new();
    let row = found
        .entry
        .unwind_info_for_address(&found.section, &found.bases, &mut context, address)
        .ok()?;
    let general = |register: gimli::Register| *own.general.get(usize::from(register.0))?;
    let top = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            general(*register)?.wrapping_add_signed(*offset)
        }
        CfaRule::Expression(expression) => found.evaluate(read_word, own, *expression, None)?,
    };
    let restored = |register: gimli::Register| {
        let value = match row.register(register) {
            Some(RegisterRule::Offset(offset)) => read_word(top.wrapping_add_signed(offset)),
            Some(RegisterRule::ValOffset(offset)) => Some(top.wrapping_add_signed(offset)),
            Some(RegisterRule::Register(other)) => general(other),
            Some(RegisterRule::Expression(at)) => {
                found.evaluate(read_word, own, at, Some(top)).and_then(read_word)
            }
            Some(RegisterRule::ValExpression(value)) => {
                found.evaluate(read_word, own, value, Some(top))
            }
            Some(RegisterRule::SameValue) | None => return Restored::Untouched(register.0.into()),
            _ => None,
        };
        value.map_or(Restored::Lost, Restored::Value)
    };
    Some(UnwindStep {
        stack_pointer: top,
        return_address: restored(found.entry.cie().return_address_register()),
        general: std::array::from_fn(|number| restored(gimli::Register(number as u16))),
        is_signal_frame: found.entry.is_signal_trampoline(),
    })
}

struct Description<'a> {
    section: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Slice<'a>>,
}

impl<'a> Description<'a> {
    fn of(file: &'a Elf, address: u64) -> Option<Self> {
        let endian =
            if file.arch().big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let (frames, index) = (file.section(".eh_frame")?, file.section(".eh_frame_hdr"));
        let mut section = EhFrame::new(&frames.data, endian);
        section.set_address_size(file.arch().word as u8);
        if file.arch().cpu == Cpu::Aarch64 {
            section.set_vendor(gimli::Vendor::AArch64);
        }
        let bases = BaseAddresses::default()
            .set_eh_frame(frames.address)
            .set_eh_frame_hdr(index.map_or(0, |it| it.address));
        let index = index.and_then(|it| {
            EhFrameHdr::new(&it.data, endian).parse(&bases, file.arch().word as u8).ok()
        });
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => {
                table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
            }
            None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        Some(Self { entry: entry.ok()?, section, bases })
    }

    fn evaluate(
        &self,
        read_word: ReadWord,
        registers: &Registers,
        expression: UnwindExpression<usize>,
        start: Option<u64>,
    ) -> Option<u64> {
        let mut evaluation =
            expression.get(&self.section).ok()?.evaluation(self.entry.cie().encoding());
        evaluation.set_max_iterations(256);
        start.into_iter().for_each(|value| evaluation.set_initial_value(value));
        let mut step = evaluation.evaluate().ok()?;
        loop {
            step = match step {
                EvaluationResult::Complete => {
                    return evaluation.value_result()?.to_u64(u64::MAX).ok();
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    let value = (*registers.general.get(usize::from(register.0))?)?;
                    evaluation.resume_with_register(gimli::Value::Generic(value)).ok()?
                }
                EvaluationResult::RequiresMemory { address, .. } => evaluation
                    .resume_with_memory(gimli::Value::Generic(read_word(address)?))
                    .ok()?,
                _ => return None,
            }
        }
    }
}

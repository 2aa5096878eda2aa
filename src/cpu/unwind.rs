//! Walking a stack by the call frame information in `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, RegisterRule, RunTimeEndian, UnwindContext, UnwindExpression,
    UnwindSection,
};

use super::Convention;
use crate::debuggee::{Cpu, Registers};
use crate::image::{AddressSpace, Module};

const MAX_FRAMES: usize = 512;
/// `mov x8, #139; svc #0`, which returns from a signal handler on AArch64.
const AARCH64_SIGRETURN: u64 = 0xd400_0001_d280_1168;
/// Where the interrupted registers are in that handler's frame.
const AARCH64_SAVED_REGISTERS: u64 = 128 + 176 + 8;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

#[derive(Clone)]
pub struct Frame {
    pub registers: Registers,
    /// It stopped at `pc`, with every register known. Otherwise `pc` follows a call.
    pub is_interrupted: bool,
}

impl Frame {
    /// An address within the instruction that is running.
    pub fn inside(&self) -> u64 {
        self.registers.pc.wrapping_sub(u64::from(!self.is_interrupted))
    }
}

/// Innermost first, for as far as they can be followed.
pub fn frames(space: &AddressSpace, registers: &Registers) -> Vec<Frame> {
    let first = Frame { registers: registers.clone(), is_interrupted: true };
    let next =
        |frame: &Frame| caller(space, frame).filter(|it| it.registers.pc != 0 || it.is_interrupted);
    std::iter::successors(Some(first), next).take(MAX_FRAMES).collect()
}

/// The function around an address. Stripping leaves this information in place.
pub fn function_range(space: &AddressSpace, address: u64) -> Option<Range<u64>> {
    let module = space.module_at(address)?;
    let described = Description::of(module, address)
        .map(|it| it.entry.initial_address()..it.entry.end_address());
    let described =
        described.map(|range| module.to_runtime(range.start)..module.to_runtime(range.end));
    described.or_else(|| module.symbols_containing(address).first().map(|it| it.address..it.end()))
}

struct Description<'a> {
    section: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Slice<'a>>,
}

impl<'a> Description<'a> {
    fn of(module: &'a Module, address: u64) -> Option<Self> {
        let (file, address) = (&module.image()?.elf, module.to_file(address));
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
        space: &AddressSpace,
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
                    .resume_with_memory(gimli::Value::Generic(space.word(address).ok()?))
                    .ok()?,
                _ => return None,
            }
        }
    }
}

fn caller(space: &AddressSpace, frame: &Frame) -> Option<Frame> {
    let (arch, own) = (space.arch(), &frame.registers);
    let convention = Convention::of(arch.cpu)?;
    let stack = own.general[convention.stack_pointer]?;
    if arch.cpu == Cpu::Aarch64 && space.word(own.pc) == Ok(AARCH64_SIGRETURN) {
        let saved = space.read_up_to(stack.wrapping_add(AARCH64_SAVED_REGISTERS), 33 * 8);
        return Some(Frame {
            registers: Registers::from_kernel(arch, &saved),
            is_interrupted: true,
        });
    }
    // After a jump to nowhere, and in a PLT stub that has no description, everything is as the
    // call left it.
    let is_stub = || {
        space.module_at(own.pc).is_some_and(|it| {
            it.is_in_plt(own.pc) == Some(true) && Description::of(it, own.pc).is_none()
        })
    };
    if frame.is_interrupted && (!space.is_code(own.pc) || is_stub()) {
        let mut registers = own.clone();
        registers.pc = arch.untagged(
            convention.link.map_or_else(|| space.word(stack).ok(), |link| own.general[link])?,
        );
        registers.general[convention.stack_pointer] =
            Some(stack.wrapping_add(if convention.link.is_some() { 0 } else { arch.word }));
        return Some(Frame { registers, is_interrupted: false });
    }
    let module = space.module_at(frame.inside())?;
    let found = Description::of(module, frame.inside())?;
    let mut context = UnwindContext::new();
    let row = found
        .entry
        .unwind_info_for_address(
            &found.section,
            &found.bases,
            &mut context,
            module.to_file(frame.inside()),
        )
        .ok()?;
    let general = |register: gimli::Register| *own.general.get(usize::from(register.0))?;
    let top = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            general(*register)?.wrapping_add_signed(*offset)
        }
        CfaRule::Expression(expression) => found.evaluate(space, own, *expression, None)?,
    };
    let restored = |register: gimli::Register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => space.word(top.wrapping_add_signed(offset)).ok(),
        Some(RegisterRule::ValOffset(offset)) => Some(top.wrapping_add_signed(offset)),
        Some(RegisterRule::Register(other)) => general(other),
        Some(RegisterRule::Expression(at)) => {
            space.word(found.evaluate(space, own, at, Some(top))?).ok()
        }
        Some(RegisterRule::ValExpression(value)) => found.evaluate(space, own, value, Some(top)),
        Some(RegisterRule::SameValue) | None => {
            let number = usize::from(register.0);
            general(register).filter(|_| {
                convention.preserved.contains(&number)
                    || (convention.link == Some(number) && frame.is_interrupted)
            })
        }
        _ => None,
    };
    let count = Registers::names(arch.cpu).len();
    let mut registers = Registers {
        pc: arch.untagged(restored(found.entry.cie().return_address_register())?),
        general: std::array::from_fn(|number| {
            restored(gimli::Register(number as u16)).filter(|_| number < count)
        }),
        thread_pointer: own.thread_pointer,
    };
    registers.general[convention.stack_pointer] = Some(top);
    Some(Frame { registers, is_interrupted: found.entry.is_signal_trampoline() })
}

//! Lowering AArch64 instructions.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand, SIMDSizeCode, ShiftStyle, SizeCode};

use super::instruction::{Flow, Instruction, Register, SCRATCH, Step, Sum};

/// As an `Operand::Register`, the number of the stack pointer means zero.
const ZERO: u16 = 31;

pub fn lower(bytes: &[u8], address: u64) -> Option<Instruction> {
    let word = u32::from_le_bytes(*bytes.first_chunk()?);
    let (steps, flow) = match InstDecoder::default().decode(&mut U8Reader::new(bytes)) {
        // The hint space: nop, bti, and signing the return address.
        _ if word & 0xffff_f01f == 0xd503_201f => (Vec::new(), Flow::Next),
        Ok(code) => match flow(code.opcode, code.operands, address) {
            Some(flow) => (Vec::new(), flow),
            None => (steps(code.opcode, code.operands, word, address), Flow::Next),
        },
        // Newer extensions, such as SVE, also name their destination in the lowest bits.
        Err(_) => {
            let written = Some(word as Register & 31).filter(|number| *number != usize::from(ZERO));
            ([Step::Other].into_iter().chain(written.map(Step::Forget)).collect(), Flow::Next)
        }
    };
    Some(Instruction { address, next: address.checked_add(4)?, steps, flow })
}

fn flow(opcode: Opcode, operands: [Operand; 4], address: u64) -> Option<Flow> {
    use Opcode::*;
    let relative = operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(*offset)),
        _ => None,
    });
    Some(match opcode {
        B => Flow::Jump(Sum::constant(relative? as i64)),
        BL => Flow::Call(Sum::constant(relative? as i64)),
        BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(value(operands[0])?),
        BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(value(operands[0])?),
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::Branch(relative?),
        RET | RETAA | RETAB => Flow::Return,
        BRK | HLT | UDF => Flow::Trap,
        _ => return None,
    })
}

fn steps(opcode: Opcode, operands: [Operand; 4], word: u32, address: u64) -> Vec<Step> {
    let is_transfer = word & 0x0a00_0000 == 0x0800_0000;
    let lowered = match is_transfer {
        true => transfer(opcode, operands, word, address),
        false => arithmetic(opcode, operands, address).map(|step| vec![step]),
    };
    lowered.unwrap_or_else(|| {
        let written = match opcode {
            Opcode::CCMP | Opcode::CCMN | Opcode::MSR => None,
            Opcode::SVC => Some(0),
            _ => register(operands[0]),
        };
        [Step::Other].into_iter().chain(written.map(Step::Forget)).collect()
    })
}

fn arithmetic(opcode: Opcode, operands: [Operand; 4], address: u64) -> Option<Step> {
    use Opcode::*;
    let to = register(operands[0])?;
    let mask = if value(operands[0]).is_some() { -1 } else { 0xffff_ffff };
    let sum = match (opcode, operands[1]) {
        (ADR, Operand::PCOffset(offset)) => Sum::constant((address as i64).wrapping_add(offset)),
        (ADRP, Operand::PCOffset(offset)) => {
            Sum::constant((address as i64 & !0xfff).wrapping_add(offset))
        }
        (MOVZ, immediate) => value(immediate)?,
        (MOVN, immediate) => Sum::constant(!value(immediate)?.offset & mask),
        (MOVK, Operand::ImmShift(bits, shift)) => return Some(Step::Insert { to, bits, shift }),
        (ORR, Operand::Register(SizeCode::X, ZERO)) => value(operands[2])?,
        (ADD | ADDS | SUB | SUBS, left) => {
            let sign = if matches!(opcode, ADD | ADDS) { 1 } else { -1 };
            let (left, right) = (value(left)?, value(operands[2])?);
            let index = right.base.map(|register| (register, sign));
            Sum { base: left.base, index, offset: right.offset.wrapping_mul(sign) }
        }
        _ => return None,
    };
    Some(Step::Set(to, sum))
}

/// Loads, stores and atomic operations.
fn transfer(opcode: Opcode, operands: [Operand; 4], word: u32, address: u64) -> Option<Vec<Step>> {
    use Opcode::*;
    let (count, (place, moved_base)) =
        (0..).zip(operands).find_map(|(at, operand)| Some((at, place(operand, address)?)))?;
    // The address is kept apart, since a load may overwrite the registers that form it.
    let mut steps = vec![Step::Set(SCRATCH, place)];
    for (position, operand) in (0..).zip(&operands[..count]) {
        let size = match (opcode, operand) {
            (LDRB | LDURB | LDRSB | LDURSB | STRB | STURB, _) => 1,
            (LDRH | LDURH | LDRSH | LDURSH | STRH | STURH, _) => 2,
            (LDRSW | LDURSW | LDPSW, _)
            | (_, Operand::Register(SizeCode::W, _) | Operand::SIMDRegister(SIMDSizeCode::S, _)) => {
                4
            }
            (_, Operand::Register(..) | Operand::SIMDRegister(SIMDSizeCode::D, _)) => 8,
            _ => 16,
        };
        let at = Sum::of(SCRATCH, position * size as i64);
        match (opcode, register(*operand), value(*operand)) {
            (LDR | LDUR | LDP | LDAR | LDAPR | LDRSW | LDURSW | LDPSW, Some(to), Some(_)) => {
                steps.push(Step::Load { to, from: at, size });
            }
            (STR | STUR | STP | STLR | STRB | STURB | STRH | STURH, _, value) => {
                steps.push(Step::Store { to: at, value, size });
            }
            (_, written, _) => {
                let is_load = word & 1 << 22 != 0 || matches!(opcode, LDR | LDUR | LDP | PRFM);
                steps.push(Step::Other);
                steps.extend((!is_load).then_some(Step::Store { to: at, value: None, size }));
                steps.extend(written.map(Step::Forget));
            }
        }
    }
    steps.extend(moved_base);
    Some(steps)
}

/// The address that a memory operand names, and the step that updates its base register.
fn place(operand: Operand, address: u64) -> Option<(Sum, Option<Step>)> {
    let moved = |base: u16, by: i32| Step::Set(base.into(), Sum::of(base.into(), by.into()));
    Some(match operand {
        Operand::PCOffset(offset) => (Sum::constant((address as i64).wrapping_add(offset)), None),
        Operand::RegPreIndex(base, offset, writes_back) => {
            (Sum::of(base.into(), offset.into()), writes_back.then(|| moved(base, offset)))
        }
        Operand::RegPostIndex(base, offset) => (Sum::of(base.into(), 0), Some(moved(base, offset))),
        Operand::RegPostIndexReg(base, _) => {
            (Sum::of(base.into(), 0), Some(Step::Forget(base.into())))
        }
        Operand::RegRegOffset(base, index, size, _, shift) => {
            // A scale of zero stands for an index that is extended, which is not followed.
            let scale = if size == SizeCode::X { 1 << shift } else { 0 };
            let index = (index != ZERO).then_some((index.into(), scale));
            (Sum { base: Some(base.into()), index, offset: 0 }, None)
        }
        _ => return None,
    })
}

fn register(operand: Operand) -> Option<Register> {
    match operand {
        Operand::Register(_, ZERO) => None,
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => Some(number.into()),
        _ => None,
    }
}

/// A constant or a whole register.
fn value(operand: Operand) -> Option<Sum> {
    use ShiftStyle::{LSL, UXTX};
    Some(match operand {
        Operand::Register(SizeCode::X, ZERO) | Operand::RegShift(_, _, SizeCode::X, ZERO) => {
            Sum::constant(0)
        }
        Operand::Register(SizeCode::X, number)
        | Operand::RegisterOrSP(SizeCode::X, number)
        | Operand::RegShift(LSL | UXTX, 0, SizeCode::X, number) => Sum::of(number.into(), 0),
        Operand::Immediate(value) => Sum::constant(value.into()),
        Operand::Imm64(value) => Sum::constant(value as i64),
        Operand::ImmShift(value, shift) => Sum::constant(i64::from(value) << shift),
        _ => return None,
    })
}

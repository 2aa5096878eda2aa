//! Lowering AArch64 instructions. The bit patterns are those of the Arm Architecture Reference
//! Manual, "A64 Instruction Set Encoding".

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand, SIMDSizeCode, ShiftStyle, SizeCode};

use super::instruction::{Access, Flow, Index, Instruction, Step, Sum};
use super::registers::aarch64::X0;
use super::registers::{Register, SCRATCH};

/// The bytes in every instruction.
pub const LENGTH: usize = 4;

/// As an `Operand::Register`, the number of the stack pointer means zero.
const ZERO: u16 = 31;

/// The instructions that have `bits` under `mask`.
struct Group {
    mask: u32,
    bits: u32,
}

impl Group {
    fn contains(&self, encoding: u32) -> bool {
        encoding & self.mask == self.bits
    }
}

/// `nop`, `bti`, and signing the return address.
const HINTS: Group = Group { mask: 0xffff_f01f, bits: 0xd503_201f };
const LOADS_AND_STORES: Group = Group { mask: 0x0a00_0000, bits: 0x0800_0000 };
/// In most loads and stores, this bit is set for the load.
const LOAD_BIT: u32 = 1 << 22;
/// The field that names the destination register.
const DESTINATION_FIELD: u32 = 0x1f;
/// `adrp` counts from the start of its own 4 KiB page.
const PAGE_MASK: u64 = !0xfff;

/// `None` if there are too few bytes.
pub fn lower(bytes: &[u8], address: u64) -> Option<Instruction> {
    let encoding = u32::from_le_bytes(*bytes.first_chunk()?);
    let next = address.checked_add(LENGTH as u64)?;
    let mut instruction = Instruction { address, next, steps: Vec::new(), flow: Flow::Next };
    if HINTS.contains(encoding) {
        return Some(instruction);
    }

    let Some(decoded) = Decoded::of(encoding, address) else {
        // Extensions that the decoder lacks, such as SVE, name their destination as others do.
        let destination = Operand::Register(SizeCode::X, (encoding & DESTINATION_FIELD) as u16);
        instruction.steps = rough_steps(register(destination));
        return Some(instruction);
    };
    match decoded.flow() {
        Some(flow) => instruction.flow = flow,
        None => instruction.steps = decoded.steps(),
    }
    Some(instruction)
}

/// `None` if there are too few bytes, or the decoder lacks the instruction.
pub fn accesses(bytes: &[u8], address: u64) -> Option<Vec<Access>> {
    let decoded = Decoded::of(u32::from_le_bytes(*bytes.first_chunk()?), address)?;
    let Some((registers, place)) = decoded.transfer_operands() else { return Some(Vec::new()) };
    let size = registers.iter().map(|register| decoded.transfer_size(*register)).sum();
    Some(vec![Access { place: place.address, size, is_write: !decoded.is_load() }])
}

struct Decoded {
    opcode: Opcode,
    operands: [Operand; 4],
    encoding: u32,
    address: u64,
}

/// What a memory operand says.
struct Place {
    address: Sum,
    /// Updates the base register, after the access.
    write_back: Option<Step>,
}

impl Decoded {
    /// `None` for an instruction that the decoder lacks.
    fn of(encoding: u32, address: u64) -> Option<Self> {
        let bytes = encoding.to_le_bytes();
        let code = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok()?;
        Some(Self { opcode: code.opcode, operands: code.operands, encoding, address })
    }

    /// `None` for an instruction that does not transfer control.
    fn flow(&self) -> Option<Flow> {
        use Opcode::*;
        let destination = self.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(offset) => Some(self.address.wrapping_add_signed(*offset)),
            _ => None,
        });
        Some(match self.opcode {
            B => Flow::Jump(Sum::address(destination?)),
            BL => Flow::Call(Sum::address(destination?)),
            BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(value(self.operands[0])?),
            BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(value(self.operands[0])?),
            Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::Branch(destination?),
            RET | RETAA | RETAB => Flow::Return,
            BRK | HLT | UDF => Flow::Trap,
            _ => return None,
        })
    }

    fn steps(&self) -> Vec<Step> {
        let exact = if LOADS_AND_STORES.contains(self.encoding) {
            self.transfer()
        } else {
            self.arithmetic().map(|step| vec![step])
        };
        exact.unwrap_or_else(|| rough_steps(self.written_register()))
    }

    fn written_register(&self) -> Option<Register> {
        match self.opcode {
            // These only read their first operand.
            Opcode::CCMP | Opcode::CCMN | Opcode::MSR => None,
            // A system call's result.
            Opcode::SVC => Some(X0),
            _ => register(self.operands[0]),
        }
    }

    /// Moves, additions, and the instructions that build a constant.
    fn arithmetic(&self) -> Option<Step> {
        use Opcode::*;
        let [destination, first, second, _] = self.operands;
        if let (SUBS, Operand::Register(_, ZERO), Operand::Immediate(constant)) =
            (self.opcode, destination, second)
        {
            // This is how `cmp` is encoded.
            return Some(Step::Compare(constant.into()));
        }
        let to = register(destination)?;
        let sum = match (self.opcode, first) {
            (ADR, Operand::PCOffset(offset)) => {
                Sum::address(self.address.wrapping_add_signed(offset))
            }
            (ADRP, Operand::PCOffset(offset)) => {
                Sum::address((self.address & PAGE_MASK).wrapping_add_signed(offset))
            }
            (MOVZ, _) => value(first)?,
            (MOVN, _) => {
                let inverted = !value(first)?.offset;
                let is_whole = value(destination).is_some();
                Sum::constant(if is_whole { inverted } else { (inverted as u32).into() })
            }
            (MOVK, Operand::ImmShift(bits, shift)) => {
                return Some(Step::Insert { to, bits, shift });
            }
            // This is how `mov` is encoded.
            (ORR, Operand::Register(SizeCode::X, ZERO)) => value(second)?,
            (CSEL, _) => {
                return Some(Step::Choose { to, options: [value(first)?, value(second)?] });
            }
            (ADD | ADDS, _) => match value(second) {
                Some(second) => Sum::of_operands(value(first)?, second, 1),
                None => Sum { index: Some(index(second)), ..value(first)? },
            },
            (SUB | SUBS, _) => Sum::of_operands(value(first)?, value(second)?, -1),
            _ => return None,
        };
        Some(Step::Set(to, sum))
    }

    /// The registers of a load, a store or an atomic operation, and the memory operand after them.
    fn transfer_operands(&self) -> Option<(&[Operand], Place)> {
        if !LOADS_AND_STORES.contains(self.encoding) {
            return None;
        }
        let mut operands = self.operands.iter().enumerate();
        operands.find_map(|(position, operand)| {
            Some((&self.operands[..position], self.place(*operand)?))
        })
    }

    fn is_load(&self) -> bool {
        use Opcode::*;
        self.encoding & LOAD_BIT != 0
            || matches!(self.opcode, LDR | LDUR | LDP | PRFM)
            || matches!(self.opcode, LDRSB | LDURSB | LDRSH | LDURSH | LDRSW | LDURSW)
    }

    fn transfer(&self) -> Option<Vec<Step>> {
        let (registers, place) = self.transfer_operands()?;

        // The address is kept apart, since a load may overwrite the registers that form it.
        let mut steps = vec![Step::Set(SCRATCH, place.address)];
        for (position, operand) in (0..).zip(registers) {
            self.transfer_register(*operand, position, &mut steps);
        }
        steps.extend(place.write_back);
        Some(steps)
    }

    /// Adds the steps for one register. `position` is 1 for the second of a pair.
    fn transfer_register(&self, operand: Operand, position: i64, steps: &mut Vec<Step>) {
        use Opcode::*;
        let size = self.transfer_size(operand);
        let place = Sum::of(SCRATCH, position * size as i64);
        let whole = value(operand);
        match (self.opcode, register(operand)) {
            (LDR | LDUR | LDP | LDAR | LDAPR | LDRSW | LDURSW | LDPSW, Some(to))
                if whole.is_some() =>
            {
                steps.push(Step::Load { to, from: place, size });
            }
            (STR | STUR | STP | STLR | STRB | STURB | STRH | STURH, _) => {
                steps.push(Step::Store { to: place, value: whole, size });
            }
            (_, written) => {
                steps.push(Step::Other);
                if !self.is_load() {
                    steps.push(Step::Store { to: place, value: None, size });
                }
                steps.extend(written.map(Step::Forget));
            }
        }
    }

    /// The bytes that move to or from one register.
    fn transfer_size(&self, operand: Operand) -> u64 {
        use Opcode::*;
        match (self.opcode, operand) {
            (LDRB | LDURB | LDRSB | LDURSB | STRB | STURB, _) => 1,
            (LDRH | LDURH | LDRSH | LDURSH | STRH | STURH, _) => 2,
            (LDRSW | LDURSW | LDPSW, _) => 4,
            (_, Operand::Register(SizeCode::W, _) | Operand::SIMDRegister(SIMDSizeCode::S, _)) => 4,
            (_, Operand::Register(SizeCode::X, _) | Operand::SIMDRegister(SIMDSizeCode::D, _)) => 8,
            // A whole vector register.
            _ => 16,
        }
    }

    /// `None` unless it is a memory operand.
    fn place(&self, operand: Operand) -> Option<Place> {
        let based = |base: u16, offset: i32| Sum::of(base.into(), offset.into());
        let advance = |base: u16, offset: i32| Step::Set(base.into(), based(base, offset));
        Some(match operand {
            Operand::PCOffset(offset) => Place {
                address: Sum::address(self.address.wrapping_add_signed(offset)),
                write_back: None,
            },
            Operand::RegPreIndex(base, offset, writes_back) => Place {
                address: based(base, offset),
                write_back: writes_back.then(|| advance(base, offset)),
            },
            Operand::RegPostIndex(base, offset) => {
                Place { address: based(base, 0), write_back: Some(advance(base, offset)) }
            }
            Operand::RegPostIndexReg(base, _) => {
                Place { address: based(base, 0), write_back: Some(Step::Forget(base.into())) }
            }
            Operand::RegRegOffset(base, index, size, _, shift) => {
                let index = match (index, size) {
                    (ZERO, _) => None,
                    (_, SizeCode::W) => Some(Index::Extended),
                    (_, SizeCode::X) => {
                        Some(Index::Scaled { register: index.into(), scale: 1 << shift })
                    }
                };
                Place { address: Sum { index, ..based(base, 0) }, write_back: None }
            }
            _ => return None,
        })
    }
}

/// The steps of an instruction of which nothing is known but the register that it writes.
fn rough_steps(written: Option<Register>) -> Vec<Step> {
    match written {
        Some(register) => vec![Step::Other, Step::Forget(register)],
        None => vec![Step::Other],
    }
}

/// The general register that an operand names, in whole or in part.
fn register(operand: Operand) -> Option<Register> {
    match operand {
        Operand::Register(_, ZERO) => None,
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => Some(number.into()),
        _ => None,
    }
}

/// The operand of an addition that is shifted or widened.
fn index(operand: Operand) -> Index {
    match operand {
        Operand::RegShift(ShiftStyle::LSL, shift, SizeCode::X, number) => {
            Index::Scaled { register: number.into(), scale: 1 << shift }
        }
        _ => Index::Extended,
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

//! Whether a virtual call is to blame for a crash.

mod method;
mod running;
mod stack;

use std::rc::Rc;

use anyhow::{Result, ensure};
use stack::Stacks;

use super::describe;
use super::limits::limits;
use super::operand::{Operand, StaticClass};
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::abi::{Format, SlotKind};
use crate::analysis::crash::method::intended_method;
use crate::analysis::crash::running::running_on;
use crate::analysis::show::show;
use crate::cpu::{self, Activation, Convention, Flow, Frame, VirtualCall};
use crate::debuggee::{Registers, Thread};
use crate::memory::Memory;
use crate::memory::instance::instance_at;
use crate::memory::instance::owner_of_vptr;
use crate::report::crash::{Cause, Crash, Stage};
use crate::report::{Address, SCHEMA};
use crate::runtime::library::is_runtime_file;

/// How many tail calls in a row are followed.
const MAX_TAIL_CALLS: usize = 3;

/// The call that failed.
struct Blame {
    activation: Activation,
    call: Option<VirtualCall>,
    this: Option<u64>,
    slot: Option<u64>,
    stage: Option<Stage>,
}

pub fn crash(program: &Program, memory: &Memory) -> Result<Crash> {
    ensure!(
        Convention::of(program.space.arch().cpu).is_some(),
        "crashes are analysed on x86-64, x86 and AArch64 only; `vtbl show` works on this dump"
    );
    let threads = program.space.debuggee().threads()?;
    ensure!(!threads.is_empty(), "the dump holds no thread's registers; it may be cut short");
    let stacks = Stacks::new(program);
    let signalled = threads.first().filter(|it| it.signal.is_some_and(|it| it.is_fatal()));
    // A program that hangs in its crash handler, or sits at a breakpoint, has no signal.
    let suspects = if signalled.is_some() { &threads[..1] } else { &threads[..] };
    let found =
        suspects.iter().find_map(|thread| Some((thread, find_blame(program, &stacks, thread)?)));
    let thread = found.as_ref().map(|(thread, _)| *thread).or(signalled);
    let (cause, blame) = found.map_or((Cause::Other, None), |(_, found)| found);

    let this = blame.as_ref().and_then(|it| it.this);
    let class = Some(StaticClass { name: None, has_vptr: Some(true) });
    let report = this.map(|this| show(program, memory, &Operand { class, ..Operand::at(this) }));
    let instance = this
        .and_then(|this| instance_at(program, this).ok())
        .filter(|_| cause == Cause::PureVirtualCall);
    Ok(Crash {
        schema: SCHEMA,
        cause,
        this: this.map(Address),
        slot: blame.as_ref().and_then(|it| it.slot),
        method: blame.as_ref().and_then(|it| intended_method(program, it)),
        stage: blame.as_ref().and_then(|it| it.stage),
        call_site: blame.as_ref().map(|it| stacks.site(it.activation.at)),
        signal: signalled.and_then(|it| it.signal?.name()).map(|it| it.to_string()),
        thread: thread.map(|it| it.id),
        stopped_at: thread
            .filter(|_| cause == Cause::Other)
            .map(|it| stacks.site(stopped_at(program, it))),
        running: instance.and_then(|instance| running_on(program, &stacks, &threads, &instance)),
        report,
        limits: limits(program),
    })
}

/// Every abort ends in the same few functions, so its caller is what tells.
fn stopped_at(program: &Program, thread: &Thread) -> u64 {
    let is_runtime = |address| {
        let name = program.space.module_at(address).map(|it| it.name()).unwrap_or_default();
        is_runtime_file(&name)
    };
    let has_aborted = thread.signal.is_some_and(|it| it.is_abort());
    let frames =
        if has_aborted { cpu::frames(&program.space, &thread.registers) } else { Vec::new() };
    frames.iter().map(Frame::inside).find(|it| !is_runtime(*it)).unwrap_or(thread.registers.pc)
}

fn find_blame(
    program: &Program,
    stacks: &Stacks,
    thread: &Thread,
) -> Option<(Cause, Option<Blame>)> {
    let frames = cpu::frames(&program.space, &thread.registers);
    let is_pure = |frame: &Frame| {
        cpu::function_range(&program.space, frame.inside())
            .is_some_and(|it| program.is_pure_handler(it.start))
    };
    if let Some(handler) = frames.iter().position(is_pure) {
        return Some((Cause::PureVirtualCall, pure_call(program, stacks, &frames[handler + 1..])));
    }
    // A handler that aborts or raises the signal again sits on top of the real fault.
    let has_faulted = thread.signal.is_some_and(|it| it.is_fatal() && !it.is_abort());
    let mut interrupted =
        (usize::from(!has_faulted)..frames.len()).filter(|it| frames[*it].is_interrupted);
    let blame =
        interrupted.find_map(|index| match program.space.is_code(frames[index].registers.pc) {
            true => faulting_load(program, stacks, &frames[index..], index == 0),
            false => wild_jump(program, stacks, &frames[index..]),
        });
    Some((Cause::VirtualCall, Some(blame.filter(|it| !is_c_table(program, it))?)))
}

fn faulting_load(
    program: &Program,
    stacks: &Stacks,
    frames: &[Frame],
    is_innermost: bool,
) -> Option<Blame> {
    let here = stacks.activation(frames)?;
    let function = &here.function;
    let mut calls: Vec<_> = function
        .virtual_calls()
        .filter_map(|call| Some((call, function.stage_of(&call, here.at)?)))
        .collect();
    calls.sort_by_key(|(call, _)| call.address.wrapping_sub(here.at));
    let (call, (stage, pointer)) = *calls.first()?;
    let this = here.evaluate(&program.space, pointer);
    let target = this.map(|this| slot_content(program, this, &call));
    // A signal from elsewhere can stop a thread in the middle of a sound call.
    let is_sound = target.flatten().is_some_and(|target| program.space.is_code(target))
        && stage != cpu::Stage::FindingBase;
    if is_sound || (this.is_none() && !is_innermost) {
        return None;
    }
    let stage = match stage {
        cpu::Stage::FindingBase => Stage::FindingBase,
        cpu::Stage::LoadingVptr => Stage::LoadingVptr,
        cpu::Stage::LoadingSlot if target.flatten().is_none() => Stage::LoadingSlot,
        _ => Stage::Jumping,
    };
    // Several calls can share one load of the vptr. The first that follows it is the one
    // that would have run, unless a branch comes before it.
    let mut between = function.code.range(here.at..call.address.max(here.at));
    let is_next = call.address >= here.at && !between.any(|(_, it)| it.flow != Flow::Next);
    let is_certain = is_next || calls.iter().all(|(other, _)| other.slot() == call.slot());
    let call = Some(call).filter(|_| is_certain);
    Some(Blame {
        this,
        slot: call.map(|it| it.slot()),
        call: call.filter(|_| stage != Stage::FindingBase),
        stage: Some(stage),
        activation: here,
    })
}

fn wild_jump(program: &Program, stacks: &Stacks, frames: &[Frame]) -> Option<Blame> {
    let (registers, caller) = (&frames[0].registers, stacks.activation(&frames[1..])?);
    let blame = call_reaching(
        program,
        stacks,
        caller,
        registers,
        &|target| target == registers.pc,
        MAX_TAIL_CALLS,
    )?;
    Some(Blame { stage: Some(Stage::Jumping), ..blame })
}

fn pure_call(program: &Program, stacks: &Stacks, frames: &[Frame]) -> Option<Blame> {
    let caller = stacks.activation(frames)?;
    let is_handler = |target| program.is_pure_handler(target);
    let proven = call_reaching(
        program,
        stacks,
        caller.clone(),
        &Registers::default(),
        &is_handler,
        MAX_TAIL_CALLS,
    );
    proven.or_else(|| {
        let call = caller.function.virtual_call_at(caller.at);
        let this = call.map_or_else(
            || caller.passed_this(&program.space),
            |it| caller.evaluate(&program.space, it.this),
        );
        let pure_slots = |this: u64| {
            let instance = instance_at(program, this).ok()?;
            let group = program.group(&instance.layout);
            let slots = &group.table_at(instance.offset_of(this))?.slots;
            Some(Vec::from_iter(
                (0..slots.len() as u64).filter(|it| slots[*it as usize].kind == SlotKind::Pure),
            ))
        };
        let is_direct = caller.function.code[&caller.at].destination().is_some_and(is_handler);
        let (this, slot) = match (call, this.and_then(pure_slots)) {
            // Another thread has gone on to free the object, or to finish building it.
            (Some(call), _) => (this, Some(call.slot())),
            // The compiler saw that the call must be pure, and dropped the vtable from it.
            (None, Some(pure)) if is_direct && !pure.is_empty() => {
                (this, Some(pure[0]).filter(|_| pure.len() == 1))
            }
            (None, _) => (None, None),
        };
        Some(Blame { activation: caller, call, this, slot, stage: None })
    })
}

/// The virtual call whose slot holds the culprit: this one, or a tail call in what it called.
/// `at_jump` are the registers that are known to be as that call left them.
fn call_reaching(
    program: &Program,
    stacks: &Stacks,
    from: Activation,
    at_jump: &Registers,
    is_culprit: &dyn Fn(u64) -> bool,
    depth: usize,
) -> Option<Blame> {
    let call = from.function.virtual_call_at(from.at);
    let is_tail = matches!(from.function.code[&from.at].flow, Flow::Jump(_));
    let own = Activation {
        registers: if is_tail { at_jump } else { &from.registers }.clone(),
        ..from.clone()
    };
    let this = call.and_then(|call| own.evaluate(&program.space, call.this));
    if call
        .zip(this)
        .and_then(|(call, this)| slot_content(program, this, &call))
        .is_some_and(is_culprit)
    {
        return Some(Blame {
            activation: own,
            call,
            this,
            slot: call.map(|it| it.slot()),
            stage: None,
        });
    }
    // The callee has overwritten every register that it need not preserve.
    let preserved = from.function.machine.convention.preserved;
    let mut from = from;
    (0..32).filter(|it| !preserved.contains(it)).for_each(|it| from.registers.general[it] = None);
    let callee = from.evaluate(&program.space, *from.function.targets.get(&from.at)?)?;
    let callee = cpu::plt_slot(&program.space, callee)
        .and_then(|word| program.space.pointer(word).ok())
        .unwrap_or(callee);
    let (function, depth, caller) =
        (stacks.function(callee, None)?, depth.checked_sub(1)?, Some(Rc::new(from)));
    function.tail_calls().take(16).find_map(|at| {
        let left = Activation {
            function: function.clone(),
            at,
            registers: Registers::default(),
            caller: caller.clone(),
        };
        call_reaching(program, stacks, left, at_jump, is_culprit, depth)
    })
}

fn slot_content(program: &Program, this: u64, call: &VirtualCall) -> Option<u64> {
    let format = if call.entry_size < program.space.arch().word {
        Format::Relative
    } else {
        Format::Absolute
    };
    format.address(&program.space, program.space.pointer(this).ok()?, call.slot() as i64).ok()
}

/// C code calls `thing->operations->run(thing)` with the very same instructions.
fn is_c_table(program: &Program, blame: &Blame) -> bool {
    let table = blame
        .this
        .and_then(|this| program.space.pointer(this).ok())
        .filter(|it| program.prefix(*it).is_err());
    let name = table
        .and_then(|it| describe::sole_name(&program.space, it))
        .filter(|_| blame.stage == Some(Stage::Jumping));
    let is_table = table.is_some_and(|it| {
        !program.space.is_code(it)
            && program.space.symbols_containing(it).iter().all(|it| !is_type_metadata(it.name))
    });
    is_table
        && name.is_some_and(|(_, offset)| offset == 0)
        && blame.this.is_some_and(|it| owner_of_vptr(program, it).is_none())
}

//! A fault through a pointer that is no vptr: the object that it came from may be to blame.

use super::blame::{Blame, Case};
use super::dynamic_cast::lacks_rtti;
use super::holder::{broken_holders, object_around};
use super::lost_pointer::running_object_holding;
use super::provenance::{Link, Provenance, chains, provenance};
use super::table_read;
use crate::cpu::{Purpose, Traced};
use crate::report::crash::Cause;
use crate::report::show::Verdict;
use crate::runtime::library::is_type_info_class;

/// `pointer` is the address that faulted, which is `number`.
pub(super) fn blame<'a>(case: &Case<'a>, pointer: &Traced<'a>, number: u64) -> Option<Blame<'a>> {
    let mut chains = chains(pointer, number).into_iter();
    chains
        .find_map(|chain| of_table_entry(case, &chain))
        .or_else(|| of_holder(case, pointer, number))
        .or_else(|| of_missing_object(case, pointer, number))
        .or_else(|| of_running_object(case, pointer, number))
}

/// A bad vptr can be read through, and then gives a bad offset or a bad typeinfo pointer.
fn of_table_entry<'a>(case: &Case<'a>, chain: &[Link<'a>]) -> Option<Blame<'a>> {
    chain.windows(2).find_map(|pair| {
        let [entry, vptr] = pair else { return None };
        let reader = &vptr.load.place.activation;
        let reads = reader.function.table_reads_at(vptr.load.at);
        let read = reads.iter().find(|read| {
            read.entry_load == entry.load.at && !matches!(read.purpose, Purpose::Call(_))
        })?;
        let blame = table_read::of_read(case, reader, read, Some(vptr.address))?;
        let misses_rtti = matches!(read.purpose, Purpose::TypeInfo { .. })
            && lacks_rtti(case.program, vptr.address);
        (misses_rtti || case.is_broken(blame.object.as_ref()?)).then_some(blame)
    })
}

/// Of a broken object that a broken object points at, the outer one is the first cause.
fn of_holder<'a>(case: &Case<'a>, pointer: &Traced<'a>, number: u64) -> Option<Blame<'a>> {
    let holder = broken_holders(case, pointer, number).pop()?;
    let blame = Blame::new(Cause::BrokenObject, holder.read_by.or(Some(pointer.activation.at)));
    Some(Blame { object: Some(holder.object), member: holder.member, ..blame })
}

/// The pointer was itself meant to be one to a polymorphic object, and leads nowhere.
fn of_missing_object<'a>(case: &Case<'a>, pointer: &Traced<'a>, number: u64) -> Option<Blame<'a>> {
    let (object, member) = object_around(case, pointer, number)?;
    // A bad pointer to type information came from some object's table, and that object is the cause.
    if object.class.as_ref().is_some_and(|class| is_type_info_class(&class.name)) {
        return None;
    }
    let is_missing = matches!(case.verdict(&object), Verdict::Null | Verdict::Unmapped);
    let blame = Blame::new(Cause::BrokenObject, Some(pointer.activation.at));
    (object.needs_vptr && is_missing).then_some(Blame { object: Some(object), member, ..blame })
}

fn of_running_object<'a>(case: &Case<'a>, pointer: &Traced<'a>, number: u64) -> Option<Blame<'a>> {
    // A copy on the stack is no origin.
    let is_traced = match provenance(pointer, number) {
        Provenance::Memory(link) => {
            case.memory.stacks().iter().all(|stack| !stack.range.contains(&link.address))
        }
        Provenance::Code => true,
        Provenance::Lost => false,
    };
    if is_traced {
        return None;
    }
    let object = Some(running_object_holding(case, number)?);
    Some(Blame { object, ..Blame::new(Cause::BrokenObject, Some(pointer.activation.at)) })
}

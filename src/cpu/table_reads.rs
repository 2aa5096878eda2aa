//! What a function reads a vptr for: a call, the way to a virtual base, or `typeid`.

use super::calls::VirtualCall;
use super::function::Function;
use super::instruction::Step;
use super::value::{Load, Unknown, Value};

/// libstdc++ marks the name of an internal class with this, and its `type_info` tests for it inline.
const INTERNAL_NAME_MARK: i64 = b'*' as i64;
/// How many instructions after the load of the name that test comes, at most.
const MARK_TEST_DISTANCE: usize = 16;

/// A load of a vptr, and one of an entry of its table.
#[derive(Clone, Copy, Debug)]
pub struct TableRead {
    /// Where the vptr is read from.
    pub object: Value,
    pub vptr_load: u64,
    pub entry_load: u64,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Call(VirtualCall),
    /// The entry is added to the object, to reach a virtual base or the complete object. A call may
    /// follow on that.
    Offset {
        for_call: Option<VirtualCall>,
    },
    /// The entry is where the typeinfo pointer is. The last element of an array of pointers is read
    /// in the same way, so this is sure only if the code goes on as `type_info::name` does.
    TypeInfo {
        is_sure: bool,
    },
}

impl Function {
    /// The reads that the instruction at `address` is a part of, the one that ends soonest first.
    pub fn table_reads_at(&self, address: u64) -> Vec<TableRead> {
        let calls = self.virtual_calls();
        let mut reads: Vec<_> = calls.iter().map(read_for_call).collect();
        for &entry in &self.facts.loads {
            reads.extend(self.reads_before_address_point(entry, &calls));
        }
        reads.retain(|read| address == read.vptr_load || address == read.entry_load);
        reads.sort_by_key(|read| read.entry_load.wrapping_sub(address));
        reads
    }

    /// Offsets and the typeinfo pointer lie before the address point (Itanium ABI 2.5.2).
    fn reads_before_address_point(&self, entry: Unknown, calls: &[VirtualCall]) -> Vec<TableRead> {
        let Some(entry_load) = self.machine.load_of(entry) else { return Vec::new() };
        let word = self.machine.arch.word as i64;

        let mut reads = Vec::new();
        for (vptr_load, distance) in self.vptr_loads(entry_load.from) {
            let purpose = if distance == -word {
                Purpose::TypeInfo { is_sure: self.tests_name_of(entry) }
            } else if distance < -word && self.is_added_to(entry, vptr_load) {
                let is_on_result = |call: &&VirtualCall| {
                    let mut objects = self.possibilities(call.this).into_iter();
                    objects.any(|object| object.derives_from(entry.into()))
                };
                Purpose::Offset { for_call: calls.iter().find(is_on_result).copied() }
            } else {
                continue;
            };
            let (object, entry_load) = (vptr_load.from, entry_load.at);
            reads.push(TableRead { object, vptr_load: vptr_load.at, entry_load, purpose });
        }
        reads
    }

    fn is_added_to(&self, offset: Unknown, vptr_load: Load) -> bool {
        let object = vptr_load.from.without_offset();
        let sums = self.facts.sums.iter().filter(|sum| sum.derives_from(offset.into()));
        sums.map(|sum| sum.without(offset).without_offset()).any(|rest| self.is_alike(rest, object))
    }

    fn tests_name_of(&self, typeinfo: Unknown) -> bool {
        // The name follows the `type_info`'s own vptr (Itanium ABI 2.9.5).
        let name = Value::from(typeinfo).plus(self.machine.arch.word as i64);
        let loads = self.facts.loads.iter().filter_map(|loaded| self.machine.load_of(*loaded));
        loads.filter(|load| load.from == name).any(|load| {
            let following = self.code.instructions.range(load.at..).take(MARK_TEST_DISTANCE);
            let mut steps = following.flat_map(|(_, instruction)| &instruction.steps);
            steps.any(|step| matches!(step, Step::Compare(INTERNAL_NAME_MARK)))
        })
    }

    /// The last word that is loaded from outside the frame before a branch, with no call between.
    /// For a check of control-flow integrity, that is the vptr.
    pub fn load_tested_by(&self, branch: u64) -> Option<Load> {
        let loads = self.facts.loads.iter().filter_map(|loaded| self.machine.load_of(*loaded));
        let from_objects = loads.filter(|load| {
            load.size == self.machine.arch.word
                && load.from.as_constant().is_none()
                && self.machine.frame_offset(load.from).is_none()
        });
        let last = from_objects.filter(|load| load.at < branch).max_by_key(|load| load.at)?;
        let mut between = self.code.instructions.range(last.at..branch);
        between.all(|(_, instruction)| !instruction.is_call()).then_some(last)
    }
}

fn read_for_call(call: &VirtualCall) -> TableRead {
    TableRead {
        object: call.this,
        vptr_load: call.vptr_load,
        entry_load: call.slot_load,
        purpose: Purpose::Call(*call),
    }
}

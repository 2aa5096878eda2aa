//! Learning what a slot is for from the same slot of related classes.
//!
//! A call through a base uses one index whatever the object's class is. So every class that derives
//! from a base has functions of the same signatures in that base's slots (Itanium ABI 2.5.2).

use std::collections::BTreeMap;

use tracing::debug;

use crate::abi::itanium::catalog::vtables_in;
use crate::abi::itanium::entries::module_of_table;
use crate::abi::itanium::vbases::may_have_lost_primary;
use crate::abi::slot::{fill_same_slot, has_slot, own_group};
use crate::abi::{Class, Program, SlotKind, VirtualTable, VtableGroup, VtablePrefix};
use crate::image::Module;
use crate::names::MemberName;

/// How many classes are read for one table. A popular interface has thousands of implementations.
const MAX_RELATIVES: usize = 64;

/// A linker that drops the names of folded functions can leave a wrong one in a relative's slot. So
/// up to this many are heard, and they must agree.
const WITNESSES_WANTED: usize = 3;

/// A slot whose function is sought.
struct Question {
    index: usize,
    /// The sharers of the table whose classes are known to have the slot.
    holders: Vec<usize>,
    /// What relatives have in it.
    witnesses: Vec<MemberName>,
}

struct Inquiry<'a> {
    program: &'a Program,
    group: &'a VtableGroup,
    questions: Vec<Question>,
    relatives_read: usize,
}

/// For each slot that is open to it, a relative's function of the same signature.
pub(super) fn functions_of_relatives(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
) -> BTreeMap<usize, MemberName> {
    let questions = questions(program, group, table);
    let mut inquiry = Inquiry { program, group, questions, relatives_read: 0 };
    for &sharer in &table.sharers {
        if let Some(base) = own_group(program, group, sharer) {
            inquiry.hear(&base);
        }
    }

    let home = module_of_table(&program.space, table.point.vptr);
    if let Some(home) = home {
        inquiry.search(home);
    }
    // An interface is often implemented elsewhere. A folded slot is not worth opening every file.
    for module in program.space.search_order() {
        let is_open_and_pure = |question: &Question| {
            question.witnesses.is_empty() && table.slots[question.index].kind == SlotKind::Pure
        };
        if !inquiry.questions.iter().any(is_open_and_pure) {
            break;
        }
        if home.is_none_or(|home| home.base() != module.base()) {
            inquiry.search(module);
        }
    }
    inquiry.questions.into_iter().filter_map(Question::answer).collect()
}

fn questions(program: &Program, group: &VtableGroup, table: &VirtualTable) -> Vec<Question> {
    let mut questions = Vec::new();
    for (index, slot) in table.slots.iter().enumerate() {
        if !slot.is_open {
            continue;
        }
        let mut holders = table.sharers.clone();
        holders.retain(|&sharer| has_slot(program, group, table, sharer, index) == Some(true));
        questions.push(Question { index, holders, witnesses: Vec::new() });
    }
    questions
}

impl Question {
    fn answer(mut self) -> Option<(usize, MemberName)> {
        let function = self.witnesses.pop()?;
        if self.witnesses.iter().all(|other| fill_same_slot(other, &function)) {
            return Some((self.index, function));
        }
        debug!(?function.full, "relatives disagree on slot {}", self.index);
        None
    }
}

impl Inquiry<'_> {
    fn search(&mut self, module: &Module) {
        for prefix in vtables_in(self.program, module) {
            if self.relatives_read == MAX_RELATIVES {
                debug!("search for relatives cut short after {MAX_RELATIVES}");
                return;
            }
            if self.may_help(&prefix)
                && let Ok(layout) = self.program.layout(&prefix, None)
                && layout.construction.is_none()
            {
                self.relatives_read += 1;
                self.hear(&self.program.group(&layout));
            }
        }
    }

    /// Whether the class derives from one that has a slot which is still in question. Once a slot
    /// has a witness, it gets no more than the first half of the search.
    fn may_help(&self, prefix: &VtablePrefix) -> bool {
        let wanted = if self.relatives_read < MAX_RELATIVES / 2 { WITNESSES_WANTED } else { 1 };
        let open = self.questions.iter().filter(|question| question.witnesses.len() < wanted);
        let mut holders: Vec<usize> =
            open.flat_map(|question| &question.holders).copied().collect();
        holders.sort_unstable();
        holders.dedup();
        if holders.is_empty() || prefix.vptr == self.group.layout.prefix.vptr {
            return false;
        }

        let is_holder = |class: &Class| {
            holders.iter().any(|&holder| self.group.layout.subobjects[holder].class.is(class))
        };
        prefix.class.all_bases().iter().any(|base| is_holder(&base.class))
    }

    fn hear(&mut self, relative: &VtableGroup) {
        let layout = &self.group.layout;
        for question in &mut self.questions {
            let function = question.holders.iter().find_map(|&holder| {
                function_in(relative, &layout.subobjects[holder].class, question.index)
            });
            if let Some(function) = function {
                debug!(?function.full, "a relative has this in slot {}", question.index);
                question.witnesses.push(function.clone());
            }
        }
    }
}

/// The function in a slot of one of a group's classes.
fn function_in<'a>(group: &'a VtableGroup, class: &Class, index: usize) -> Option<&'a MemberName> {
    let mut subobjects = group.layout.subobjects.iter().filter(|part| part.class.is(class));
    subobjects.find_map(|part| group.table_at(part.offset)?.slots.get(index)?.function.as_ref())
}

/// The subobject whose class declares the pure function of a slot, if only one can. A class may
/// declare a base's pure function again, and that leaves no trace in its table.
pub(super) fn declarer_of_pure_slot(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    index: usize,
) -> Option<usize> {
    let layout = &group.layout;
    let mut possible: Vec<usize> = layout
        .indices()
        .filter(|&class| table.sharers.iter().any(|&sharer| layout.contains(class, sharer)))
        .collect();

    // A class's own functions all have a slot in its own primary table.
    let has_pure_slot =
        |own: &VirtualTable| own.slots.iter().any(|slot| slot.kind == SlotKind::Pure);
    possible
        .retain(|&class| group.table_at(layout.subobjects[class].offset).is_none_or(has_pure_slot));

    for &sharer in &table.sharers {
        if has_slot(program, group, table, sharer, index) == Some(false)
            || has_code_in_slot(program, group, sharer, index)
        {
            possible.retain(|&class| !layout.contains(sharer, class));
        }
    }

    // An unknown base, or a primary base that lies elsewhere, may declare it too.
    let are_all_considered = layout.is_whole && !may_have_lost_primary(layout);
    match possible[..] {
        [declarer] if are_all_considered => Some(declarer),
        _ => None,
    }
}

/// Whether the function is not pure in a sharer's class on its own.
fn has_code_in_slot(program: &Program, group: &VtableGroup, sharer: usize, index: usize) -> bool {
    own_group(program, group, sharer).is_some_and(|own| {
        let slot = own.tables.first().and_then(|primary| primary.slots.get(index));
        slot.is_some_and(|slot| matches!(slot.kind, SlotKind::Function | SlotKind::Thunk))
    })
}

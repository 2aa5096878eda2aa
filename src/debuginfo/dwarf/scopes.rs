//! The functions and blocks around an instruction (3.3.8, 3.5).

use std::sync::Arc;

use gimli::UnitOffset;
use rustc_hash::FxHashSet;

use super::Dwarf;
use super::die::Die;
use super::units::Unit;

/// Templates are inlined a hundred deep. Only damage nests further than this.
const MAX_NESTING: usize = 1024;

pub(super) struct Scopes<'a> {
    pub unit: Arc<Unit>,
    /// Innermost first: each is inlined in the next. Empty for code that is in no function's entry.
    pub functions: Vec<RunningFunction<'a>>,
    /// Another function of the unit has the same code, and may be the one that runs.
    pub is_folded: bool,
}

pub(super) struct RunningFunction<'a> {
    pub entry: Die<'a>,
    /// Its own blocks that hold the instruction, innermost first.
    pub blocks: Vec<Die<'a>>,
}

/// `None` where no unit has code.
pub(super) fn at(dwarf: &Dwarf, address: u64) -> Option<Scopes<'_>> {
    let mut without_function = None;
    for unit in dwarf.units.at_address(address) {
        let candidates: Vec<_> = unit.functions_around(address).collect();
        let Some(&function) = candidates.first() else {
            without_function.get_or_insert(unit);
            continue;
        };
        return Some(Scopes {
            functions: running_in(Die::new(dwarf, unit.clone(), function), address),
            is_folded: candidates.iter().any(|other| *other != function),
            unit,
        });
    }
    Some(Scopes { unit: without_function?, functions: Vec::new(), is_folded: false })
}

fn running_in(outermost: Die<'_>, address: u64) -> Vec<RunningFunction<'_>> {
    let mut walk = Walk { address, seen: FxHashSet::default() };
    let mut functions = Vec::new();
    let mut next = Some(outermost);
    while let Some(entry) = next {
        let mut contents = Contents::default();
        walk.search(&entry, functions.len(), &mut contents);
        functions.push(RunningFunction { entry, blocks: contents.blocks });
        next = contents.inlined;
    }
    functions.reverse();
    functions
}

/// What one function has around the instruction.
#[derive(Default)]
struct Contents<'a> {
    blocks: Vec<Die<'a>>,
    inlined: Option<Die<'a>>,
}

struct Walk {
    address: u64,
    /// Damage can make an entry the child of many.
    seen: FxHashSet<UnitOffset>,
}

impl Walk {
    fn search<'a>(&mut self, scope: &Die<'a>, depth: usize, contents: &mut Contents<'a>) {
        if depth >= MAX_NESTING {
            scope.malformed("scopes are nested too deeply");
            return;
        }
        if !self.seen.insert(scope.offset) {
            return;
        }
        for child in scope.unit.children(scope.offset).children {
            let die = scope.neighbour(child.offset);
            match child.tag {
                gimli::DW_TAG_inlined_subroutine
                    if contents.inlined.is_none() && self.is_in(&die) =>
                {
                    contents.inlined = Some(die);
                }
                gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_try_block
                | gimli::DW_TAG_catch_block => {
                    // A block need not state the code of what it holds, so every one is searched.
                    self.search(&die, depth + 1, contents);
                    if self.is_in(&die) {
                        contents.blocks.push(die);
                    }
                }
                _ => {}
            }
        }
    }

    fn is_in(&self, scope: &Die) -> bool {
        let ranges = scope.unit.code_ranges(scope.offset);
        ranges.iter().any(|range| (range.begin..range.end).contains(&self.address))
    }
}

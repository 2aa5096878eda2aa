//! Verdicts on made-up programs. Each test lays out sound objects, and then does one thing to them.

mod bad_words;
mod objects;
mod storage;

use crate::analysis::operand::{Operand, StaticClass};
use crate::analysis::show::show;
use crate::memory::Memory;
use crate::report::Address;
use crate::report::evidence::{Evidence, InObject};
use crate::report::show::{Explanation, Show, Verdict};
use crate::testing::X86_64;
use crate::testing::itanium::{ItaniumBuilder, Pipe, Shapes};

const WORD: u64 = 8;
/// Where the `Writer` is in a `Pipe`.
const WRITER_OFFSET: i64 = 16;

fn with_shapes() -> (ItaniumBuilder, Shapes) {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let shapes = Shapes::add_to(&mut cxx);
    (cxx, shapes)
}

fn with_pipe() -> (ItaniumBuilder, Pipe) {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let pipe = Pipe::add_to(&mut cxx);
    (cxx, pipe)
}

/// An operand as a debugger gives it, for a pointer to a polymorphic class.
fn pointer_to(class: &str, address: u64) -> Operand {
    let class = StaticClass { name: Some(class.into()), has_vptr: Some(true) };
    Operand { class: Some(class), ..Operand::at(address) }
}

fn report_on(cxx: &ItaniumBuilder, operand: &Operand) -> Show {
    let program = cxx.build();
    show(&program, &Memory::new(&program.space), operand)
}

/// Checks the verdict on an operand, and returns what explains it.
#[track_caller]
fn explained(cxx: &ItaniumBuilder, operand: &Operand, verdict: Verdict) -> Explanation {
    let report = report_on(cxx, operand);
    assert_eq!(report.verdict, verdict, "explained by {:?}", report.explanation);
    report.explanation.expect("every verdict but `valid` is explained")
}

/// Checks the verdict on a bare address, and returns the evidence.
#[track_caller]
fn evidence_at(cxx: &ItaniumBuilder, address: u64, verdict: Verdict) -> Evidence {
    explained(cxx, &Operand::at(address), verdict).evidence
}

fn writer_in_pipe(top: u64) -> InObject {
    InObject { class: "Pipe".into(), top: Address(top), offset: WRITER_OFFSET }
}

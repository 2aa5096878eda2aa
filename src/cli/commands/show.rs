//! `vtbl show`

use anyhow::{Result, bail};

use super::Answer;
use super::answer::written;
use super::limit::Limit;
use super::subject::{member_by_name, member_by_value, or_class};
use crate::abi::Program;
use crate::analysis::class;
use crate::analysis::listing::{Subject, list, objects};
use crate::analysis::operand::Operand;
use crate::analysis::show::show_each;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::render::member_pointer::member_pointer;
use crate::render::text::Text;
use crate::report::class::ClassReport;
use crate::report::notes::Note;

/// Show what an object is, and what each virtual call on it will do (the default command)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl this\n  vtbl show --core core 0x55555556aeb0 \
                        global_object")]
pub struct ShowCommand {
    /// An address, a global's name or a class; in a debugger, any expression, also a container
    #[arg(required = true, value_name = "OBJECT")]
    objects: Vec<String>,
    /// Print a Graphviz picture
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    common: Common,
}

impl ShowCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let source = &self.common.source;
        let program = session.program(source)?;
        let text = self.objects.join(" ");
        if let Some(pointer) = member_by_name(&program, &text) {
            return Answer::of(&self.common, &[pointer], member_pointer);
        }

        let subjects = Session::require_run(&program, source)
            .and_then(|()| session.subjects(&program, source, &self.objects, self.limit.count()));
        let subjects = match subjects {
            Ok(subjects) => subjects,
            Err(complaint) => {
                return match member_by_value(session, &program, source, &text) {
                    Some(pointer) => Answer::of(&self.common, &[pointer], member_pointer),
                    None => self.of_classes(&or_class(&program, &text, complaint, class::named)?),
                };
            }
        };
        // A typed pointer that holds a vptr's value is a bug, and gets a verdict.
        if let [Subject::One(Operand { address, class: None, .. })] = subjects[..]
            && let Some(class) = class::of_vptr(&program, address)
        {
            return self.of_classes(&[class]);
        }
        self.of_objects(&program, subjects)
    }

    fn of_classes(&self, classes: &[ClassReport]) -> Result<Answer> {
        let view = if self.dot { render::class::graph } else { render::class::class };
        Answer::of(&self.common, classes, view)
    }

    fn of_objects(&self, program: &Program, subjects: Vec<Subject>) -> Result<Answer> {
        let memory = Memory::new(&program.space);
        let has_several = subjects.iter().any(|subject| matches!(subject, Subject::Several(_)));
        if !has_several || self.common.json || self.dot {
            return self.in_full(program, &memory, &subjects);
        }
        let mut answers = Vec::new();
        for subject in subjects {
            answers.push(match subject {
                Subject::One(_) => self.in_full(program, &memory, &[subject])?,
                Subject::Several(collection) => {
                    let listing = list(program, &memory, &collection);
                    let view = |text: &mut Text| render::listing::listing(text, &listing);
                    Answer { text: written(&self.common, view), is_wrong: listing.is_wrong() }
                }
            });
        }
        let texts: Vec<_> = answers.iter().map(|answer| answer.text.as_str()).collect();
        let is_wrong = answers.iter().any(|answer| answer.is_wrong);
        Ok(Answer { text: texts.join("\n"), is_wrong })
    }

    /// A whole report on each object.
    fn in_full(&self, program: &Program, memory: &Memory, subjects: &[Subject]) -> Result<Answer> {
        let mut operands = Vec::new();
        let mut cuts = Vec::new();
        for subject in subjects {
            match subject {
                Subject::One(operand) => operands.push(operand.clone()),
                Subject::Several(collection) => {
                    // These reports have no place for it, and silence would pass for "empty".
                    if let Some(gap) = collection.gaps.iter().find(|gap| gap.is_unreadable()) {
                        bail!("{gap}");
                    }
                    operands.extend(objects(program, collection).cloned());
                    if collection.is_cut {
                        cuts.push(Note::ListCut(collection.expression.clone()));
                    }
                }
            }
        }
        let mut reports = show_each(program, memory, &operands);
        if let Some(last) = reports.last_mut() {
            last.limits.notes.extend(cuts);
        }

        let view = if self.dot { render::dot::show } else { render::show::show };
        let is_wrong = reports.iter().any(|report| report.verdict.is_wrong());
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &reports, view)? })
    }
}

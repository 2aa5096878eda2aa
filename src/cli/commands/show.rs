//! `vtbl show`

use anyhow::{Result, bail};

use super::Answer;
use super::limit::Limit;
use crate::abi::Program;
use crate::analysis::listing::{Subject, list, objects};
use crate::analysis::show::show_each;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::render::text::Text;

/// Show what an object is, and what each virtual call on it will do (the default command)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl this\n  vtbl show --core core 0x55555556aeb0 \
                        global_object")]
pub struct ShowCommand {
    /// An address or a global's name; in a debugger, any expression, also a container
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
        let program = session.running(&self.common.source)?;
        let limit = self.limit.count();
        let subjects = session.subjects(&program, &self.common.source, &self.objects, limit)?;
        let memory = Memory::new(&program.space);

        let has_several = subjects.iter().any(|subject| matches!(subject, Subject::Several(_)));
        if !has_several || self.common.json || self.dot {
            return self.in_full(&program, &memory, &subjects);
        }
        let mut answers = Vec::new();
        for subject in subjects {
            answers.push(match subject {
                Subject::One(_) => self.in_full(&program, &memory, &[subject])?,
                Subject::Several(collection) => {
                    let listing = list(&program, &memory, &collection);
                    let mut text = Text::new(self.common.verbose, self.common.source.as_typed());
                    render::listing::listing(&mut text, &listing);
                    Answer { text: text.finish(), is_wrong: listing.is_wrong() }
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
        for subject in subjects {
            match subject {
                Subject::One(operand) => operands.push(operand.clone()),
                Subject::Several(collection) => {
                    // These reports have no place for it, and silence would pass for "empty".
                    if let Some(gap) = collection.gaps.iter().find(|gap| gap.is_unreadable()) {
                        bail!("{gap}");
                    }
                    operands.extend(objects(program, collection).cloned());
                }
            }
        }
        let reports = show_each(program, memory, &operands);

        let view = if self.dot { render::dot::show } else { render::show::show };
        let is_wrong = reports.iter().any(|report| report.verdict.is_wrong());
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &reports, view)? })
    }
}

//! `vtbl layout`

use anyhow::Result;

use super::Answer;
use super::subject::or_class;
use crate::analysis::class;
use crate::analysis::layout::layout;
use crate::analysis::show::show;
use crate::analysis::verdict::sound_object;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::debuginfo::Reach;
use crate::memory::Memory;
use crate::render;

/// Show what is in each byte of an object
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl layout --core core 0x55555556aeb0")]
pub struct LayoutCommand {
    /// An address, a global's name or a class; in a debugger, any expression
    #[arg(required = true)]
    object: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl LayoutCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let mut program = session.program(&self.common.source)?;
        // This question is about debug info, so all of that is searched.
        program.reach = Reach::Everywhere;
        let text = self.object.join(" ");
        let operand = Session::require_run(&program, &self.common.source)
            .and_then(|()| session.operand(&program, &self.common.source, &text));
        let operand = match operand {
            Ok(operand) => operand,
            Err(complaint) => {
                let classes = or_class(&program, &text, complaint, class::layouts)?;
                let reports: Vec<_> =
                    classes.iter().map(|class| layout(&program, class, None)).collect();
                return Answer::of(&self.common, &reports, render::layout::layout);
            }
        };
        let memory = Memory::new(&program.space);
        let Some(sound) = sound_object(&program, &memory, &operand) else {
            return Answer::on_verdict(&self.common, show(&program, &memory, &operand));
        };
        let mut report = layout(&program, &sound.instance.layout, Some(sound.instance.top));
        report.limits.notes.extend(sound.notes);
        Answer::of(&self.common, &[report], render::layout::layout)
    }
}

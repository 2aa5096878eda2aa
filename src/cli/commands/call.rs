//! `vtbl call`

use anyhow::Result;

use super::Answer;
use crate::analysis::call::call;
use crate::analysis::show::show;
use crate::analysis::verdict::sound_object;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// Walk through one call, step by step, with real addresses
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl call writer write\n  vtbl call --core core \
                        0x55555556aec0 '*0x10(%rax)'")]
pub struct CallCommand {
    /// An address or a global's name; in a debugger, an expression
    object: String,
    /// A name such as `write` or `Writer::put(char)`, a slot number, or an offset such as 0x18
    #[arg(required = true)]
    method: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl CallCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let (object, method) = self.object_and_method();
        let program = session.running(&self.common.source)?;
        let operand = session.operand(&program, &self.common.source, &object)?;
        let memory = Memory::new(&program.space);
        let Some(sound) = sound_object(&program, &memory, &operand) else {
            return Answer::on_verdict(&self.common, show(&program, &memory, &operand));
        };
        let mut report = call(&program, &operand, &sound.instance, &method)?;
        report.limits.notes.extend(sound.notes);
        Answer::of(&self.common, &[report], render::call::call)
    }

    /// A cast is a word of its own, as in `vtbl call (Base *) p run`, yet belongs to the object.
    fn object_and_method(&self) -> (String, String) {
        let is_cast = self.object.starts_with('(') && self.object.ends_with(')');
        match &self.method[..] {
            [operand, method @ ..] if is_cast && !method.is_empty() => {
                (format!("{} {operand}", self.object), method.join(" "))
            }
            method => (self.object.clone(), method.join(" ")),
        }
    }
}

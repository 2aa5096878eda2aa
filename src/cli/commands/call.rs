//! `vtbl call`

use anyhow::{Context, Result, anyhow, ensure};

use super::Answer;
use super::words::split_object;
use crate::analysis::call::{CallExpression, call, calls_on_line};
use crate::analysis::show::show;
use crate::analysis::verdict::sound_object;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::report::refusal::CallRefusal;

/// Walk through one call with real addresses; alone, say what the current line's calls will reach
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl call\n  vtbl call writer->write()\n  vtbl call writer \
                        write\n  vtbl call --core core 0x55555556aec0 '*0x10(%rax)'")]
pub struct CallCommand {
    /// An address or a global's name; in a debugger, an expression, or a whole call
    object: Option<String>,
    /// A name such as `write` or `Writer::put(char)`, a slot number, or an offset such as 0x18
    method: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl CallCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let Some(object) = &self.object else { return self.on_current_line(session) };
        let words = [std::slice::from_ref(object), &self.method].concat();
        let whole = words.join(" ");
        if let Some(CallExpression { object, name, arguments }) = CallExpression::parse(&whole) {
            ensure!(
                !name.contains("::"),
                "a call that names its class is not virtual: it runs {name}"
            );
            return self.on_object(session, object, &[&format!("{name}{arguments}"), name]);
        }

        let (object, method) = split_object(&words);
        ensure!(
            !method.is_empty(),
            "say which method, as in `vtbl call {object} METHOD`; `vtbl {object}` lists them"
        );
        self.on_object(session, &object, &[&method.join(" ")])
    }

    /// `spellings` are the ways to read the method, the most exact first.
    fn on_object(&self, session: &Session, object: &str, spellings: &[&str]) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let operand = session.operand(&program, &self.common.source, object)?;
        let memory = Memory::new(&program.space);
        let Some(sound) = sound_object(&program, &memory, &operand) else {
            return Answer::on_verdict(&self.common, show(&program, &memory, &operand));
        };

        let mut outcome = Err(CallRefusal::NotAtVptr);
        for method in spellings {
            outcome = outcome.or_else(|_| call(&program, &operand, &sound.instance, method));
        }
        let mut report = outcome?;
        report.limits.notes.extend(sound.notes);
        Answer::of(&self.common, &[report], render::call::call)
    }

    fn on_current_line(&self, session: &Session) -> Result<Answer> {
        let debugger = session.debugger.filter(|_| !self.common.source.is_given());
        let debugger = debugger
            .context("only a debugger has a current line; type `vtbl call OBJECT METHOD`")?;
        let program = session.running(&self.common.source)?;
        let position = debugger.selected_frame()?;
        let report = calls_on_line(&program, &Memory::new(&program.space), &position);
        let report = report.map_err(|refusal| anyhow!(refusal))?;
        Answer::of(&self.common, &[report], render::line_calls::line_calls)
    }
}

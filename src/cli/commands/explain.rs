//! `vtbl call`, `layout` and `class`

use anyhow::Result;

use super::Answer;
use crate::abi::Program;
use crate::analysis;
use crate::analysis::class::Catalog;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::debuginfo::Reach;
use crate::memory::Memory;
use crate::render;

#[derive(clap::Subcommand)]
pub enum ExplainCommand {
    /// Walk through one call, step by step, with real addresses
    #[command(after_help = "Examples:\n  vtbl call writer write\n  vtbl call --core core \
                            0x55555556aec0 '*0x10(%rax)'")]
    Call {
        /// An address or a global's name; in a debugger, an expression
        object: String,
        /// A name such as `write` or `Writer::put(char)`, a slot number, or an offset such as 0x18
        #[arg(required = true)]
        method: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Show what is in each byte of an object
    #[command(after_help = "Example:\n  vtbl layout --core core 0x55555556aeb0")]
    Layout {
        /// An address or a global's name; in a debugger, any expression
        #[arg(required = true)]
        object: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Show the tables of a class that needs no instance, or list all classes
    #[command(after_help = "Examples:\n  vtbl class --exe libshapes.so\n  vtbl class Circle \
                            --exe libshapes.so --verbose")]
    Class {
        name: Vec<String>,
        /// Print a Graphviz picture
        #[arg(long, conflicts_with = "json", requires = "name")]
        dot: bool,
        #[command(flatten)]
        common: Common,
    },
}

/// These questions are about debug info, so they search all of it.
fn thorough(mut program: Program) -> Program {
    program.reach = Reach::Everywhere;
    program
}

impl ExplainCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        match self {
            Self::Call { object, method, common } => {
                let program = session.running(&common.source)?;
                // A cast is a word of its own: `vtbl call (Base *) p run`.
                let (object, method) = match &method[..] {
                    [rest, method @ ..]
                        if object.starts_with('(')
                            && object.ends_with(')')
                            && !method.is_empty() =>
                    {
                        (format!("{object} {rest}"), method)
                    }
                    method => (object.clone(), method),
                };
                let (operand, memory) = (
                    session.operand(&program, &common.source, &object)?,
                    Memory::new(&program.space),
                );
                let Some(instance) = analysis::verdict::sound_object(&program, &memory, &operand)
                else {
                    return Answer::on_verdict(
                        common,
                        analysis::show::show(&program, &memory, &operand),
                    );
                };
                Answer::of(
                    common,
                    &[analysis::call::call(&program, &operand, &instance, &method.join(" "))?],
                    render::call::call,
                    |_| false,
                )
            }
            Self::Layout { object, common } => {
                let program = thorough(session.running(&common.source)?);
                let (operand, memory) = (
                    session.operand(&program, &common.source, &object.join(" "))?,
                    Memory::new(&program.space),
                );
                let Some(instance) = analysis::verdict::sound_object(&program, &memory, &operand)
                else {
                    return Answer::on_verdict(
                        common,
                        analysis::show::show(&program, &memory, &operand),
                    );
                };
                Answer::of(
                    common,
                    &[analysis::layout::layout(&program, &instance)],
                    render::layout::layout,
                    |_| false,
                )
            }
            Self::Class { name, dot, common } => {
                let program = session.program(&common.source)?;
                let catalog = Catalog::of(&program);
                match name.is_empty() {
                    true => Answer::of(common, &[catalog.list()], render::class::list, |_| false),
                    false => {
                        let view = if *dot { render::class::graph } else { render::class::class };
                        Answer::of(common, &catalog.classes(&name.join(" "))?, view, |_| false)
                    }
                }
            }
        }
    }
}

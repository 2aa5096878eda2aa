//! The commands that connect `vtbl` with gdb and lldb.

mod channel;
mod launch;
pub mod line;
mod serve;
mod setup;
pub mod value;

use std::ffi::OsString;

use anyhow::Result;
use clap::Subcommand;
use launch::Host;

#[derive(Subcommand)]
pub enum BridgeCommand {
    /// Start gdb with the vtbl command loaded; VTBL_GDB chooses the program
    #[command(
        disable_help_flag = true,
        after_help = "Example:\n  vtbl gdb --args ./server --port 80"
    )]
    Gdb {
        /// Passed to gdb untouched
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Start lldb with the vtbl command loaded; VTBL_LLDB chooses the program
    #[command(disable_help_flag = true, after_help = "Example:\n  vtbl lldb -c core ./server")]
    Lldb {
        /// Passed to lldb untouched
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Load the vtbl command in every gdb and lldb from now on
    #[command(after_help = "Examples:\n  vtbl setup\n  vtbl setup --remove")]
    Setup {
        /// Undo it
        #[arg(long)]
        remove: bool,
    },
    /// Print the Python that a debugger loads
    #[command(hide = true)]
    Script { host: Host },
    /// Answer a debugger's script, over the socket on standard input
    #[command(hide = true)]
    Serve,
}

impl BridgeCommand {
    /// Returns what to print.
    pub fn run(self) -> Result<String> {
        // clap would swallow a `--`, which means something to the debugger.
        let untouched = std::env::args_os().skip(2);
        match self {
            Self::Gdb { .. } => Err(Host::Gdb.become_debugger(untouched)),
            Self::Lldb { .. } => Err(Host::Lldb.become_debugger(untouched)),
            Self::Setup { remove } => setup::run(remove),
            Self::Script { host } => host.script(),
            Self::Serve => serve::run().map(|()| String::new()),
        }
    }
}

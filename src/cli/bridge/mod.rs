//! Everything that puts `vtbl` inside gdb and lldb.

#[derive(clap::Subcommand)]
pub enum BridgeCommand {}

impl BridgeCommand {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        match self {}
    }
}

//! `VTBL_LOG`: an account on standard error of how `vtbl` came to its answer.

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;

const VARIABLE: &str = "VTBL_LOG";

/// Starts the log if the user has asked for one. A debugger's helper shares its standard error.
pub fn start() -> Result<()> {
    let Some(level) = std::env::var_os(VARIABLE).filter(|level| !level.is_empty()) else {
        return Ok(());
    };
    let level: LevelFilter = level
        .to_string_lossy()
        .trim()
        .parse()
        .ok()
        .with_context(|| format!("{VARIABLE} is {level:?}; set it to debug, or to off"))?;
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(std::io::stderr)
        .init();
    Ok(())
}

//! A live process, stopped with ptrace for as long as this value lives.

use anyhow::{Context, Result};

use super::Debuggee;
use super::procfs::LocalProcess;
use super::tracer::Tracer;

pub fn attach(pid: u32) -> Result<Box<dyn Debuggee>> {
    let attach = || {
        let tracer = Tracer::stop(pid)?;
        LocalProcess::open(tracer.live_thread(), None, Some(tracer))
    };
    Ok(Box::new(attach().with_context(|| format!("cannot attach to process {pid}"))?))
}

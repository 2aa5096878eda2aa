//! A live process, stopped with ptrace for as long as this value lives.

use anyhow::{Result, bail};

use super::Target;

pub fn attach(pid: u32) -> Result<Box<dyn Target>> {
    bail!("cannot attach to process {pid}: not supported yet")
}

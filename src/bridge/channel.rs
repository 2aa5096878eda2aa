//! JSON lines to and from the debugger's script. Each side speaks only when the other has.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::value::Handle;
use crate::host::socket::Socket;
use crate::locked;

const MAX_MESSAGE_SIZE: u64 = 1 << 31;
const BUFFER_SIZE: usize = 64 << 10;

/// What the script can be asked. In `scripts/vtbl_client.py` each is a method of `Debugger`, but
/// for `Open`, whose answer is not JSON.
#[derive(Serialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub(super) enum Question<'a> {
    Program,
    Mappings,
    Threads { registers: Vec<&'a str> },
    SelectedFrame,
    Read { address: u64, size: usize },
    Expand { expression: &'a str },
    Evaluate { expression: &'a str },
    Fields { handle: Handle },
    TemplateArgument { handle: Handle, position: usize },
    TypeNamed { name: &'a str, pointers: usize },
    Children { handle: Handle, address: u64, limit: usize },
    Variables,
    Open { path: &'a Path },
}

pub(super) struct Channel {
    /// Locked from a question to its answer, since the threads of a scan all ask.
    socket: Mutex<BufReader<Socket>>,
}

impl Channel {
    pub fn on_standard_input() -> Result<Self> {
        let socket = Socket::on_standard_input()
            .context("`vtbl serve` is started by the command in gdb or lldb")?;
        Ok(Self { socket: Mutex::new(BufReader::with_capacity(BUFFER_SIZE, socket)) })
    }

    /// `None` once the debugger has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        read_message(&mut locked(&self.socket))
    }

    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        write_message(locked(&self.socket).get_ref(), message)
    }

    pub fn ask<T: DeserializeOwned>(&self, question: &impl Serialize) -> Result<T> {
        let mut socket = locked(&self.socket);
        write_message(socket.get_ref(), question)?;
        let answer: Result<T, String> =
            read_message(&mut socket)?.context("the debugger has gone")?;
        answer.map_err(|message| anyhow!(message))
    }

    /// Has the debugger open a file for reading, with its own rights.
    pub fn open(&self, path: &Path) -> Result<File> {
        let reader = locked(&self.socket);
        // Nothing waits in the buffer, because the script has not spoken since its last answer.
        let socket = reader.get_ref();
        write_message(socket, &Question::Open { path })?;
        let file = socket.receive_file()?;
        file.with_context(|| format!("the debugger cannot open {}", path.display()))
    }
}

fn write_message(socket: &Socket, message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(socket.send(&line)?)
}

fn read_message<T: DeserializeOwned>(socket: &mut BufReader<Socket>) -> Result<Option<T>> {
    let mut line = Vec::new();
    socket.take(MAX_MESSAGE_SIZE).read_until(b'\n', &mut line)?;
    if line.is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(&line).context("the debugger's script sent a malformed message")
}

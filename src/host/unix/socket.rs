//! The socket that a debugger's script gives its helper.

use std::fs::File;
use std::io::{self, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};

/// A stream of bytes in both directions, which can also carry an open file.
pub struct Socket {
    stream: UnixStream,
}

impl Socket {
    /// Fails if standard input is anything but a socket.
    pub fn on_standard_input() -> io::Result<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        // Only a socket has an address.
        stream.local_addr()?;
        Ok(Self { stream })
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.stream).write_all(bytes)
    }

    /// Takes one byte, and returns the open file that came with it, if one did.
    pub fn receive_file(&self) -> io::Result<Option<File>> {
        let mut byte = [0];
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let mut control = nix::cmsg_space!(RawFd);
        let message = recvmsg::<()>(
            self.stream.as_raw_fd(),
            &mut buffers,
            Some(&mut control),
            MsgFlags::MSG_CMSG_CLOEXEC,
        )?;

        let Some(ControlMessageOwned::ScmRights(descriptors)) = message.cmsgs()?.next() else {
            return Ok(None);
        };
        let Some(&descriptor) = descriptors.first() else { return Ok(None) };
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Some(unsafe { File::from_raw_fd(descriptor) }))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

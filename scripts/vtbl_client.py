"""What the gdb and lldb commands share: keeping the helper alive and answering its questions."""

from __future__ import annotations

import array
import json
import os
import select
import socket
import subprocess
from abc import ABC, abstractmethod
from typing import Any, Dict

Json = Dict[str, Any]


class Debugger(ABC):
    """The questions that the helper may ask. Each raises an exception if it has no answer."""

    @abstractmethod
    def program(self) -> Json:
        """The executable, the process id, the core file and the loaded modules."""

    @abstractmethod
    def mappings(self) -> list[Json]:
        """The memory map, if the debugger has one."""

    @abstractmethod
    def threads(self, registers: list[str]) -> list[Json]:
        """Each thread's id, signal and innermost values of these registers."""

    @abstractmethod
    def read(self, address: int, size: int) -> str:
        """Exactly these bytes, in hexadecimal."""

    @abstractmethod
    def evaluate(self, expression: str) -> Json:
        """The value and its type, with no call into the program."""

    def is_interrupted(self) -> bool:
        return False


class Helper:
    """One `vtbl serve`, started on first use and again if it dies."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def run(self, debugger: Debugger, line: str, colour: bool) -> tuple[str, bool]:
        """Returns the text to show, and whether it is an error."""
        try:
            channel = self._channel()
            colour = colour and not os.environ.get("NO_COLOR")
            _send(channel, {"line": line, "colour": colour})
            while True:
                message = _receive(channel, debugger)
                if "text" in message:
                    return message["text"], message["is_error"]
                _answer(channel, debugger, message.pop("ask"), message)
        except KeyboardInterrupt:
            self._stop()
            return "vtbl: interrupted", True
        except (OSError, ValueError) as error:
            self._stop()
            return f"vtbl: {self.path} failed ({error}); the next command starts it again", True

    def _channel(self) -> socket.socket:
        # An idle helper sends nothing, so a readable channel means that it has gone.
        if self.running and select.select([self.running[1]], [], [], 0)[0]:
            self._stop()
        if not self.running:
            ours, theirs = socket.socketpair()
            with theirs:
                # Its own session keeps it from a Ctrl-C that is meant for the program.
                command = [self.path, "serve"]
                process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
            self.running = process, ours
        return self.running[1]

    def _stop(self) -> None:
        if self.running:
            process, channel = self.running
            self.running = None
            channel.close()
            process.kill()
            process.wait()


def _send(channel: socket.socket, message: Json) -> None:
    line = json.dumps(message, ensure_ascii=False) + "\n"
    channel.sendall(line.encode(errors="replace"), socket.MSG_NOSIGNAL)


def _receive(channel: socket.socket, debugger: Debugger) -> Json:
    data = bytearray()
    while not data.endswith(b"\n"):
        if debugger.is_interrupted():
            raise KeyboardInterrupt
        if select.select([channel], [], [], 0.05)[0]:
            part = channel.recv(1 << 16)
            if not part:
                raise OSError("it exited")
            data += part
    message: Json = json.loads(data)
    return message


def _answer(channel: socket.socket, debugger: Debugger, question: str, arguments: Json) -> None:
    if question == "open":
        _lend_memory(channel, arguments["path"])
        return
    try:
        reply = {"Ok": getattr(debugger, question)(**arguments)}
    except Exception as error:  # whatever the debugger raises, the user sees one line
        reply = {"Err": str(error)}
    _send(channel, reply)


def _lend_memory(channel: socket.socket, path: str) -> None:
    """Under Yama the debugger may open its child's memory, but the helper may not."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        channel.sendall(b"-")
        return
    try:
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))
        channel.sendmsg([b"+"], [rights])
    finally:
        os.close(descriptor)

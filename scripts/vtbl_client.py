"""What the gdb and lldb commands share: keeping the helper alive and answering its questions.

The helper is `vtbl serve`, and decides everything. It and this script take turns to send one line
of JSON: first the typed command, then any number of questions and answers, and last the reply.
`src/bridge` is the other end.
"""

from __future__ import annotations

import array
import json
import os
import select
import socket
import subprocess
from abc import ABC, abstractmethod
from typing import Any, Dict, NamedTuple

Json = Dict[str, Any]

# How often to ask the debugger whether the user has pressed Ctrl-C.
INTERRUPT_CHECK_SECONDS = 0.05
RECEIVE_SIZE = 1 << 16


def path_to_send(path: bytes | None) -> str | None:
    """A path need not be UTF-8, as JSON must."""
    return path.hex() if path else None


class Debugger(ABC):
    """The questions that the helper may ask. Each raises an exception if it has no answer."""

    def __init__(self) -> None:
        # The debugger's types that the helper may ask about, until the command ends.
        self.kept: list[Any] = []
        # What the helper has been told of the types of each name and size.
        self.described: dict[tuple[str, int], list[Json]] = {}

    def keep(self, kind: object) -> int:
        """Returns the handle by which the helper names the type."""
        self.kept.append(kind)
        return len(self.kept) - 1

    def forget(self) -> None:
        self.kept.clear()
        self.described.clear()

    @abstractmethod
    def download_servers(self) -> str:
        """The debuginfod servers that the debugger's settings allow, separated by spaces."""

    @abstractmethod
    def program(self) -> Json:
        """The executable, the process id, the core file and the loaded modules."""

    @abstractmethod
    def mappings(self) -> list[Json]:
        """The memory map, if the debugger has one."""

    @abstractmethod
    def threads(self, registers: list[str]) -> list[Json]:
        """Each stopped thread's id, signal and innermost registers, the selected thread first."""

    @abstractmethod
    def selected_frame(self) -> Json:
        """Its thread's id, its program counter and stack pointer, and its source line."""

    @abstractmethod
    def read(self, address: int, size: int) -> str:
        """Exactly these bytes, in hexadecimal."""

    @abstractmethod
    def expand(self, expression: str) -> str:
        """The expression with the program's macros replaced. Nothing is evaluated."""

    @abstractmethod
    def evaluate(self, expression: str) -> Json:
        """The value and its type, with no call into the program."""

    @abstractmethod
    def fields(self, handle: int) -> list[Json]:
        """A class's direct bases and members, but for virtual bases and bit fields."""

    @abstractmethod
    def template_argument(self, handle: int, position: int) -> Json | None:
        """One of a class's template arguments, if it has that one and it is a type."""

    @abstractmethod
    def type_named(self, name: str, pointers: int) -> Json | None:
        """The type of this name with so many `*` after it, if there is one."""

    @abstractmethod
    def children(self, handle: int, address: int, limit: int) -> Json | None:
        """The first values that a pretty-printer lists for an object, if its class has one."""

    @abstractmethod
    def variables(self) -> Json:
        """The selected frame's arguments and locals, the outermost scope first."""

    def is_interrupted(self) -> bool:
        """For a debugger in which Ctrl-C raises no KeyboardInterrupt."""
        return False


class Reply(NamedTuple):
    """What to show the user."""

    text: str
    is_error: bool


class Connection:
    """A running `vtbl serve`, and the socket to it."""

    def __init__(self, path: str, download_servers: str) -> None:
        self.download_servers = download_servers
        environment = {**os.environ, "DEBUGINFOD_URLS": download_servers}
        self.socket, helpers_end = socket.socketpair()
        with helpers_end:
            # Its own session keeps it from a Ctrl-C that is meant for the program. It shares the
            # debugger's standard error, which is where VTBL_LOG goes.
            self.process = subprocess.Popen(
                [path, "serve"], stdin=helpers_end.fileno(), env=environment, start_new_session=True
            )

    def close(self) -> None:
        self.socket.close()
        self.process.kill()
        self.process.wait()

    def is_readable(self, within_seconds: float) -> bool:
        readable, _, _ = select.select([self.socket], [], [], within_seconds)
        return bool(readable)

    def send(self, message: Json) -> None:
        line = json.dumps(message, ensure_ascii=False) + "\n"
        # If the helper has died, the debugger must get an error and not SIGPIPE.
        self.socket.sendall(line.encode(errors="replace"), socket.MSG_NOSIGNAL)

    def receive(self, debugger: Debugger) -> Json:
        line = bytearray()
        while not line.endswith(b"\n"):
            if debugger.is_interrupted():
                raise KeyboardInterrupt
            if self.is_readable(within_seconds=INTERRUPT_CHECK_SECONDS):
                part = self.socket.recv(RECEIVE_SIZE)
                if not part:
                    raise OSError("it exited")
                line += part
        message: Json = json.loads(line)
        return message

    def answer(self, debugger: Debugger, question: str, arguments: Json) -> None:
        if question == "open":
            self.send_file(arguments["path"])
            return
        try:
            answer = {"Ok": getattr(debugger, question)(**arguments)}
        except Exception as error:  # whatever the debugger raises, the user sees one line
            answer = {"Err": str(error)}
        self.send(answer)

    def send_file(self, path: str) -> None:
        """Under Yama the debugger may open its child's memory, but the helper may not.

        The answer is one byte, and with it the open file if there is one.
        """
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except OSError:
            self.socket.sendall(b"-")
            return
        try:
            rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))
            self.socket.sendmsg([b"+"], [rights])
        finally:
            os.close(descriptor)


class Helper:
    """One `vtbl serve`, started on first use and again if it dies."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.connection: Connection | None = None

    def run(self, debugger: Debugger, line: str, *, colour: bool) -> Reply:
        try:
            return self._converse(debugger, line, colour=colour and not os.environ.get("NO_COLOR"))
        except KeyboardInterrupt:
            self._stop()
            return Reply("vtbl: interrupted", is_error=True)
        except (OSError, ValueError) as error:
            self._stop()
            text = f"vtbl: {self.path} failed ({error}); the next command starts it again"
            return Reply(text, is_error=True)
        finally:
            debugger.forget()

    def _converse(self, debugger: Debugger, line: str, *, colour: bool) -> Reply:
        connection = self._connect(debugger.download_servers())
        connection.send({"line": line, "colour": colour})
        while True:
            message = connection.receive(debugger)
            if "text" in message:
                return Reply(message["text"], message["is_error"])
            question = message.pop("ask")
            connection.answer(debugger, question, arguments=message)

    def _connect(self, download_servers: str) -> Connection:
        # An idle helper sends nothing, so a readable socket means that it has gone.
        if self.connection and self.connection.is_readable(within_seconds=0):
            self._stop()
        # A new one also looks again for the files that the old one could not get.
        if self.connection and self.connection.download_servers != download_servers:
            self._stop()
        if not self.connection:
            self.connection = Connection(self.path, download_servers)
        return self.connection

    def _stop(self) -> None:
        connection = self.connection
        self.connection = None
        if connection:
            connection.close()

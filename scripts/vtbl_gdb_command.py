"""The `vtbl` command of gdb."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

import gdb
from vtbl_client import Helper
from vtbl_gdb import in_effect, output_of
from vtbl_gdb_stops import StoppingGdb

ASCII_CHARSETS = ("ANSI_X3.4-1968", "ASCII", "US-ASCII")


class Utf8Arguments:
    """In the C locale, gdb gives Python no argument and no type's name that is not ASCII.

    It decodes the argument before `invoke`, so only a hook can change the charset in time.
    """

    previous: str | None = None

    @classmethod
    def install(cls) -> None:
        if in_effect("host-charset") not in ASCII_CHARSETS:
            return
        try:
            output_of("show user hook-vtbl")
        except gdb.error:  # there is none yet
            call = f"python __import__('{__name__}').Utf8Arguments.begin()"
            output_of(f"define hook-vtbl\n{call}\nend")

    @classmethod
    def begin(cls) -> None:
        if in_effect("host-charset") in ASCII_CHARSETS:
            cls.previous = gdb.parameter("host-charset")
            output_of("set host-charset UTF-8")

    @classmethod
    def end(cls) -> None:
        if cls.previous:
            output_of(f"set host-charset {cls.previous}")
            cls.previous = None


class Command(gdb.Command):
    def __init__(self, helper_path: str) -> None:
        super().__init__("vtbl", gdb.COMMAND_DATA)
        self.helper = Helper(helper_path)
        self.debugger = StoppingGdb(self.helper)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        """gdb first asks with no word, to learn at which characters a word starts."""
        as_expression = int(gdb.COMPLETE_EXPRESSION)
        if word is None:
            return as_expression
        line = f"break --complete={text.encode(errors='replace').hex()}"
        reply = self.helper.run(self.debugger, line, colour=False)
        if reply.is_error:
            return as_expression
        found = json.loads(reply.text)
        if found["expressions"] and not found["words"]:
            return as_expression
        # gdb's word may be only the end of the helper's, as after the tilde of a destructor.
        words = [each[len(found["partial"]) - len(word) :] for each in found["words"]]
        # With nothing typed, every symbol of the program would drown the commands.
        if found["expressions"] and word:
            offered = output_of(f"complete output {word}").splitlines()
            words += [each[len("output ") :] for each in offered if "***" not in each]
        return words

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        colour = from_tty and os.isatty(1) and bool(gdb.parameter("style enabled"))
        try:
            reply = self.helper.run(self.debugger, argument, colour=colour)
        finally:
            Utf8Arguments.end()
        if reply.is_error:
            # gdb cannot print an error that its locale cannot encode.
            raise gdb.GdbError(reply.text.encode("ascii", "backslashreplace").decode())
        # Leaving the pager raises this.
        with contextlib.suppress(KeyboardInterrupt):
            gdb.write(reply.text)


def register(helper_path: str, usage: str, _session: dict[str, Any]) -> None:
    # gdb takes a command's help from its class.
    Command.__doc__ = usage
    Command(helper_path)
    Utf8Arguments.install()

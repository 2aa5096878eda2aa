"""The `vtbl` command of lldb."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

import lldb
from vtbl_client import Helper
from vtbl_lldb_stops import StoppingLldb

# The newest first. lldb 16 completes nothing, and lldb 13 overwrites a command without being asked.
REGISTRATION_OPTIONS = ("--overwrite --completion-type variable-path", "--overwrite", "")


class Command:
    # lldb makes the instance, so `register` leaves these on the class.
    helper: Helper
    usage: str

    def __init__(self, _debugger: lldb.SBDebugger, _session: dict[str, Any]) -> None:
        """lldb passes these, and needs nothing done with them."""

    def __call__(
        self,
        debugger: lldb.SBDebugger,
        line: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        colour = debugger.GetUseColor() and os.isatty(1)
        with contextlib.suppress(KeyboardInterrupt):
            reply = self.helper.run(StoppingLldb(debugger, context), line, colour=colour)
            text = reply.text.rstrip("\n")
            if reply.is_error:
                result.SetError(text)
            else:
                result.AppendMessage(text)

    def get_short_help(self) -> str:
        return self.usage.splitlines()[0]

    def get_long_help(self) -> str:
        return self.usage.split("\n", 1)[1]


def register(helper_path: str, usage: str, session: dict[str, Any]) -> None:
    Command.helper = StoppingLldb.helper = Helper(helper_path)
    Command.usage = usage
    # lldb looks for the class and for callbacks by name, among the session's globals.
    for name in (__name__, StoppingLldb.__module__):
        session[name] = sys.modules[name]

    interpreter = lldb.debugger.GetCommandInterpreter()
    result = lldb.SBCommandReturnObject()
    for options in REGISTRATION_OPTIONS:
        add = f"command script add {options} --class {__name__}.Command vtbl"
        interpreter.HandleCommand(add, result)
        if result.Succeeded():
            return
    print(f"vtbl: lldb did not accept the command: {result.GetError().strip()}", file=sys.stderr)

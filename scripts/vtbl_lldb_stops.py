"""Breakpoints and watchpoints in lldb. `src/bridge/stops.rs` says what to set."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import lldb
from vtbl_client import Helper
from vtbl_lldb import Lldb


@dataclass
class Watch:
    # The address of the object.
    owner: int
    on_stop: str
    last_bytes: str


# By the unique id of the process, and the watchpoint's.
watches: dict[tuple[int, int], Watch] = {}


class StoppingLldb(Lldb):
    helper: Helper
    stopped_owner: int | None = None

    def end_of_prologue(self, entry: int) -> int | None:
        """Where the second row of the line table starts. lldb's own guess is often 0 for GCC."""
        row = self.target.ResolveLoadAddress(entry).GetLineEntry()
        return int(row.GetEndAddress().GetLoadAddress(self.target)) if row.IsValid() else None

    def break_at(self, address: int, condition: str) -> int:
        # lldb keeps such an address as an offset in its module, so it holds in any run.
        place = self.target.ResolveLoadAddress(address)
        breakpoint = self.target.BreakpointCreateBySBAddress(place)
        breakpoint.SetCondition(condition)
        return number_of(breakpoint)

    def break_in(self, symbol: str) -> int:
        return number_of(self.target.BreakpointCreateByName(symbol))

    def breaks_in_inlined_copies(self) -> bool:
        return False

    def delete_breakpoints(self, numbers: list[int]) -> None:
        for number in numbers:
            self.target.BreakpointDelete(number)

    def watch(self, address: int, size: int, owner: int, on_stop: str) -> int | None:
        on_read, on_write = False, True
        watchpoint = self.target.WatchAddress(address, size, on_read, on_write, lldb.SBError())
        if not watchpoint.IsValid():
            return None
        number = int(watchpoint.GetID())
        watches[self.process.GetUniqueID(), number] = Watch(
            owner, on_stop, self.read(address, size)
        )
        add = f"watchpoint command add --python-function {__name__}.explain_stop {number}"
        self.debugger.GetCommandInterpreter().HandleCommand(add, lldb.SBCommandReturnObject())
        return number

    def add_option(self, option: str) -> None:
        for watch in watches.values():
            if watch.owner == self.stopped_owner and option not in watch.on_stop:
                watch.on_stop += f" {option}"


def number_of(breakpoint: lldb.SBBreakpoint) -> int:
    if not breakpoint.IsValid():
        raise ValueError("lldb did not accept the breakpoint")
    return int(breakpoint.GetID())


def explain_stop(
    frame: lldb.SBFrame, watchpoint: lldb.SBWatchpoint, _session: dict[str, Any]
) -> None:
    process = frame.GetThread().GetProcess()
    watch = watches.get((process.GetUniqueID(), watchpoint.GetID()))
    if not watch:  # it is from an earlier run, and the user has enabled it again
        return
    debugger = process.GetTarget().GetDebugger()
    stopped = StoppingLldb(debugger, lldb.SBExecutionContext(frame))
    # lldb calls this also for a write that changes nothing, at which it then does not stop.
    now = stopped.read(watchpoint.GetWatchAddress(), watchpoint.GetWatchSize())
    if now == watch.last_bytes:
        return
    watch.last_bytes = now
    stopped.stopped_owner = watch.owner
    colour = debugger.GetUseColor() and os.isatty(1)
    reply = stopped.helper.run(stopped, watch.on_stop, colour=colour)
    print(reply.text.rstrip("\n"), flush=True)

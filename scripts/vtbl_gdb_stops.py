"""Breakpoints and watchpoints in gdb. `src/bridge/stops.rs` says what to set."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from typing import Callable

import gdb
from vtbl_client import Helper
from vtbl_gdb import C_LIKE_LANGUAGES, Gdb, in_effect, output_of, setting

# What `quietly` is running.
pending: list[Callable[[], None]] = []


@dataclass
class Watch:
    watchpoint: gdb.Breakpoint
    # The address of the object.
    owner: int
    on_stop: str


class StoppingGdb(Gdb):
    def __init__(self, helper: Helper) -> None:
        super().__init__()
        self.helper = helper
        # Those with addresses that hold for one run only, each with its program space.
        self.of_one_run: list[tuple[gdb.Progspace, gdb.Breakpoint]] = []
        self.watches: list[Watch] = []
        self.stopped_owner: int | None = None
        gdb.events.stop.connect(self._explain_stop)
        gdb.events.exited.connect(lambda event: self._end_run(event.inferior.progspace))
        gdb.events.clear_objfiles.connect(lambda event: self._end_run(event.progspace))

    def end_of_prologue(self, entry: int) -> int | None:
        """Where the function's second row of the line table starts."""
        row = gdb.find_pc_line(entry)
        return int(row.last) + 1 if row.symtab and row.last else None

    def break_at(self, address: int, condition: str) -> int:
        breakpoint = self._create(f"*{address:#x}")
        try:
            breakpoint.condition = condition
        except gdb.error:
            breakpoint.delete()
            raise
        return int(breakpoint.number)

    def break_in(self, symbol: str) -> int:
        return int(quietly(lambda: gdb.Breakpoint(function=symbol)).number)

    def breaks_in_inlined_copies(self) -> bool:
        return True

    def delete_breakpoints(self, numbers: list[int]) -> None:
        for breakpoint in gdb.breakpoints():
            if breakpoint.number in numbers:
                breakpoint.delete()

    def watch(self, address: int, size: int, owner: int, on_stop: str) -> int | None:
        word = "unsigned int" if size == 4 else "unsigned long long"
        watchpoint = self._create(f"*({word} *) {address:#x}", gdb.BP_WATCHPOINT)
        # A watchpoint in software would step through the whole program.
        if watchpoint.type != gdb.BP_HARDWARE_WATCHPOINT or not can_insert(watchpoint):
            watchpoint.delete()
            return None
        self.watches.append(Watch(watchpoint, owner, on_stop))
        return int(watchpoint.number)

    def add_option(self, option: str) -> None:
        for watch in self.watches:
            if watch.owner == self.stopped_owner and option not in watch.on_stop:
                watch.on_stop += f" {option}"

    def _create(self, place: str, kind: int = gdb.BP_BREAKPOINT) -> gdb.Breakpoint:
        with contextlib.ExitStack() as guards:
            if in_effect("language") not in C_LIKE_LANGUAGES:
                guards.enter_context(setting("language", "c++"))
            breakpoint = quietly(lambda: gdb.Breakpoint(place, kind))
        self.of_one_run.append((gdb.current_progspace(), breakpoint))
        return breakpoint

    def _end_run(self, ended: gdb.Progspace) -> None:
        """The objects are gone, and the next run may have nothing at their addresses."""
        for space, breakpoint in self.of_one_run:
            if space == ended and breakpoint.is_valid():
                breakpoint.delete()
        self.of_one_run = [pair for pair in self.of_one_run if pair[1].is_valid()]
        self.watches = [watch for watch in self.watches if watch.watchpoint.is_valid()]

    def _explain_stop(self, event: gdb.StopEvent) -> None:
        hit = getattr(event, "breakpoints", [])
        colour = os.isatty(1) and bool(gdb.parameter("style enabled"))
        # One instruction may write several vptrs of an object, which is one event.
        explained = set()
        for watch in self.watches:
            if watch.watchpoint in hit and watch.owner not in explained:
                explained.add(watch.owner)
                self.stopped_owner = watch.owner
                reply = self.helper.run(self, watch.on_stop, colour=colour)
                gdb.write(reply.text.rstrip("\n") + "\n")


def can_insert(watchpoint: gdb.Breakpoint) -> bool:
    """gdb otherwise finds out that no debug register is free only when the program is continued."""
    watchpoint.enabled = False
    try:
        with setting("breakpoint always-inserted", "on"):
            output_of(f"enable {watchpoint.number}")
    except gdb.error:
        return False
    return True


def quietly(create: Callable[[], gdb.Breakpoint]) -> gdb.Breakpoint:
    """gdb announces each new breakpoint, and only a command's output can be held back."""
    outcome: list[gdb.Breakpoint | gdb.error] = []

    def attempt() -> None:
        try:
            outcome.append(create())
        except gdb.error as error:
            outcome.append(error)

    pending.append(attempt)
    output_of(f"python __import__('{__name__}').pending.pop()()")
    if isinstance(outcome[0], gdb.error):
        raise outcome[0]
    return outcome[0]

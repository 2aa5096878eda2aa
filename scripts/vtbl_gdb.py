"""The `vtbl` command of gdb."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Iterator

import gdb
from vtbl_client import Debugger, Helper, Json

CLASSES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


def output_of(command: str) -> str:
    return gdb.execute(command, to_string=True) or ""


class Gdb(Debugger):
    def __init__(self) -> None:
        self.modules: dict[int, list[Json]] = {}
        for event in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.exited):
            event.connect(lambda _: self.modules.clear())

    def program(self) -> Json:
        inferior, thread = gdb.selected_inferior(), gdb.selected_thread()
        if thread and thread.is_running():
            raise gdb.error("the program is running; interrupt it first")
        kind = getattr(getattr(inferior, "connection", None), "type", "core")
        target = output_of("info target") if kind == "core" else ""
        core = re.search(r"Local core dump file:\s*`(.*)', ", target)
        if inferior.pid not in self.modules:
            self.modules[inferior.pid] = list(loaded_modules())
        files = {objfile.filename for objfile in gdb.objfiles()}
        return {
            "executable": inferior.progspace.filename,
            "pid": inferior.pid if thread else None,
            "core": core and core[1],
            "modules": [module for module in self.modules[inferior.pid] if module["path"] in files],
        }

    def mappings(self) -> list[Json]:
        row = r"^\s*(0x\w+)\s+(0x\w+)\s+0x\w+\s+0x\w+ *([r-][w-][x-])?"
        rows = re.findall(row, output_of("info proc mappings"), re.M)
        return [{"start": int(a, 16), "end": int(b, 16), "access": c or "rw"} for a, b, c in rows]

    def threads(self, registers: list[str]) -> list[Json]:
        selected, frame, threads = gdb.selected_thread(), gdb.selected_frame(), []
        try:
            for thread in sorted(selected.inferior.threads(), key=lambda it: it != selected):
                thread.switch()
                threads.append({"id": thread.ptid[1] or thread.ptid[2], "registers": {}})
                for name in registers:
                    with contextlib.suppress(gdb.error, ValueError):
                        value = gdb.newest_frame().read_register(name)
                        threads[-1]["registers"][name] = unsigned(value)
                with contextlib.suppress(gdb.error):
                    threads[-1]["signal"] = int(gdb.parse_and_eval("$_siginfo.si_signo"))
        finally:
            selected.switch()
            frame.select()
        return threads

    def read(self, address: int, size: int) -> str:
        return bytes(gdb.selected_inferior().read_memory(address, size)).hex()

    def evaluate(self, expression: str) -> Json:
        # An IDE is told of each change of a setting, and a plain name calls nothing.
        if expression.isidentifier():
            return describe(gdb.parse_and_eval(expression))
        allowed = gdb.parameter("may-call-functions")
        output_of("set may-call-functions off")
        try:
            return describe(gdb.parse_and_eval(expression))
        finally:
            output_of(f"set may-call-functions {'on' if allowed else 'off'}")


def loaded_modules() -> Iterator[Json]:
    """An objfile has no load address, but its first section has one, and an offset."""
    debug_files = {it.owner.filename: it.filename for it in gdb.objfiles() if it.owner}
    listing = output_of("maint info sections -all-objects")
    for block in re.split(r"^(?:Exec|Object|Core) file:\s*", listing, flags=re.M):
        path = re.match(r"`(.*)', ", block)
        first = re.search(r"(0x\w+)->0x\w+ at (0x\w+): \S+ ALLOC LOAD", block)
        if path and first and path[1] not in debug_files.values():
            base = int(first[1], 16) - int(first[2], 16)
            yield {"path": path[1], "base": base, "debug_file": debug_files.get(path[1])}


def unsigned(value: gdb.Value) -> int:
    return int(value) & ((1 << 8 * min(int(value.type.sizeof), 8)) - 1)


def describe(value: gdb.Value) -> Json:
    written, kind = str(value.type), value.type.strip_typedefs()
    if value.is_optimized_out:
        raise gdb.error("its value is optimized out here")
    if kind.code in REFERENCES:
        value = value.referenced_value()
        kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        return {"type": written, "pointer": unsigned(value), "class": class_of(kind.target())}
    if kind.code == gdb.TYPE_CODE_INT:
        return {"pointer": unsigned(value)}
    while kind.code == gdb.TYPE_CODE_ARRAY:
        kind = kind.target().strip_typedefs()
    address = None if value.address is None else unsigned(value.address)
    is_standard = str(value.type.strip_typedefs().tag).startswith("std::")
    inside = list(pointers_in(value)) if is_standard else []
    return {"type": written, "address": address, "class": class_of(kind), "pointers": inside}


def pointers_in(value: gdb.Value) -> Iterator[Json]:
    for field in value.type.strip_typedefs().fields():
        if getattr(field, "bitpos", None) is not None and field.type is not None:
            code = field.type.strip_typedefs().code
            if code == gdb.TYPE_CODE_PTR:
                yield {"name": field.name, **describe(value[field])}
            elif code in CLASSES:
                yield from pointers_in(value[field])


def class_of(kind: gdb.Type) -> Json | None:
    kind = kind.strip_typedefs()
    return {"name": kind.tag, "has_vptr": has_vptr(kind)} if kind.code in CLASSES else None


def has_vptr(kind: gdb.Type) -> bool | None:
    """None where the class or one of its bases is only declared."""
    answers: list[bool | None] = [False if kind.sizeof else None]
    for field in kind.fields():
        if field.is_base_class and field.type is not None:
            is_virtual = getattr(field, "bitpos", None) is None
            answers.append(is_virtual or has_vptr(field.type.strip_typedefs()))
        answers.append(field.artificial and str(field.name).startswith("_vptr"))
    return True if any(answers) else None if None in answers else False


class Command(gdb.Command):
    def __init__(self, helper: str) -> None:
        super().__init__("vtbl", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)
        self.helper, self.debugger = Helper(helper), Gdb()

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        colour = from_tty and os.isatty(1) and bool(gdb.parameter("style enabled"))
        text, is_error = self.helper.run(self.debugger, argument, colour)
        if is_error:
            # gdb cannot print an error that its locale cannot encode.
            raise gdb.GdbError(text.encode("ascii", "backslashreplace").decode())
        # Leaving the pager raises this.
        with contextlib.suppress(KeyboardInterrupt):
            gdb.write(text)


def register(helper: str, usage: str, _session: dict[str, Any]) -> None:
    Command.__doc__ = usage
    Command(helper)

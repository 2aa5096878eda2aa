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
MAX_POINTER_SIZE = 8

# gdb's Python interface has none of the following, so they are taken from its commands' output.
# In `info target`:
CORE_FILE = re.compile(r"Local core dump file:\s*`(?P<path>.*)', ")
# In `info proc mappings`. The size and offset are skipped, and there may be no permissions.
MAPPING = re.compile(
    r"^\s*(?P<start>0x\w+)\s+(?P<end>0x\w+)\s+0x\w+\s+0x\w+ *(?P<access>[r-][w-][x-])?", re.M
)
# In `maint info sections`:
FILE_HEADING = re.compile(r"^(?:Exec|Object|Core) file:\s*", re.M)
FILE_PATH = re.compile(r"`(?P<path>.*)', ")
LOADED_SECTION = re.compile(r"(?P<address>0x\w+)->0x\w+ at (?P<offset>0x\w+): \S+ ALLOC LOAD")


def output_of(command: str) -> str:
    return gdb.execute(command, to_string=True) or ""


class Gdb(Debugger):
    def __init__(self) -> None:
        # Listing the modules is slow, so they are kept until gdb says that they have changed.
        self.modules_by_pid: dict[int, list[Json]] = {}
        for registry in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.exited):
            registry.connect(lambda _event: self.modules_by_pid.clear())

    def program(self) -> Json:
        inferior = gdb.selected_inferior()
        thread = gdb.selected_thread()
        if thread and thread.is_running():
            raise gdb.error("the program is running; interrupt it first")
        return {
            "executable": inferior.progspace.filename,
            "pid": inferior.pid if thread else None,
            "core": core_file_of(inferior),
            "modules": self._modules(inferior.pid),
        }

    def _modules(self, pid: int) -> list[Json]:
        if pid not in self.modules_by_pid:
            self.modules_by_pid[pid] = list(loaded_modules())
        # None of the events above tells of a library that is unloaded.
        still_loaded = {objfile.filename for objfile in gdb.objfiles()}
        return [module for module in self.modules_by_pid[pid] if module["path"] in still_loaded]

    def mappings(self) -> list[Json]:
        rows = MAPPING.finditer(output_of("info proc mappings"))
        return [
            {
                "start": int(row["start"], 16),
                "end": int(row["end"], 16),
                "access": row["access"] or "rw",
            }
            for row in rows
        ]

    def threads(self, registers: list[str]) -> list[Json]:
        selected = gdb.selected_thread()
        frame = gdb.selected_frame()
        threads = sorted(selected.inferior.threads(), key=lambda thread: thread != selected)
        try:
            return [describe_thread(thread, registers) for thread in threads]
        finally:
            selected.switch()
            frame.select()

    def read(self, address: int, size: int) -> str:
        return bytes(gdb.selected_inferior().read_memory(address, size)).hex()

    def evaluate(self, expression: str) -> Json:
        # An IDE is told of each change of a setting, and a plain name calls nothing.
        if expression.isidentifier():
            return describe(gdb.parse_and_eval(expression))
        with calls_forbidden():
            return describe(gdb.parse_and_eval(expression))


@contextlib.contextmanager
def calls_forbidden() -> Iterator[None]:
    previous = "on" if gdb.parameter("may-call-functions") else "off"
    output_of("set may-call-functions off")
    try:
        yield
    finally:
        output_of(f"set may-call-functions {previous}")


def core_file_of(inferior: gdb.Inferior) -> str | None:
    # An older gdb does not say what kind of connection it has, so it may be a core.
    connection = getattr(inferior, "connection", None)
    if connection is not None and connection.type != "core":
        return None
    found = CORE_FILE.search(output_of("info target"))
    return found["path"] if found else None


def loaded_modules() -> Iterator[Json]:
    """An objfile has no load address, but its first section has one, and an offset."""
    debug_files = {
        objfile.owner.filename: objfile.filename for objfile in gdb.objfiles() if objfile.owner
    }
    for listing in FILE_HEADING.split(output_of("maint info sections -all-objects")):
        file = FILE_PATH.match(listing)
        section = LOADED_SECTION.search(listing)
        if not file or not section or file["path"] in debug_files.values():
            continue
        base = int(section["address"], 16) - int(section["offset"], 16)
        yield {"path": file["path"], "base": base, "debug_file": debug_files.get(file["path"])}


def describe_thread(thread: gdb.InferiorThread, register_names: list[str]) -> Json:
    """Leaves the thread selected."""
    thread.switch()
    registers = {}
    for name in register_names:
        # The processor may not have the register, or gdb may not know its value.
        with contextlib.suppress(gdb.error, ValueError):
            registers[name] = unsigned(gdb.newest_frame().read_register(name))
    _pid, kernels_id, targets_id = thread.ptid
    return {"id": kernels_id or targets_id, "registers": registers, "signal": current_signal()}


def current_signal() -> int | None:
    try:
        return int(gdb.parse_and_eval("$_siginfo.si_signo"))
    except gdb.error:  # the thread has none, or the target does not tell
        return None


def unsigned(value: gdb.Value) -> int:
    bits = 8 * min(int(value.type.sizeof), MAX_POINTER_SIZE)
    return int(value) & ((1 << bits) - 1)


def describe(value: gdb.Value) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    written_type = str(value.type)
    if value.is_optimized_out:
        raise gdb.error("its value is optimized out here")
    if value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()

    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        return {"type": written_type, "pointer": unsigned(value), "class": class_of(kind.target())}
    if kind.code == gdb.TYPE_CODE_INT:
        return {"pointer": unsigned(value)}

    is_standard = str(kind.tag).startswith("std::")
    return {
        "type": written_type,
        "address": None if value.address is None else unsigned(value.address),
        "class": class_of(without_arrays(kind)),
        "pointers": list(pointers_in(value)) if is_standard else [],
    }


def without_arrays(kind: gdb.Type) -> gdb.Type:
    while kind.code == gdb.TYPE_CODE_ARRAY:
        kind = kind.target().strip_typedefs()
    return kind


def pointers_in(value: gdb.Value) -> Iterator[Json]:
    """The pointers among an object's members, and among those of its bases and members."""
    for field in value.type.strip_typedefs().fields():
        if not has_fixed_offset(field) or field.type is None:
            continue
        code = field.type.strip_typedefs().code
        if code == gdb.TYPE_CODE_PTR:
            yield {"name": field.name, **describe(value[field])}
        elif code in CLASSES:
            yield from pointers_in(value[field])


def has_fixed_offset(field: gdb.Field) -> bool:
    """A static member has no `bitpos`, and that of a virtual base is None."""
    return getattr(field, "bitpos", None) is not None


def class_of(kind: gdb.Type) -> Json | None:
    kind = kind.strip_typedefs()
    if kind.code not in CLASSES:
        return None
    return {"name": kind.tag, "has_vptr": has_vptr(kind)}


def has_vptr(kind: gdb.Type) -> bool | None:
    """None where the class or one of its bases is only declared."""
    is_known = bool(kind.sizeof)
    for field in kind.fields():
        if field.artificial and str(field.name).startswith("_vptr"):
            return True
        if field.is_base_class and field.type is not None:
            is_virtual = not has_fixed_offset(field)
            from_base = is_virtual or has_vptr(field.type.strip_typedefs())
            if from_base:
                return True
            if from_base is None:
                is_known = False
    return False if is_known else None


class Command(gdb.Command):
    def __init__(self, helper_path: str) -> None:
        super().__init__("vtbl", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)
        self.helper = Helper(helper_path)
        self.debugger = Gdb()

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        colour = from_tty and os.isatty(1) and bool(gdb.parameter("style enabled"))
        reply = self.helper.run(self.debugger, argument, colour=colour)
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

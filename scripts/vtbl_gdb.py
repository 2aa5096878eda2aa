"""gdb's answers to the helper's questions."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from typing import Any, Callable, Iterator

import gdb
from vtbl_client import Debugger, Json, path_to_send
from vtbl_gdb_values import describe, describe_fields, describe_type, describe_variable, unsigned

# gdb reads these with its C parser, whose assignments the helper knows. Others have their own.
C_LIKE_LANGUAGES = ("c", "c++", "asm", "minimal")

# gdb's Python interface has none of the following, so they are taken from its commands' output.
# In `show language` and `show host-charset`:
VALUE_IN_EFFECT = re.compile(r'"(?:auto; currently )?(?P<value>[^"]*)"')
# In `macro expand`:
EXPANSION_LABEL = "expands to: "
# In `info target`:
CORE_FILE = re.compile(r"Local core dump file:\s*`(?P<path>.*)', ")
# In `info proc mappings`. The size and offset are skipped, and there may be no permissions.
MAPPING = re.compile(
    r"^\s*(?P<start>0x\w+)\s+(?P<end>0x\w+)\s+0x\w+\s+0x\w+ *(?P<access>[r-][w-][x-])?", re.M
)
# In `maint info sections`:
FIRST_WITH_ALL_OBJECTS = 11
FILE_HEADING = re.compile(r"^ *(?:Exec|Object|Core) file:\s*", re.M)
FILE_PATH = re.compile(r"`(?P<path>.*)', |(?P<bare_path>.+)")
LOADED_SECTION = re.compile(r"(?P<address>0x\w+)->0x\w+ at (?P<offset>0x\w+): \S+ ALLOC LOAD")


def output_of(command: str) -> str:
    """Bytes that are not UTF-8, as in some paths, become surrogates."""
    try:
        return gdb.execute(command, to_string=True) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="surrogateescape")


def printed_path(text: str) -> bytes:
    """The bytes of a path that is part of a command's output."""
    return text.encode(errors="surrogateescape")


def reported_path(read_attribute: Callable[[], str | None], charset: str) -> bytes:
    """The bytes of a path that gdb decodes, or fails to, when Python asks for it."""
    try:
        return (read_attribute() or "").encode(charset)
    except UnicodeDecodeError as error:
        return error.object


def file_name(objfile: gdb.Objfile, charset: str) -> bytes:
    return reported_path(lambda: objfile.filename, charset)


def in_effect(name: str) -> str:
    """What a setting that may be "auto" comes to."""
    found = VALUE_IN_EFFECT.search(output_of(f"show {name}"))
    return found["value"] if found else ""


@contextlib.contextmanager
def setting(name: str, value: str) -> Iterator[None]:
    previous = gdb.parameter(name)
    if isinstance(previous, bool):
        previous = "on" if previous else "off"
    output_of(f"set {name} {value}")
    try:
        yield
    finally:
        output_of(f"set {name} {previous}")


class Gdb(Debugger):
    def __init__(self) -> None:
        super().__init__()
        # Listing the modules is slow, so they are kept until gdb says that they have changed.
        self.modules_by_pid: dict[int, list[Json]] = {}
        for registry in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.exited):
            registry.connect(lambda _event: self.modules_by_pid.clear())

    def download_servers(self) -> str:
        try:
            consent = gdb.parameter("debuginfod enabled")
        except RuntimeError:  # before gdb 12, the environment alone decides
            return os.environ.get("DEBUGINFOD_URLS", "")
        # "ask" turns into "on" once the user has said yes.
        return str(gdb.parameter("debuginfod urls") or "") if consent == "on" else ""

    def program(self) -> Json:
        inferior = gdb.selected_inferior()
        thread = gdb.selected_thread()
        if thread and thread.is_running():
            raise gdb.error("the program is running; interrupt it first")
        charset = in_effect("host-charset")
        return {
            "executable": path_to_send(reported_path(lambda: inferior.progspace.filename, charset)),
            "pid": inferior.pid if thread else None,
            "core": path_to_send(core_file_of(inferior)),
            "modules": self._modules(inferior.pid, charset),
            "running_threads": [id_of(other) for other in inferior.threads() if other.is_running()],
            "debug_directories": [path_to_send(path) for path in debug_directories(charset)],
        }

    def _modules(self, pid: int, charset: str) -> list[Json]:
        if pid not in self.modules_by_pid:
            self.modules_by_pid[pid] = list(loaded_modules(charset))
        # None of the events above tells of a library that is unloaded.
        still_loaded = {path_to_send(file_name(objfile, charset)) for objfile in gdb.objfiles()}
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
        stopped = [thread for thread in selected.inferior.threads() if not thread.is_running()]
        threads = sorted(stopped, key=lambda thread: thread != selected)
        try:
            return [describe_thread(thread, registers) for thread in threads]
        finally:
            selected.switch()
            frame.select()

    def selected_frame(self) -> Json:
        frame = gdb.selected_frame()
        return {
            "thread": id_of(gdb.selected_thread()),
            "pc": frame.pc(),
            "stack_pointer": unsigned(frame.read_register("sp")),
            "line": frame.find_sal().line or None,
        }

    def read(self, address: int, size: int) -> str:
        return bytes(gdb.selected_inferior().read_memory(address, size)).hex()

    def expand(self, expression: str) -> str:
        output = output_of(f"macro expand {expression}")
        _label, found, expansion = output.partition(EXPANSION_LABEL)
        if not found:
            raise gdb.error(f"gdb cannot expand its macros: {output.strip()}")
        return expansion.strip()

    def evaluate(self, expression: str) -> Json:
        with contextlib.ExitStack() as guards:
            # An IDE is told of each change of a setting, so none is made for a plain name.
            if not is_variable(expression):
                guards.enter_context(setting("may-call-functions", "off"))
                guards.enter_context(setting("may-write-memory", "off"))
                if in_effect("language") not in C_LIKE_LANGUAGES:
                    guards.enter_context(setting("language", "c++"))
            return describe(self, gdb.parse_and_eval(expression))

    def fields(self, handle: int) -> list[Json]:
        return describe_fields(self, self.kept[handle])

    def template_argument(self, handle: int, position: int) -> Json | None:
        try:
            argument = self.kept[handle].template_argument(position)
        except RuntimeError:  # it has no such argument
            return None
        return describe_type(self, argument) if isinstance(argument, gdb.Type) else None

    def type_named(self, name: str, pointers: int) -> Json | None:
        try:
            kind = gdb.lookup_type(name)
        except gdb.error:
            return None
        for _ in range(pointers):
            kind = kind.pointer()
        return describe_type(self, kind)

    def children(self, handle: int, address: int, limit: int) -> Json | None:
        value = gdb.Value(address).cast(self.kept[handle].pointer()).dereference()
        with setting("may-call-functions", "off"), setting("may-write-memory", "off"):
            printer: Any = gdb.default_visualizer(value)
            if not hasattr(printer, "children"):
                return None
            is_map = hasattr(printer, "display_hint") and printer.display_hint() == "map"
            # A map's keys and values take turns.
            listed = itertools.islice(printer.children(), 2 * limit if is_map else limit)
            values = [describe(self, gdb.Value(child)) for _name, child in listed]
        return {"is_map": is_map, "values": values}

    def variables(self) -> Json:
        frame = gdb.selected_frame()
        try:
            scopes = [frame.block()]
        except RuntimeError:
            raise gdb.error("the selected frame has no debug info") from None
        while scopes[0].function is None and scopes[0].superblock:
            scopes.insert(0, scopes[0].superblock)
        symbols = [symbol for scope in scopes for symbol in scope]
        position = frame.find_sal()
        is_inlined = frame.type() == gdb.INLINE_FRAME
        return {
            "line": position.line or None,
            "is_in_prologue": not is_inlined and position.pc == scopes[0].start,
            "variables": [
                describe_variable(self, symbol, frame)
                for symbol in symbols
                if symbol.is_variable or symbol.is_argument
            ],
        }


def is_variable(expression: str) -> bool:
    """Whether it is a name that no macro replaces, in a language where a name calls nothing."""
    return (
        expression.isidentifier()
        and in_effect("language") in C_LIKE_LANGUAGES
        and output_of(f"macro expand {expression}").strip() == EXPANSION_LABEL + expression
    )


def core_file_of(inferior: gdb.Inferior) -> bytes | None:
    # An older gdb does not say what kind of connection it has, so it may be a core.
    connection = getattr(inferior, "connection", None)
    if connection is not None and connection.type != "core":
        return None
    found = CORE_FILE.search(output_of("info target"))
    return printed_path(found["path"]) if found else None


def loaded_modules(charset: str) -> Iterator[Json]:
    """An objfile has no load address, but its first section has one, and an offset."""
    debug_files = separate_debug_files(charset)
    has_new_option = int(re.findall(r"\d+", gdb.VERSION)[0]) >= FIRST_WITH_ALL_OBJECTS
    option = "-all-objects" if has_new_option else "ALLOBJ"
    for listing in FILE_HEADING.split(output_of(f"maint info sections {option}")):
        file = FILE_PATH.match(listing)
        section = LOADED_SECTION.search(listing)
        if not file or not section:
            continue
        path = printed_path(file["path"] or file["bare_path"])
        if path in debug_files.values():
            continue
        yield {
            "path": path_to_send(path),
            "base": int(section["address"], 16) - int(section["offset"], 16),
            "debug_file": path_to_send(debug_files.get(path)),
        }


def separate_debug_files(charset: str) -> dict[bytes, bytes]:
    """By the path of the file that each belongs to."""
    return {
        file_name(objfile.owner, charset): file_name(objfile, charset)
        for objfile in gdb.objfiles()
        if objfile.owner
    }


def debug_directories(charset: str) -> list[bytes]:
    directories = reported_path(lambda: gdb.parameter("debug-file-directory"), charset).split(b":")
    # A file that `symbol-file` or `add-symbol-file` has loaded does not say whose it is.
    for objfile in gdb.objfiles():
        path = file_name(objfile, charset)
        if path.endswith(b".debug") and not objfile.owner:
            directories.append(os.path.dirname(path))
    return [directory for directory in directories if directory]


def id_of(thread: gdb.InferiorThread) -> int:
    _pid, kernels_id, targets_id = thread.ptid
    return int(kernels_id or targets_id)


def describe_thread(thread: gdb.InferiorThread, register_names: list[str]) -> Json:
    """Leaves the thread selected."""
    thread.switch()
    registers = {}
    for name in register_names:
        # The processor may not have the register, or gdb may not know its value.
        with contextlib.suppress(gdb.error, ValueError):
            registers[name] = unsigned(gdb.newest_frame().read_register(name))
    return {"id": id_of(thread), "registers": registers, **current_signal()}


def current_signal() -> Json:
    try:
        siginfo = gdb.parse_and_eval("$_siginfo")
        return {
            "signal": int(siginfo["si_signo"]),
            "signal_code": int(siginfo["si_code"]),
            "signal_address": unsigned(siginfo["_sifields"]["_sigfault"]["si_addr"]),
        }
    except gdb.error:  # the thread has none, or the target does not tell
        return {}

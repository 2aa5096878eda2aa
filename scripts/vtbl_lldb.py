"""lldb's answers to the helper's questions."""

from __future__ import annotations

import os
import re
from typing import Iterator

import lldb
from vtbl_client import Debugger, Json, path_to_send
from vtbl_lldb_values import describe, describe_fields, describe_type, describe_variable

# Such as `*server->sessions[2].socket`, which lldb can follow without its compiler.
VARIABLE_PATH = re.compile(r"[*&]?(\w|\.|->|\[\d+\])+")

# lldb gives the program's macros to its compiler, which has no way to show an expansion but this:
# an error whose text it is. The error also ensures that nothing runs.
SHOW_EXPANSION = """
#define VTBL_QUOTE(...) #__VA_ARGS__
#define VTBL_EXPAND(...) VTBL_QUOTE(__VA_ARGS__)
#pragma GCC error "expands " "to: " VTBL_EXPAND({}) " :no " "further"
"""
EXPANSION = re.compile(r"expands to: (?P<text>.*) :no further")

# In the output of `settings show`, for a list:
LIST_ITEM = re.compile(r'^\s*\[\d+\]: "?(?P<item>.*?)"?$', re.M)


class Lldb(Debugger):
    def __init__(self, debugger: lldb.SBDebugger, context: lldb.SBExecutionContext) -> None:
        super().__init__()
        self.debugger = debugger
        self.target = context.GetTarget()
        self.process = context.GetProcess()
        self.frame = context.GetFrame()

    def is_interrupted(self) -> bool:
        # An older lldb cannot be asked.
        if not hasattr(self.debugger, "InterruptRequested"):
            return False
        return bool(self.debugger.InterruptRequested())

    def _setting(self, name: str) -> str:
        """What `settings show` prints: nothing, if this lldb has no such setting."""
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(f"settings show {name}", result)
        return str(result.GetOutput() or "")

    def download_servers(self) -> str:
        if self._setting("symbols.enable-external-lookup").strip().endswith("false"):
            return ""
        # lldb fills the list from the environment, which is all that an older one has.
        listed = self._setting("plugin.symbol-locator.debuginfod.server-urls")
        if not listed:
            return os.environ.get("DEBUGINFOD_URLS", "")
        return " ".join(LIST_ITEM.findall(listed))

    def program(self) -> Json:
        if self.process.is_running:
            raise ValueError("the program is running; interrupt it first")
        # An older lldb does not name its core, which is then read through it.
        names_core = hasattr(self.process, "GetCoreFile")
        directories = self._setting("target.debug-file-search-paths")
        return {
            "executable": sent(self.target.GetExecutable().fullpath),
            "pid": self.process.GetProcessID() if self.process.is_alive else None,
            "core": sent(self.process.GetCoreFile().fullpath) if names_core else None,
            "modules": list(loaded_modules(self.target)),
            "running_threads": [],
            "debug_directories": [sent(path) for path in LIST_ITEM.findall(directories) if path],
        }

    def mappings(self) -> list[Json]:
        regions = self.process.GetMemoryRegions()
        region = lldb.SBMemoryRegionInfo()
        mappings = []
        for index in range(regions.GetSize()):
            regions.GetMemoryRegionAtIndex(index, region)
            mappings.append(describe_region(region))
        return mappings

    def threads(self, registers: list[str]) -> list[Json]:
        selected = self.frame.GetThread()
        threads = sorted(self.process, key=lambda thread: thread != selected)
        return [describe_thread(thread, registers) for thread in threads]

    def selected_frame(self) -> Json:
        return {
            "thread": self.frame.GetThread().GetThreadID(),
            "pc": self.frame.GetPC(),
            "stack_pointer": self.frame.GetSP(),
            "line": self.frame.GetLineEntry().GetLine() or None,
        }

    def read(self, address: int, size: int) -> str:
        data = self.process.ReadMemory(address, size, lldb.SBError())
        if data is None or len(data) != size:
            raise ValueError("unreadable")
        return bytes(data).hex()

    def expand(self, expression: str) -> str:
        if self._look_up(expression) is not None:
            return expression
        message = message_of(self._compile("0", prefix=SHOW_EXPANSION.format(expression)))
        found = EXPANSION.search(message)
        if not found:
            raise ValueError("its brackets or quotes do not match")
        return found["text"]

    def evaluate(self, expression: str) -> Json:
        # The compiler behind EvaluateExpression is slow to start, so plain paths go around it.
        value = self._look_up(expression)
        if value is None:
            value = self._compile(expression)
        if not is_usable(value):
            raise ValueError(message_of(value))
        return describe(self, value)

    def fields(self, handle: int) -> list[Json]:
        return describe_fields(self, self.kept[handle])

    def template_argument(self, handle: int, position: int) -> Json | None:
        kind = self.kept[handle]
        if kind.GetTemplateArgumentKind(position) != lldb.eTemplateArgumentKindType:
            return None
        return describe_type(self, kind.GetTemplateArgumentType(position))

    def type_named(self, name: str, pointers: int) -> Json | None:
        # Without the `::`, lldb also finds a type of that name in any namespace.
        kind = self.target.FindFirstType(f"::{name}")
        for _ in range(pointers):
            kind = kind.GetPointerType()
        return describe_type(self, kind) if kind.IsValid() else None

    def children(self, handle: int, address: int, limit: int) -> Json | None:
        place = self.target.ResolveLoadAddress(address)
        value = self.target.CreateValueFromAddress("listed", place, self.kept[handle])
        if not value.IsSynthetic():
            return None
        indices = range(min(value.GetNumChildren(limit), limit))
        values = [describe(self, value.GetChildAtIndex(index)) for index in indices]
        return {"is_map": False, "values": values}

    def variables(self) -> Json:
        function = self.frame.GetFunction()
        if not function.IsValid():
            raise ValueError("the selected frame has no debug info")
        start = function.GetStartAddress().GetLoadAddress(self.target)
        is_early = 0 <= self.frame.GetPC() - start < function.GetPrologueByteSize()
        scopes = [self.frame.GetBlock()]
        while not scopes[0].IsInlined() and scopes[0].GetParent().IsValid():
            scopes.insert(0, scopes[0].GetParent())
        arguments = local = static = True
        values = [
            value
            for scope in scopes
            for value in scope.GetVariables(
                self.frame, arguments, local, static, lldb.eNoDynamicValues
            )
        ]
        return {
            "line": self.frame.GetLineEntry().GetLine() or None,
            "is_in_prologue": is_early and not self.frame.IsInlined(),
            "variables": [describe_variable(self, value) for value in values],
        }

    def _look_up(self, expression: str) -> lldb.SBValue | None:
        """Finds a register, a path from a variable, or a global."""
        if expression.startswith("$"):
            value = self.frame.FindRegister(expression[1:])
            if is_usable(value):
                return value
        if VARIABLE_PATH.fullmatch(expression):
            value = self.frame.GetValueForVariablePath(expression, lldb.eNoDynamicValues)
            if is_usable(value):
                return value
        # In a method the name may be a member's, which would hide the global.
        if expression.isidentifier() and not is_in_method(self.frame):
            value = self.target.FindFirstGlobalVariable(expression)
            # lldb also finds a variable of that name in any namespace.
            if value.GetName() in (expression, f"::{expression}") and is_usable(value):
                return value
        return None

    def _compile(self, expression: str, prefix: str = "") -> lldb.SBValue:
        options = lldb.SBExpressionOptions()
        options.SetAllowJIT(False)  # nothing may run in the program
        options.SetLanguage(lldb.eLanguageTypeC_plus_plus)  # whose assignments the helper knows
        options.SetAutoApplyFixIts(False)
        options.SetSuppressPersistentResult(True)
        options.SetPrefix(prefix)
        return (self.frame or self.target).EvaluateExpression(expression, options)


def message_of(value: lldb.SBValue) -> str:
    return str(value.GetError().GetCString()).strip()


def sent(path: str | None) -> str | None:
    """lldb turns the bytes of a path that are not UTF-8 into surrogates."""
    return path_to_send(path.encode(errors="surrogateescape")) if path else None


def loaded_modules(target: lldb.SBTarget) -> Iterator[Json]:
    for module in target.module_iter():
        path = module.GetFileSpec().fullpath
        base = module.GetObjectFileHeaderAddress().GetLoadAddress(target)
        symbol_file = module.GetSymbolFileSpec().fullpath
        if path and base != lldb.LLDB_INVALID_ADDRESS:
            debug_file = symbol_file if symbol_file != path else None
            yield {"path": sent(path), "base": base, "debug_file": sent(debug_file)}


def describe_region(region: lldb.SBMemoryRegionInfo) -> Json:
    rights = {"r": region.IsReadable(), "w": region.IsWritable(), "x": region.IsExecutable()}
    access = "".join(letter for letter, is_granted in rights.items() if is_granted)
    return {"start": region.GetRegionBase(), "end": region.GetRegionEnd(), "access": access}


def describe_thread(thread: lldb.SBThread, register_names: list[str]) -> Json:
    frame = thread.GetFrameAtIndex(0)
    registers = {}
    for name in register_names:
        register = frame.FindRegister(name)
        if register.GetValue():
            registers[name] = register.GetValueAsUnsigned()
    return {"id": thread.GetThreadID(), "registers": registers, **signal_of(thread)}


def signal_of(thread: lldb.SBThread) -> Json:
    if thread.GetStopReason() != lldb.eStopReasonSignal:
        return {}
    signal = {"signal": thread.GetStopReasonDataAtIndex(0)}
    siginfo = thread.GetSiginfo()
    code = siginfo.GetValueForExpressionPath(".si_code")
    address = siginfo.GetValueForExpressionPath("._sifields._sigfault.si_addr")
    if is_usable(code) and is_usable(address):
        signal["signal_code"] = code.GetValueAsSigned()
        signal["signal_address"] = address.GetValueAsUnsigned()
    return signal


def is_usable(value: lldb.SBValue) -> bool:
    return bool(value.IsValid() and value.GetError().Success())


def is_in_method(frame: lldb.SBFrame) -> bool:
    return bool(frame.FindVariable("this").IsValid())

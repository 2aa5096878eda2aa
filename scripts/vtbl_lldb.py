"""The `vtbl` command of lldb."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any, Iterator

import lldb
from vtbl_client import Debugger, Helper, Json

CLASSES = (lldb.eTypeClassClass, lldb.eTypeClassStruct, lldb.eTypeClassUnion)


class Lldb(Debugger):
    def __init__(self, debugger: lldb.SBDebugger, context: lldb.SBExecutionContext) -> None:
        self.debugger, self.target = debugger, context.GetTarget()
        self.process, self.frame = context.GetProcess(), context.GetFrame()

    def is_interrupted(self) -> bool:
        return bool(getattr(self.debugger, "InterruptRequested", bool)())

    def program(self) -> Json:
        if self.process.is_running:
            raise ValueError("the program is running; interrupt it first")
        modules = []
        for module in self.target.module_iter():
            base = module.GetObjectFileHeaderAddress().GetLoadAddress(self.target)
            path, symbols = module.GetFileSpec().fullpath, module.GetSymbolFileSpec().fullpath
            if path and base != lldb.LLDB_INVALID_ADDRESS:
                debug_file = symbols if symbols != path else None
                modules.append({"path": path, "base": base, "debug_file": debug_file})
        return {
            "executable": self.target.GetExecutable().fullpath,
            "pid": self.process.GetProcessID() if self.process.is_alive else None,
            "core": getattr(self.process, "GetCoreFile", lldb.SBFileSpec)().fullpath,
            "modules": modules,
        }

    def mappings(self) -> list[Json]:
        regions, region, rows = self.process.GetMemoryRegions(), lldb.SBMemoryRegionInfo(), []
        for index in range(regions.GetSize()):
            regions.GetMemoryRegionAtIndex(index, region)
            access = "r" * region.IsReadable() + "w" * region.IsWritable()
            access += "x" * region.IsExecutable()
            start, end = region.GetRegionBase(), region.GetRegionEnd()
            rows.append({"start": start, "end": end, "access": access})
        return rows

    def threads(self, registers: list[str]) -> list[Json]:
        selected, threads = self.frame.GetThread(), []
        for thread in sorted(self.process, key=lambda it: it != selected):
            frame = thread.GetFrameAtIndex(0)
            values = {name: frame.FindRegister(name) for name in registers}
            known = {name: it.GetValueAsUnsigned() for name, it in values.items() if it.GetValue()}
            has_signal = thread.GetStopReason() == lldb.eStopReasonSignal
            signal = thread.GetStopReasonDataAtIndex(0) if has_signal else None
            threads.append({"id": thread.GetThreadID(), "registers": known, "signal": signal})
        return threads

    def read(self, address: int, size: int) -> str:
        data = self.process.ReadMemory(address, size, lldb.SBError())
        if data is None or len(data) != size:
            raise ValueError("unreadable")
        return bytes(data).hex()

    def evaluate(self, expression: str) -> Json:
        # The compiler behind EvaluateExpression is slow to start, so plain paths go around it.
        value = self.frame.FindRegister(expression[1:]) if expression[0] == "$" else lldb.SBValue()
        if not is_usable(value) and re.fullmatch(r"[*&]?(\w|\.|->|\[\d+\])+", expression):
            value = self.frame.GetValueForVariablePath(expression, lldb.eNoDynamicValues)
        if not is_usable(value) and expression.isidentifier() and not is_in_method(self.frame):
            value = self.target.FindFirstGlobalVariable(expression)
            value = value if value.GetName() in (expression, f"::{expression}") else lldb.SBValue()
        if not is_usable(value):
            options = lldb.SBExpressionOptions()
            options.SetAllowJIT(False)
            options.SetAutoApplyFixIts(False)
            options.SetSuppressPersistentResult(True)
            value = (self.frame or self.target).EvaluateExpression(expression, options)
        if not is_usable(value):
            raise ValueError(str(value.GetError().GetCString()).strip())
        return describe(value.GetStaticValue().GetNonSyntheticValue())


def is_usable(value: lldb.SBValue) -> bool:
    return bool(value.IsValid() and value.GetError().Success())


def is_in_method(frame: lldb.SBFrame) -> bool:
    return bool(frame.FindVariable("this").IsValid())


def describe(value: lldb.SBValue) -> Json:
    written, kind = value.GetTypeName(), value.GetType().GetCanonicalType()
    address = value.GetLoadAddress()
    if kind.IsReferenceType():
        # A class that is only declared cannot be dereferenced, so its address is taken first.
        address, kind = value.GetValueAsUnsigned(), kind.GetDereferencedType()
        value = value.Dereference().GetStaticValue().GetNonSyntheticValue()
    if kind.IsPointerType():
        pointee = class_of(kind.GetPointeeType())
        return {"type": written, "pointer": value.GetValueAsUnsigned(), "class": pointee}
    if kind.GetTypeFlags() & lldb.eTypeIsInteger:
        return {"pointer": value.GetValueAsUnsigned()}
    is_standard = kind.GetUnqualifiedType().GetName().startswith("std::")
    inside = list(pointers_in(value)) if is_standard and not kind.IsArrayType() else []
    while kind.IsArrayType():
        kind = kind.GetArrayElementType()
    address = None if address == lldb.LLDB_INVALID_ADDRESS else address
    return {"type": written, "address": address, "class": class_of(kind), "pointers": inside}


def pointers_in(value: lldb.SBValue) -> Iterator[Json]:
    for index in range(value.GetNumChildren()):
        child = value.GetChildAtIndex(index, lldb.eNoDynamicValues, False).GetNonSyntheticValue()
        kind = child.GetType().GetCanonicalType()
        if kind.IsPointerType():
            yield {"name": child.GetName(), **describe(child)}
        elif kind.GetTypeClass() in CLASSES:
            yield from pointers_in(child)


def class_of(kind: lldb.SBType) -> Json | None:
    kind = kind.GetCanonicalType().GetUnqualifiedType()
    is_class = kind.GetTypeClass() in CLASSES
    return {"name": kind.GetName(), "has_vptr": has_vptr(kind)} if is_class else None


def has_vptr(kind: lldb.SBType) -> bool | None:
    """None where the class or one of its bases is only declared."""
    if not kind.IsTypeComplete():
        return None
    if kind.IsPolymorphicClass() or kind.GetNumberOfVirtualBaseClasses():
        return True
    return None if any(has_vptr(base.GetType()) is None for base in kind.bases) else False


class Command:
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
            text, is_error = self.helper.run(Lldb(debugger, context), line, colour)
            (result.SetError if is_error else result.AppendMessage)(text.rstrip("\n"))

    def get_short_help(self) -> str:
        return self.usage.splitlines()[0]

    def get_long_help(self) -> str:
        return self.usage.split("\n", 1)[1]


def register(helper: str, usage: str, session: dict[str, Any]) -> None:
    Command.helper, Command.usage = Helper(helper), usage
    session[__name__] = sys.modules[__name__]
    add = f"command script add --overwrite --class {__name__}.Command"
    interpreter, result = lldb.debugger.GetCommandInterpreter(), lldb.SBCommandReturnObject()
    interpreter.HandleCommand(f"{add} --completion-type variable-path vtbl", result)
    if not result.Succeeded():  # lldb 16 and older complete nothing
        interpreter.HandleCommand(f"{add} vtbl", result)

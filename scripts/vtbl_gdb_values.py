"""Describing gdb's values and types to the helper."""

from __future__ import annotations

import contextlib
from typing import Iterator

import gdb
from vtbl_client import Debugger, Json

CLASSES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
NUMBERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
KINDS = {
    gdb.TYPE_CODE_STRUCT: "class",
    gdb.TYPE_CODE_UNION: "union",
    gdb.TYPE_CODE_PTR: "pointer",
    gdb.TYPE_CODE_ARRAY: "array",
    **dict.fromkeys(REFERENCES, "reference"),
    **dict.fromkeys(NUMBERS, "integer"),
}
MAX_POINTER_SIZE = 8


def unsigned(value: gdb.Value) -> int:
    bits = 8 * min(int(value.type.sizeof), MAX_POINTER_SIZE)
    return int(value) & ((1 << bits) - 1)


def describe(debugger: Debugger, value: gdb.Value) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    written_type = str(value.type)
    if value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()
    address = value.address
    scalars = list(scalars_in(value, 0)) if address is None else []
    if address is not None and value.type.strip_typedefs().code in (gdb.TYPE_CODE_PTR, *NUMBERS):
        # The result of arithmetic keeps the address of its operand, which holds another number.
        with contextlib.suppress(gdb.MemoryError):
            scalars = list(scalars_in(value, 0))
    if address is None and not scalars and value.is_optimized_out:
        raise gdb.error("its value is optimized out here")
    return {
        "written_type": written_type,
        "type": describe_type(debugger, value.type),
        "address": None if address is None else unsigned(address),
        "scalars": scalars,
    }


def scalars_in(value: gdb.Value, offset: int) -> Iterator[tuple[int, int]]:
    """The offset and the contents of each pointer and number in a value that is not in memory."""
    kind = value.type.strip_typedefs()
    if kind.code in CLASSES:
        for field in placed_fields(kind):
            yield from scalars_in(value[field], offset + offset_of(field))
    elif kind.code in (gdb.TYPE_CODE_PTR, *NUMBERS) and not value.is_optimized_out:
        yield offset, unsigned(value)


def describe_variable(debugger: Debugger, symbol: gdb.Symbol, frame: gdb.Frame) -> Json:
    """The `Variable` of `src/bridge/contents/locals.rs`."""
    try:
        value = describe(debugger, symbol.value(frame))
    except gdb.error:  # it is optimized out, or a reference that cannot be read
        value = None
    return {
        "name": symbol.name,
        "line": None if symbol.is_argument else symbol.line or None,
        "type": describe_type(debugger, symbol.type or gdb.lookup_type("void")),
        "value": value,
    }


def describe_type(debugger: Debugger, written: gdb.Type) -> Json:
    """The `Type` of `src/bridge/value.rs`."""
    kind = written.strip_typedefs().unqualified()
    is_class = kind.code in CLASSES
    name = kind.tag if is_class else str(kind)
    key = (name or "", kind.sizeof or 0)
    if key in debugger.described:
        return debugger.described[key][0]
    has_target = kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY, *REFERENCES)
    description = {
        "handle": debugger.keep(kind),
        "name": name,
        "kind": KINDS.get(kind.code, "other"),
        "size": kind.sizeof or 0,
        "alignment": kind.alignof,
        "is_signed": kind.code in NUMBERS and int(gdb.Value(-1).cast(kind)) < 0,
        "has_vptr": has_vptr(kind) if is_class else False,
        "target": describe_type(debugger, kind.target()) if has_target else None,
    }
    # Unnamed classes, and the pointers to them, are all spelt alike.
    if name and "{...}" not in name:
        debugger.described[key] = [description]
    return description


def describe_fields(debugger: Debugger, kind: gdb.Type) -> list[Json]:
    return [
        {
            "name": None if field.is_base_class else field.name or None,
            "offset": offset_of(field),
            "type": describe_type(debugger, field.type),
        }
        for field in placed_fields(kind)
        if field.type is not None
    ]


def placed_fields(kind: gdb.Type) -> list[gdb.Field]:
    return [field for field in kind.fields() if has_fixed_offset(field) and not field.bitsize]


def offset_of(field: gdb.Field) -> int:
    return (field.bitpos or 0) // 8


def has_fixed_offset(field: gdb.Field) -> bool:
    """A static member has no `bitpos`, and that of a virtual base is None."""
    return getattr(field, "bitpos", None) is not None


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

"""Describing gdb's values and types to the helper."""

from __future__ import annotations

from typing import Iterator

import gdb
from vtbl_client import Debugger, Json

CLASSES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
NUMBERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL)
MAX_POINTER_SIZE = 8


def unsigned(value: gdb.Value) -> int:
    bits = 8 * min(int(value.type.sizeof), MAX_POINTER_SIZE)
    return int(value) & ((1 << bits) - 1)


def address_of(value: gdb.Value) -> int | None:
    return None if value.address is None else unsigned(value.address)


def describe(debugger: Debugger, value: gdb.Value) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    written_type = str(value.type)
    if value.is_optimized_out:
        raise gdb.error("its value is optimized out here")
    if value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()

    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        pointee = class_of(kind.target())
        return {
            "type": written_type,
            "pointer": unsigned(value),
            "class": pointee,
            "handle": debugger.keep(value.dereference()) if is_standard(kind.target()) else None,
        }
    if kind.code == gdb.TYPE_CODE_INT:
        return {"pointer": unsigned(value)}

    return {
        "type": written_type,
        "address": address_of(value),
        "class": class_of(without_arrays(kind)),
        "handle": debugger.keep(value) if kind.code in CLASSES else None,
        "pointers": list(pointers_in(debugger, value)) if is_standard(kind) else [],
    }


def is_standard(kind: gdb.Type) -> bool:
    return str(kind.strip_typedefs().tag).startswith("std::")


def without_arrays(kind: gdb.Type) -> gdb.Type:
    while kind.code == gdb.TYPE_CODE_ARRAY:
        kind = kind.target().strip_typedefs()
    return kind


def pointers_in(debugger: Debugger, value: gdb.Value) -> Iterator[Json]:
    """The pointers among an object's members, and among those of its bases and members."""
    for field in value.type.strip_typedefs().fields():
        if not has_fixed_offset(field) or field.type is None:
            continue
        code = field.type.strip_typedefs().code
        if code == gdb.TYPE_CODE_PTR:
            yield {"name": field.name, **describe(debugger, value[field])}
        elif code in CLASSES:
            yield from pointers_in(debugger, value[field])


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

"""Describing lldb's values and types to the helper."""

from __future__ import annotations

from typing import Iterator

import lldb
from vtbl_client import Debugger, Json

CLASSES = (lldb.eTypeClassClass, lldb.eTypeClassStruct, lldb.eTypeClassUnion)


def as_declared(value: lldb.SBValue) -> lldb.SBValue:
    """Without lldb's own guess at the dynamic type, and without its pretty-printers."""
    return value.GetStaticValue().GetNonSyntheticValue()


def describe(debugger: Debugger, value: lldb.SBValue) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    written_type = value.GetTypeName()
    kind = value.GetType().GetCanonicalType()
    address = value.GetLoadAddress()
    if kind.IsReferenceType():
        # A class that is only declared cannot be dereferenced, so its address is taken first.
        address = value.GetValueAsUnsigned()
        kind = kind.GetDereferencedType()
        value = as_declared(value.Dereference())

    if kind.IsPointerType():
        pointee = kind.GetPointeeType()
        return {
            "type": written_type,
            "pointer": value.GetValueAsUnsigned(),
            "class": class_of(pointee),
            "handle": debugger.keep(as_declared(value.Dereference()))
            if is_standard(pointee)
            else None,
        }
    if kind.GetTypeFlags() & lldb.eTypeIsInteger:
        return {"pointer": value.GetValueAsUnsigned()}

    return {
        "type": written_type,
        "address": None if address == lldb.LLDB_INVALID_ADDRESS else address,
        "class": class_of(without_arrays(kind)),
        "handle": debugger.keep(value) if kind.GetTypeClass() in CLASSES else None,
        "pointers": list(pointers_in(debugger, value)) if is_standard(kind) else [],
    }


def is_standard(kind: lldb.SBType) -> bool:
    kind = kind.GetCanonicalType().GetUnqualifiedType()
    return kind.GetTypeClass() in CLASSES and bool(kind.GetName().startswith("std::"))


def without_arrays(kind: lldb.SBType) -> lldb.SBType:
    while kind.IsArrayType():
        kind = kind.GetArrayElementType()
    return kind


def children_of(value: lldb.SBValue) -> Iterator[lldb.SBValue]:
    can_create_synthetic = False
    for index in range(value.GetNumChildren()):
        child = value.GetChildAtIndex(index, lldb.eNoDynamicValues, can_create_synthetic)
        yield child.GetNonSyntheticValue()


def pointers_in(debugger: Debugger, value: lldb.SBValue) -> Iterator[Json]:
    """The pointers among an object's members, and among those of its bases and members."""
    for child in children_of(value):
        kind = child.GetType().GetCanonicalType()
        if kind.IsPointerType():
            yield {"name": child.GetName(), **describe(debugger, child)}
        elif kind.GetTypeClass() in CLASSES:
            yield from pointers_in(debugger, child)


def class_of(kind: lldb.SBType) -> Json | None:
    kind = kind.GetCanonicalType().GetUnqualifiedType()
    if kind.GetTypeClass() not in CLASSES:
        return None
    return {"name": kind.GetName(), "has_vptr": has_vptr(kind)}


def has_vptr(kind: lldb.SBType) -> bool | None:
    """None where the class or one of its bases is only declared."""
    if not kind.IsTypeComplete():
        return None
    if kind.IsPolymorphicClass() or kind.GetNumberOfVirtualBaseClasses():
        return True
    if any(has_vptr(base.GetType()) is None for base in kind.bases):
        return None
    return False

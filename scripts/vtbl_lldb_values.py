"""Describing lldb's values and types to the helper."""

from __future__ import annotations

from typing import Iterator

import lldb
from vtbl_client import Debugger, Json

CLASSES = (lldb.eTypeClassClass, lldb.eTypeClassStruct, lldb.eTypeClassUnion)
KINDS = {
    lldb.eTypeClassClass: "class",
    lldb.eTypeClassStruct: "class",
    lldb.eTypeClassUnion: "union",
    lldb.eTypeClassPointer: "pointer",
    lldb.eTypeClassReference: "reference",
    lldb.eTypeClassArray: "array",
    lldb.eTypeClassEnumeration: "integer",
}
SIGNS_OF_NO_NAME = ("(unnamed", "(anonymous struct", "(anonymous union", "(anonymous class")


def as_declared(value: lldb.SBValue) -> lldb.SBValue:
    """Without lldb's own guess at the dynamic type, and without its pretty-printers."""
    return value.GetStaticValue().GetNonSyntheticValue()


def describe(debugger: Debugger, value: lldb.SBValue) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    value = as_declared(value)
    kind = value.GetType().GetCanonicalType()
    address = value.GetLoadAddress()
    if kind.IsReferenceType():
        # A class that is only declared cannot be dereferenced.
        address = value.GetValueAsUnsigned()
        kind = kind.GetDereferencedType()
    is_in_memory = address != lldb.LLDB_INVALID_ADDRESS
    is_scalar = kind_of(kind) in ("pointer", "integer")
    # What the compiler has worked out may lie in memory that only lldb has.
    if is_scalar and value.GetValueType() == lldb.eValueTypeConstResult:
        is_in_memory = value.GetType().IsReferenceType()
    return {
        "written_type": value.GetTypeName(),
        "type": describe_type(debugger, kind),
        "address": address if is_in_memory else None,
        "scalars": [] if is_in_memory else list(scalars_in(value, 0)),
    }


def scalars_in(value: lldb.SBValue, offset: int) -> Iterator[tuple[int, int]]:
    """The offset and the contents of each pointer and number in a value that is not in memory."""
    kind = value.GetType().GetCanonicalType()
    if kind.GetTypeClass() in CLASSES:
        for member in placed_members(kind):
            start = member.GetOffsetInBytes()
            part = value.CreateChildAtOffset("part", start, member.GetType())
            yield from scalars_in(as_declared(part), offset + start)
    elif kind_of(kind) in ("pointer", "integer"):
        error = lldb.SBError()
        number = value.GetValueAsUnsigned(error)
        if error.Success():
            yield offset, number


def describe_variable(debugger: Debugger, value: lldb.SBValue) -> Json:
    """The `Variable` of `src/bridge/contents/locals.rs`."""
    value = as_declared(value)
    is_argument = value.GetValueType() == lldb.eValueTypeVariableArgument
    return {
        "name": value.GetName() or "",
        "line": None if is_argument else value.GetDeclaration().GetLine() or None,
        "type": describe_type(debugger, value.GetType()),
        "value": describe(debugger, value) if value.GetError().Success() else None,
    }


def describe_type(debugger: Debugger, written: lldb.SBType) -> Json:
    """The `Type` of `src/bridge/value.rs`."""
    kind = written.GetCanonicalType().GetUnqualifiedType()
    name = kind.GetName() or ""
    key = (name, kind.GetByteSize())
    if key in debugger.described:
        return debugger.described[key]
    label = kind_of(kind)
    target = None
    if label == "array":
        target = describe_type(debugger, kind.GetArrayElementType())
    elif label in ("pointer", "reference"):
        target = describe_type(debugger, kind.GetPointeeType())
    description = {
        "handle": debugger.keep(kind),
        "name": name,
        "kind": label,
        "size": kind.GetByteSize(),
        # An older lldb does not tell.
        "alignment": kind.GetByteAlign() if hasattr(kind, "GetByteAlign") else 0,
        "is_signed": label == "integer" and is_signed(kind),
        "has_vptr": has_vptr(kind) if kind.GetTypeClass() in CLASSES else False,
        "target": target,
    }
    # Unnamed classes, and the pointers to them, are all spelt alike.
    if name and not any(sign in name for sign in SIGNS_OF_NO_NAME):
        debugger.described[key] = description
    return description


def kind_of(kind: lldb.SBType) -> str:
    if kind.GetTypeClass() in KINDS:
        return KINDS[kind.GetTypeClass()]
    return "integer" if kind.GetTypeFlags() & lldb.eTypeIsInteger else "other"


def is_signed(kind: lldb.SBType) -> bool:
    if kind.GetTypeClass() == lldb.eTypeClassEnumeration:
        kind = kind.GetEnumerationIntegerType()
    return bool(kind.GetTypeFlags() & lldb.eTypeIsSigned)


def describe_fields(debugger: Debugger, kind: lldb.SBType) -> list[Json]:
    # lldb names a base after its class.
    field_names = {field.GetName() for field in kind.fields}
    return [
        {
            "name": member.GetName() or None if member.GetName() in field_names else None,
            "offset": member.GetOffsetInBytes(),
            "type": describe_type(debugger, member.GetType()),
        }
        for member in placed_members(kind)
    ]


def placed_members(kind: lldb.SBType) -> list[lldb.SBTypeMember]:
    virtual_bases = {base.GetName() for base in kind.vbases}
    bases = [base for base in kind.bases if base.GetName() not in virtual_bases]
    return bases + [field for field in kind.fields if not field.IsBitfield()]


def has_vptr(kind: lldb.SBType) -> bool | None:
    """None where the class or one of its bases is only declared."""
    if not kind.IsTypeComplete():
        return None
    if kind.IsPolymorphicClass() or kind.GetNumberOfVirtualBaseClasses():
        return True
    if any(has_vptr(base.GetType()) is None for base in kind.bases):
        return None
    return False

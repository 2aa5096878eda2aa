"""Describing lldb's values and types to the helper."""

from __future__ import annotations

from typing import Iterator

import lldb
from vtbl_client import Debugger, Json

CLASSES = (lldb.eTypeClassClass, lldb.eTypeClassStruct, lldb.eTypeClassUnion)
SCALARS = ("pointer", "reference", "integer")
MAX_POINTER_SIZE = 8
KINDS = {
    lldb.eTypeClassClass: "class",
    lldb.eTypeClassStruct: "class",
    lldb.eTypeClassUnion: "union",
    lldb.eTypeClassPointer: "pointer",
    lldb.eTypeClassReference: "reference",
    lldb.eTypeClassArray: "array",
    lldb.eTypeClassEnumeration: "integer",
}


def as_declared(value: lldb.SBValue) -> lldb.SBValue:
    """Without lldb's own guess at the dynamic type, and without its pretty-printers."""
    return value.GetStaticValue().GetNonSyntheticValue()


def describe(debugger: Debugger, value: lldb.SBValue) -> Json:
    """The `Value` of `src/bridge/value.rs`."""
    value = as_declared(value)
    kind = value.GetType().GetCanonicalType()
    address = value.GetLoadAddress()
    # Of a value in a register, lldb gives the contents for the address.
    is_in_memory = address != lldb.LLDB_INVALID_ADDRESS and str(value.GetLocation())[:2] == "0x"
    if kind.IsReferenceType():
        # A class that is only declared cannot be dereferenced.
        address, is_in_memory = value.GetValueAsUnsigned(), True
        kind = kind.GetDereferencedType()
    elif kind_of(kind) in SCALARS and value.GetValueType() == lldb.eValueTypeConstResult:
        # What the compiler has worked out may lie in memory that only lldb has.
        is_in_memory = False
    return {
        "written_type": value.GetTypeName(),
        "type": describe_type(debugger, kind),
        "address": address if is_in_memory else None,
        "scalars": [] if is_in_memory else list(scalars_in(value.GetData(), kind, 0)),
    }


def scalars_in(data: lldb.SBData, kind: lldb.SBType, offset: int) -> Iterator[tuple[int, int]]:
    """The offset and the contents of each pointer and number in a value that is not in memory."""
    kind = kind.GetCanonicalType()
    if kind.GetTypeClass() in CLASSES:
        for member in placed_members(kind):
            yield from scalars_in(data, member.GetType(), offset + member.GetOffsetInBytes())
    elif kind_of(kind) in SCALARS and 0 < kind.GetByteSize() <= MAX_POINTER_SIZE:
        contents = data.ReadRawData(lldb.SBError(), offset, kind.GetByteSize())
        if contents:
            is_big = data.GetByteOrder() == lldb.eByteOrderBig
            yield offset, int.from_bytes(contents, "big" if is_big else "little")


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
    # lldb spells two types alike if they have no name, or GCC has left out a template argument.
    alike = debugger.described.setdefault(key, [])
    for known in alike:
        if debugger.kept[known["handle"]] == kind:
            return known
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
    alike.append(description)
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

//! The parts of names that callers ask for.

use crate::abi::itanium::mangling::{construction_vtable, demangle_type, member_name};
use crate::names::Special;

#[test]
fn a_member_is_split_where_its_symbol_is() {
    for (symbol, expected) in [
        ("_ZNK4Pipe5writeEi", ["Pipe", "write", "(int) const"]),
        ("_ZN1A1fIiEEN1n1BET_", ["A", "f<int>", "(int)"]),
        ("_ZN1A1fIiEEPFvcEv", ["A", "f<int>", "()"]),
        ("_ZN1AcvPFvvEEv", ["A", "operator void (*)()", "()"]),
        ("_ZN1AcvN1n1BEEv", ["A", "operator n::B", "()"]),
        ("_ZZNK1AclEvEN1LltEi", ["A::operator()() const::L", "operator<", "(int)"]),
        ("_ZNW3geo5Shape4areaEv", ["Shape@geo", "area", "()"]),
    ] {
        let member = member_name(symbol).unwrap();
        assert_eq!([member.scope(), member.name(), member.parameters()], expected);
    }
}

#[test]
fn only_a_function_with_a_scope_is_a_member() {
    for symbol in ["_Z1fN1n1AE", "_Z1fIiEN1n1AEv", "_ZN1A1xE", "_ZThn8_N1A1fEv", "_ZN1A1fEv.cold"] {
        assert_eq!(member_name(symbol), None, "{symbol}");
    }
}

#[test]
fn constructors_and_destructors_come_from_the_symbol() {
    for (symbol, special) in [
        ("_ZN2D0D1Ev", Some(Special::CompleteDestructor)),
        ("_ZN1AD0B7v190107Ev", Some(Special::DeletingDestructor)),
        ("_ZN1AIiEC2Ev", Some(Special::Constructor)),
        ("_ZN1BCI21AEi", Some(Special::Constructor)),
        ("_ZN1A4isD0Ev", None),
        ("_ZN3log3logEv", None),
    ] {
        assert_eq!(member_name(symbol).unwrap().special, special, "{symbol}");
    }
}

#[test]
fn a_construction_vtables_base_may_refer_to_its_complete_class() {
    let name = construction_vtable("_ZTCN1n4JoinIiEE16_NS_5RightIS1_EE").unwrap();
    assert_eq!(name.complete, "n::Join<int>");
    assert_eq!(name.offset, 16);
    assert_eq!(name.base, "n::Right<n::Join<int> >");
}

#[test]
fn a_type_must_be_read_to_its_end() {
    assert_eq!(demangle_type("4Pipe").as_deref(), Some("Pipe"));
    assert_eq!(demangle_type("4Pipes"), None);
}

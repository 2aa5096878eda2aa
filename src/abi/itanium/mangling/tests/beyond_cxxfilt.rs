//! Names that `c++filt` 2.40 refuses or gets wrong. The expected names follow the declarations.

use super::{assert_spellings, demangle};

#[test]
fn a_substituted_parameter_belongs_to_the_function_that_it_stands_in() {
    // `template <class T> void f(T&&)`, with a local class of `g(T&&)`. c++filt says `(int&&)`.
    assert_spellings(&[(
        "_Z1fIZ1gIiEvOT_E1LEvS2_",
        "void f<g<int>(int&&)::L>(g<int>(int&&)::L&&)",
    )]);
}

#[test]
fn an_unnamed_type_is_one_substitution() {
    assert_spellings(&[(
        "_ZN1A1fEPNS_Ut_ES1_",
        "A::f(A::{unnamed type#1}*, A::{unnamed type#1}*)",
    )]);
}

#[test]
fn the_size_of_a_function_parameter_pack_is_not_zero() {
    assert_spellings(&[("_Z1fIJiEEDTsZfp_EDpT_", "decltype (sizeof...({parm#1})) f<int>(int)")]);
}

#[test]
fn a_tagged_constructor_template_has_no_result() {
    assert_spellings(&[("_ZN1AC2B3tagIiEET_c", "A::A[abi:tag]<int>(int, char)")]);
}

#[test]
fn scopes_in_an_expression_are_counted_as_each_compiler_counts_them() {
    let name = "void f<A>(V<A::In::v>, P*, P*)";
    let from_gcc = "_Z1fI1AEv1VIXsrNT_2InE1vEEP1PS6_";
    let from_clang = "_Z1fI1AEv1VIXsrNT_2InE1vEEP1PS5_";
    assert_spellings(&[(from_gcc, name)]);
    // To g++, this is `P` where clang means `P*`.
    assert_eq!(demangle(from_clang), None);

    // Here g++'s count would make a parameter of the template `Of`.
    let from_clang = "_Z1fI1AEv1VIXsrNT_2InE1vEE2OfIiES5_";
    assert_spellings(&[(from_clang, "void f<A>(V<A::In::v>, Of<int>, Of<int>)")]);
}

#[test]
fn a_variable_with_a_closure_is_counted_as_each_compiler_counts_it() {
    let name = "vtable for F<v::{lambda()#1}, Of<v::{lambda()#1}> >";
    let from_gcc_12 = "_ZTV1FIN1vMUlvE_E2OfIS0_EE";
    let from_clang = "_ZTV1FIN1vMUlvE_E2OfIS1_EE";
    assert_spellings(&[(from_gcc_12, name), (from_clang, name)]);
}

#[test]
fn constraints_and_declarations_are_read_but_not_printed() {
    assert_spellings(&[
        ("_Z1fIiQ1CIT_EEvS0_", "void f<int>(int)"),
        ("_Z1fIiEvvQrQT__Xplfp_fp_NR1CTS0_E", "void f<int>()"),
        ("_Z1fITk1CiEvv", "void f<int>()"),
        ("_Z1fITnDaLi1EEvv", "void f<1>()"),
    ]);
}

#[test]
fn newer_manglings_are_understood() {
    assert_spellings(&[
        ("_Z1fDB8_DU8_", "f(_BitInt(8), unsigned _BitInt(8))"),
        ("_ZNH1A1fES_", "A::f(this A)"),
        ("_Z1fIiEvu7__decayIT_E", "void f<int>(__decay(int))"),
        ("_ZTV1VIXadsoiL_Z1aE4EEE", "vtable for V<&a.<int at offset 4> >"),
        ("_ZGR1x0_", "reference temporary #1 for x"),
    ]);
}

#[test]
fn what_is_not_understood_stays_mangled() {
    for symbol in [
        "main",
        "_Z",
        "_ZN1A",
        "_Z9short",
        "_Z1é",
        "_Z1fS_",
        "_Z1fT_",
        "_Z1fIiEvT0_",
        "_Z1fIJicEEvT_",
        "_Z1fIJiEJicEEvDpPFT_T0_E",
        "_Z1fIiEDTzzEv",
        "_Z1fvE",
    ] {
        assert_eq!(demangle(symbol), None, "{symbol}");
    }
}

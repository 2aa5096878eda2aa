//! Each area of the grammar. The expected names are the output of `c++filt` 2.40.

use super::assert_spellings;

#[test]
fn names_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZN1AB3tagC2Ev", "A[abi:tag]::A()"),
        ("_ZN1BCI21AEi", "B::A(int)"),
        ("_ZN1AUt_D1Ev", "A::{unnamed type#1}::~A()"),
        ("_ZN7GrößeD0Ev", "Größe::~Größe()"),
        ("_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f()"),
        ("_ZNKR1A1fEv", "A::f() const &"),
        ("_ZNVK1A1fEv", "A::f() const volatile"),
        ("_ZDC1a1bE", "[a, b]"),
        ("_ZL1fv", "f()"),
        ("_ZNSaIcED1Ev", "std::allocator<char>::~allocator()"),
        ("_Z1fSo", "f(std::basic_ostream<char, std::char_traits<char> >)"),
    ]);
}

#[test]
fn operators_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZN1AltIiEEvv", "void A::operator< <int>()"),
        ("_ZN1AgtIiEEvv", "void A::operator><int>()"),
        ("_ZN1AcvT_IiEEv", "A::operator int<int>()"),
        ("_ZN1AcvPFvvEEv", "A::operator void (*)()()"),
        ("_ZN1Acv1BIiEEv", "A::operator B<int>()"),
        ("_Zli2_xPKc", "operator\"\" _x(char const*)"),
        ("_ZN1AdaEPv", "A::operator delete[](void*)"),
        ("_ZN1AawEv", "A::operator co_await()"),
        ("_ZN1ArmEi", "A::operator%(int)"),
    ]);
}

#[test]
fn local_names_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZZ1fvEs_0", "f()::string literal"),
        ("_ZZ1fvE1x__12_", "f()::x"),
        ("_ZZ1fiEd0_1x", "f(int)::{default arg#2}::x"),
        ("_ZZ4mainE1x", "main::x"),
        ("_ZZ1fIiEvvE1x", "f<int>()::x"),
        ("_ZZ1fvEN1AC1E_0v", "f()::A::A()"),
    ]);
}

#[test]
fn closures_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZZ1fvENUlvE0_D2Ev", "f()::{lambda()#2}::~f()"),
        ("_ZN1A1xMUlvE_clES1_", "A::x::{lambda()#1}::operator()(A::x::{lambda()#1})"),
        ("_ZTSZ1fvEUlT_DpT0_E_", "typeinfo name for f()::{lambda(auto:1, (auto:2)...)#1}"),
        ("_ZTSN1AUlTyTnT_T_E_E", "typeinfo name for A::{lambda<typename $T0, $T0 $N1>($T0)#1}"),
        ("_ZN1AUlTtTyETpTyvE_E", "A::{lambda<template<typename> class $TT0, typename... $T1>()#1}"),
        ("_ZZ1fvENKUlT_E_clIiEEDaS_", "auto f()::{lambda(auto:1)#1}::operator()<int>(int) const"),
    ]);
}

#[test]
fn modules_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZN3geoW3geoW6shapes5Shape4areaEv", "geo::Shape@geo.shapes::area()"),
        ("_ZW3foo1fNS_1AE", "f@foo(A@foo)"),
        ("_ZW3fooWP3bar1fS0_1A", "f@foo:bar(A@foo:bar)"),
        ("_ZNW3foo1AIiED0Ev", "A@foo<int>::~A()"),
        ("_ZNW3foo1AB3tagD0Ev", "A@foo[abi:tag]::~A()"),
        ("_Z1fW3foo1AS0_S_1B", "f(A@foo, A@foo, B@foo)"),
        ("_ZGIW3foo", "initializer for module foo"),
    ]);
}

#[test]
fn special_names_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_ZTV1A", "vtable for A"),
        ("_ZTT1A", "VTT for A"),
        ("_ZTC1A8_1B", "construction vtable for B-in-A"),
        ("_ZTIPFvvE", "typeinfo for void (*)()"),
        ("_ZThn8_N1A1fIiEEvv", "non-virtual thunk to void A::f<int>()"),
        ("_ZTv0_n24_N1A1fEv", "virtual thunk to A::f()"),
        ("_ZTch8_h8_N1A1fEv", "covariant return thunk to A::f()"),
        ("_ZGV1x", "guard variable for x"),
        ("_ZTW1x", "TLS wrapper function for x"),
        ("_ZGTt1fv", "transaction clone for f()"),
        ("_ZTAXtl1ALi1EEE", "template parameter object for A{1}"),
        ("_Z1fv.constprop.0.cold", "f() [clone .constprop.0] [clone .cold]"),
    ]);
}

#[test]
fn types_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        (
            "_Z1fDF16_DF32xDF16bDhDn",
            "f(_Float16, _Float32x, std::bfloat16_t, half, decltype(nullptr))",
        ),
        ("_Z1fCfPKCdDv4_f", "f(float _Complex, double _Complex const*, float __vector(4))"),
        ("_Z1fPrVKiPU3AS1iu3foo", "f(int const volatile restrict*, int AS1*, foo)"),
        ("_Z1fiz", "f(int, ...)"),
        ("_Z1fM1AKFvvES0_", "f(void (A::*)() const, void () const)"),
    ]);
}

#[test]
fn declarators_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_Z1fPFPFviEcE", "f(void (*(*)(char))(int))"),
        ("_Z1fPA3_A4_iRA3_Ki", "f(int (*) [3][4], int const (&) [3])"),
        ("_Z1fPKA3_PFvvE", "f(void (* const (*) [3])())"),
        ("_Z1fPFRA3_ivE", "f(int (& (*)()) [3])"),
        ("_Z1fM1AiPM1AFvvRE", "f(int A::*, void (A::**)() &)"),
        ("_Z1fM1AFPFvvEvE", "f(void (* (A::*)())())"),
        ("_Z1fPFM1AFvvEvE", "f(void (A::*(*)())())"),
        ("_Z1fM1AKDoFvvOE", "f(void (A::*)() noexcept const &&)"),
        ("_Z1fPDwiEFvvE", "f(void (*)() throw(int))"),
        ("_Z1fIiEPFvcEv", "void (*f<int>())(char)"),
        ("_Z1fIiERA3_iv", "int (&f<int>()) [3]"),
    ]);
}

#[test]
fn template_parameters_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_Z1fIRiEvOT_", "void f<int&>(int&)"),
        ("_Z1fIOiEvOT_RT_", "void f<int&&>(int&&, int&)"),
        ("_Z1fIKiEvRKT_PVT_", "void f<int const>(int const&, int const volatile*)"),
        ("_Z1fIA3_iEvRKT_", "void f<int [3]>(int const (&) [3])"),
        ("_Z1fI1AEvT_IiES2_", "void f<A>(A<int>, A<int>)"),
        ("_Z1fIZ1gIiEvPT_E1LEvS2_", "void f<g<int>(int*)::L>(g<int>(int*)::L*)"),
    ]);
}

#[test]
fn packs_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_Z1fIJicEEvDpRKT_", "void f<int, char>(int const&, char const&)"),
        ("_Z1fIJEEviDpOT_", "void f<>(int)"),
        ("_Z1fIiJEiEvv", "void f<int, , int>()"),
        ("_Z1fI1AIiEJEEvv", "void f<A<int>>()"),
        (
            "_Z1fIJicEEvDpPFvT_DpT_E",
            "void f<int, char>(void (*)(int, int, char), void (*)(char, int, char))",
        ),
        ("_Z1fIJicEEvDTsZT_E", "void f<int, char>(decltype (2))"),
        ("_Z1fIJLi1ELi2EEEv1AIJXspT_EEE", "void f<1, 2>(A<1, 2>)"),
    ]);
}

#[test]
fn literals_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_Z1fILc97ELb1ELin3ELm3EEvv", "void f<(char)97, true, -3, 3ul>()"),
        ("_Z1fILf3f800000ELDnELPi0EEvv", "void f<(float)[3f800000], decltype(nullptr), (int*)0>()"),
        ("_Z1fIXadL_ZN1A1gEvEEEvv", "void f<&A::g>()"),
        ("_Z1fIXadL_ZNK1A1gEvEEEvv", "void f<&(A::g() const)>()"),
        ("_Z1fIXadL_Z1gvEEEvv", "void f<&(g())>()"),
        ("_Z1fIXtl1Adi1xLi1EEEEvv", "void f<A{.x=(1)}>()"),
    ]);
}

#[test]
fn expressions_are_spelt_as_cxxfilt_spells_them() {
    assert_spellings(&[
        ("_Z1fIiEDTplfp_Li1EEv", "decltype ({parm#1}+(1)) f<int>()"),
        ("_Z1fIiEDTgtfp_fp0_Ev", "decltype (({parm#1}>{parm#2})) f<int>()"),
        ("_Z1fIiEDTpp_fp_Ev", "decltype (++{parm#1}) f<int>()"),
        ("_Z1fIiEDTppfp_Ev", "decltype ({parm#1}++) f<int>()"),
        ("_Z1fIiEDTqufp_fp_Li1EEv", "decltype ({parm#1}?{parm#1} : (1)) f<int>()"),
        ("_Z1fIiEDTcl1gIiEfp_EEv", "decltype ((g<int>)({parm#1})) f<int>()"),
        ("_Z1fIiEDTcldtfp_1gEEv", "decltype (({parm#1}.g)()) f<int>()"),
        ("_Z1fIiEDTcvT__EEv", "decltype ((int)()) f<int>()"),
        ("_Z1fIiEDTscT_fp_Ev", "decltype (static_cast<int>({parm#1})) f<int>()"),
        ("_Z1fIiEDTstT_Ev", "decltype (sizeof (int)) f<int>()"),
        ("_Z1fIiEDTgsnw_T_piEEv", "decltype (::new int()) f<int>()"),
        ("_Z1fIiEDTsr1AE1xEv", "decltype (A::x) f<int>()"),
        ("_Z1fIiEDTsr1A1xEv", "decltype (A::x) f<int>()"),
        ("_Z1fIiEDTntsrT_1xEv", "decltype (!int::x) f<int>()"),
        ("_Z1fIiEDTflplfp_Ev", "decltype ((...+{parm#1})) f<int>()"),
        ("_Z1fIiEDTcl1gspfp_EEv", "decltype (g({parm#1}...)) f<int>()"),
    ]);
}

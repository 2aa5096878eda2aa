//! Names are the target's, so no name may cost much time, memory or stack.

use std::thread;

use super::demangle;
use crate::abi::itanium::mangling::member_name;

/// Half of what a thread gets by default.
const SMALL_STACK: usize = 1 << 20;

/// `S_`, `S0_`, ... `SZ_`, `S10_`
fn substitution(index: usize) -> String {
    let Some(mut number) = index.checked_sub(1) else { return "S_".into() };
    let mut digits = String::new();
    while digits.is_empty() || number > 0 {
        digits.insert(0, char::from_digit(number as u32 % 36, 36).unwrap().to_ascii_uppercase());
        number /= 36;
    }
    format!("S{digits}_")
}

#[test]
fn deep_names_are_refused_within_a_small_stack() {
    let nestings = [
        ["_Z1f", "P", "i", ""],
        ["_Z1f", "PF", "i", "vE"],
        ["_Z1f", "N1AI", "i", "EE"],
        ["_Z1f", "NUl", "i", "E_E"],
        ["_Z1f", "Ncv", "i", "E"],
        ["_Z1f", "1AIL_Z1g", "i", "EE"],
        ["_Z1f", "DTst", "i", "E"],
        ["_Z1f", "DTsr1AI", "i", "EE1xE"],
        ["_Z1fI", "J", "", "E"],
        ["_Z1fI", "Tt", "", "E"],
        ["_Z1fDT", "ng", "fp_E", ""],
        ["_Z1fDT", "cl", "fp_", "E"],
        ["_Z1fDT", "rqX", "fp_", "E"],
        ["_Z1fDTil", "di1x", "fp_EE", ""],
        ["_Z", "Z", "1f", "E1x"],
        ["_Z", "Z1fE", "1x", ""],
        ["_Z", "Th0_", "1fv", ""],
        ["_ZN", "1a", "E", ""],
        ["_Z1f", "B1a", "v", ""],
        ["_Z", "W1a", "1fv", ""],
        ["_Z1fv", ".a", "", ""],
    ];
    let check = move || {
        for [start, open, middle, close] in nestings {
            let symbol = [start, &open.repeat(3000), middle, &close.repeat(3000)].concat();
            assert_eq!(demangle(&symbol), None, "{open}");
        }
    };
    thread::Builder::new().stack_size(SMALL_STACK).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_type_as_deep_as_real_ones_is_demangled() {
    let symbol = format!("_Z1f{}i{}", "1AI".repeat(150), "E".repeat(150));
    assert!(demangle(&symbol).unwrap().starts_with("f(A<A<A<"));
}

#[test]
fn a_name_that_doubles_at_each_step_is_refused() {
    let doubling = |steps| {
        let types = (0..steps).map(|index| format!("F{0}{0}E", substitution(index)));
        format!("_Z1f1A{}", types.collect::<String>())
    };
    assert!(demangle(&doubling(5)).is_some());
    assert_eq!(demangle(&doubling(60)), None);
}

#[test]
fn work_that_prints_nothing_is_bounded_too() {
    // Each expansion prints its pattern once to find the pack, and once more for its element.
    assert_eq!(demangle(&format!("_Z1fIJEEv{}T_", "Dp".repeat(60))), None);
}

#[test]
fn an_overlong_symbol_is_refused() {
    assert!(demangle(&format!("_Z1f{}", "i".repeat(1 << 15))).is_some());
    assert_eq!(demangle(&format!("_Z1f{}", "i".repeat(1 << 16))), None);
}

#[test]
fn mutated_names_cause_no_panic() {
    let samples: Vec<&str> =
        include_str!("spelling.rs").split('"').filter(|text| text.starts_with("_Z")).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut demangled = 0;
    for _ in 0..50_000 {
        let mut symbol = random.choice(&samples).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let other = random.choice(&samples).unwrap().as_bytes();
            let piece = other.iter().skip(random.usize(..other.len())).take(random.usize(..10));
            let start = random.usize(2..=symbol.len());
            symbol.splice(start..symbol.len().min(start + random.usize(..3)), piece.copied());
        }

        let symbol = String::from_utf8_lossy(&symbol);
        let name = demangle(&symbol);
        demangled += usize::from(name.is_some());
        if let Some(member) = member_name(&symbol) {
            assert_eq!(Some(&member.full), name.as_ref(), "{symbol}");
            assert!(member.full.contains(&[member.qualified_name(), member.parameters()].concat()));
        }
    }
    assert!(demangled > 1000, "only {demangled} mutants reached the printer");
}

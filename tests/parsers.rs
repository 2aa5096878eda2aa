//! The fuzzer's entry points, on seeded input.

#[path = "support/fuzz.rs"]
mod fuzz;

fn feed(rounds: u64, input: impl Fn(&mut fastrand::Rng) -> Vec<u8>, parse: fn(&[u8])) {
    for seed in 0..rounds {
        let input = input(&mut fastrand::Rng::with_seed(seed));
        assert!(std::panic::catch_unwind(|| parse(&input)).is_ok(), "seed {seed}: {input:?}");
    }
}

fn patches(random: &mut fastrand::Rng) -> Vec<u8> {
    (0..4 * random.usize(1..12)).map(|_| random.u8(..)).collect()
}

/// Joins random stretches of these.
fn spliced(samples: &'static [&str]) -> impl Fn(&mut fastrand::Rng) -> Vec<u8> {
    move |random| {
        let mut text = random.choice(samples).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(0..3) {
            let other = random.choice(samples).unwrap().as_bytes();
            let (at, from) = (random.usize(0..=text.len()), random.usize(0..other.len()));
            let piece = other[from..].iter().take(random.usize(0..12)).copied();
            text.splice(at..text.len().min(at + random.usize(0..4)), piece);
        }
        text
    }
}

#[test]
fn core_notes() {
    feed(40, patches, fuzz::core_notes);
}

#[test]
fn vtables() {
    feed(40, patches, fuzz::vtables);
}

#[test]
fn heap() {
    feed(15, patches, fuzz::heap);
}

#[test]
fn unwind_tables() {
    feed(300, patches, fuzz::unwind_tables);
}

#[test]
fn apport_report() {
    let samples = &[
        "H4sICAAAAAAC/0NvcmVEdW1wAA==\n 83XxDQAAAP//\nUname: Linux",
        "ExecutablePath: /bin/true\nCoreDump: base64\n eJw=\n 83XxDQAAAP//\n",
    ];
    feed(1000, spliced(samples), fuzz::apport_report);
}

#[test]
fn mangled_names() {
    let samples = &[
        "_ZTcv0_n40_v0_n24_NK4Join4copyEv",
        "_ZThn16_N3BoxIPKcL6Colour1ELm3EED0Ev",
        "_ZTC4Join16_5Right",
        "std::basic_string<char, std::allocator<é> >::operator<<(int) const\nf()::{lambda()#1}",
    ];
    feed(3000, spliced(samples), fuzz::mangled_names);
}

#[test]
fn bridge_messages() {
    let samples = &[
        r#"{"type":{"handle":0,"kind":"pointer","size":8,"alignment":8,"is_signed":false},"scalars":[[0,18446744073709551615]]}"#,
        r#"call (A *) m["é\"]"] - 16 --json"#,
    ];
    feed(1000, spliced(samples), fuzz::bridge_messages);
}

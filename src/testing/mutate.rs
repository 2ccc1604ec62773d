//! The quick form of a fuzz test, for `make test`: it damages the examples at random, in the same way on each run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const CASES: u64 = 1_000;
const PIECES: &str = "0 -1 60 1e999 4294967296 9223372036854775807 18446744073709551615 99999999999999999999999 é 日 \u{feff} \0 \r \n \t \
    * / - , . : ; ? # ~ ^ = < > || & ! | % $ @ \\ ' \" ` [ ] { } ( ) null [] {} \"\" ~0 ~1 .. x L W --- << ${ \\u \\x !!binary";

/// `check` returns whether it accepted the text, and must not panic. Some cases must be accepted, and some not.
pub fn fuzz(examples: &[&str], check: impl Fn(&str) -> bool) {
    let mut random = StdRng::seed_from_u64(1);
    let pieces: Vec<&str> = PIECES.split(' ').chain([" "]).collect();
    let mut accepted = 0;
    for _ in 0..CASES {
        let mut text: Vec<char> = examples.choose(&mut random).unwrap().chars().collect();
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..=text.len());
            let end = (start + random.random_range(0..4)).min(text.len());
            let other = examples.choose(&mut random).unwrap().chars();
            let put: Vec<char> = match random.random_range(0..5) {
                0 => Vec::new(),
                1 => text[start..end].repeat(random.random_range(2..200)),
                2 => other
                    .clone()
                    .skip(random.random_range(0..=other.count()))
                    .take(random.random_range(1..20))
                    .collect(),
                _ => pieces.choose(&mut random).unwrap().chars().collect(),
            };
            text.splice(start..end, put);
        }
        let text = String::from_iter(text);
        accepted +=
            u64::from(catch_unwind(AssertUnwindSafe(|| check(&text))).unwrap_or_else(|_| panic!("on {text:?}")));
    }
    assert!(0 < accepted && accepted < CASES, "{accepted} of {CASES} were accepted");
}

//! Functions on numbers. As in Sprig, integers wrap around, and what is no number counts as zero.

use gotmpl::Value::{self, Float, Int};

use super::args::{Args, Function, MANY, Outcome};

pub const FUNCTIONS: &[Function] = &[
    ("int int64", 1..=1, |a| Ok(Int(int(a.any(0))))),
    ("float64", 1..=1, |a| Ok(Float(float(a.any(0))))),
    ("atoi", 1..=1, |a| Ok(Int(a.str(0)?.parse().unwrap_or(0)))),
    ("toDecimal", 1..=1, |a| Ok(Int(i64::from_str_radix(&a.text(0), 8).unwrap_or(0)))),
    ("add", 0..=MANY, |a| Ok(ints(a, i64::wrapping_add))),
    ("add1", 1..=1, |a| Ok(Int(int(a.any(0)).wrapping_add(1)))),
    ("sub", 2..=2, |a| Ok(ints(a, i64::wrapping_sub))),
    ("mul", 1..=MANY, |a| Ok(ints(a, i64::wrapping_mul))),
    ("div", 2..=2, |a| divide(a, i64::wrapping_div)),
    ("mod", 2..=2, |a| divide(a, i64::wrapping_rem)),
    ("max biggest", 1..=MANY, |a| Ok(ints(a, i64::max))),
    ("min", 1..=MANY, |a| Ok(ints(a, i64::min))),
    ("addf", 0..=MANY, |a| floats(a, add)),
    ("add1f", 1..=1, |a| Ok(Float(add(float(a.any(0)), 1.0)))),
    ("subf", 1..=MANY, |a| floats(a, |x, y| add(x, -y))),
    ("mulf", 1..=MANY, |a| floats(a, |x, y| to_places(x * y, places(x) + places(y)))),
    ("divf", 1..=MANY, |a| floats(a, quotient)),
    ("maxf", 1..=MANY, |a| floats(a, f64::max)),
    ("minf", 1..=MANY, |a| floats(a, f64::min)),
    ("floor", 1..=1, |a| Ok(Float(float(a.any(0)).floor()))),
    ("ceil", 1..=1, |a| Ok(Float(float(a.any(0)).ceil()))),
    ("round", 2..=3, |a| {
        let scale = 10f64.powf(a.int(1)? as f64);
        let scaled = float(a.any(0)) * scale;
        let half = a.any(2).as_float().unwrap_or(0.5);
        Ok(Float(if scaled.fract() >= half { scaled.ceil() } else { scaled.floor() } / scale))
    }),
];

fn int(value: &Value) -> i64 {
    match value {
        Value::Bool(flag) => i64::from(*flag),
        Value::String(text) => integer_literal(text).unwrap_or(0),
        other => other.as_int().unwrap_or(0),
    }
}

/// As in Go source, so `010` is 8. A fraction of zeros may follow.
fn integer_literal(text: &str) -> Option<i64> {
    let is_zeros = |fraction: &str| !fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0');
    let text = text.split_once('.').filter(|(_, fraction)| is_zeros(fraction)).map_or(text, |(whole, _)| whole);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase().replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, radix) = prefixed.iter().find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, *radix)))?;
    i64::from_str_radix(&format!("{}{digits}", if text.starts_with('-') { '-' } else { '+' }), radix).ok()
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Bool(flag) => f64::from(*flag),
        Value::String(text) => text.parse().unwrap_or(0.0),
        other => other.as_float().unwrap_or(0.0),
    }
}

fn ints(args: Args, combine: fn(i64, i64) -> i64) -> Value {
    Int(args.0.iter().map(int).reduce(combine).unwrap_or(0))
}

fn divide(args: Args, combine: fn(i64, i64) -> i64) -> Outcome {
    if int(args.any(1)) == 0 { Err("division by zero".into()) } else { Ok(ints(args, combine)) }
}

fn floats(args: Args, combine: fn(f64, f64) -> f64) -> Outcome {
    let result = args.0.iter().map(float).reduce(combine).unwrap_or(0.0);
    if result.is_finite() { Ok(Float(result)) } else { Err("division by zero, or a number that is too large".into()) }
}

/// Sprig calculates in decimals, so 0.1 and 0.2 make 0.3. Rounding to the places of the exact result does the same.
fn add(x: f64, y: f64) -> f64 {
    to_places(x + y, places(x).max(places(y)))
}

fn quotient(x: f64, y: f64) -> f64 {
    let scale = 10f64.powi(places(x).max(places(y)) as i32);
    to_places((x * scale).round() / (y * scale).round(), 16)
}

fn places(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

fn to_places(number: f64, places: usize) -> f64 {
    format!("{number:.places$}").parse().unwrap_or(number)
}

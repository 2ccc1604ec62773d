//! Functions that compare values or choose between them.

use std::cmp::Ordering;

use gotmpl::Value::{self, Bool};

use super::args::{Args, Function, MANY, Outcome};

pub const FUNCTIONS: &[Function] = &[
    ("eq", 2..=MANY, |a| equals_any(a).map(Bool)),
    ("ne", 2..=2, |a| equals_any(a).map(|equal| Bool(!equal))),
    ("lt", 2..=2, |a| Ok(Bool(order(a.any(0), a.any(1))?.is_lt()))),
    ("le", 2..=2, |a| Ok(Bool(order(a.any(0), a.any(1))?.is_le()))),
    ("gt", 2..=2, |a| Ok(Bool(order(a.any(0), a.any(1))?.is_gt()))),
    ("ge", 2..=2, |a| Ok(Bool(order(a.any(0), a.any(1))?.is_ge()))),
    ("deepEqual", 2..=2, |a| Ok(Bool(a.any(0) == a.any(1)))),
    ("not empty", 1..=1, |a| Ok(Bool(!a.any(0).is_truthy()))),
    ("all", 0..=MANY, |a| Ok(Bool(a.0.iter().all(Value::is_truthy)))),
    ("any", 0..=MANY, |a| Ok(Bool(a.0.iter().any(Value::is_truthy)))),
    ("default", 1..=MANY, |a| Ok(a.any(usize::from(a.any(1).is_truthy())).clone())),
    ("coalesce", 0..=MANY, |a| Ok(a.0.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("ternary", 3..=3, |a| match a.any(2) {
        Bool(first) => Ok(a.any(usize::from(!first)).clone()),
        _ => Err(a.wrong(2, "a boolean")),
    }),
    ("fail", 1..=1, |a| Err(a.str(0)?.into())),
    ("kindOf", 1..=1, |a| Ok(kind(a.any(0)).into())),
    ("kindIs", 2..=2, |a| Ok(Bool(a.str(0)? == kind(a.any(1))))),
    ("typeOf", 1..=1, |a| Ok(go_type(a.any(0)).into())),
    ("typeIs", 2..=2, |a| Ok(Bool(a.str(0)? == go_type(a.any(1))))),
];

fn equals_any(args: Args) -> Outcome<bool> {
    for other in args.from(1) {
        let equal = match (args.any(0), other) {
            pair @ ((Value::Nil, _) | (_, Value::Nil) | (Bool(_), Bool(_))) => pair.0 == pair.1,
            (first, other) => order(first, other)?.is_eq(),
        };
        if equal {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Unlike Go, compares integers with floats: a template written for Fleet expects a cluster's numbers to be floats.
fn order(left: &Value, right: &Value) -> Outcome<Ordering> {
    (left.partial_cmp(right))
        .or_else(|| left.as_float()?.partial_cmp(&right.as_float()?))
        .ok_or_else(|| format!("cannot compare {} with {}", left.type_name(), right.type_name()).into())
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        other => other.type_name(),
    }
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Nil => "<nil>",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
        other => other.type_name(),
    }
}

//! Functions on lists.

use gotmpl::Value::{self, Bool, Int, Nil};

use super::args::{Args, Function, MANY, Outcome};
use crate::template::budget;
use crate::template::data::list;

pub const FUNCTIONS: &[Function] = &[
    ("list tuple", 0..=MANY, |a| Ok(copy(a.0))),
    ("len", 1..=1, |a| Ok(Int(a.any(0).len().ok_or_else(|| a.wrong(0, "a string, a list or a dict"))? as i64))),
    ("index", 1..=MANY, |a| a.from(1).iter().try_fold(a.any(0).clone(), index)),
    ("first mustFirst", 1..=1, |a| Ok(a.list(0)?.first().cloned().unwrap_or(Nil))),
    ("last mustLast", 1..=1, |a| Ok(a.list(0)?.last().cloned().unwrap_or(Nil))),
    ("rest mustRest", 1..=1, |a| Ok(copy(a.list(0)?.iter().skip(1)))),
    ("initial mustInitial", 1..=1, |a| Ok(copy(a.list(0)?.split_last().map_or(&[][..], |(_, initial)| initial)))),
    ("append push mustAppend mustPush", 2..=2, |a| Ok(copy(a.list(0)?.iter().chain([a.any(1)])))),
    ("prepend mustPrepend", 2..=2, |a| Ok(copy([a.any(1)].into_iter().chain(a.list(0)?)))),
    ("concat", 0..=MANY, |a| Ok((0..a.0.len()).map(|at| a.list(at)).collect::<Outcome<Vec<_>>>()?.concat().into())),
    ("reverse mustReverse", 1..=1, |a| Ok(copy(a.list(0)?.iter().rev()))),
    ("compact mustCompact", 1..=1, |a| Ok(copy(a.list(0)?.iter().filter(|item| item.is_truthy())))),
    ("has mustHas", 2..=2, |a| Ok(Bool(*a.any(1) != Nil && a.list(1)?.contains(a.any(0))))),
    ("uniq mustUniq", 1..=1, |a| {
        let mut kept = Vec::new();
        for item in a.list(0)? {
            if !contains(&kept, item)? {
                kept.push(item.clone());
            }
        }
        Ok(kept.into())
    }),
    ("without mustWithout", 1..=MANY, |a| {
        let mut kept = Vec::new();
        for item in a.list(0)? {
            if !contains(a.from(1), item)? {
                kept.push(item.clone());
            }
        }
        Ok(kept.into())
    }),
    ("slice mustSlice", 1..=3, slice),
    ("chunk mustChunk", 2..=2, |a| match a.count(0)? {
        0 => Err("argument 1 must not be zero".into()),
        size => Ok(list(a.list(1)?.chunks(size).map(copy))),
    }),
    ("until", 1..=1, |a| Ok(list(steps(0, a.int(0)?.into(), a.int(0)?.signum().into())?.map(Int)))),
    ("untilStep", 3..=3, |a| Ok(list(steps(a.int(0)?.into(), a.int(1)?.into(), a.int(2)?.into())?.map(Int)))),
    ("seq", 1..=3, seq),
];

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    list(items.into_iter().cloned())
}

fn index(within: Value, at: &Value) -> Outcome {
    within.index(at).map_err(|error| match error {
        gotmpl::TemplateError::IndexOutOfRange { .. } => "the position is out of range".into(),
        _ => format!("cannot index {} with {}", within.type_name(), at.type_name()).into(),
    })
}

/// Counts each comparison against the budget, as its callers make a quadratic number of them.
fn contains(items: &[Value], wanted: &Value) -> Outcome<bool> {
    for item in items {
        budget::spend_on(wanted)?;
        if item == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slice(args: Args) -> Outcome {
    let items = args.list(0)?;
    if items.is_empty() {
        return Ok(Nil);
    }
    let bound = |at, absent| if at < args.0.len() { args.count(at) } else { Ok(absent) };
    Ok(copy(items.get(bound(1, 0)?..bound(2, items.len())?).ok_or("the positions are out of range")?))
}

/// The numbers from `start` up or down to just before `stop`. Wide integers keep the sums from overflowing.
fn steps(start: i128, stop: i128, step: i128) -> Outcome<impl Iterator<Item = i64>> {
    let leads_there = step != 0 && (stop - start).signum() == step.signum();
    let count = if leads_there { (stop - start - step.signum()) / step + 1 } else { 0 };
    budget::spend_each(usize::try_from(count).unwrap_or(usize::MAX), budget::ITEM)?;
    Ok((0..count).map(move |turn| (start + turn * step) as i64))
}

fn seq(args: Args) -> Outcome {
    let given = args.0.len();
    let start = i128::from(if given == 1 { 1 } else { args.int(0)? });
    let end = i128::from(args.int(given - 1)?);
    let direction = if end < start { -1 } else { 1 };
    let step = if given == 3 { args.int(1)?.into() } else { direction };
    Ok(steps(start, end + direction, step)?.map(|number| number.to_string()).collect::<Vec<_>>().join(" ").into())
}

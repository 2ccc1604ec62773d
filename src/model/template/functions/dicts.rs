//! Functions on dicts.

use std::collections::BTreeSet;
use std::sync::Arc;

use gotmpl::Value::{self, Bool};

use super::args::{Args, Function, MANY, Outcome};
use crate::template::data::{self, Dict, dict, list};

pub const FUNCTIONS: &[Function] = &[
    ("dict", 0..=MANY, |a| {
        Ok(dict(a.0.chunks(2).map(|pair| (data::text(&pair[0]), pair.get(1).cloned().unwrap_or_else(|| "".into())))))
    }),
    ("get", 2..=2, |a| Ok(a.dict(0)?.get(a.str(1)?).cloned().unwrap_or_else(|| "".into()))),
    ("hasKey", 2..=2, |a| Ok(Bool(a.dict(0)?.contains_key(a.str(1)?)))),
    ("dig", 3..=MANY, dig),
    ("keys", 0..=MANY, |a| Ok(list(dicts(a, 0)?.into_iter().flat_map(Dict::keys).cloned()))),
    ("values", 1..=1, |a| Ok(list(a.dict(0)?.values().cloned()))),
    ("pluck", 1..=MANY, |a| {
        let key = a.str(0)?;
        Ok(list(dicts(a, 1)?.into_iter().filter_map(|dict| dict.get(key)).cloned()))
    }),
    ("pick", 1..=MANY, |a| filter(a, true)),
    ("omit", 1..=MANY, |a| filter(a, false)),
    ("unset", 2..=2, |a| filter(a, false)),
    ("set", 3..=3, |a| Ok(dict(a.dict(0)?.clone().into_iter().chain([(a.str(1)?.into(), a.any(2).clone())])))),
    ("merge mustMerge", 1..=MANY, |a| merge_all(a, false)),
    ("mergeOverwrite mustMergeOverwrite", 1..=MANY, |a| merge_all(a, true)),
    ("deepCopy mustDeepCopy", 1..=1, |a| Ok(a.any(0).clone())),
];

fn dicts(args: Args<'_>, from: usize) -> Outcome<Vec<&Dict>> {
    (from..args.0.len()).map(|at| args.dict(at)).collect()
}

/// The arguments are the keys, the default, and the dict.
fn dig(args: Args) -> Outcome {
    let keys = args.0.len() - 2;
    let mut found = args.any(keys + 1);
    for at in 0..keys {
        let Value::Map(within) = found else {
            return Err(format!("key {} is looked up in what is no dict", at + 1).into());
        };
        let Some(next) = within.get(args.str(at)?) else { return Ok(args.any(keys).clone()) };
        found = next;
    }
    Ok(found.clone())
}

fn filter(args: Args, keep_named: bool) -> Outcome {
    let named = (1..args.0.len()).map(|at| args.str(at)).collect::<Outcome<BTreeSet<_>>>()?;
    Ok(dict(args.dict(0)?.clone().into_iter().filter(|(key, _)| named.contains(&**key) == keep_named)))
}

fn merge_all(args: Args, overwrite: bool) -> Outcome {
    let mut merged = args.dict(0)?.clone();
    for source in dicts(args, 1)? {
        merge(&mut merged, source, overwrite);
    }
    Ok(merged.into())
}

/// Even without `overwrite`, an empty value such as `false` is replaced.
fn merge(into: &mut Dict, source: &Dict, overwrite: bool) {
    for (key, value) in source {
        match (into.get_mut(key), value) {
            (Some(Value::Map(ours)), Value::Map(theirs)) => merge(Arc::make_mut(ours), theirs, overwrite),
            (Some(ours), _) if !overwrite && ours.is_truthy() => {}
            (_, Value::Nil) if !overwrite => {}
            _ => _ = into.insert(key.clone(), value.clone()),
        }
    }
}

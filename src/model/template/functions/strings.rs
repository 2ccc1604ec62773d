//! Functions that cut, join and search strings.

use gotmpl::Value::{self, Bool};

use super::args::{Args, Function, Outcome};
use crate::template::{budget, data};

pub const FUNCTIONS: &[Function] = &[
    ("contains", 2..=2, |a| Ok(Bool(a.str(1)?.contains(a.str(0)?)))),
    ("hasPrefix", 2..=2, |a| Ok(Bool(a.str(1)?.starts_with(a.str(0)?)))),
    ("hasSuffix", 2..=2, |a| Ok(Bool(a.str(1)?.ends_with(a.str(0)?)))),
    ("trim", 1..=1, |a| Ok(a.str(0)?.trim().into())),
    ("trimAll trimall", 2..=2, |a| {
        let unwanted: std::collections::BTreeSet<char> = a.str(0)?.chars().collect();
        Ok(a.str(1)?.trim_matches(|c| unwanted.contains(&c)).into())
    }),
    ("trimPrefix", 2..=2, |a| Ok(a.str(1)?.strip_prefix(a.str(0)?).unwrap_or(a.str(1)?).into())),
    ("trimSuffix", 2..=2, |a| Ok(a.str(1)?.strip_suffix(a.str(0)?).unwrap_or(a.str(1)?).into())),
    ("nospace", 1..=1, |a| Ok(a.str(0)?.replace(char::is_whitespace, "").into())),
    ("trunc", 2..=2, trunc),
    ("abbrev", 2..=2, |a| match (usize::try_from(a.int(0)?), a.str(1)?) {
        (Ok(width @ 4..), text) if text.len() > width => Ok((bytes(text, 0, width - 3)? + "...").into()),
        (_, text) => Ok(text.into()),
    }),
    ("substr", 3..=3, |a| {
        let text = a.str(2)?;
        let end = usize::try_from(a.int(1)?).map_or(text.len(), |end| end.min(text.len()));
        Ok(bytes(text, usize::try_from(a.int(0)?).unwrap_or(0), end)?.into())
    }),
    ("repeat", 2..=2, |a| {
        budget::spend_each(a.count(0)?, a.str(1)?.len())?;
        Ok(a.str(1)?.repeat(a.count(0)?).into())
    }),
    ("replace", 3..=3, |a| Ok(replace(a.str(2)?, a.str(0)?, a.str(1)?)?.into())),
    ("indent", 2..=2, |a| Ok(indent(a)?.into())),
    ("nindent", 2..=2, |a| Ok(format!("\n{}", indent(a)?).into())),
    ("plural", 3..=3, |a| Ok(a.str(usize::from(a.int(2)? != 1))?.into())),
    ("splitList", 2..=2, |a| Ok(data::list(split(a.str(1)?, a.str(0)?, usize::MAX)?))),
    ("split", 2..=2, |a| Ok(numbered(split(a.str(1)?, a.str(0)?, usize::MAX)?))),
    ("splitn", 3..=3, |a| Ok(numbered(split(a.str(2)?, a.str(0)?, a.int(1)?.try_into().unwrap_or(usize::MAX))?))),
    ("join", 2..=2, |a| {
        let parts = texts(a.any(1));
        budget::spend_each(parts.len(), a.str(0)?.len())?;
        Ok(parts.join(a.str(0)?).into())
    }),
    ("toStrings", 1..=1, |a| Ok(data::list(texts(a.any(0))))),
    ("sortAlpha", 1..=1, |a| {
        let mut parts = texts(a.any(0));
        parts.sort();
        Ok(data::list(parts))
    }),
    ("base", 1..=1, |a| match a.str(0)? {
        "" => Ok(".".into()),
        path => Ok(path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("/").into()),
    }),
    ("dir", 1..=1, |a| Ok(clean(a.str(0)?.trim_end_matches(|c| c != '/')).into())),
    ("clean", 1..=1, |a| Ok(clean(a.str(0)?).into())),
    ("ext", 1..=1, |a| {
        let path = a.str(0)?;
        Ok(path.rfind('.').map(|dot| &path[dot..]).filter(|ext| !ext.contains('/')).unwrap_or_default().into())
    }),
];

/// Positions count bytes, as in Go. A character that they would split is left out.
fn bytes(text: &str, start: usize, end: usize) -> Outcome<String> {
    if start > end {
        return Err("the start lies past the end".into());
    }
    Ok(text.get(text.ceil_char_boundary(start)..text.floor_char_boundary(end)).unwrap_or_default().into())
}

fn trunc(args: Args) -> Outcome {
    let count = args.int(0)?;
    let text = args.str(1)?;
    let kept = usize::try_from(count.unsigned_abs()).map_or(text.len(), |kept| kept.min(text.len()));
    let start = if count < 0 { text.len() - kept } else { 0 };
    Ok(bytes(text, start, start + kept)?.into())
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    budget::spend_each(text.matches(old).count(), new.len())?;
    Ok(text.replace(old, new))
}

fn indent(args: Args) -> Outcome<String> {
    budget::spend(args.count(0)?)?;
    let margin = " ".repeat(args.count(0)?);
    Ok(margin.clone() + &replace(args.str(1)?, "\n", &format!("\n{margin}"))?)
}

/// An empty separator splits into characters.
fn split<'a>(text: &'a str, separator: &str, most: usize) -> Outcome<Vec<&'a str>> {
    budget::spend_each(text.matches(separator).count().min(most), budget::ITEM)?;
    if separator.is_empty() {
        return Ok(text.splitn(most.saturating_add(1), "").filter(|part| most > 0 && !part.is_empty()).collect());
    }
    Ok(text.splitn(most, separator).collect())
}

fn numbered(parts: Vec<&str>) -> Value {
    data::dict(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into())))
}

/// The items of a list that are not nil. Any other value counts as a list of itself.
fn texts(value: &Value) -> Vec<String> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| !matches!(item, Value::Nil)).map(data::text).collect()
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            parts.push(part);
        }
    }
    if parts.is_empty() && root.is_empty() { ".".into() } else { format!("{root}{}", parts.join("/")) }
}

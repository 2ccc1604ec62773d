//! Functions on regular expressions.

use gotmpl::Value::Bool;
use regex::{Captures, Regex, RegexBuilder};

use super::args::{Args, Function, Outcome};
use crate::template::budget;
use crate::template::data::list;

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch mustRegexMatch", 2..=2, |a| Ok(Bool(pattern(a)?.is_match(a.str(1)?)))),
    ("regexFind mustRegexFind", 2..=2, |a| Ok(pattern(a)?.find(a.str(1)?).map_or("", |found| found.as_str()).into())),
    ("regexFindAll mustRegexFindAll", 3..=3, |a| {
        Ok(list(matches(a, limit(a)?)?.iter().map(|found| found.get_match().as_str())))
    }),
    ("regexReplaceAll mustRegexReplaceAll", 3..=3, |a| replace(a, a.str(2)?)),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |a| replace(a, &a.str(2)?.replace('$', "$$"))),
    ("regexSplit mustRegexSplit", 3..=3, split),
    ("regexQuoteMeta", 1..=1, |a| {
        let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(a.str(0)?.chars().flat_map(escaped).collect::<String>().into())
    }),
];

/// The memory of one compiled pattern.
const COMPILED_BYTES: usize = 1 << 20;
/// What compiling one counts for.
const COMPILE_WORK: usize = 16 << 10;

/// The pattern in the first argument. Counts one search of the second against the budget.
fn pattern(args: Args) -> Outcome<Regex> {
    budget::spend(COMPILE_WORK)?;
    budget::spend_each(args.str(0)?.len(), budget::ITEM + args.str(1)?.len())?;
    let built = RegexBuilder::new(&from_go(args.str(0)?)).size_limit(COMPILED_BYTES).build();
    built.map_err(|_| "the regular expression is not valid, or is too large".into())
}

/// Translates a pattern of Go's. There, `\d`, `\w`, `\s` and `\b` match only ASCII, and sets neither nest nor have
/// operators.
fn from_go(pattern: &str) -> String {
    let mut result = String::new();
    let mut in_set = false;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if in_set && rest.starts_with("[:") => rest.find(']').map_or(rest.len(), |end| end + 1),
            '[' if !in_set => {
                ["[^]", "[]"].iter().find(|start| rest.starts_with(**start)).map_or(1, |start| start.len())
            }
            _ => first.len_utf8(),
        };
        let token = &rest[..length];
        rest = &rest[length..];
        result += match token {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\s" => r"[\t\n\f\r ]",
            r"\S" => r"[^\t\n\f\r ]",
            r"\b" => r"(?-u:\b)",
            r"\<" | r"\>" => &token[1..],
            "[" if in_set => r"\[",
            "&" if in_set => r"\&",
            "~" if in_set => r"\~",
            _ => token,
        };
        in_set = (in_set || first == '[') && token != "]";
    }
    result
}

/// A negative count means all.
fn limit(args: Args) -> Outcome<usize> {
    Ok(args.int(2)?.try_into().unwrap_or(usize::MAX))
}

/// Each match may have cost a search to the end of the text, though that is rare enough to count for little.
fn matches(args: Args<'_>, limit: usize) -> Outcome<Vec<Captures<'_>>> {
    let pattern = pattern(args)?;
    let text = args.str(1)?;
    let work = pattern.captures_len() * budget::ITEM + text.len() / 16;
    pattern.captures_iter(text).take(limit).map(|found| budget::spend(work).map(|()| found)).collect()
}

fn replace(args: Args, replacement: &str) -> Outcome {
    let text = args.str(1)?;
    let references = replacement.matches('$').count();
    let mut result = String::new();
    let mut done = 0;
    for found in matches(args, usize::MAX)? {
        let whole = found.get_match();
        budget::spend(replacement.len())?;
        budget::spend_each(references, whole.len())?;
        result += &text[done..whole.start()];
        found.expand(replacement, &mut result);
        done = whole.end();
    }
    Ok((result + &text[done..]).into())
}

/// An empty match at either end of the text splits nothing off.
fn split(args: Args) -> Outcome {
    let text = args.str(1)?;
    let limit = limit(args)?;
    let found = matches(args, limit)?;
    let cuts = found.iter().map(Captures::get_match).filter(|cut| cut.end() > 0 && cut.start() < text.len());
    let mut parts = Vec::new();
    let mut done = 0;
    for cut in cuts.take(limit.saturating_sub(1)) {
        parts.push(&text[done..cut.start()]);
        done = cut.end();
    }
    if limit > 0 {
        parts.push(&text[done..]);
    }
    Ok(list(parts))
}

//! Functions that print any value as a string.

use gotmpl::Value;

use super::args::{Args, Function, MANY, Outcome};
use crate::template::{budget, data};

pub const FUNCTIONS: &[Function] = &[
    ("toString", 1..=1, |a| Ok(a.text(0).into())),
    ("print", 0..=MANY, |a| Ok(print(a).into())),
    ("println", 0..=MANY, |a| Ok((a.0.iter().map(data::text).collect::<Vec<_>>().join(" ") + "\n").into())),
    ("printf", 1..=MANY, printf),
    ("cat", 0..=MANY, |a| Ok(spaced(a, |text| text))),
    ("quote", 0..=MANY, |a| Ok(spaced(a, |text| quote(&text)))),
    ("squote", 0..=MANY, |a| Ok(spaced(a, |text| format!("'{text}'")))),
    ("html", 0..=MANY, |a| Ok(gotmpl::html_escape(&print(a)).into())),
    ("js", 0..=MANY, |a| Ok(gotmpl::js_escape(&print(a)).into())),
    ("urlquery", 0..=MANY, |a| Ok(gotmpl::url_encode(&print(a)).into())),
];

/// A space goes between two neighbours only if neither is a string.
fn print(args: Args) -> String {
    let runs = args.0.chunk_by(|left, right| left.as_str().is_none() && right.as_str().is_none());
    runs.map(|run| run.iter().map(data::text).collect::<Vec<_>>().join(" ")).collect()
}

fn spaced(args: Args, wrap: fn(String) -> String) -> Value {
    let present = args.0.iter().filter(|value| !matches!(value, Value::Nil));
    present.map(data::text).map(wrap).collect::<Vec<_>>().join(" ").into()
}

/// A Go string literal, which YAML reads back unchanged.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\x07'..='\r' => quoted.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            _ if c.is_ascii_control() => quoted += &format!("\\x{:02x}", u32::from(c)),
            _ if is_invisible(c) => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Counts the widest result that the format allows against the budget, and then has the engine's own `printf` make it.
fn printf(args: Args) -> Outcome {
    /// The engine cuts a width or precision down to this.
    const WIDEST: usize = u16::MAX as usize;
    let mut values = args.0.to_vec();
    let mut rest = args.str(0)?;
    let mut next = 1;
    while let Some((_, after)) = rest.split_once('%') {
        let tail = after.trim_start_matches(|c: char| c.is_ascii_digit() || "+-# .*[]".contains(c));
        let flags = &after[..after.len() - tail.len()];
        let mut tail = tail.chars();
        let verb = tail.next();
        rest = tail.as_str();
        let widths = flags.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        budget::spend(widths.map(|digits| digits.parse().unwrap_or(WIDEST).min(WIDEST)).sum())?;
        budget::spend_each(flags.matches('*').count(), WIDEST)?;
        if flags.contains('[') {
            args.from(1).iter().try_for_each(budget::spend_on)?;
        } else if verb != Some('%') {
            next += flags.matches('*').count();
            // A template written for Fleet prints a cluster's numbers as floats.
            if let (Some('e' | 'f' | 'g'), Some(Value::Int(number))) = (verb, args.0.get(next)) {
                values[next] = Value::Float(*number as f64);
            }
            next += 1;
        }
    }
    let operands: String = (0..values.len()).map(|index| format!(" (index . {index})")).collect();
    let printed = gotmpl::execute(&format!("{{{{printf{operands}}}}}"), &values.into());
    printed.map(Value::from).map_err(|_| "the format is not valid".into())
}

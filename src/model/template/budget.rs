//! Bounds the work that the templates of one cluster may do.
//!
//! The function table is shared and the engine hands functions no state, so the count is kept per thread.

use std::cell::Cell;

use crate::diagnostic::Diagnostic;
use gotmpl::Value;

/// Roughly, the bytes that may be read and made.
const WORK: usize = 16 << 20;
/// What one item of a list or map, or one operand, counts for.
pub const ITEM: usize = 16;
/// The nesting of lists and maps. Printing and dropping them is recursive.
const DEPTH: usize = 200;

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Starts a new budget on this thread.
pub fn refill() {
    LEFT.set(WORK);
}

/// Call this before making anything that can be much larger than what it is made from.
pub fn spend(work: usize) -> Result<(), Diagnostic> {
    let left = LEFT.replace(LEFT.get().saturating_sub(work));
    if left <= work {
        let mib = WORK >> 20;
        return Err(format!(
            "the templates handle more than the limit of {mib} MiB of data; use smaller counts and loops"
        )
        .into());
    }
    Ok(())
}

/// Whether the last templates on this thread have used it up.
pub fn is_past_budget() -> bool {
    LEFT.get() == 0
}

pub fn spend_each(count: usize, work: usize) -> Result<(), Diagnostic> {
    spend(count.saturating_mul(work))
}

/// Counts all of `value`. A part that is shared counts each time, as it would be printed each time.
pub fn spend_on(value: &Value) -> Result<(), Diagnostic> {
    spend_below(value, 0)
}

fn spend_below(value: &Value, depth: usize) -> Result<(), Diagnostic> {
    if depth > DEPTH {
        return Err(format!("a value is nested deeper than the limit of {DEPTH}").into());
    }
    spend(ITEM + value.as_str().map_or(0, str::len))?;
    match value {
        Value::List(items) => items.iter().try_for_each(|item| spend_below(item, depth + 1)),
        Value::Map(map) => map.iter().try_for_each(|(key, item)| spend(key.len()).and(spend_below(item, depth + 1))),
        _ => Ok(()),
    }
}

/// Counts a result, which YAML aliases can make larger than its text.
pub fn spend_on_result(result: serde_json::Value) -> Result<serde_json::Value, Diagnostic> {
    spend_on(&super::data::from_json(&result))?;
    Ok(result)
}

//! Gives a scalar the type that kubectl gives it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::diagnostic::Diagnostic;

/// The value of a scalar. `plain` means without quotes. `tag` is the name of its `!!` tag, or empty for another tag.
pub fn resolve(text: &str, plain: bool, tag: Option<&str>) -> Result<Value, Diagnostic> {
    let tag = match tag {
        None if plain => return untagged(text),
        None => return Ok(text.into()),
        Some(tag) => tag,
    };
    let fits: fn(&Value) -> bool = match tag {
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], ""));
            return Ok(String::from_utf8_lossy(&bytes.map_err(|_| "a !!binary value must be base64")?).into());
        }
        _ => return Ok(text.into()),
    };
    let value = untagged(text)?;
    if !fits(&value) {
        return Err(Diagnostic::new(format!("the value does not fit its tag !!{tag}; drop the tag")));
    }
    Ok(value)
}

fn untagged(text: &str) -> Result<Value, Diagnostic> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if is_not_finite(text) => {
            return Err(Diagnostic::new(format!("Kubernetes cannot hold the number {text}; put it in quotes")));
        }
        // After a leading dot, an underscore must stand between two digits.
        _ if text.starts_with('.') && has_loose_underscore(text) => text.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    })
}

fn has_loose_underscore(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').any(|(at, _)| !text[..at].ends_with(is_digit) || !text[at + 1..].starts_with(is_digit))
}

fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(magnitude).map(Value::from) } else { Some(magnitude.into()) }
}

fn float(text: &str) -> Option<Value> {
    // Rust also parses words such as "+infinity", which are strings here.
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(number)
}

/// A whole float becomes an integer, as `1e3` would otherwise be sent as `1000.0` to an integer field.
pub fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 { (float as i64).into() } else { float.into() }
}

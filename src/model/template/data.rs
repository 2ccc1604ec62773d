//! Converts the values within a template to and from text and JSON, as Go does.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use gotmpl::Value;
use serde_json::Value as Json;

pub type Dict = BTreeMap<Arc<str>, Value>;

pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

pub fn dict<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<Dict>().into()
}

/// Integers stay integers, where Fleet makes floats of them and prints 21600000 as `2.16e+07`.
pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or_else(|| number.as_u64().map(Value::Uint))
            .unwrap_or_else(|| Value::Float(number.as_f64().unwrap_or_default())),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => list(items.iter().map(from_json)),
        Json::Object(map) => from_json_map(map),
    }
}

pub fn from_json_map(map: &serde_json::Map<String, Json>) -> Value {
    dict(map.iter().map(|(key, item)| (key.as_str(), from_json(item))))
}

pub fn to_json(value: &Value) -> Result<Json, Diagnostic> {
    Ok(match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) if !number.is_finite() => {
            return Err("JSON cannot hold a number that is not finite".into());
        }
        Value::Float(number) => whole(*number).map_or_else(|| (*number).into(), Json::from),
        Value::String(text) => (**text).into(),
        Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        Value::Map(map) => {
            map.iter().map(|(key, item)| Ok((key.to_string(), to_json(item)?))).collect::<Result<_, Diagnostic>>()?
        }
        _ => Json::Null,
    })
}

/// The integer that a float equals, if there is one.
pub fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}

/// What the verb `%v` prints.
pub fn text(value: &Value) -> String {
    match value {
        Value::Float(number) => float_text(*number),
        Value::List(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(" ")),
        Value::Map(map) => {
            let entries: Vec<_> = map.iter().map(|(key, item)| format!("{key}:{}", text(item))).collect();
            format!("map[{}]", entries.join(" "))
        }
        other => other.to_string(),
    }
}

fn float_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
        _ => number.to_string(),
    }
}

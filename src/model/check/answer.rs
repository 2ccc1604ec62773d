//! Decides what a server's answer to a check means.
//!
//! Only a measurement of the revision can pass or fail. Whatever else goes wrong makes the gate wait.

use serde_json::{Value, json};
use tidegate_api::{Check, CheckOutcome};

use crate::base::limits;
use crate::base::object::{items, text};
use crate::expression::Expression;

pub const MAX_BODY_BYTES: usize = 1 << 20;
const MESSAGE_BYTES: usize = 300;
/// These come from a gateway or a login in front of the server, and say nothing of the revision.
const NOT_THE_SERVERS: [u16; 7] = [401, 403, 408, 429, 502, 503, 504];

pub struct Answer {
    pub code: u16,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub outcome: CheckOutcome,
    pub message: String,
}

impl Measurement {
    pub fn error(message: impl std::fmt::Display) -> Self {
        Self::new(CheckOutcome::Error, message)
    }

    fn new(outcome: CheckOutcome, message: impl std::fmt::Display) -> Self {
        Self { outcome, message: limits::cut(&message.to_string(), MESSAGE_BYTES) }
    }
}

pub fn judge(check: &Check, answer: &Answer) -> Measurement {
    let source = &check.success_condition;
    let condition = match (!source.trim().is_empty()).then(|| Expression::compile(source)).transpose() {
        Ok(condition) => condition,
        Err(error) => return Measurement::error(error.prefixed("successCondition")),
    };
    match condition {
        Some(condition) if check.prometheus.is_some() => of_query(&condition, answer),
        condition => of_call(condition.as_ref(), answer),
    }
}

fn of_query(condition: &Expression, Answer { code, body }: &Answer) -> Measurement {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    if *code != 200 || body["status"] != "success" {
        let cause = Some(text(&body, "/error")).filter(|it| !it.is_empty()).unwrap_or("that is no answer to a query");
        return Measurement::error(format!("the server answered {code}: {cause}"));
    }
    let data = &body["data"];
    let series: Vec<(&Value, &Value)> = match text(data, "/resultType") {
        "scalar" => vec![(&Value::Null, &data["result"][1])],
        "vector" => items(data, "/result").iter().map(|one| (&one["metric"], &one["value"][1])).collect(),
        other => return Measurement::error(format!("the query gives a {other}; it must give a vector or a scalar")),
    };
    let count = series.len();
    let measured = series.into_iter().map(|(labels, value)| of_series(condition, labels, value));
    match measured.min_by_key(|measurement| measurement.outcome) {
        None => Measurement::new(CheckOutcome::NoData, "the query gives no series"),
        Some(worst) if count > 1 => Measurement::new(worst.outcome, format!("of {count} series, {}", worst.message)),
        Some(only) => only,
    }
}

fn of_series(condition: &Expression, labels: &Value, value: &Value) -> Measurement {
    let written = value.as_str().unwrap_or("no number");
    let of = labels.as_object().filter(|labels| !labels.is_empty()).map(|_| format!(" for {labels}"));
    let message = format!("the value is {written}{}", of.unwrap_or_default());
    let Some(number) = written.parse::<f64>().ok().filter(|number| !number.is_nan()) else {
        return Measurement::new(CheckOutcome::NoData, message);
    };
    // JSON has no infinity.
    evaluate(condition, &json!({"result": number.clamp(f64::MIN, f64::MAX)}), message)
}

/// The body is never quoted, as whoever may read the status may have no right to it.
fn of_call(condition: Option<&Expression>, Answer { code, body }: &Answer) -> Measurement {
    let message = format!("the server answered {code}");
    let judges_code = condition.is_some_and(|it| it.variables().iter().any(|name| name == "statusCode"));
    if !judges_code && !(200..300).contains(code) {
        let is_failure = *code >= 400 && !NOT_THE_SERVERS.contains(code);
        return Measurement::new(if is_failure { CheckOutcome::Failed } else { CheckOutcome::Error }, message);
    }
    let Some(condition) = condition else { return Measurement::new(CheckOutcome::Passed, message) };
    let result = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
    evaluate(condition, &json!({"result": result, "statusCode": code}), message)
}

fn evaluate(condition: &Expression, variables: &Value, message: String) -> Measurement {
    match condition.holds(variables) {
        Ok(true) => Measurement::new(CheckOutcome::Passed, message),
        Ok(false) => Measurement::new(CheckOutcome::Failed, format!("{message}, and successCondition is false")),
        Err(error) => Measurement::error(format!("{message}, and successCondition cannot be evaluated: {error}")),
    }
}

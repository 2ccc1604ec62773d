//! The `checks` of a gate: which are valid, what each asks for one cluster, and what an answer means.

mod answer;
pub mod run;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use answer::{Answer, MAX_BODY_BYTES, Measurement, judge};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use tidegate_api::{Check, CheckServer};

use crate::base::syntax;
use crate::diagnostic::{Diagnostic, Mistake};
use crate::expression::Expression;
use crate::template::{self, Context};

/// How long a server may take for one answer.
pub const TIMEOUT: Duration = Duration::from_secs(10);
pub const MAX_CHECKS: usize = 10;
const MAX_QUERY_BYTES: usize = 4000;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// All but the characters that mean nothing in a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const NOT_IN_URLS: &AsciiSet = &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'#');

pub fn validate(all: &[Check]) -> Result<(), Mistake> {
    for (index, check) in all.iter().enumerate() {
        if index == MAX_CHECKS {
            return Err(Mistake::new(index, "name", format!("a gate may have at most {MAX_CHECKS} checks")));
        }
        if all[..index].iter().any(|other| other.name == check.name) {
            return Err(Mistake::new(index, "name", format!("two checks are called {:?}; rename one", check.name)));
        }
        validate_one(check).map_err(|(field, error)| Mistake::new(index, field, error))?;
    }
    Ok(())
}

fn validate_one(check: &Check) -> Result<(), (&'static str, Diagnostic)> {
    let fail = |field, message: &str| Err((field, message.into()));
    if check.name.trim().is_empty() || check.name.len() > 63 {
        return fail("name", "give the check a name of at most 63 characters");
    }
    for (field, text) in [("interval", &check.interval), ("initialDelay", &check.initial_delay)] {
        if !text.is_empty() {
            syntax::duration(text).map_err(|error| (field, error))?;
        }
    }
    let (field, query_field, variables) = match (&check.prometheus, &check.http) {
        (Some(prometheus), None) if prometheus.query.trim().is_empty() => return fail("prometheus", "give a query"),
        (Some(_), None) if check.success_condition.trim().is_empty() => {
            return fail("successCondition", "it is missing; say which values pass, as in result < 0.01");
        }
        (Some(_), None) => ("prometheus", "prometheus.query", &["result"][..]),
        (None, Some(http)) if !http.path.is_empty() && !http.path.starts_with('/') => {
            return fail("http.path", "it must start with a slash; the address belongs in the Secret");
        }
        (None, Some(http)) if leads_up(&http.path) => return fail("http.path", "it may not have .. in it"),
        (None, Some(_)) => ("http", "http.path", &["result", "statusCode"][..]),
        _ => return fail("name", "give the check either prometheus or http"),
    };
    check.server().map_or(Ok(()), validate_server).map_err(|error| (field, error))?;
    if check.query().len() > MAX_QUERY_BYTES {
        return fail(query_field, &format!("it is longer than the limit of {MAX_QUERY_BYTES} bytes"));
    }
    template::check(&check.query().into(), "the template").map_err(|error| (query_field, error))?;
    validate_condition(check, variables).map_err(|error| ("successCondition", error))
}

/// Some servers decode a path before they resolve it, or drop what follows a semicolon.
fn leads_up(path: &str) -> bool {
    percent_decode_str(path).decode_utf8_lossy().split(['/', '\\', '?', ';']).any(|segment| segment == "..")
}

fn validate_server(CheckServer { secret_name, service }: &CheckServer) -> Result<(), Diagnostic> {
    match (secret_name.is_empty(), service.is_empty()) {
        (true, false) => Service::parse(service).map(drop),
        (false, true) if secret_name.contains(['/', ':']) => {
            Err("secretName must be the name of a Secret; the address goes into its key `address`".into())
        }
        (false, true) => Ok(()),
        _ => Err("give either secretName, for the hub to ask, or service, for the agent to".into()),
    }
}

fn validate_condition(check: &Check, variables: &[&str]) -> Result<(), Diagnostic> {
    if check.success_condition.trim().is_empty() {
        return Ok(());
    }
    let condition = Expression::compile(&check.success_condition)?;
    let used = condition.variables();
    if let Some(unknown) = used.iter().find(|name| !variables.contains(&name.as_str())) {
        return Err(format!("there is no variable {unknown}; use {}", variables.join(" or ")).into());
    }
    if used.is_empty() {
        return Err(format!("it must depend on {}", variables.join(" or ")).into());
    }
    // A series' value is always a number, so a mistake of types shows with any.
    if check.prometheus.is_some() {
        let advice = "result is the value of one series, as in result < 0.01";
        if condition.has_macro() {
            return Err(format!("it cannot loop; {advice}").into());
        }
        condition.holds(&serde_json::json!({"result": 0.5})).map_err(|error| format!("{error}; {advice}"))?;
    }
    Ok(())
}

pub fn interval(check: &Check) -> Duration {
    syntax::duration(&check.interval).ok().filter(|it| !it.is_zero()).unwrap_or(DEFAULT_INTERVAL).max(SHORTEST_INTERVAL)
}

pub fn initial_delay(check: &Check) -> Duration {
    syntax::duration(&check.initial_delay).unwrap_or_default()
}

/// Whether `new` asks all that `old` does, and tolerates no more failures.
pub fn is_as_strict(new: &Check, old: &Check) -> bool {
    (&new.prometheus, &new.http, &new.success_condition) == (&old.prometheus, &old.http, &old.success_condition)
        && new.failure_limit <= old.failure_limit
        && interval(new) <= interval(old)
        // A later start misses failures, and an earlier one may measure the revision before.
        && initial_delay(new) == initial_delay(old)
}

/// A Service of the member.
#[derive(Debug, PartialEq)]
pub struct Service<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The number or the name of one of its ports.
    pub port: &'a str,
}

impl<'a> Service<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Diagnostic> {
        let parts = text.split_once('/').and_then(|(namespace, rest)| Some((namespace, rest.split_once(':')?)));
        let service = parts.map(|(namespace, (name, port))| Self { namespace, name, port });
        let is_valid = |it: &Self| [it.namespace, it.name, it.port].iter().all(|part| syntax::dns_label(part).is_ok());
        let advice = "write it as namespace/name:port, such as monitoring/prometheus:9090";
        service.filter(is_valid).ok_or_else(|| format!("{text:?} does not name a Service; {advice}").into())
    }
}

/// The check with its query or path as it is for one cluster. What the cluster's data puts there stays text.
pub fn for_cluster(check: &Check, cluster: &Context) -> Result<Check, Diagnostic> {
    let fill = |text: &str, escape: fn(&str) -> String| {
        let filled = template::value(&text.into(), "the template", &escaped(cluster, escape))?;
        Ok::<_, Diagnostic>(filled.as_str().map_or_else(|| filled.to_string(), String::from))
    };
    let mut check = check.clone();
    if let Some(prometheus) = &mut check.prometheus {
        prometheus.query = fill(&prometheus.query, in_promql_string)?;
    }
    if let Some(http) = &mut check.http {
        http.path = fill(&http.path, in_url)?;
    }
    validate(std::slice::from_ref(&check)).map_err(|mistake| mistake.in_list("checks"))?;
    Ok(check)
}

/// A hexadecimal escape is valid within both kinds of quotes.
fn in_promql_string(text: &str) -> String {
    let is_special = |it: char| matches!(it, '"' | '\'' | '`' | '\\' | '$') || it.is_ascii_control();
    text.chars().map(|it| if is_special(it) { format!("\\x{:02x}", u32::from(it)) } else { it.into() }).collect()
}

fn in_url(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn escaped(cluster: &Context, escape: fn(&str) -> String) -> Context {
    fn each_string(value: &mut Value, escape: fn(&str) -> String) {
        match value {
            Value::String(text) => *text = escape(text),
            Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, escape)),
            Value::Object(map) => map.values_mut().for_each(|item| each_string(item, escape)),
            _ => {}
        }
    }
    // Kubernetes allows no special character in a name or a label.
    let mut cluster = cluster.clone();
    cluster.annotations.values_mut().for_each(|text| *text = escape(text));
    cluster.values.values_mut().for_each(|value| each_string(value, escape));
    cluster
}

/// What follows the server's address in the GET request for a check that [`for_cluster`] has filled in.
pub fn path_and_query(check: &Check) -> String {
    match &check.prometheus {
        Some(prometheus) => format!("/api/v1/query?query={}", in_url(&prometheus.query)),
        None => utf8_percent_encode(check.query(), NOT_IN_URLS).to_string(),
    }
}

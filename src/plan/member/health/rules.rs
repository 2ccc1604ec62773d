//! Judges an object by rules in CEL: the bundle's own, or those for a known operator.

use std::sync::{LazyLock, OnceLock};

use serde_json::Value;
use tidegate_api::{HealthCheckExpr, ResourceKey};
use tidegate_model::Diagnostic;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::yaml;
use tidegate_model::expression::Expression;
use tidegate_model::health_rule::{self, HealthRule};

use super::problem::{Health, NOT_OBSERVED, Problem, is_observed};

/// Each rule is compiled when a cluster first has an object for it, as the parser takes memory.
static OPERATORS: LazyLock<(Vec<HealthCheckExpr>, Vec<OnceLock<HealthRule>>)> = LazyLock::new(|| {
    let document = yaml::read(include_bytes!("operators.yaml")).expect("a test reads the table").remove(0);
    let written: Vec<HealthCheckExpr> = serde_json::from_value(document.value).expect("a test reads the table");
    let compiled = written.iter().map(|_| OnceLock::new()).collect();
    (written, compiled)
});

/// A bundle's `healthCheckExprs`.
#[derive(Default)]
pub struct Rules {
    written: Vec<HealthCheckExpr>,
    compiled: Vec<HealthRule>,
}

impl Rules {
    pub fn new(written: &[HealthCheckExpr]) -> Result<Self, Diagnostic> {
        let compiled = written.iter().enumerate().map(|(index, rule)| HealthRule::compile(rule, index));
        let compiled = compiled.collect::<Result<_, _>>().map_err(|mistake| mistake.in_list("healthCheckExprs"))?;
        Ok(Self { written: written.to_vec(), compiled })
    }

    /// `None` if no rule is for the object.
    pub fn judge(&self, key: &ResourceKey, object: &Value) -> Option<Health> {
        let index = health_rule::find(&self.written, key)?;
        // Whoever writes this wants the kind left alone, even if its controller never catches up.
        let HealthCheckExpr { in_progress, failed, current, .. } = &self.written[index];
        if current.trim() == "true" && in_progress.is_empty() && failed.is_empty() {
            return Some(Ok(()));
        }
        let waits = || Err(Problem::in_progress(with_status("`current` is false", object)));
        let rule = &self.compiled[index];
        Some(
            evaluate(rule, object)
                .unwrap_or_else(|error| Some(Err(Problem::in_progress(error.message))))
                .unwrap_or_else(waits),
        )
    }
}

/// `None` if the conventions are to decide. A rule with no `current` leaves to them whatever it does not name.
pub fn of_operators(key: &ResourceKey, object: &Value) -> Option<Health> {
    let (written, compiled) = &*OPERATORS;
    let index = health_rule::find(written, key)?;
    let rule =
        compiled[index].get_or_init(|| HealthRule::compile(&written[index], index).expect("a test compiles each"));
    match evaluate(rule, object) {
        Ok(None) if rule.current.is_some() => Some(Err(Problem::in_progress(with_status("it is not ready", object)))),
        Ok(health) => health,
        // A later version of the operator may have changed its status.
        Err(_) => None,
    }
}

/// In Flux's order. `None` if no expression is true.
fn evaluate(rule: &HealthRule, object: &Value) -> Result<Option<Health>, Diagnostic> {
    // A CRD may give a new object the generation -1, which stays if no controller is to look at it.
    if is_observed(object, &object["status"]) == Some(false) && object["status"]["observedGeneration"] != -1 {
        return Ok(Some(Err(Problem::in_progress(NOT_OBSERVED))));
    }
    let holds = |field: &str, expression: &Option<Expression>| {
        let holds = expression.as_ref().map_or(Ok(false), |expression| expression.holds(object));
        holds.map_err(|error| error.prefixed(format!("`{field}` of its rule cannot be evaluated")))
    };
    Ok(if holds("inProgress", &rule.in_progress)? {
        Some(Err(Problem::in_progress(with_status("it is in progress", object))))
    } else if holds("failed", &rule.failed)? {
        Some(Err(Problem::failed(with_status("it has failed", object)).for_good()))
    } else {
        holds("current", &rule.current)?.then_some(Ok(()))
    })
}

/// Adds what the status says in its own words.
fn with_status(message: &str, object: &Value) -> String {
    let unmet = items(object, "/status/conditions").iter().filter(|it| it["type"] == "Ready" && it["status"] != "True");
    let fields = ["phase", "state", "currentState", "healthStatus", "ceph/health", "message", "reason"];
    let all = fields
        .into_iter()
        .map(|field| text(object, &format!("/status/{field}")))
        .chain(unmet.map(|ready| text(ready, "/message")));
    let said: Vec<&str> = all.filter(|text| !text.is_empty()).collect();
    if said.is_empty() { message.into() } else { format!("{message}: {}", said.join(", ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_rule_for_an_operator_compiles_and_copes_with_no_status() {
        for (index, written) in OPERATORS.0.iter().enumerate() {
            let rule = HealthRule::compile(written, index).unwrap();
            assert!(evaluate(&rule, &json!({"spec": {}})).is_ok(), "{written:?}");
        }
    }
}

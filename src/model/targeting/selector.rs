//! Checks a label selector as strictly as Kubernetes does, which a CRD's schema cannot.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use crate::base::syntax;
use crate::diagnostic::Diagnostic;

pub fn parse(selector: &LabelSelector) -> Result<Selector, Diagnostic> {
    for (key, value) in selector.match_labels.iter().flatten() {
        syntax::label(key, value)?;
    }
    for rule in selector.match_expressions.iter().flatten() {
        let key = &rule.key;
        let operator = rule.operator.as_str();
        let values = rule.values.as_deref().unwrap_or_default();
        syntax::label(key, "")?;
        values.iter().try_for_each(|value| syntax::label(key, value))?;
        match (operator, values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
            ("In" | "NotIn", true) => {
                return Err(Diagnostic::new(format!("{key} {operator} needs at least one value")));
            }
            ("Exists" | "DoesNotExist", false) => {
                return Err(Diagnostic::new(format!("{key} {operator} takes no values")));
            }
            _ => check_operator(operator)?,
        }
    }
    Selector::try_from(selector.clone()).map_err(|error| Diagnostic::new(error.to_string()))
}

pub fn check_operator(operator: &str) -> Result<(), Diagnostic> {
    match operator {
        "In" | "NotIn" | "Exists" | "DoesNotExist" => Ok(()),
        _ => Err(format!("{operator:?} is not an operator; use In, NotIn, Exists or DoesNotExist").into()),
    }
}

//! The entries of `healthCheckExprs`, checked and compiled.

use tidegate_api::{HealthCheckExpr, ResourceKey};

use crate::diagnostic::{Diagnostic, Mistake};
use crate::expression::Expression;

const USUAL_FIELDS: [&str; 3] = ["status", "spec", "metadata"];
/// What Kubernetes' own uses of CEL, and other tools, call the object.
const OBJECT_NAMES: [&str; 3] = ["self", "obj", "object"];

#[derive(Debug)]
pub struct HealthRule {
    pub in_progress: Option<Expression>,
    pub failed: Option<Expression>,
    pub current: Option<Expression>,
}

impl HealthRule {
    /// `index` is the entry's place, for the message.
    pub fn compile(written: &HealthCheckExpr, index: usize) -> Result<Self, Mistake> {
        let compile = |field: &str, source: &str| {
            let compiled = (!source.trim().is_empty()).then(|| expression(source)).transpose();
            compiled.map_err(|error| Mistake::new(index, field, error))
        };
        Ok(Self {
            in_progress: compile("inProgress", &written.in_progress)?,
            failed: compile("failed", &written.failed)?,
            current: compile("current", &written.current)?,
        })
    }
}

fn expression(source: &str) -> Result<Expression, Diagnostic> {
    let expression = Expression::compile(source)?;
    for name in expression.variables().iter().filter(|name| !USUAL_FIELDS.contains(&name.as_str())) {
        let is_near = |usual: &&&str| strsim::damerau_levenshtein(&name.to_lowercase(), usual) <= 1;
        if let Some(usual) = USUAL_FIELDS.iter().find(is_near) {
            return Err(format!("there is no variable {name}; did you mean {usual}?").into());
        }
        if OBJECT_NAMES.contains(&name.as_str()) {
            return Err(format!("there is no variable {name}; start with a top-level field, as in status.phase").into());
        }
        if name.starts_with(char::is_uppercase) {
            return Err(format!("there is no variable {name}; write text in quotes, and true in lower case").into());
        }
    }
    Ok(expression)
}

pub fn check(all: &[HealthCheckExpr]) -> Result<(), Mistake> {
    for (index, rule) in all.iter().enumerate() {
        if rule.api_version.is_empty() {
            return Err(Mistake::new(
                index,
                "apiVersion",
                "it is missing; give that of the objects, as example.com/v1",
            ));
        }
        if !rule.kind.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
            return Err(Mistake::new(index, "kind", "it is no kind; give one, as Database, or leave it out for all"));
        }
        if rule.current.trim().is_empty() {
            return Err(Mistake::new(index, "current", "it is missing; say when an object is healthy"));
        }
        if all[..index].iter().any(|other| is_for_same_kind(other, rule)) {
            return Err(Mistake::new(index, "kind", "an earlier entry is for the same objects; join the two"));
        }
        HealthRule::compile(rule, index)?;
    }
    Ok(())
}

fn is_for_same_kind(one: &HealthCheckExpr, other: &HealthCheckExpr) -> bool {
    one.group() == other.group() && one.kind.eq_ignore_ascii_case(&other.kind)
}

/// `own`, and each of `defaults` that none of those replaces.
pub fn with_defaults(own: &[HealthCheckExpr], defaults: &[HealthCheckExpr]) -> Vec<HealthCheckExpr> {
    let kept = defaults.iter().filter(|default| own.iter().all(|rule| !is_for_same_kind(rule, default)));
    own.iter().chain(kept).cloned().collect()
}

/// The index of the entry for an object: that for its kind, or else that for its whole group.
pub fn find(all: &[HealthCheckExpr], key: &ResourceKey) -> Option<usize> {
    let with_kind =
        |kind: &str| all.iter().position(|rule| rule.group() == key.group() && rule.kind.eq_ignore_ascii_case(kind));
    with_kind(&key.kind).or_else(|| with_kind(""))
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn a_mistake_names_its_entry_and_field() {
        for (entry, pointer, want) in [
            ("kind: A, current: 'true'", "/1/apiVersion", "missing"),
            ("apiVersion: a.io/v1, failed: 'true'", "/1/current", "missing"),
            ("apiVersion: a.io/v2, kind: First, current: 'true'", "/1/kind", "earlier entry"),
            ("apiVersion: a.io/v1, kind: first, current: 'true'", "/1/kind", "earlier entry"),
            ("apiVersion: a.io/v1, kind: 'A, B', current: 'true'", "/1/kind", "no kind"),
            ("apiVersion: a.io/v1, current: 'true', failed: 'a ='", "/1/failed", "not valid CEL"),
            ("apiVersion: a.io/v1, current: stauts.ok", "/1/current", "did you mean status"),
            ("apiVersion: a.io/v1, current: self.status.ok", "/1/current", "top-level field"),
            ("apiVersion: a.io/v1, current: status.phase == Up", "/1/current", "in quotes"),
        ] {
            let all: Vec<_> = parse(&format!("[{{apiVersion: a.io/v1, kind: First, current: data.ok}}, {{{entry}}}]"));
            let mistake = check(&all).unwrap_err();
            assert!(mistake.pointer == pointer && mistake.message.contains(want), "{entry}: {mistake:?}");
        }
    }

    #[test]
    fn a_rule_for_the_kind_wins_over_one_for_the_group_in_any_version() {
        let all: Vec<_> = parse("[{apiVersion: a.io/v1}, {apiVersion: a.io, kind: A}, {apiVersion: v1, kind: Pod}]");
        for (key, want) in [
            ("apiVersion: a.io/v2, kind: A", Some(1)),
            ("apiVersion: a.io/v2, kind: B", Some(0)),
            ("apiVersion: v1, kind: Pod", Some(2)),
            ("apiVersion: v1, kind: POD", Some(2)),
            ("apiVersion: b.io/v1, kind: A", None),
        ] {
            assert_eq!(find(&all, &parse(&format!("{{{key}}}"))), want, "{key}");
        }
    }
}

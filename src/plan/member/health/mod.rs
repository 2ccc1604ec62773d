//! Tells from an object's status whether it is healthy. The first of these that applies decides:
//!
//! 1. The bundle's `healthCheckExprs`, in `rules`.
//! 2. The rules for Kubernetes' own kinds, in `built_in`.
//! 3. The rules for some operators, in `operators.yaml`.
//! 4. The `conventions` of custom resources.

mod built_in;
mod conditions;
mod conventions;
mod fields;
mod kind;
mod problem;
mod rules;
mod words;

use std::collections::BTreeMap;

pub use built_in::{is_workload, pod_problem};
pub use kind::KindFacts;
use problem::{IGNORED, NOT_OBSERVED, is_met};
pub use problem::{Problem, Severity};
use rules::Rules;
use serde_json::{Value, json};
use tidegate_api::{HealthCheckExpr, IgnoreOptions, Options, ResourceKey};
use tidegate_model::Diagnostic;
use tidegate_model::base::object::{is_crd, is_job, is_task, is_volume, items, text};
use tidegate_model::manifest::kinds;

use super::desired::is_terminating;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Healthy,
    /// Nothing in its status speaks against it, and no rule or standard condition speaks for it.
    GuessedHealthy,
    Unhealthy(Problem),
}

impl Verdict {
    pub fn problem(&self) -> Option<&Problem> {
        if let Self::Unhealthy(problem) = self { Some(problem) } else { None }
    }

    /// Whether the object has failed for good.
    pub fn is_final(&self) -> bool {
        self.severity() == Some(Severity::FailedForGood)
    }

    /// Whether it has, or had when its controller last looked.
    pub fn was_final(&self) -> bool {
        self.is_final() || self.problem().is_some_and(|problem| problem.follows_failure)
    }

    fn severity(&self) -> Option<Severity> {
        self.problem().map(|problem| problem.severity)
    }
}

/// What one deployment says of health.
#[derive(Default)]
pub struct Judge {
    ignore: IgnoreOptions,
    rules: Rules,
    earlier_rules: Option<Rules>,
}

impl Judge {
    /// An object must be healthy by the `earlier` rules too, if there are any.
    pub fn new(options: &Options, earlier: Option<&[HealthCheckExpr]>) -> Result<Self, Diagnostic> {
        Ok(Self {
            ignore: options.ignore.clone(),
            rules: Rules::new(&options.health_check_exprs)?,
            earlier_rules: earlier.map(Rules::new).transpose()?,
        })
    }

    pub fn verdict(&self, key: &ResourceKey, live: &Value, facts: KindFacts) -> Verdict {
        match self.by_all_rules(key, live, facts) {
            Verdict::Unhealthy(problem) if problem.message == NOT_OBSERVED => {
                let conditions = items(live, "/status/conditions").iter();
                let observed = conditions.chain([&live["status"]]).filter_map(|it| it["observedGeneration"].as_i64());
                let mut before = live.clone();
                if let Some(generation) = before.pointer_mut("/metadata/generation") {
                    *generation = observed.max().into();
                }
                let follows_failure = self.by_all_rules(key, &before, facts).is_final();
                Verdict::Unhealthy(Problem { follows_failure, ..problem })
            }
            verdict => verdict,
        }
    }

    fn by_all_rules(&self, key: &ResourceKey, live: &Value, facts: KindFacts) -> Verdict {
        if is_terminating(live) && !(is_job(key) && is_met(live, "Complete")) {
            return Verdict::Unhealthy(Problem::in_progress("it is being deleted"));
        }
        let by = |rules: &Rules| {
            // Most objects have no status, and copying a large ConfigMap would be wasted.
            if self.ignore.conditions.is_empty() || live["status"].is_null() {
                return self.by_rules(rules, key, live, facts);
            }
            let mut object = live.clone();
            self.ignore_conditions(&mut object["status"]);
            self.by_rules(rules, key, &object, facts)
        };
        let verdict = by(&self.rules);
        match self.earlier_rules.as_ref().map(by).filter(|earlier| earlier.severity() > verdict.severity()) {
            Some(Verdict::Unhealthy(problem)) => {
                let message = format!("by the rules from before, which hold until `approve --loosen`: {problem}");
                Verdict::Unhealthy(Problem { message, ..problem })
            }
            _ => verdict,
        }
    }

    fn by_rules(&self, rules: &Rules, key: &ResourceKey, object: &Value, facts: KindFacts) -> Verdict {
        let is_built_in = kinds::is_namespaced(key).is_some();
        let by_rule = rules.judge(key, object).or_else(|| match is_built_in {
            true => Some(built_in::judge(key, object, facts.binds_late)),
            false => rules::of_operators(key, object),
        });
        match by_rule {
            Some(health) => health.map_or_else(Verdict::Unhealthy, |()| Verdict::Healthy),
            None => {
                let is_unheeded = self.is_ignored(&json!({"type": "Ready"}));
                let facts = if is_unheeded && facts.has_ready { KindFacts::default() } else { facts };
                match conventions::judge(object, facts) {
                    Ok(conventions::Certainty::Known) => Verdict::Healthy,
                    Ok(conventions::Certainty::Guessed) => Verdict::GuessedHealthy,
                    Err(problem) => Verdict::Unhealthy(problem),
                }
            }
        }
    }

    fn is_ignored(&self, condition: &Value) -> bool {
        let matches = |pattern: &BTreeMap<String, String>| pattern.iter().all(|(key, value)| condition[key] == *value);
        self.ignore.conditions.iter().any(matches)
    }

    /// Reaches the conditions of a status, and those of its parts.
    fn ignore_conditions(&self, part: &mut Value) {
        if let Some(Value::Array(conditions)) = part.get_mut("conditions") {
            for condition in conditions.iter_mut().filter(|condition| self.is_ignored(condition)) {
                *condition = json!({"type": condition["type"], "status": IGNORED});
            }
        }
        match part {
            Value::Array(items) => items.iter_mut().for_each(|item| self.ignore_conditions(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.ignore_conditions(item)),
            _ => {}
        }
    }

    /// What keeps the next wave waiting. A claim does not, as its volume may be made only for a pod of a later wave.
    pub fn wave_problem(&self, key: &ResourceKey, live: &Value, facts: KindFacts) -> Option<Problem> {
        self.verdict(key, live, facts).problem().filter(|_| !is_volume(key)).cloned()
    }

    /// `None` once a hook has succeeded. As in Helm, only a Job or a Pod has to run, and a CRD to be established.
    pub fn hook_problem(&self, key: &ResourceKey, live: &Value, facts: KindFacts) -> Option<Problem> {
        if is_job(key) || is_crd(key) {
            return self.verdict(key, live, facts).problem().cloned();
        }
        match text(live, "/status/phase") {
            _ if !is_task(key) => None,
            "Succeeded" => None,
            "Failed" => Some(Problem::failed(pod_problem(live).unwrap_or("it has failed".into()))),
            _ => Some(Problem::in_progress(pod_problem(live).unwrap_or("it has not finished".into()))),
        }
    }
}

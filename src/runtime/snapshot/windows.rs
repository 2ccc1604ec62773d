//! Gathers the windows and freezes that apply to a cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Cluster, Schedule};
use tidegate_model::Diagnostic;
use tidegate_model::targeting::{ClusterFacts, Criteria};
use tidegate_model::window::{self, Opening, Phase, Window, WindowSpec};
use tidegate_plan::bundle::Windows;

use crate::caches::Caches;

pub fn window_of(schedule: &Schedule) -> WindowSpec {
    let spec = &schedule.spec;
    WindowSpec {
        schedule: spec.schedule.clone(),
        length: spec.duration.clone(),
        zone: spec.location.clone(),
        deny: spec.deny,
    }
}

pub fn criteria_of(schedule: &Schedule) -> Result<Vec<Criteria>, Diagnostic> {
    Criteria::of_each("target", &schedule.spec.targets.clusters)
}

/// Parses each distinct set of windows once, and shares it among its clusters.
pub struct WindowParser<'a> {
    caches: &'a Caches,
    now: Timestamp,
    /// The key has each window with the name of its origin, for errors.
    parsed: BTreeMap<Vec<(String, WindowSpec)>, Result<Windows, Diagnostic>>,
}

impl<'a> WindowParser<'a> {
    pub fn new(caches: &'a Caches, now: Timestamp) -> Self {
        Self { caches, now, parsed: BTreeMap::new() }
    }

    /// `own` is the window of the bundle or the cluster. An invalid window is an error, and never an open one.
    pub fn of(
        &mut self,
        cluster: &Cluster,
        facts: &ClusterFacts,
        own: Option<WindowSpec>,
    ) -> Result<Windows, Diagnostic> {
        let invalid = |origin: &str, error: Diagnostic| Diagnostic::new(format!("{origin}: {error}"));
        let mut all: Vec<(String, WindowSpec)> = own.into_iter().map(|own| ("schedule".into(), own)).collect();
        for schedule in self.caches.schedules.in_namespace(&cluster.namespace().unwrap_or_default()) {
            let origin = format!("the Schedule {}", schedule.name_any());
            let criteria = criteria_of(&schedule).map_err(|error| invalid(&origin, error))?;
            if criteria.iter().any(|criteria| criteria.matches(facts)) {
                all.push((origin, window_of(&schedule)));
            }
        }
        let parse = |(origin, written): &(String, WindowSpec)| {
            Window::parse(written, self.now).map_err(|error| invalid(origin, error))
        };
        let parse_all = |all: &Vec<_>| all.iter().map(parse).collect::<Result<_, _>>().map(Arc::new);
        self.parsed.entry(all).or_insert_with_key(parse_all).clone()
    }
}

/// What each cluster's windows come to at `now`. Windows that could not be parsed count as a freeze.
pub fn openings<'a>(all: impl IntoIterator<Item = Option<&'a Windows>>, now: Timestamp) -> Vec<Opening> {
    let mut known = HashMap::new();
    let opening = |windows: Option<&Windows>| match windows {
        Some(windows) => *known.entry(Arc::as_ptr(windows)).or_insert_with(|| window::opening(windows, now)),
        None => Opening { phase: Phase::Frozen, ..Opening::default() },
    };
    all.into_iter().map(opening).collect()
}

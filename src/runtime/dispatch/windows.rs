//! Gathers the windows that hold for a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Cluster, Schedule};
use tidegate_model::targeting::{ClusterFacts, Criteria};
use tidegate_model::window::{Window, Written};

use super::Caches;

pub type Windows = Arc<Vec<Window>>;

pub fn written(schedule: &Schedule) -> Written {
    let spec = &schedule.spec;
    Written {
        schedule: spec.schedule.clone(),
        length: spec.duration.clone(),
        zone: spec.location.clone(),
        deny: spec.deny,
    }
}

pub fn criteria(schedule: &Schedule) -> Result<Vec<Criteria>, String> {
    Criteria::of_each("target", &schedule.spec.targets.clusters).map_err(|error| error.to_string())
}

/// Parses each distinct set of windows once, and shares it among its clusters.
#[derive(Default)]
pub struct Calendars(BTreeMap<Vec<(String, Written)>, Result<Windows, String>>);

impl Calendars {
    /// `own` is the window of the bundle or the cluster. An invalid window is an error, and never an open one.
    pub fn of(
        &mut self,
        caches: &Caches,
        cluster: &Cluster,
        facts: &ClusterFacts,
        own: Option<Written>,
    ) -> Result<Windows, String> {
        let mut all: Vec<(String, Written)> = own.into_iter().map(|own| ("schedule".into(), own)).collect();
        for schedule in caches.schedules.in_namespace(&cluster.namespace().unwrap_or_default()) {
            let source = format!("the Schedule {}", schedule.name_any());
            if criteria(&schedule)
                .map_err(|error| format!("{source}: {error}"))?
                .iter()
                .any(|criteria| criteria.matches(facts))
            {
                all.push((source, written(&schedule)));
            }
        }
        let parse = |(source, written): &(String, Written)| {
            Window::parse(written, Timestamp::now()).map_err(|error| format!("{source}: {error}"))
        };
        self.0
            .entry(all)
            .or_insert_with_key(|all| all.iter().map(parse).collect::<Result<_, _>>().map(Arc::new))
            .clone()
    }
}

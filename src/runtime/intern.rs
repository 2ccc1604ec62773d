//! Makes cached deployments share equal labels, specs and statuses. Most clusters have the same, so this saves most of the
//! memory that deployments would take.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use serde::Serialize;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, BundleDeploymentStatus, labels};
use tidegate_plan::bundle::Deployment;

static LABELS: LazyLock<Pool<BTreeMap<String, String>>> = LazyLock::new(Pool::default);
static SPECS: LazyLock<Pool<BundleDeploymentSpec>> = LazyLock::new(Pool::default);
static STATUSES: LazyLock<Pool<BundleDeploymentStatus>> = LazyLock::new(Pool::default);

pub fn deployment(BundleDeployment { mut metadata, spec, status }: BundleDeployment) -> Deployment {
    let mut all = metadata.labels.take().unwrap_or_default();
    let cluster_name = all.remove(labels::CLUSTER);
    Deployment {
        metadata,
        shared_labels: LABELS.share(all),
        cluster_name,
        spec: SPECS.share(spec),
        status: status.map(|status| STATUSES.share(status)),
    }
}

/// Also drops the times and generations in the status. They set equal statuses apart, and no planner needs them.
pub fn deployment_without_times(mut object: BundleDeployment) -> Deployment {
    if let Some(status) = &mut object.status {
        status.applied_objects.iter_mut().for_each(|object| object.generation = 0);
        status.read_back.clear();
        for condition in &mut status.conditions {
            condition.last_update_time.clear();
            condition.last_transition_time.clear();
        }
    }
    deployment(object)
}

/// The values that are in use, by their hash.
#[derive(Default)]
struct Pool<T>(Mutex<HashMap<u64, Weak<T>>>);

impl<T: PartialEq + Serialize> Pool<T> {
    fn share(&self, value: T) -> Arc<T> {
        let mut hasher = DefaultHasher::new();
        hasher.write(&serde_json::to_vec(&value).unwrap_or_default());
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, value| value.strong_count() > 0);
            let living = known.len();
            known.reserve(living);
        }
        let slot = known.entry(hasher.finish()).or_default();
        let shared = slot.upgrade().filter(|other| **other == value).unwrap_or_else(|| Arc::new(value));
        *slot = Arc::downgrade(&shared);
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_kept_once_and_unused_ones_go() {
        let pool = Pool::<u32>::default();
        let one = pool.share(1);
        (2..10_000).for_each(|value| drop(pool.share(value)));
        assert!(Arc::ptr_eq(&one, &pool.share(1)));
        assert!(pool.0.lock().len() < 100);
    }
}

//! A BundleDeployment as the caches hold it. Most clusters have the same order and the same report, so those are
//! kept once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock, Weak};

use kube::api::ObjectMeta;
use parking_lot::Mutex;
use serde::Serialize;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, BundleDeploymentStatus};

static SPECS: LazyLock<Pool<BundleDeploymentSpec>> = LazyLock::new(Pool::default);
static STATUSES: LazyLock<Pool<BundleDeploymentStatus>> = LazyLock::new(Pool::default);

#[derive(Clone, Debug, Default, PartialEq, kube::Resource)]
#[resource(inherit = BundleDeployment)]
pub struct Deployment {
    pub metadata: ObjectMeta,
    pub spec: Shared<BundleDeploymentSpec>,
    pub status: Option<Shared<BundleDeploymentStatus>>,
}

impl Deployment {
    pub fn named(name: &str) -> Self {
        Self { metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }, ..Self::default() }
    }

    /// Without the times and generations in its status, which set equal reports apart and which no decision needs.
    pub fn timeless(mut whole: BundleDeployment) -> Self {
        if let Some(status) = &mut whole.status {
            status.applied_objects.iter_mut().for_each(|object| object.generation = 0);
            status.read_back.clear();
            for condition in &mut status.conditions {
                (condition.last_update_time, condition.last_transition_time) = Default::default();
            }
        }
        whole.into()
    }

    /// What the controller writes of it.
    pub fn order(&self) -> BundleDeployment {
        BundleDeployment { metadata: self.metadata.clone(), spec: (*self.spec).clone(), status: None }
    }
}

impl From<BundleDeployment> for Deployment {
    fn from(BundleDeployment { metadata, spec, status }: BundleDeployment) -> Self {
        Self { metadata, spec: SPECS.share(spec), status: status.map(|status| STATUSES.share(status)) }
    }
}

/// A value that is copied when it is written to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shared<T>(Arc<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

#[derive(Default)]
struct Pool<T>(Mutex<HashMap<u64, Weak<T>>>);

impl<T: PartialEq + Serialize> Pool<T> {
    fn share(&self, value: T) -> Shared<T> {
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
        Shared(shared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_kept_once_and_unused_ones_go() {
        let pool = Pool::<u32>::default();
        let (one, mut other) = (pool.share(1), pool.share(1));
        assert!(Arc::ptr_eq(&one.0, &other.0));
        *other = 2;
        (3..10_000).for_each(|value| drop(pool.share(value)));
        assert!(Arc::ptr_eq(&one.0, &pool.share(1).0) && (*one, *other) == (1, 2) && pool.0.lock().len() < 100);
    }
}

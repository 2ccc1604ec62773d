//! Measures how long a deployment has been healthy, which is the agent's answer at the end of a soak.

use std::time::{Duration, Instant};

use tidegate_api::BundleDeploymentSpec;

/// It lives in memory. A restart begins anew, as nobody watched meanwhile.
#[derive(Debug, Default)]
pub struct HealthyTime {
    deployment_id: String,
    revision: String,
    /// The time on earlier deployments of the same revision.
    carried: Duration,
    since: Option<Instant>,
}

impl HealthyTime {
    /// Notes the result of a check. Returns how long the revision has been healthy without a break.
    ///
    /// New values of the cluster's own, or a new copy of a Secret, are no break. Applying them only stops the clock.
    pub fn note(&mut self, spec: &BundleDeploymentSpec, is_healthy: bool, now: Instant) -> Duration {
        if spec.deployment_id != self.deployment_id {
            let is_amended = spec.amended && spec.revision == self.revision;
            let carried = if is_amended { self.total(now) } else { Duration::ZERO };
            *self = Self {
                deployment_id: spec.deployment_id.clone(),
                revision: spec.revision.clone(),
                carried,
                since: None,
            };
        }
        if is_healthy {
            self.since.get_or_insert(now);
            return self.total(now);
        }
        if self.since.take().is_some() {
            self.carried = Duration::ZERO;
        }
        Duration::ZERO
    }

    fn total(&self, now: Instant) -> Duration {
        self.carried + self.since.map_or(Duration::ZERO, |since| now - since)
    }
}

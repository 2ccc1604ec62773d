//! The part of a variant that is evaluated for each cluster: values, patches and the window.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tidegate_api::{AnyValue, ClusterSpec, HelmOptions, ObjectPatch, Options};

use crate::base::diagnostic::Diagnostic;
use crate::stored::versioned::Format;
use crate::{template, window};

/// What is evaluated for each cluster.
#[derive(Debug, Default)]
pub struct Recipe {
    pub(super) helm: HelmOptions,
    pub(super) patches: Vec<ObjectPatch>,
    window: window::Written,
    /// Whether two clusters can get different results.
    pub varies: bool,
}

/// What travels beside a Content: it may differ for each cluster, and may be secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parcel {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<ObjectPatch>,
    /// The objects that `downstreamResources` names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Value>,
}

impl Format for Parcel {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        // Every field is named, so that a new one does not compile until it has its version.
        let Self { values: _, patches: _, copies: _ } = self;
        1
    }
}

impl Recipe {
    /// One that has nothing but the window of these options.
    pub fn with_window_of(options: &Options) -> Self {
        let [schedule, length, zone] =
            [&options.schedule, &options.schedule_window, &options.schedule_time_zone].map(String::clone);
        Self { window: window::Written { schedule, length, zone, deny: false }, ..Self::default() }
    }

    /// The bundle's window on a cluster, if either has one. Each field that the cluster sets wins.
    pub fn window(
        &self,
        cluster: &template::Context,
        own: &ClusterSpec,
    ) -> Result<Option<window::Written>, Diagnostic> {
        let pick = |own: &String, bundle: &String| if own.is_empty() { bundle.clone() } else { own.clone() };
        let (schedule, length) =
            (pick(&own.schedule, &self.window.schedule), pick(&own.schedule_window, &self.window.length));
        if schedule.is_empty() {
            return Ok(None);
        }
        let zone =
            template::value(&pick(&own.schedule_time_zone, &self.window.zone).into(), "scheduleTimeZone", cluster)?;
        Ok(Some(window::Written {
            schedule,
            length,
            zone: zone.as_str().map_or_else(|| zone.to_string(), String::from),
            deny: false,
        }))
    }

    /// Checks the window as far as that can be done with no cluster.
    pub fn check_window(&self, now: Timestamp) -> Result<(), Diagnostic> {
        let zone = Some(self.window.zone.clone()).filter(|zone| !zone.contains("${")).unwrap_or_default();
        let parsed = (!self.window.schedule.is_empty())
            .then(|| window::Window::parse(&window::Written { zone, ..self.window.clone() }, now));
        parsed.transpose().map(drop).map_err(|error| Diagnostic::new(format!("schedule: {error}")).about("/schedule"))
    }

    pub fn parcel(&self, cluster: &template::Context) -> Result<Parcel, Diagnostic> {
        let mut patches = self.patches.clone();
        for (index, patch) in patches.iter_mut().enumerate() {
            for (at, operation) in patch.operations.iter_mut().enumerate() {
                let field = format!("patches[{index}].operations[{at}].value");
                operation.value = AnyValue(
                    template::value(&operation.value.0, &field, cluster).map_err(|error| error.about("/patches"))?,
                );
            }
        }
        Ok(Parcel {
            values: template::values(&self.helm, cluster).map_err(|error| error.about("/helm"))?,
            patches,
            copies: Vec::new(),
        })
    }
}

//! The part of a variant that is evaluated for each cluster: values, patches and the window.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tidegate_api::{AnyValue, ClusterSpec, HelmOptions, ObjectPatch, Options};

use crate::diagnostic::Diagnostic;
use crate::sops::DataKey;
use crate::stored::values::PackedValues;
use crate::stored::versioned::Format;
use crate::{template, window};

/// The options that may hold `${ }` templates, before they are evaluated for a cluster.
///
/// The values and patches are stored, so that a cluster which joins can get a revision that the Bundle no longer has.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterTemplates {
    pub(crate) helm: HelmOptions,
    pub(crate) patches: Vec<ObjectPatch>,
    /// See [`DeploymentValues::data_keys`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub data_keys: BTreeMap<String, DataKey>,
    #[serde(skip)]
    window: window::WindowSpec,
    /// Whether two clusters can get different results.
    #[serde(skip)]
    pub varies: bool,
}

/// What one deployment gets besides its Content. It is stored in a Secret, as it may differ for each cluster and may be
/// secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeploymentValues {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<ObjectPatch>,
    /// The objects that `downstreamResources` names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Value>,
    /// With `location: Hub`, the data key of each encrypted file by its ID. So no Content needs to hold plain text.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub data_keys: BTreeMap<String, DataKey>,
}

impl Format for DeploymentValues {
    const NEWEST: u32 = 2;

    fn lowest_version(&self) -> u32 {
        // Every field is named, so that a new one does not compile until it has its version.
        let Self { values: _, patches: _, copies: _, data_keys } = self;
        if data_keys.is_empty() { 1 } else { 2 }
    }
}

impl Format for ClusterTemplates {
    const NEWEST: u32 = 2;

    fn lowest_version(&self) -> u32 {
        if self.data_keys.is_empty() { 1 } else { 2 }
    }
}

impl ClusterTemplates {
    /// Whether they give no cluster any values, patches or data keys.
    pub fn is_empty(&self) -> bool {
        self.helm.values.0.is_empty()
            && self.helm.template_values.is_empty()
            && self.patches.is_empty()
            && self.data_keys.is_empty()
    }

    /// One that has nothing but the window of these options.
    pub fn with_window_of(options: &Options) -> Self {
        let window = window::WindowSpec {
            schedule: options.schedule.clone(),
            length: options.schedule_window.clone(),
            zone: options.schedule_time_zone.clone(),
            deny: false,
        };
        Self { window, ..Self::default() }
    }

    /// The bundle's window on a cluster, if either has one. Each field that the cluster sets wins.
    pub fn window(
        &self,
        cluster: &template::Context,
        own: &ClusterSpec,
    ) -> Result<Option<window::WindowSpec>, Diagnostic> {
        let pick = |own: &String, bundle: &String| if own.is_empty() { bundle.clone() } else { own.clone() };
        let schedule = pick(&own.schedule, &self.window.schedule);
        let length = pick(&own.schedule_window, &self.window.length);
        if schedule.is_empty() {
            return Ok(None);
        }
        let zone =
            template::value(&pick(&own.schedule_time_zone, &self.window.zone).into(), "scheduleTimeZone", cluster)?;
        Ok(Some(window::WindowSpec {
            schedule,
            length,
            zone: zone.as_str().map_or_else(|| zone.to_string(), String::from),
            deny: false,
        }))
    }

    /// Checks the window as far as that can be done with no cluster.
    pub fn check_window(&self, now: Timestamp) -> Result<(), Diagnostic> {
        if self.window.schedule.is_empty() {
            return Ok(());
        }
        let mut spec = self.window.clone();
        if spec.zone.contains("${") {
            spec.zone.clear();
        }
        window::Window::parse(&spec, now).map(drop).map_err(|error| error.prefixed("schedule").about("/schedule"))
    }

    /// Checks, with no cluster, that the templates keep to their budget and that they and their results can be stored.
    pub fn check_limits(&self) -> Result<(), Diagnostic> {
        PackedValues::new(self, b"")?;
        match self.deployment_values(&template::Context::default()) {
            Ok(values) => PackedValues::new(&values, b"").map(drop),
            Err(error) if template::is_past_budget() => Err(error),
            // It may need a label or a value that only real clusters have.
            Err(_) => Ok(()),
        }
    }

    /// Evaluates the values and the patches for one cluster. The caller adds the copies.
    pub fn deployment_values(&self, cluster: &template::Context) -> Result<DeploymentValues, Diagnostic> {
        let mut patches = self.patches.clone();
        for (index, patch) in patches.iter_mut().enumerate() {
            for (at, operation) in patch.operations.iter_mut().enumerate() {
                let field = format!("patches[{index}].operations[{at}].value");
                operation.value = AnyValue(
                    template::value(&operation.value.0, &field, cluster).map_err(|error| error.about("/patches"))?,
                );
            }
        }
        Ok(DeploymentValues {
            values: template::values(&self.helm, cluster).map_err(|error| error.about("/helm"))?,
            patches,
            copies: Vec::new(),
            data_keys: self.data_keys.clone(),
        })
    }
}

//! What a bundle comes to for one choice of targets, and for one cluster. The controller and the CLI both go
//! through here.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{AnyValue, BundleSpec, ClusterSpec, HelmOptions, ObjectPatch, Options};
use crate::diagnostic::Diagnostic;
use crate::render::{self, Rendered, Settings};
use crate::source::resources::Files;
use crate::source::{clean, values_in};
use crate::targeting::{Choice, Criteria, Targeting, merge, selector};
use crate::{compare, readback, rollout, support, syntax, template, window};

/// A bundle whose spec is valid as far as that can be told without its files.
pub struct Checked<'a> {
    pub targeting: Targeting<'a>,
    pub strategy: rollout::Strategy,
    /// Which clusters each manual partition holds.
    pub partitions: Vec<Criteria>,
}

pub struct Variant {
    /// The options that the agent acts on. What only the hub uses is left out, so that changing it writes nothing.
    pub options: Options,
    pub recipe: Recipe,
    pub rendered: Rendered,
}

/// What is evaluated for each cluster.
#[derive(Debug, Default)]
pub struct Recipe {
    helm: HelmOptions,
    patches: Vec<ObjectPatch>,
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

impl<'a> Checked<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        for (index, entry) in spec.depends_on.iter().enumerate() {
            let valid = entry.selector.as_ref().map(selector::parse).transpose().and_then(|selector| {
                (selector.is_some() || !entry.name.is_empty())
                    .then_some(())
                    .ok_or_else(|| "give a name or a selector".into())
            });
            valid.map_err(|error| Diagnostic::new(format!("dependsOn[{index}]: {error}")).about("/dependsOn"))?;
        }
        let written = &spec.rollout_strategy;
        let helm_seconds = spec
            .targets
            .iter()
            .map(|target| &target.options)
            .chain([&spec.options])
            .map(|options| options.helm.timeout_seconds)
            .max();
        let strategy =
            rollout::Strategy::parse(written, helm_seconds.unwrap_or_default().try_into().unwrap_or_default());
        Ok(Self {
            targeting: Targeting::new(spec)?,
            strategy: strategy
                .map_err(|error| Diagnostic::new(format!("rolloutStrategy.{error}")).about("/rolloutStrategy"))?,
            partitions: Criteria::of_each("partition", written.partitions.iter().map(|partition| &partition.matcher))?,
        })
    }

    /// It blocks while kustomize runs.
    pub fn variant(&self, files: &Files, choice: &Choice, settings: Settings) -> Result<Variant, Diagnostic> {
        let mut options = self.targeting.options(choice);
        validate(&options)?;
        let mut rendered = render::render(files, &options, settings)?;
        let is_chart = rendered.chart.is_some();
        rendered.warnings.extend(support::options(&options, is_chart));

        let written = std::mem::take(&mut options.helm);
        let mut recipe = Recipe { patches: std::mem::take(&mut options.patches), ..Recipe::with_window_of(&options) };
        (options.schedule, options.schedule_window, options.schedule_time_zone) = Default::default();
        (options.helm.take_ownership, options.helm.force) = (written.take_ownership, written.force);
        if is_chart {
            (recipe.helm, options.helm) = split(written, files)?;
        }
        template::check_values(&recipe.helm).map_err(|error| error.about("/helm"))?;
        template::check(&json!(recipe.patches), "patches").map_err(|error| error.about("/patches"))?;
        recipe.varies = template::is_templated(&json!([recipe.helm, recipe.patches]));
        (options.yaml, options.kustomize) = Default::default();
        options.allow_empty = options.allow_empty.filter(|allowed| *allowed);
        Ok(Variant { options, recipe, rendered })
    }
}

fn validate(options: &Options) -> Result<(), Diagnostic> {
    let check = |option: &'static str, result: Result<(), String>| {
        result.map_err(|error| Diagnostic::new(format!("{}: {error}", option[1..].replace('/', "."))).about(option))
    };
    let if_set = |text: &str, rule: fn(&str) -> Result<(), String>| if text.is_empty() { Ok(()) } else { rule(text) };
    check("/namespace", if_set(&options.namespace, syntax::dns_label))?;
    check("/defaultNamespace", if_set(&options.default_namespace, syntax::dns_label))?;
    check("/serviceAccount", if_set(&options.service_account, syntax::short_name))?;
    check("/helm/releaseName", if_set(&options.helm.release_name, syntax::short_name))?;
    check("/namespaceLabels", options.namespace_labels.iter().try_for_each(|(key, value)| syntax::label(key, value)))?;
    for resource in &options.downstream_resources {
        let is_valid = matches!(resource.kind.as_str(), "secret" | "configmap") && !resource.name.is_empty();
        check(
            "/downstreamResources",
            is_valid.then_some(()).ok_or_else(|| "each needs a name, and the kind Secret or ConfigMap".into()),
        )?;
    }
    for source in &options.helm.values_from {
        let names: Vec<_> =
            source.config_map_key_ref.iter().chain(&source.secret_key_ref).map(|source| &source.name).collect();
        let is_valid = !names.is_empty() && names.iter().all(|name| !name.is_empty());
        check(
            "/helm/valuesFrom",
            is_valid.then_some(()).ok_or_else(|| "each needs a configMapKeyRef or a secretKeyRef with a name".into()),
        )?;
    }
    check("/readBack", readback::check(&options.read_back))?;
    compare::Exemptions::new(&options.diff).map_err(|error| error.about("/diff/comparePatches"))?;
    render::patches::check(&options.patches)
}

/// Parts the Helm options into those that make the values, and those for the agent.
fn split(helm: HelmOptions, files: &Files) -> Result<(HelmOptions, HelmOptions), Diagnostic> {
    let HelmOptions { mut values, template_values, disable_pre_process, .. } = helm.clone();
    // Only a hand-written Bundle still has these.
    for path in &helm.values_files {
        let bytes = files
            .get(&clean(path).unwrap_or_default())
            .ok_or_else(|| Diagnostic::new("the values file is not among the resources").in_file(path))?;
        merge::values(&mut values.0, values_in(bytes).map_err(|error| error.in_file(path))?);
    }
    let mut rest = HelmOptions {
        values: Default::default(),
        values_files: Vec::new(),
        template_values: Default::default(),
        ..helm
    };
    (rest.chart, rest.repo, rest.version, rest.disable_pre_process, rest.disable_dependency_update) =
        Default::default();
    Ok((HelmOptions { values, template_values, disable_pre_process, ..HelmOptions::default() }, rest))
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

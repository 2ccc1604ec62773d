//! The objects that a cluster would get, as far as they can be known without access to it.

use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object;
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::{Rendered, finish, normalize, order, placement};
use tidegate_model::variant::{DeploymentValues, Variant};
use tidegate_model::{Diagnostic, template};

use crate::helm::Helm;

pub struct Preview {
    /// With their namespaces. A chart's hooks are left out.
    pub objects: Vec<Value>,
    /// Without those that only `helm test` runs.
    pub hooks: Vec<Value>,
    pub caveats: Vec<Diagnostic>,
}

/// It blocks while `helm` and `kustomize` run.
pub fn of(
    bundle: &str,
    variant: &Variant,
    cluster: &template::Context,
    kube_version: Option<&str>,
) -> Result<Preview, Diagnostic> {
    with_values(
        bundle,
        &variant.options,
        &variant.rendered,
        &variant.templates.deployment_values(cluster)?,
        kube_version,
    )
}

/// The same for values that have been evaluated already.
pub fn with_values(
    bundle: &str,
    options: &Options,
    rendered: &Rendered,
    for_cluster: &DeploymentValues,
    kube_version: Option<&str>,
) -> Result<Preview, Diagnostic> {
    let mut caveats = Vec::new();
    let mut crds = Vec::new();
    let mut objects = rendered.objects.clone();
    if let Some(chart) = &rendered.chart {
        let helm = Helm::new(bundle, options)?;
        let about_chart = |error: Diagnostic| error.about("/helm");
        crds = helm.crds(chart, &for_cluster.values, options, kube_version).map_err(about_chart)?;
        let flags = Vec::from_iter(kube_version.map(|version| format!("--kube-version={version}")));
        objects = helm.template(chart, &for_cluster.values, options, &flags).map_err(about_chart)?;
        if !options.helm.values_from.is_empty() {
            caveats.push(
                Diagnostic::new("the values of helm.valuesFrom are on the cluster, and are left out")
                    .about("/helm/valuesFrom"),
            );
        }
    }
    finish(&mut objects, &for_cluster.patches, options, rendered.chart.is_some())?;
    for object in &objects {
        normalize::for_apply(&mut object.clone()).map_err(|error| error.prefixed(object::key(object)))?;
    }
    let mut hooks: Vec<Value> =
        objects.extract_if(.., |object| rendered.chart.is_some() && order::is_hook(object)).collect();
    hooks.retain(|hook| !order::is_test(hook));
    let mut arranged = tidegate_model::manifest::arrange_objects(objects, options, &crds)?;
    arranged.objects.iter_mut().zip(&arranged.keys).for_each(|(object, key)| placement::fill(object, key));
    crds.append(&mut arranged.objects);

    let scopes = Scopes::defined_by(&crds);
    let guessed: BTreeSet<String> =
        crds.iter().map(object::key).filter(|key| scopes.is_namespaced(key).is_none()).map(|key| key.kind).collect();
    for kind in guessed {
        caveats.push(Diagnostic::new(format!("{kind} is shown as namespaced; only a cluster can tell whether it is")));
    }
    Ok(Preview { objects: crds, hooks, caveats })
}

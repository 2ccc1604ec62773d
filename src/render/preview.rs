//! The objects that a cluster would get, as far as they can be known without access to it.

use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object;
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::{Rendered, finish, normalize, order, placement};
use tidegate_model::variant::{DeploymentValues, Variant};
use tidegate_model::{Diagnostic, template};

use crate::decrypted::{self, OpenedFiles};
use crate::helm::Helm;

pub struct Preview {
    /// With their namespaces. A chart's hooks are left out.
    pub objects: Vec<Value>,
    /// Without those that only `helm test` runs.
    pub hooks: Vec<Value>,
    pub caveats: Vec<Diagnostic>,
    /// Only the key can tell what some of the objects are, so those are left out.
    pub has_unknown_objects: bool,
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

/// The same for values that have been evaluated already. It uses no key, so encrypted values get stand-ins.
pub fn with_values(
    bundle: &str,
    options: &Options,
    rendered: &Rendered,
    for_cluster: &DeploymentValues,
    kube_version: Option<&str>,
) -> Result<Preview, Diagnostic> {
    let Some(encrypted) = &rendered.encrypted else {
        return plain(bundle, options, rendered, for_cluster, kube_version);
    };
    let opened = OpenedFiles::with_stand_ins(&encrypted.files(rendered.chart.as_ref())?);
    let mut for_cluster = for_cluster.clone();
    opened.fill_in(&mut for_cluster.values);
    let mut shown = match &rendered.chart {
        Some(chart) => Rendered { chart: Some(opened.chart(chart)), ..Rendered::default() },
        None => decrypted::stand_in_objects(encrypted, options)?,
    };
    shown.objects.splice(..0, rendered.objects.clone());
    let mut preview = match plain(bundle, options, &shown, &for_cluster, kube_version) {
        Ok(preview) => Preview { has_unknown_objects: shown.has_unknown_objects, ..preview },
        // A chart may need the real values, and a patch an object that is left out.
        Err(error) if shown.chart.is_some() || shown.has_unknown_objects => {
            let caveats = vec![error.prefixed("it cannot be rendered with stand-ins for its encrypted values")];
            return Ok(Preview { objects: Vec::new(), hooks: Vec::new(), caveats, has_unknown_objects: true });
        }
        Err(error) => return Err(error),
    };
    preview.caveats.push(Diagnostic::new(match preview.has_unknown_objects {
        true => "objects whose kind or name is encrypted are left out; use `encrypted_regex: ^(data|stringData)$`",
        false => "encrypted values are shown as stand-ins, which change when a file is encrypted again",
    }));
    Ok(preview)
}

fn plain(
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
    Ok(Preview { objects: crds, hooks, caveats, has_unknown_objects: false })
}

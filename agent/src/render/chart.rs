//! A chart together with all that Helm needs to render it for one deployment.

use std::process::Command;

use serde_json::{Map, Value};
use tidegate_api::Options;
use tidegate_model::Diagnostic;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::variant::DeploymentValues;
use tidegate_plan::member::{Result, ValuesSource};
use tidegate_render::helm::Helm;

use super::values;
use crate::context::DeployContext;
use crate::helm::gateway::Gateway;
use crate::helm::{command, exact, post_renderer};
use crate::member::confinement;

pub struct PreparedChart<'a> {
    pub helm: Helm,
    pub files: &'a Chart,
    pub overrides: &'a DeploymentValues,
    /// The revision's values, with each source of `valuesFrom` merged over them in order.
    pub values: Map<String, Value>,
    pub values_sources: Vec<ValuesSource>,
    _gateway: Gateway,
}

impl<'a> PreparedChart<'a> {
    /// `masker` learns the values that may be secret.
    pub async fn new(
        cx: &DeployContext<'_>,
        files: &'a Chart,
        overrides: &'a DeploymentValues,
        masker: &mut Masker,
    ) -> Result<Self> {
        let mut values = overrides.values.clone();
        values.values().for_each(|value| masker.learn_values(value));
        let mut values_sources = Vec::new();
        let confinement = confinement::of(cx.agent.identities.own(), cx.options).await?;
        let references = values::references(cx.options, &overrides.copies);
        for reference in &references {
            let source = reference.merge_into(&mut values, &cx.objects, confinement.as_ref(), masker).await?;
            values_sources.push(source.ok_or_else(|| reference.absence())?);
        }
        let helm = Helm::new(cx.name, cx.options)?;
        let gateway = Gateway::open(&helm, &cx.objects, confinement.as_ref()).await?;
        values::guard_render(masker, files, &values, &references);
        masker.user.clone_from(&cx.objects.config.auth_info.impersonate);
        Ok(Self { helm, files, overrides, values, values_sources, _gateway: gateway })
    }

    /// `helm upgrade`, with the agent as its post-renderer.
    pub fn upgrade_command(&self, options: &Options, is_install: bool) -> Result<Command> {
        let mut command = self.plain_upgrade_command(options, is_install)?;
        command.arg(post_renderer::flag(&self.helm)?);
        Ok(command)
    }

    fn plain_upgrade_command(&self, options: &Options, is_install: bool) -> Result<Command, Diagnostic> {
        let mut command = self.helm.with_chart("upgrade", "chart", &self.files.files, &self.values, options)?;
        command::add_upgrade_flags(&mut command, options, is_install);
        Ok(command)
    }

    /// The objects and hooks after the chart's kustomization. `output` is what the post-renderer got. It blocks.
    pub fn objects(&self, output: &[u8], options: &Options) -> Result<Vec<Value>> {
        let objects = exact::objects(&self.helm, output, || self.plain_upgrade_command(options, true))?;
        Ok(tidegate_render::kustomize::post_render(self.files, objects)?)
    }
}

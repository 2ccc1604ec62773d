//! Renders each distinct variant of a Bundle once, and stores its Content.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, Content};
use tidegate_model::Key;
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::resources;
use tidegate_model::stored::{Payload, chunk_name};
use tidegate_model::targeting::Choice;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::{Checked, Variant};
use tidegate_render::Settings;
use tidegate_runtime::dispatch::targets::Stored;
use tidegate_runtime::write;

use super::inputs;
use crate::hub::Hub;

/// Bounds the memory of large bundles, and the `kustomize` programs that run at once.
static RENDERING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);

#[derive(Default)]
pub struct Variants(pub BTreeMap<Choice, Result<Arc<Stored>, Diagnostic>>);

impl Variants {
    /// Forgets those whose Content has been deleted. Tells whether there were any.
    pub fn forget_lost(&mut self, hub: &Hub) -> bool {
        let exists = |stored: &Stored| {
            (0..stored.chunks)
                .all(|index| hub.caches.contents.get(&Key::new("", &chunk_name(&stored.content, index))).is_some())
        };
        let before = self.0.len();
        self.0.retain(|_, variant| variant.as_deref().map_or(true, exists));
        self.0.len() < before
    }

    /// Makes this hold exactly the variants that are `wanted`.
    pub async fn provide(
        &mut self,
        hub: &Hub,
        bundle: &Bundle,
        wanted: BTreeSet<Choice>,
        (settings, rules): (Settings, &Rules),
    ) -> anyhow::Result<()> {
        self.0.retain(|choice, _| wanted.contains(choice));
        let missing: Vec<Choice> = wanted.into_iter().filter(|choice| !self.0.contains_key(choice)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let _turn = RENDERING.acquire().await?;
        let (spec, key, rules) = (inputs::whole_spec(hub, bundle).await?, hub.content_key.clone(), rules.clone());
        for (choice, rendered) in
            tokio::task::spawn_blocking(move || render(&spec, missing, settings, &rules, &key)).await??
        {
            if let Ok((_, chunks)) = &rendered {
                write::contents(&hub.client, chunks)
                    .await?
                    .into_iter()
                    .for_each(|chunk| hub.caches.contents.remember(chunk));
            }
            self.0.insert(choice, rendered.map(|(stored, _)| Arc::new(stored)));
        }
        Ok(())
    }
}

type Sealed = Result<(Stored, Vec<Content>), Diagnostic>;

fn render(
    spec: &BundleSpec,
    choices: Vec<Choice>,
    settings: Settings,
    rules: &Rules,
    key: &[u8],
) -> Result<Vec<(Choice, Sealed)>, Diagnostic> {
    let (checked, files) = (Checked::new(spec)?, resources::decode(&spec.resources)?);
    let seal = |choice: &Choice| {
        let Variant { mut options, recipe, rendered } = tidegate_render::variant(&checked, &files, choice, settings)?;
        rules.confine(&mut options).map_err(Diagnostic::new)?;
        let is_empty = rendered.objects.is_empty() && rendered.chart.is_none();
        let chunks = Payload { objects: rendered.objects, chart: rendered.chart, ..Payload::default() }.seal(key)?;
        let (content, keys, warnings) = (chunks[0].name_any(), rendered.keys, rendered.warnings);
        Ok((Stored { content, chunks: chunks.len(), is_empty, options, recipe, keys, warnings }, chunks))
    };
    Ok(choices.into_iter().map(|choice| (choice.clone(), seal(&choice))).collect())
}

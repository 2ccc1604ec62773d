//! Renders each distinct variant of a Bundle once, and stores its Content.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, Content};
use tidegate_keys::Keyring;
use tidegate_model::base::resources;
use tidegate_model::features::{Feature, Features};
use tidegate_model::stored::values::PackedValues;
use tidegate_model::stored::{Payload, chunk_name};
use tidegate_model::targeting::Choice;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::{Checked, Variant};
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::bundle::{Objects, ResolveError, StoredVariant};
use tidegate_render::Settings;
use tidegate_runtime::snapshot::targets::in_folder;
use tidegate_runtime::write;

use super::inputs::{unavailable, whole_spec};
use super::keys;
use crate::hub::Hub;

/// Bounds the memory of large bundles, and the `kustomize` programs that run at once.
static RENDERING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);

#[derive(Default)]
pub struct Variants(pub BTreeMap<Choice, Result<Arc<StoredVariant>, Diagnostic>>);

impl Variants {
    /// Forgets those whose Content has been deleted. Returns whether there were any.
    pub fn forget_lost(&mut self, hub: &Hub) -> bool {
        let exists = |stored: &StoredVariant| {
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
        settings: Settings,
        rules: &Rules,
    ) -> Result<(), ResolveError> {
        self.0.retain(|choice, _| wanted.contains(choice));
        let missing: Vec<Choice> = wanted.into_iter().filter(|choice| !self.0.contains_key(choice)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let _permit = RENDERING.acquire().await.map_err(unavailable)?;
        let spec = whole_spec(hub, bundle).await?;
        let key = hub.content_key.clone();
        let rules = rules.clone();
        let namespace = bundle.namespace().unwrap_or_default();
        let keyring = keys::keyring(&hub.client, &namespace, &spec, &hub.decryption).await.map_err(unavailable)?;
        let rendering = tokio::task::spawn_blocking(move || render(&spec, missing, settings, &rules, keyring, &key));
        for (choice, rendered) in rendering.await.map_err(unavailable)?.map_err(|error| in_folder(bundle, &error))? {
            if let Ok(Rendered { chunks, .. }) = &rendered {
                for chunk in write::contents(&hub.client, chunks).await.map_err(unavailable)? {
                    hub.caches.contents.remember(chunk);
                }
            }
            self.0.insert(choice, rendered.map(|rendered| Arc::new(rendered.variant)));
        }
        Ok(())
    }
}

/// A variant, and the Contents that are still to be stored for it.
struct Rendered {
    variant: StoredVariant,
    chunks: Vec<Content>,
}

fn render(
    spec: &BundleSpec,
    choices: Vec<Choice>,
    settings: Settings,
    rules: &Rules,
    keyring: Option<Keyring>,
    key: &[u8],
) -> Result<BTreeMap<Choice, Result<Rendered, Diagnostic>>, Diagnostic> {
    let checked = Checked::new(spec)?;
    let files = resources::decode(&spec.resources)?;
    // A scan fetches remote bases itself. In a Bundle that was made otherwise, kustomize does: it follows a base's
    // own bases and redirects, where no pattern can be checked.
    let settings = Settings { allow_remote_bases: settings.allow_remote_bases && rules.repo_patterns().0.is_empty() };
    let render_one = |choice: &Choice| {
        let Variant { mut options, mut templates, rendered } =
            tidegate_render::variant(&checked, &files, choice, settings)?;
        rules.confine(&mut options)?;
        let payload = Payload {
            objects: rendered.objects,
            chart: rendered.chart,
            encrypted: rendered.encrypted,
            ..Payload::default()
        };
        if let Some(keyring) = &keyring {
            templates.data_keys = keys::data_keys(keyring, &payload)?;
        }
        let is_known = payload.chart.is_none() && !rendered.has_unknown_objects;
        let chunks = payload.to_contents(key)?;
        // Without them, a deployment that has values cannot be told from one whose templates are lost.
        let has_values = !templates.is_empty() || !options.downstream_resources.is_empty();
        let variant = StoredVariant {
            choice: choice.clone(),
            stored_templates: has_values.then(|| PackedValues::new(&templates, key)).transpose()?,
            content: chunks[0].name_any(),
            chunks: chunks.len(),
            is_empty: rendered.keys.is_empty() && is_known,
            needs: Features::from_iter([
                Feature::for_options(&options),
                Feature::for_content(&payload),
                Feature::for_order(&payload),
            ]),
            options,
            templates,
            objects: if is_known { Objects::Rendered(rendered.keys) } else { Objects::OnMember },
            warnings: rendered.warnings,
        };
        Ok(Rendered { variant, chunks })
    };
    Ok(choices.into_iter().map(|choice| (choice.clone(), render_one(&choice))).collect())
}

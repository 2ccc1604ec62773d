//! Turns the layers of an artifact into files, in the layouts of Flux, Argo CD, ORAS and Helm.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::paths;
use tidegate_model::base::resources::Files;

use super::tree::Unpacked;
use crate::charts::archive::{self, SizeBudget};
use crate::charts::client::ExpectedResponse;
use crate::charts::oci::CHART_LAYERS;
use crate::charts::registry::Registry;
use crate::charts::{Error, manifests};

const LAYERS: usize = 200;
const PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";

#[derive(Debug, PartialEq)]
enum Layer<'a> {
    Archive,
    /// An archive whose files are all in one folder, which has the chart's name.
    Chart,
    File(&'a str),
    Ignored,
}

/// ORAS gives a single file the media type of a tar archive, and its name as a title.
fn kind_of(layer: &Value, is_alone: bool) -> Layer<'_> {
    let type_ = text(layer, "/mediaType");
    let title = layer["annotations"]["org.opencontainers.image.title"].as_str().unwrap_or_default();
    let is_packed = is_alone && [".tar", ".tar.gz", ".tgz"].iter().any(|end| title.ends_with(end));
    match type_ {
        PROVENANCE => Layer::Ignored,
        _ if type_ == CHART_LAYERS[0] => Layer::Chart,
        _ if type_.ends_with("gzip") || type_.ends_with("zstd") || title.is_empty() || is_packed => Layer::Archive,
        _ => Layer::File(title),
    }
}

/// Every layer counts. To read only the first would delete what the others deploy.
pub fn unpack(registry: &mut Registry, manifest: &Value) -> Result<Unpacked, Error> {
    let source = registry.shown();
    let refuse = |why: String| Error::permanent(why).about(&source);
    let layers = items(manifest, "/layers");
    if layers.is_empty() || layers.len() > LAYERS {
        let found = layers.len();
        return Err(refuse(format!(
            "it has {found} layers, and must have from 1 to {LAYERS}; push it with `tidegate push`"
        )));
    }
    let mut budget = SizeBudget::new();
    let mut files = Files::new();
    let mut links = BTreeMap::new();
    for layer in layers {
        let kind = kind_of(layer, layers.len() == 1);
        if kind == Layer::Ignored {
            continue;
        }
        let bytes = manifests::blob(registry, layer, ExpectedResponse::ARCHIVE)?;
        let own = match kind {
            Layer::File(title) => {
                let path = paths::clean(title).filter(|path| !path.is_empty());
                let path = path.ok_or_else(|| {
                    refuse(format!("the file {title:?} lies outside the artifact; push it by a relative path"))
                })?;
                budget.spend(&bytes).map(|()| Files::from([(path, bytes)]))
            }
            Layer::Chart => archive::chart(&bytes, "").and_then(|chart| budget.spend_on(&chart).map(|()| chart)),
            _ => archive::unpack_with_links(&bytes, &mut budget).map(|(own, own_links)| {
                links.extend(own_links);
                own
            }),
        };
        files.extend(own.map_err(|error| error.about(&source))?);
    }
    Ok(Unpacked::new(files, links))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_layer_is_an_archive_unless_oras_has_pushed_one_file() {
        let tar = "application/vnd.oci.image.layer.v1.tar";
        for (type_, title, is_alone, want) in [
            ("application/vnd.cncf.flux.content.v1.tar+gzip", "", true, Layer::Archive),
            ("application/vnd.oci.image.layer.v1.tar+gzip", ".", true, Layer::Archive),
            (tar, "", true, Layer::Archive),
            (tar, "all.tar.gz", true, Layer::Archive),
            (tar, "chart.tgz", false, Layer::File("chart.tgz")),
            (tar, "web/a.yaml", true, Layer::File("web/a.yaml")),
            (CHART_LAYERS[0], "", false, Layer::Chart),
            (PROVENANCE, "", false, Layer::Ignored),
        ] {
            let layer = json!({"mediaType": type_, "annotations": {"org.opencontainers.image.title": title}});
            assert_eq!(kind_of(&layer, is_alone), want, "{type_} {title}");
        }
    }
}

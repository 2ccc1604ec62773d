//! Checks the merged options of one variant.

use tidegate_api::Options;

use crate::base::diagnostic::Diagnostic;
use crate::base::syntax;
use crate::compare;
use crate::compare::readback;

pub fn options(options: &Options) -> Result<(), Diagnostic> {
    let check = |option: &'static str, result: Result<(), Diagnostic>| {
        result.map_err(|error| error.prefixed(option[1..].replace('/', ".")).about(option))
    };
    let if_set =
        |text: &str, rule: fn(&str) -> Result<(), Diagnostic>| if text.is_empty() { Ok(()) } else { rule(text) };
    check("/namespace", if_set(&options.namespace, syntax::dns_label))?;
    check("/defaultNamespace", if_set(&options.default_namespace, syntax::dns_label))?;
    check("/serviceAccount", if_set(&options.service_account, syntax::short_name))?;
    check("/helm/releaseName", if_set(&options.helm.release_name, syntax::short_name))?;
    check("/namespaceLabels", options.namespace_labels.iter().try_for_each(|(key, value)| syntax::label(key, value)))?;
    for resource in &options.downstream_resources {
        let is_valid = matches!(resource.kind.as_str(), "secret" | "configmap") && !resource.name.is_empty();
        if !is_valid {
            return check("/downstreamResources", Err("each needs a name, and the kind Secret or ConfigMap".into()));
        }
    }
    for source in &options.helm.values_from {
        let names: Vec<_> =
            source.config_map_key_ref.iter().chain(&source.secret_key_ref).map(|source| &source.name).collect();
        let is_valid = !names.is_empty() && names.iter().all(|name| !name.is_empty());
        if !is_valid {
            return check("/helm/valuesFrom", Err("each needs a configMapKeyRef or a secretKeyRef with a name".into()));
        }
    }
    check("/readBack", readback::check(&options.read_back))?;
    compare::Exemptions::new(&options.diff).map_err(|error| error.about("/diff/comparePatches"))?;
    crate::manifest::patches::check(&options.patches)
}

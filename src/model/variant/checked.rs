//! Checks a Bundle's spec: the parts that are the same for all its clusters, and the merged options of each variant.

use serde_json::json;
use tidegate_api::{BundleSpec, Decryption, KeyLocation, Options};

use crate::base::names::sha256_hex;
use crate::base::syntax;
use crate::compare::{self, readback};
use crate::diagnostic::Diagnostic;
use crate::health_rule;
use crate::strategy::Strategy;
use crate::targeting::{Choice, Criteria, Targeting, selector};

/// A bundle whose spec is valid as far as that can be known without its files.
pub struct Checked<'a> {
    pub targeting: Targeting<'a>,
    pub strategy: Strategy,
    /// Which clusters each manual partition holds.
    pub partitions: Vec<Criteria>,
    pub decryption: Option<&'a Decryption>,
}

impl<'a> Checked<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        for (index, entry) in spec.depends_on.iter().enumerate() {
            let checked = match &entry.selector {
                Some(selector) => selector::parse(selector).map(drop),
                None if entry.name.is_empty() => Err("give a name or a selector".into()),
                None => Ok(()),
            };
            checked.map_err(|error| error.prefixed(format!("dependsOn[{index}]")).about("/dependsOn"))?;
        }
        let targeting = Targeting::new(spec)?;
        let all_options = spec.targets.iter().map(|target| &target.options).chain([&spec.options]);
        let helm_seconds = all_options.map(|options| options.helm.timeout_seconds).max().unwrap_or_default();
        let mut strategy = Strategy::parse(&spec.rollout_strategy, helm_seconds.try_into().unwrap_or_default())
            .map_err(|error| Diagnostic::new(format!("rolloutStrategy.{error}")).about("/rolloutStrategy"))?;
        strategy.rules.ignored_conditions = ignored_conditions(spec);
        strategy.rules.health_rules = health_rules(spec);
        let matchers = spec.rollout_strategy.partitions.iter().map(|partition| &partition.matcher);
        let partitions = Criteria::of_each("partition", matchers)?;
        spec.decryption.iter().try_for_each(check_decryption)?;
        Ok(Self { targeting, strategy, partitions, decryption: spec.decryption.as_ref() })
    }

    /// The merged options of one choice of targets, if they are valid.
    pub fn options(&self, choice: &Choice) -> Result<Options, Diagnostic> {
        let options = self.targeting.options(choice);
        validate(&options)?;
        Ok(options)
    }
}

pub fn check_decryption(Decryption { secret_name, location, .. }: &Decryption) -> Result<(), Diagnostic> {
    let checked = match location {
        KeyLocation::Member if secret_name.is_empty() => Ok(()),
        _ => syntax::secret_name(secret_name),
    };
    checked.map_err(|error| error.prefixed("decryption.secretName"))
}

/// A hash of each entry of `ignore.conditions`, with the target that it is for.
fn ignored_conditions(spec: &BundleSpec) -> Vec<String> {
    let of_targets = spec.targets.iter().map(|target| (Some(&target.matcher), &target.options));
    let mut hashes = Vec::new();
    for (matcher, options) in of_targets.chain([(None, &spec.options)]) {
        for condition in &options.ignore.conditions {
            hashes.push(sha256_hex(json!([matcher, condition]).to_string())[..12].to_owned());
        }
    }
    hashes
}

fn health_rules(spec: &BundleSpec) -> String {
    let of_targets = spec.targets.iter().map(|target| (Some(&target.matcher), &target.options.health_check_exprs));
    let all = of_targets.chain([(None, &spec.options.health_check_exprs)]);
    let all: Vec<_> = all.filter(|(_, rules)| !rules.is_empty()).collect();
    if all.is_empty() { String::new() } else { sha256_hex(json!(all).to_string())[..12].to_owned() }
}

/// Checks the merged options of one variant.
fn validate(options: &Options) -> Result<(), Diagnostic> {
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
    health_rule::check(&options.health_check_exprs)
        .map_err(|mistake| mistake.in_list("healthCheckExprs").about("/healthCheckExprs"))?;
    check("/readBack", readback::check(&options.read_back))?;
    compare::Exemptions::new(&options.diff).map_err(|error| error.about("/diff/comparePatches"))?;
    crate::manifest::patches::check(&options.patches)
}

//! Makes one Bundle from a folder's settings and files, and the request's overrides.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use tidegate_api::{Bundle, BundleSpec, GitRepoSpec, Matcher, Options, RolloutStrategy, Target, labels};
use tidegate_model::base::{names, resources, syntax};
use tidegate_model::manifest::protection::allows_empty;
use tidegate_model::source::{Origin, Source, renames};
use tidegate_model::targeting::{self, Targeting};
use tidegate_model::{Diagnostic, health_rule, sops};

use super::attach::Attach;
use super::charts::ChartSource;
use super::discover::{BundleFolder, is_fleet_file};
use super::fleet_yaml::FleetYaml;
use super::reader::{Notes, Reader};
use super::request::Request;
use super::tree::Tree;
use super::{chart_files, files, fleet_yaml};

/// The Bundle of a folder, or `None` if it holds nothing. Messages are relative to the folder.
pub fn bundle(
    tree: &dyn Tree,
    charts: &dyn ChartSource,
    request: &Request,
    found: &BundleFolder,
    notes: &mut Notes,
) -> Result<Option<(Bundle, Origin)>, Diagnostic> {
    let warnings = &mut notes.warnings;
    let (settings, origin) = fleet_yaml::load(tree, found, warnings)?;
    if request.forbids_override_targets && !settings.override_targets.is_empty() {
        let refusal =
            Diagnostic::new("a Policy forbids overrideTargets; narrow the GitRepo's targets with doNotDeploy");
        return Err(origin.locate(refusal.about("/overrideTargets"), None));
    }
    let metadata = metadata(request, found, &settings, warnings)?;
    let earlier_name = request.releases_of.as_deref().filter(|_| settings.name.is_empty());
    let mut spec = spec(&request.spec, settings);
    Targeting::new(&spec).map_err(|error| origin.locate(error, None))?;

    let files::Collected { mut files, has_nested, notes: mut differences } =
        chart_files::collect_visible(tree, &found.real)?;
    files.retain(|name, _| *name != origin.file && !is_fleet_file(name));
    files::lower_extensions(&mut files, &mut differences)?;
    let mut attach_notes = Notes { differences, ..Notes::default() };
    let reader = Reader { tree, charts, found, allows_remote_bases: request.allows_remote_bases };
    let attached = Attach { reader, files: &mut files }.all(&mut spec, &mut attach_notes);
    notes.has_transient_failure = attach_notes.has_transient_failure;
    notes.differences.extend(attach_notes.differences.into_iter().map(|note| origin.locate(note, None)));
    warnings.extend(attach_notes.warnings.into_iter().map(|warning| origin.locate(warning, None)));
    attached.map_err(|error| origin.locate(error, None))?;
    if files.is_empty() && !has_nested && !allows_empty(&spec.options) {
        warnings.push(Diagnostic::new("holds no files to deploy, and is skipped; for an empty Bundle that dependsOn can name, as Fleet makes, set `allowEmpty: true`"));
        return Ok(None);
    }
    // Turning decryption on must change no other Bundle.
    spec.decryption = request.spec.decryption.clone().filter(|_| files.values().any(|it| sops::File::is_encrypted(it)));
    spec.resources = resources::encode(&files, request.compress);
    if let Some(earlier) = earlier_name
        && spec.options.helm.release_name.is_empty()
        && renames::chart_hashes(&spec).is_some()
    {
        spec.options.helm.release_name = names::release(&names::bundle(earlier, &found.folder, &found.options_file));
    }
    Ok(Some((Bundle { metadata, spec, status: None }, origin)))
}

fn metadata(
    request: &Request,
    found: &BundleFolder,
    settings: &FleetYaml,
    warnings: &mut Vec<Diagnostic>,
) -> Result<ObjectMeta, Diagnostic> {
    let name = match settings.name.as_str() {
        "" => names::bundle(&request.name, &found.folder, &found.options_file),
        name => name.to_owned(),
    };
    syntax::short_name(&name).map_err(|error| Diagnostic::new(format!("name: {error}")))?;
    let mut allowed = |from: &BTreeMap<String, String>| {
        let (reserved, free): (BTreeMap<_, _>, _) =
            from.clone().into_iter().partition(|(key, _)| Source::is_reserved(key));
        warnings
            .extend(reserved.keys().map(|key| Diagnostic::new(format!("{key} is set by Tidegate, and is ignored"))));
        free
    };
    let mut labels = request.labels.clone();
    labels.extend(allowed(&settings.labels));
    let mut annotations = allowed(&settings.annotations);
    annotations.insert(labels::FOLDER.into(), found.shown().into());
    annotations.extend(request.releases_of.clone().map(|earlier| (labels::RELEASES_OF.into(), earlier)));
    Ok(ObjectMeta {
        name: Some(name),
        namespace: Some(request.namespace.clone()),
        labels: Some(labels),
        annotations: Some(annotations),
        ..ObjectMeta::default()
    })
}

fn spec(repo: &GitRepoSpec, settings: FleetYaml) -> BundleSpec {
    let customizations = settings.targets.into_iter().chain(settings.target_customizations).enumerate();
    let mut targets: Vec<Target> = customizations
        .map(|(index, mut target)| {
            if target.matcher.name.is_empty() {
                target.matcher.name = format!("target{index:03}");
            }
            Target { customization: true, ..target }
        })
        .collect();
    let restrictions =
        if settings.override_targets.is_empty() { repo.targets.clone() } else { settings.override_targets };
    let plain = |matcher: Matcher| Target { matcher, ..Target::default() };
    targets.extend(restrictions.iter().cloned().map(plain));
    if targets.is_empty() {
        targets.push(plain(targeting::default_group()));
    }
    let mut spec = BundleSpec {
        options: Options { force_sync_generation: repo.force_sync_generation, ..settings.options },
        paused: settings.paused || repo.paused,
        rollout_strategy: with_defaults(settings.rollout_strategy, repo.rollout_strategy.clone()),
        targets,
        target_restrictions: restrictions,
        target_customization_mode: settings.target_customization_mode,
        depends_on: settings.depends_on,
        ..BundleSpec::default()
    };
    spec.options.health_check_exprs =
        health_rule::with_defaults(&spec.options.health_check_exprs, &repo.health_check_exprs);
    spec.all_options().for_each(|options| override_options(repo, options));
    spec
}

/// Merges field by field, so that a bundle which sets only `maxUnavailable` keeps its GitRepo's gates.
fn with_defaults(own: RolloutStrategy, default: RolloutStrategy) -> RolloutStrategy {
    RolloutStrategy {
        max_unavailable: own.max_unavailable.or(default.max_unavailable),
        max_unavailable_partitions: own.max_unavailable_partitions.or(default.max_unavailable_partitions),
        auto_partition_size: own.auto_partition_size.or(default.auto_partition_size),
        auto_partition_threshold: own.auto_partition_threshold.or(default.auto_partition_threshold),
        max_new: own.max_new.or(default.max_new),
        partitions: if own.partitions.is_empty() { default.partitions } else { own.partitions },
        progress_deadline: if own.progress_deadline.is_empty() {
            default.progress_deadline
        } else {
            own.progress_deadline
        },
        on_failure: own.on_failure.or(default.on_failure),
        offline: own.offline.or(default.offline),
        removal_limit: own.removal_limit.or(default.removal_limit),
    }
}

/// What the GitRepo sets holds for every target, so that a customization cannot undo it.
fn override_options(repo: &GitRepoSpec, options: &mut Options) {
    if !repo.target_namespace.is_empty() {
        options.namespace.clone_from(&repo.target_namespace);
    }
    if !repo.service_account.is_empty() {
        options.service_account.clone_from(&repo.service_account);
    }
    if repo.keep_resources {
        options.keep_resources = Some(true);
    }
    if repo.delete_namespace {
        options.delete_namespace = Some(true);
    }
    if repo.correct_drift.as_ref().is_some_and(|correction| correction.enabled) {
        options.correct_drift.clone_from(&repo.correct_drift);
    }
    if options.force_sync_generation > 0 {
        options.force_sync_generation = options.force_sync_generation.max(repo.force_sync_generation);
    }
}

//! Finishes a render that needs encrypted files: on the member with their plain values, and elsewhere with stand-ins.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tidegate_api::Options;
use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::manifest::references::FILE_NAMES;
use tidegate_model::manifest::{Encrypted, Kustomization, Manifest, Rendered, arrange, raw, settle_order};
use tidegate_model::sops::{self, File, Opened};

use crate::kustomize;

/// The files of one render, each by its ID.
pub struct OpenedFiles(BTreeMap<String, Opened>);

impl OpenedFiles {
    pub fn new(files: &[File], open: impl Fn(&File) -> Result<Opened, Diagnostic>) -> Result<Self, Diagnostic> {
        let opened = files.iter().map(|file| Ok((Self::key(file), open(file)?)));
        opened.collect::<Result<_, _>>().map(Self)
    }

    pub fn with_stand_ins(files: &[File]) -> Self {
        Self(files.iter().map(|file| (Self::key(file), file.with_stand_ins())).collect())
    }

    /// A copy that someone has edited has the same ID.
    fn key(file: &File) -> String {
        format!("{} {}", file.id(), file.name)
    }

    /// The values that no message may quote.
    pub fn secrets(&self) -> Vec<String> {
        self.0.values().flat_map(|opened| opened.secrets.clone()).collect()
    }

    fn replace(&self, files: &Files) -> Files {
        let plain = |(name, bytes): (&String, &Vec<u8>)| {
            let opened = File::parse(name, bytes).ok().flatten().and_then(|file| self.0.get(&Self::key(&file)));
            (name.clone(), opened.map_or(bytes, |opened| &opened.bytes).clone())
        };
        files.iter().map(plain).collect()
    }

    fn kustomization(&self, of: &Kustomization) -> Kustomization {
        Kustomization { files: self.replace(&of.files), root: of.root.clone(), remote: of.remote }
    }

    pub fn chart(&self, Chart { files, kustomization }: &Chart) -> Chart {
        Chart { files: self.replace(files), kustomization: kustomization.as_ref().map(|it| self.kustomization(it)) }
    }

    pub fn fill_in(&self, values: &mut Map<String, Value>) {
        self.0.values().for_each(|opened| sops::values::fill_in(values, &opened.values));
    }

    /// It blocks while kustomize runs.
    fn manifests(&self, encrypted: &Encrypted, options: &Options) -> Result<Rendered, Diagnostic> {
        let manifests = match &encrypted.kustomization {
            Some(kustomization) => kustomize::manifests(&self.kustomization(kustomization), &mut Vec::new())?,
            None => {
                let (manifests, left) =
                    raw::manifests(&self.replace(&encrypted.manifests), &encrypted.overlays, &mut Vec::new())?;
                if let Some(name) = left.keys().next() {
                    return Err(Diagnostic::new("it is encrypted twice; decrypt it, and encrypt it once").in_file(name));
                }
                manifests
            }
        };
        check_order(&manifests, options)?;
        arrange(manifests, options, &[], Vec::new())
    }

    /// The objects of a bundle that is not a chart, from files that were decrypted. No error quotes those. It blocks.
    pub fn objects(&self, encrypted: &Encrypted, options: &Options) -> Result<Vec<Value>, Diagnostic> {
        self.manifests(encrypted, options).map(|rendered| rendered.objects).map_err(|error| {
            let mut masker = Masker::default();
            masker.learn_decrypted(&self.secrets());
            match &encrypted.kustomization {
                // kustomize quotes whole objects, in forms of its own.
                Some(Kustomization { root, .. }) => Diagnostic::new(
                    "it fails with the decrypted files, and the text is withheld; decrypt them in a copy, and run \
                     `tidegate check` there",
                )
                .in_file(root),
                None => Diagnostic { message: masker.mask_rendered(&error.message), ..error },
            }
        })
    }
}

pub(crate) fn check_order(manifests: &[Manifest], options: &Options) -> Result<(), Diagnostic> {
    for manifest in manifests {
        settle_order(&mut manifest.value.clone(), options, false)
            .map_err(|error| manifest.diagnostic(error.message))?;
    }
    Ok(())
}

/// The objects that the member will add to a bundle that is not a chart, as far as that can be known with no key. It blocks.
pub fn stand_in_objects(encrypted: &Encrypted, options: &Options) -> Result<Rendered, Diagnostic> {
    let files = encrypted.files(None)?;
    let is_kustomization = |file: &File| FILE_NAMES.iter().any(|name| file.name.ends_with(name));
    let mut rendered = match OpenedFiles::with_stand_ins(&files).manifests(encrypted, options) {
        Ok(rendered) => rendered,
        // A stand-in may be the cause.
        Err(_) if files.iter().any(|file| file.may_hide_objects() || is_kustomization(file)) => {
            return Ok(Rendered { has_unknown_objects: true, ..Rendered::default() });
        }
        Err(error) => return Err(error),
    };
    let count = rendered.objects.len();
    let all = rendered.objects.into_iter().zip(rendered.keys);
    (rendered.objects, rendered.keys) = all.filter(|(object, _)| !sops::objects::is_unknown(object)).unzip();
    Ok(Rendered { has_unknown_objects: rendered.objects.len() < count, ..rendered })
}

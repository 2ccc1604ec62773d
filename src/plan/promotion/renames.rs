//! Finds the renames and moves between two revisions. A stage skips commits, so those that the publisher has found
//! between two neighbours do not apply to it.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleRename, labels};
use tidegate_model::source::moves::{self, Change, Moved};
use tidegate_model::source::{renames, replacements};

/// The Bundles of one revision, by name.
pub type Bundles = BTreeMap<String, Bundle>;

/// The names of the Bundles that gain or lose objects, if there are two. [`between`] needs the files of those.
pub fn changed(old: &Bundles, new: &Bundles) -> BTreeSet<String> {
    let objects = |all: &Bundles, name: &str| all.get(name).map(|it| it.annotations().get(labels::OBJECTS).cloned());
    let names = old.keys().chain(new.keys()).filter(|name| objects(old, name) != objects(new, name));
    let names: BTreeSet<String> = names.cloned().collect();
    if names.len() < 2 || names.iter().all(|name| !old.contains_key(name)) { BTreeSet::new() } else { names }
}

/// `unfinished` are those of the change to `old`, if that has not reached every cluster.
pub fn between(old: &Bundles, new: &Bundles, unfinished: &[BundleRename]) -> Vec<BundleRename> {
    let removed: Vec<&Bundle> = old.values().filter(|bundle| !new.contains_key(&bundle.name_any())).collect();
    let all_new: Vec<Bundle> = new.values().filter(|_| !removed.is_empty()).cloned().collect();
    let changes: Vec<_> =
        changed(old, new).iter().map(|name| Change { old: old.get(name), new: new.get(name) }).collect();
    let mut moved_in = moves::detect(&changes);
    let mut all = Vec::new();
    for (name, bundle) in new {
        let names = |bundles: Vec<&Bundle>| bundles.into_iter().map(ResourceExt::name_any).collect();
        let mut rename = BundleRename { bundle: name.clone(), ..BundleRename::default() };
        if !old.contains_key(name) {
            rename.replaces = names(replacements::replaced_by(bundle, &removed));
            rename.renamed_from = names(renames::predecessors(bundle, &all_new, &removed));
        }
        let mut moved = moved_in.remove(name).unwrap_or_default();
        moved.retain(|moved| !rename.replaces.contains(&moved.from));
        let replaces = rename.replaces.clone();
        for earlier in unfinished.iter().filter(|earlier| earlier.bundle == *name || replaces.contains(&earlier.bundle))
        {
            let is_gone = |name: &&String| !new.contains_key(*name);
            rename.replaces.extend(earlier.replaces.iter().filter(is_gone).cloned());
            rename.renamed_from.extend(earlier.renamed_from.iter().filter(is_gone).cloned());
            moved.extend(earlier.moved_in.iter().filter_map(|text| Moved::parse(text)));
        }
        rename.moved_in = moves::stored(moved);
        if rename != (BundleRename { bundle: name.clone(), ..BundleRename::default() }) {
            all.push(rename);
        }
    }
    all
}

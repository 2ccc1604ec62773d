//! Detects the objects that one commit moves between the Bundles of a source, even under another name or namespace.
//!
//! It compares the text of the files, as git does to find a rename. That works for a chart's templates too, which only
//! an agent can render.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use kube::ResourceExt;
use regex::{Captures, Regex};
use tidegate_api::{Bundle, ResourceKey, labels};

use crate::base::names::sha256_hex;
use crate::base::object::ObjectId;
use crate::base::resources;

/// Above this many, a list names only the kinds.
const MAX_LISTED: usize = 50;

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^---").expect("it is a constant"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)(^|[ \t])#.*").expect("it is a constant"));
/// A key with a plain value, in block or flow style, and the indentation before it.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(^[ \t-]*)?"?([\w./-]+)"?:[ \t]+["']?(\{\{|[^\s,{}\[\]"']+)"#).expect("it is a constant")
});

/// Losing an object of these kinds stops an application, so any new one of the same kind counts as its replacement.
pub const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// An object as its old bundle has it. The stored form is `bundle/Kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moved {
    pub from: String,
    pub kind: String,
    /// With `*` before it, any name that contains the rest. A template or a kustomization may change a name.
    pub name: String,
}

impl Moved {
    pub fn of(from: String, key: &ResourceKey) -> Self {
        Self { from, kind: key.kind.clone(), name: key.name.clone() }
    }

    /// Every object of one kind.
    pub fn any(from: &str, kind: &str) -> Self {
        Self { from: from.into(), kind: kind.into(), name: "*".into() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '/').map(String::from);
        Some(Self { from: parts.next()?, kind: parts.next()?, name: parts.next()? })
    }

    pub fn matches(&self, id: &ObjectId) -> bool {
        self.kind == id.kind && self.name.strip_prefix('*').map_or(self.name == id.name, |part| id.name.contains(part))
    }
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.from, self.kind, self.name)
    }
}

/// The stored form of a list, which is bounded.
pub fn stored(moved: BTreeSet<Moved>) -> Vec<String> {
    let is_long = moved.len() > MAX_LISTED;
    let shortened = moved.into_iter().map(|one| if is_long { Moved::any(&one.from, &one.kind) } else { one });
    shortened.collect::<BTreeSet<_>>().iter().map(Moved::to_string).collect()
}

/// What has moved into a Bundle, as the publisher recorded it.
pub fn recorded(bundle: &Bundle) -> impl Iterator<Item = Moved> {
    let annotation = bundle.annotations().get(labels::MOVED_IN);
    annotation.into_iter().flat_map(|list| list.split(',')).filter_map(Moved::parse)
}

/// One YAML document that has a kind.
#[derive(Clone)]
struct Document {
    kind: String,
    namespace: String,
    /// `None` if a template makes it.
    name: Option<String>,
    path: String,
    /// Its other keys, each with its value.
    fields: BTreeSet<(String, String)>,
}

impl Document {
    fn read(path: &str, text: &str) -> Option<Self> {
        let text = COMMENT.replace_all(text, "");
        let all: Vec<_> = FIELD.captures_iter(&text).collect();
        // In flow style no key starts a line, and the first one counts.
        let depth = |found: &&Captures| found.get(1).map_or(usize::MAX, |spaces| spaces.len());
        let outermost = |key: &str, from: usize| {
            all.iter().filter(|found| &found[2] == key && found.get_match().start() >= from).min_by_key(depth)
        };
        let metadata = text.find("metadata")?;
        let is_templated = |found: &&Captures| {
            let rest_of_line = text[found.get_match().end()..].split(['\n', ',']).next().unwrap_or_default();
            &found[3] == "{{" || rest_of_line.contains("{{")
        };
        let value = |found: &Captures| found[3].to_owned();
        let is_telling = |found: &&Captures| !["apiVersion", "kind", "name", "namespace"].contains(&&found[2]);
        Some(Self {
            kind: outermost("kind", 0).map(value).filter(|kind| kind.chars().all(char::is_alphanumeric))?,
            namespace: outermost("namespace", metadata).map(value).unwrap_or_default(),
            name: outermost("name", metadata).filter(|found| !is_templated(found)).map(value),
            path: path.into(),
            fields: all.iter().filter(is_telling).map(|found| (found[2].into(), found[3].into())).collect(),
        })
    }

    fn file_name(&self) -> Option<&str> {
        self.path.rsplit('/').next()
    }

    fn identity(&self) -> [&str; 3] {
        [&self.kind, &self.namespace, self.name.as_ref().unwrap_or(&self.path)]
    }

    fn has_name_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name.is_some() && self.name == other.name
    }

    /// Whether they have one kind, and the same file name or at least half of their fields in common.
    fn resembles(&self, other: &Self) -> bool {
        let common = self.fields.intersection(&other.fields).count();
        let is_similar = common > 0 && common * 2 >= self.fields.len().max(other.fields.len());
        self.kind == other.kind && (self.file_name() == other.file_name() || is_similar)
    }
}

fn documents(bundle: &Bundle) -> Vec<Document> {
    let files = resources::decode(&bundle.spec.resources).unwrap_or_default();
    let manifests = files.iter().filter(|(path, _)| [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end)));
    let mut all = Vec::new();
    for (path, bytes) in manifests {
        all.extend(SEPARATOR.split(&String::from_utf8_lossy(bytes)).filter_map(|text| Document::read(path, text)));
    }
    // Unrelated bundles often share a Namespace, and a Kustomization is no object.
    all.retain(|document| !["Namespace", "Kustomization"].contains(&document.kind.as_str()));
    all
}

/// The annotation `tidegate.io/objects`. While it stays the same, nothing has moved into or out of the Bundle.
pub fn objects_hash(bundle: &Bundle) -> String {
    let documents = documents(bundle);
    let identities: BTreeSet<String> = documents.iter().map(|document| document.identity().join("/")).collect();
    sha256_hex(Vec::from_iter(identities).join(","))[..16].into()
}

/// One Bundle before and after a commit, with its files.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub old: Option<&'a Bundle>,
    pub new: Option<&'a Bundle>,
}

/// By the name of each Bundle that receives any: the objects that it gains and that another loses.
pub fn detect(changes: &[Change]) -> BTreeMap<String, BTreeSet<Moved>> {
    let mut lost = Vec::new();
    let mut gained = Vec::new();
    for change in changes {
        let before = change.old.map(documents).unwrap_or_default();
        let after = change.new.map(documents).unwrap_or_default();
        lost.extend(
            change.old.into_iter().flat_map(|old| only_in(&before, &after).into_iter().map(move |it| (old, it))),
        );
        gained.extend(
            change.new.into_iter().flat_map(|new| only_in(&after, &before).into_iter().map(move |it| (new, it))),
        );
    }
    let mut moves = BTreeMap::<_, BTreeSet<_>>::new();
    for (receiver, document) in &gained {
        let (own, mut of_others): (Vec<_>, Vec<_>) =
            lost.iter().partition(|(giver, _)| giver.metadata.name == receiver.metadata.name);
        // A Job gets a new name with each version, and that is no move from a bundle which drops some other Job.
        if document.kind == "Job" && own.iter().any(|(_, old)| old.resembles(document)) {
            of_others.retain(|(_, old)| old.has_name_of(document));
        }
        for (giver, old) in origins(document, of_others, &gained) {
            moves.entry(receiver.name_any()).or_default().insert(as_moved(giver, old));
        }
    }
    moves
}

type InBundle<'a> = (&'a Bundle, Document);

/// Those of `lost` that have the document's name or, if none has, that resemble it and have no namesake in `gained`.
fn origins<'a>(document: &Document, mut lost: Vec<&'a InBundle<'a>>, gained: &[InBundle]) -> Vec<&'a InBundle<'a>> {
    if lost.iter().any(|(_, old)| old.has_name_of(document)) {
        lost.retain(|(_, old)| old.has_name_of(document));
    } else {
        lost.retain(|(_, old)| old.resembles(document) && !gained.iter().any(|(_, new)| new.has_name_of(old)));
    }
    lost
}

fn only_in(these: &[Document], others: &[Document]) -> Vec<Document> {
    let known: BTreeSet<_> = others.iter().map(Document::identity).collect();
    these.iter().filter(|document| !known.contains(&document.identity())).cloned().collect()
}

fn as_moved(giver: &Bundle, document: &Document) -> Moved {
    let is_kustomized = giver.spec.resources.iter().any(|file| file.name.to_lowercase().contains("kustomization"));
    let name = match &document.name {
        Some(name) if !is_kustomized => name.clone(),
        name => format!("*{}", name.as_deref().unwrap_or_default()),
    };
    Moved { from: giver.name_any(), kind: document.kind.clone(), name }
}

#[cfg(test)]
mod tests {
    use tidegate_api::{BundleResource, BundleSpec};

    use super::*;

    const APP: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app\nspec:\n  replicas: 2\n  \
                       template:\n    spec:\n      containers:\n      - name: main\n        image: app:1\n";

    fn bundle(name: &str, files: &[(&str, &str)]) -> Bundle {
        let file = |(name, text): &(&str, &str)| BundleResource {
            name: (*name).into(),
            content: (*text).into(),
            ..BundleResource::default()
        };
        Bundle::new(name, BundleSpec { resources: files.iter().map(file).collect(), ..BundleSpec::default() })
    }

    fn map(name: &str, value: &str) -> String {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{value}'}}}}")
    }

    #[test]
    fn an_object_is_recognised_by_its_name_its_file_or_its_fields() {
        let renamed = APP.replace("name: app", "name: shop").replace("app:1", "app:2");
        let elsewhere = APP.replace("name: app", "name: app\n  namespace: other");
        let template = APP.replace("name: app", "name: {{ .Release.Name }}-app");
        let suffixed = APP.replace("name: app", "name: app-{{ .Release.Name }}");
        let quoted = APP.replace("name: app", "name: \"app-{{ .Release.Name }}\"");
        let ports = format!("# name: old\n{APP}        ports: [{{name: http}}]\n");
        let windows = format!("\u{feff}{}", APP.replace('\n', "\r\n"));
        let json = r#"{"kind": "Deployment", "metadata": {"name": "app"}}"#;
        let kustomization = ("kustomization.yaml", "kind: Kustomization\nnamePrefix: x-");
        let [x1, y1, y2] = [map("x", "1"), map("y", "1"), map("y", "2")];
        for (what, lost, gained, want) in [
            ("as it is", vec![("a.yaml", APP)], vec![("b.yaml", APP)], "old/Deployment/app"),
            ("renamed", vec![("a.yaml", APP)], vec![("b.yaml", &*renamed)], "old/Deployment/app"),
            ("another namespace", vec![("a.yaml", APP)], vec![("b.yaml", &elsewhere)], "old/Deployment/app"),
            ("into a chart", vec![("a.yaml", APP)], vec![("templates/b.yaml", &template)], "old/Deployment/app"),
            ("out of a chart", vec![("templates/a.yaml", &template)], vec![("b.yaml", APP)], "old/Deployment/*"),
            ("a suffix", vec![("templates/a.yaml", &suffixed)], vec![("b.yaml", APP)], "old/Deployment/*"),
            ("in quotes", vec![("templates/a.yaml", &quoted)], vec![("b.yaml", APP)], "old/Deployment/*"),
            ("other names", vec![("a.yaml", &ports)], vec![("b.yaml", &renamed)], "old/Deployment/app"),
            ("kustomized", vec![("a.yaml", APP), kustomization], vec![("b.yaml", APP)], "old/Deployment/*app"),
            ("other formats", vec![("a.yaml", &windows)], vec![("b.json", json)], "old/Deployment/app"),
            ("only its file", vec![("a.yaml", &x1)], vec![("sub/a.yaml", &y2)], "old/ConfigMap/x"),
            ("nothing in common", vec![("a.yaml", &x1)], vec![("b.yaml", &y2)], ""),
            ("another kind", vec![("a.yaml", APP)], vec![("a.yaml", &x1)], ""),
            ("one of two", vec![("a.yaml", &x1), ("b.yaml", &y1)], vec![("c.yaml", &x1)], "old/ConfigMap/x"),
        ] {
            let [old, emptied] = [bundle("old", &lost), bundle("old", &[])];
            let new = bundle("new", &gained);
            let changes = [Change { old: Some(&old), new: Some(&emptied) }, Change { old: None, new: Some(&new) }];
            assert_eq!(stored(detect(&changes).remove("new").unwrap_or_default()).join(" "), want, "{what}");
        }
    }

    #[test]
    fn a_copy_and_a_rename_within_one_bundle_are_no_moves() {
        let renamed = APP.replace("name: app", "name: shop");
        let old = bundle("old", &[("a.yaml", APP)]);
        let copy = bundle("new", &[("a.yaml", APP)]);
        let after = bundle("old", &[("a.yaml", &renamed)]);
        let unchanged = Change { old: Some(&old), new: Some(&old) };
        assert!(detect(&[unchanged, Change { old: None, new: Some(&copy) }]).is_empty());
        assert!(detect(&[Change { old: Some(&old), new: Some(&after) }]).is_empty());
        assert_ne!(objects_hash(&old), objects_hash(&after));
        assert_eq!(objects_hash(&old), objects_hash(&bundle("old", &[("b.yaml", &APP.replace("app:1", "app:2"))])));
    }

    #[test]
    fn the_next_version_of_a_job_is_no_move_from_another_bundle() {
        let with_job = |name, job: &str| bundle(name, &[("a.yaml", &format!("kind: Job\nmetadata:\n  name: {job}"))]);
        let [other, emptied] = [with_job("other", "seed"), bundle("other", &[])];
        for (job, is_move) in [("migrate-2", false), ("seed", true)] {
            let [old, new] = [with_job("own", "migrate-1"), with_job("own", job)];
            let changes =
                [Change { old: Some(&other), new: Some(&emptied) }, Change { old: Some(&old), new: Some(&new) }];
            assert_eq!(detect(&changes).contains_key("own"), is_move, "{job}");
        }
    }

    #[test]
    fn a_long_list_names_only_kinds() {
        let moved = |index| Moved { from: "old".into(), kind: "Secret".into(), name: format!("s{index}") };
        assert_eq!(stored((0..=MAX_LISTED).map(moved).collect()), ["old/Secret/*"]);
    }
}

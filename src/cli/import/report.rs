//! The report of an import: what the operator must know before moving from Fleet, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_view::text::plain;

use crate::cli::output::some_of;

/// The finding for `deleteNamespace`, which both GitRepos and Bundles have.
pub const DELETES_NAMESPACE: &str = "deleteNamespace acts on the member, and only on a namespace that Tidegate creates";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Unsupported,
    Unpinned,
    Differs,
}

/// Each with its key in JSON and its heading.
const SECTIONS: [(Section, &str, &str); 3] = [
    (Section::Unsupported, "unsupported", "Not supported"),
    (Section::Unpinned, "unpinned", "Charts that are not pinned"),
    (Section::Differs, "differences", "What will behave differently"),
];

#[derive(Default)]
pub struct Report {
    /// The files that were written, with the number of objects in each.
    pub files: BTreeMap<String, usize>,
    /// The objects that each message is about.
    findings: BTreeMap<(Section, String), BTreeSet<String>>,
    /// The Secrets and ConfigMaps that the operator must copy, each as namespace, kind and name.
    copies: BTreeSet<[String; 3]>,
    /// The clusters that use each service account. The empty name stands for bundles that name none.
    pub accounts: BTreeMap<String, BTreeSet<String>>,
}

impl Report {
    pub fn add(&mut self, section: Section, object: &Value, message: impl ToString) {
        let ResourceKey { kind, namespace, name, .. } = object::key(object);
        self.findings.entry((section, message.to_string())).or_default().insert(format!("{kind} {namespace}/{name}"));
    }

    /// Notes an object that the operator must copy. An empty name stands for none.
    pub fn copy(&mut self, namespace: &str, kind: &str, name: &str) {
        if !name.is_empty() {
            self.copies.insert([namespace, kind, name].map(plain));
        }
    }

    /// The namespaces of those objects.
    pub fn copied_from(&self) -> impl Iterator<Item = &str> {
        self.copies.iter().map(|[namespace, ..]| namespace.as_str())
    }

    pub fn copy_list(&self) -> String {
        self.copies.iter().map(|[namespace, kind, name]| format!("{namespace} {kind}/{name}\n")).collect()
    }

    fn of(&self, section: Section) -> impl Iterator<Item = (&String, &BTreeSet<String>)> {
        self.findings
            .iter()
            .filter(move |((own, _), _)| *own == section)
            .map(|((_, message), objects)| (message, objects))
    }

    pub fn text(&self) -> String {
        let few = |names: &BTreeSet<String>| plain(&some_of(names));
        let mut parts = vec![("Written", self.files.iter().map(|(name, count)| format!("{name}: {count}")).collect())];
        for (section, _, heading) in SECTIONS {
            let finding = |(message, objects): (&String, _)| format!("{}\n      {}", plain(message), few(objects));
            parts.push((heading, self.of(section).map(finding).collect::<Vec<_>>()));
        }
        parts.push(("To copy to the new hub", self.copy_list().lines().map(String::from).collect()));
        let account = |(name, clusters): (&String, _)| {
            let unnamed =
                "fleet-default, if it is there: bundles that name none run as it, so set defaultServiceAccount";
            format!("{}\n      {}", if name.is_empty() { unnamed.into() } else { plain(name) }, few(clusters))
        };
        let heading = "Service accounts that members must have, in the agent's serviceAccountNamespace";
        parts.push((heading, self.accounts.iter().map(account).collect()));
        let part = |(heading, lines): &(&str, Vec<String>)| match lines.is_empty() {
            true => format!("{heading}: none\n"),
            false => format!("{heading}:\n  {}\n", lines.join("\n  ")),
        };
        parts.iter().map(part).collect::<Vec<_>>().join("\n")
    }

    pub fn json(&self) -> Value {
        let account = |(name, clusters): (&String, &BTreeSet<String>)| json!({"name": name, "clusters": clusters});
        let copy = |[namespace, kind, name]: &[String; 3]| json!({"namespace": namespace, "kind": kind, "name": name});
        let mut report = json!({
            "files": self.files,
            "copy": self.copies.iter().map(copy).collect::<Value>(),
            "serviceAccounts": self.accounts.iter().map(account).collect::<Value>(),
        });
        for (section, key, _) in SECTIONS {
            report[key] =
                self.of(section).map(|(message, objects)| json!({"message": message, "objects": objects})).collect();
        }
        report
    }
}

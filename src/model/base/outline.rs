//! Reduces the failure of a chart's render to its file, its line and its kind.
//!
//! A template can turn a Secret into any text, which no mask would match. So nothing of the message is kept: the file
//! is one of the chart's own, and the kind is one of a fixed few.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, PartialEq, Eq)]
pub struct Outline<'a> {
    pub file: Option<&'a str>,
    /// For [`Kind::Yaml`], a line of the template's output.
    pub line: Option<u32>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Stopped,
    Syntax,
    Lookup,
    Execution,
    Schema,
    Yaml,
    Kustomize,
    Patch,
    UnknownKind,
    Immutable,
    Forbidden,
    Invalid,
    Hook,
    NotReady,
    Other,
}

/// Helm, kustomize and the API server give only text. The first entry with a phrase in that text counts.
const PHRASES: [(Kind, &[&str]); 14] = [
    (Kind::Stopped, &["execution error at ("]),
    (Kind::Syntax, &["parse error at ("]),
    (Kind::Lookup, &["error calling lookup"]),
    (Kind::Execution, &["executing \""]),
    (Kind::Schema, &["specifications of the schema"]),
    (Kind::Yaml, &["error merging manifests", "YAML parse error", "the chart's output"]),
    (Kind::Kustomize, &["kustomize: "]),
    (Kind::Patch, &["patches["]),
    (Kind::UnknownKind, &["has no kind", "no matches for kind"]),
    (Kind::Immutable, &["immutable"]),
    (Kind::Forbidden, &["forbid", "denied"]),
    (Kind::Invalid, &["nvalid", "typed patch", "not declared in schema", "expected "]),
    (Kind::Hook, &["pre-install", "post-install", "pre-upgrade", "post-upgrade"]),
    (Kind::NotReady, &["not ready", "deadline exceeded", "timed out", "longer than the limit"]),
];

impl<'a> Outline<'a> {
    /// `files` are the paths within the chart.
    pub fn of(message: &str, files: &'a [String]) -> Self {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"[^\s"(/]+/([^\s":)]+)(?::(\d+)|: (?:\w+: )*line (\d+))?"#).expect("the pattern is valid")
        });
        let found = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| message.contains(phrase)));
        let kind = found.map_or(Kind::Other, |(kind, _)| *kind);
        let place = PLACE.captures_iter(message).find_map(|place| {
            let line = place.get(2).or(place.get(3)).and_then(|digits| digits.as_str().parse().ok());
            Some((own_file(&place[1], files)?, line))
        });
        Self { file: place.map(|(file, _)| file), line: place.and_then(|(_, line)| line), kind }
    }
}

/// Helm names a subchart's file by the subchart's name or alias, which need not be that of its folder.
fn own_file<'a>(path: &str, files: &'a [String]) -> Option<&'a str> {
    let within_subchart = |path: &str| Some(path.strip_prefix("charts/")?.split_once("/templates/")?.1.to_owned());
    let alike = || {
        let wanted = within_subchart(path)?;
        let mut alike = files.iter().filter(|file| within_subchart(file).as_ref() == Some(&wanted));
        alike.next().filter(|_| alike.next().is_none())
    };
    files.iter().find(|file| *file == path).or_else(alike).map(String::as_str)
}

impl fmt::Display for Outline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file, self.line) {
            (Some(file), Some(line)) if self.kind == Kind::Yaml => write!(f, "{file}, line {line} of its output: ")?,
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        let kind = match self.kind {
            Kind::Stopped => "the template stopped with `fail` or `required`",
            Kind::Syntax => "the template does not parse",
            Kind::Lookup => "a lookup failed, as one does beyond the bundle's rights or namespaces",
            Kind::Execution => "a function failed, or a value is missing or of the wrong type",
            Kind::Schema => "the values do not match the chart's schema",
            Kind::Yaml => "the output is not valid YAML of Kubernetes objects",
            Kind::Kustomize => "the kustomization failed",
            Kind::Patch => "one of the patches does not apply",
            Kind::UnknownKind => "an object is of a kind that the cluster lacks",
            Kind::Immutable => "an object changes a field that is immutable",
            Kind::Forbidden => "an object is forbidden, by the bundle's rights or namespace or by a policy",
            Kind::Invalid => "an object is invalid",
            Kind::Hook => "a hook failed",
            Kind::NotReady => "the release was not ready in time",
            Kind::Other => "the chart could not be deployed",
        };
        write!(
            f,
            "{kind}; the text is withheld, as the chart may have read a Secret, so run Helm on the member to see it"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_of_the_chart_a_line_and_a_kind_are_kept() {
        let [own, sub] = ["templates/a.yaml", "charts/db-2/templates/b.yaml"];
        let files = [own.to_owned(), sub.to_owned()];
        for (message, file, line, kind) in [
            ("helm: execution error at (app/templates/a.yaml:2:3): SESAME", Some(own), Some(2), Kind::Stopped),
            ("execution error at (app/charts/alias/templates/b.yaml:7:3): SESAME", Some(sub), Some(7), Kind::Stopped),
            (r#"parse error at (app/templates/a.yaml:4): function "SESAME""#, Some(own), Some(4), Kind::Syntax),
            (
                r#"template: app/templates/a.yaml:2:3: executing "app/templates/a.yaml" at <tpl>: SESAME"#,
                Some(own),
                Some(2),
                Kind::Execution,
            ),
            (
                r#"app/templates/a.yaml:5:1 executing "a" at <lookup>: error calling lookup: SESAME"#,
                Some(own),
                Some(5),
                Kind::Lookup,
            ),
            (
                "error merging manifests: parsing app/templates/a.yaml: MalformedYAMLError: yaml: line 9: SESAME",
                Some(own),
                Some(9),
                Kind::Yaml,
            ),
            (r#"app/templates/a.yaml: configmap.v1 web/a: Invalid value: "SESAME""#, Some(own), None, Kind::Invalid),
            ("values don't meet the specifications of the schema(s): 'SESAME'", None, None, Kind::Schema),
            ("app/templates/SESAME.yaml:4711", None, None, Kind::Other),
        ] {
            let outline = Outline::of(message, &files);
            assert_eq!(outline, Outline { file, line, kind }, "{message}");
            assert!(!outline.to_string().contains("SESAME"));
        }
    }
}

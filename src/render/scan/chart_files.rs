//! Picks the files of a chart's folder that `helm install` would load.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobMatcher};
use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::base::yaml;
use tidegate_model::manifest::chart::{self, CHART_FILE};

use super::files::{self, Collected};
use super::tree::{self, Tree};

const IGNORE_FILE: &str = ".helmignore";

/// The files at and below `root` that are not hidden. In a chart's folder, it skips what `.helmignore` leaves out.
pub fn collect_visible(tree: &dyn Tree, root: &str) -> Result<Collected, Diagnostic> {
    let is_chart = tree::read(tree, root, CHART_FILE)?.is_some();
    let rules = if is_chart { tree::read(tree, root, IGNORE_FILE)?.unwrap_or_default() } else { Vec::new() };
    let rules = Rules::parse(&rules)?;
    files::collect(tree, root, &|path, is_folder| !is_hidden(path) && !rules.ignores(path, is_folder))
}

/// The chart in the real folder `root`. `visible` are from [`collect_visible`].
pub fn of_folder(tree: &dyn Tree, root: &str, mut visible: Files) -> Result<Files, Diagnostic> {
    let rules = Rules::parse(&tree::read(tree, root, IGNORE_FILE)?.unwrap_or_default())?;
    if chart::may_read_any_file(&visible) {
        let mut all = files::collect(tree, root, &|path, is_folder| !rules.ignores(path, is_folder))?.files;
        visible.extend(all.extract_if(.., |path, _| is_hidden(path)));
    }
    Ok(visible)
}

/// The same for a folder that has been read whole.
pub fn loaded(mut files: Files) -> Result<Files, Diagnostic> {
    let rules = Rules::parse(files.get(IGNORE_FILE).map_or(&[], Vec::as_slice))?;
    files.retain(|path, _| !rules.ignores(path, false));
    let needs_hidden = chart::may_read_any_file(&files);
    files.retain(|path, _| needs_hidden || !is_hidden(path));
    Ok(files)
}

fn is_hidden(path: &str) -> bool {
    path.starts_with('.') || path.contains("/.")
}

struct Rules(Vec<Rule>);

/// The first is Helm's own. The others keep an edit of a pipeline or of an ignore file from changing a release.
static BUILT_IN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    ["templates/.?*", ".git*", ".fleetignore", IGNORE_FILE].into_iter().flat_map(Rule::parse).collect()
});

#[derive(Clone)]
struct Rule {
    glob: GlobMatcher,
    /// It is matched against the path from the chart's root, and not against a name.
    is_anchored: bool,
    is_for_folders: bool,
}

impl Rules {
    fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let text = yaml::decode(bytes).map_err(|error| error.in_file(IGNORE_FILE))?;
        let mut rules = BUILT_IN.clone();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            // In Helm, a line with `!` brings no file back.
            if line.is_empty() || line.starts_with(['#', '!']) {
                continue;
            }
            let located = |error: Diagnostic| error.in_file(IGNORE_FILE).at_line(index + 1);
            let rule = Rule::parse(line).map_err(located)?;
            if rule.matches(CHART_FILE, false) {
                return Err(located(format!("{line:?} leaves out {CHART_FILE}; narrow it").into()));
            }
            rules.push(rule);
        }
        Ok(Self(rules))
    }

    /// Whether a rule matches the path, or a folder that it is in.
    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| (&path[..at], true));
        folders.chain([(path, is_folder)]).any(|(path, is_folder)| self.0.iter().any(|it| it.matches(path, is_folder)))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, Diagnostic> {
        let pattern = line.trim_end_matches('/');
        // As in Go, braces are plain characters, and so is a `!` in a class. No name has a `/`.
        let glob = pattern.trim_start_matches('/').replace('{', "\\{").replace('}', "\\}").replace("[!", "[/!");
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| format!("{line:?} is no pattern: {}", error.kind()))?.compile_matcher();
        Ok(Self { glob, is_anchored: pattern.contains('/'), is_for_folders: line.ends_with('/') })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        (is_folder || !self.is_for_folders) && self.glob.is_match(if self.is_anchored { path } else { name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helmignore_matches_as_in_helm() {
        for (rules, path, want) in [
            ("*.orig", "templates/a.yaml.orig", true),
            ("\u{feff}*.orig  \r\n", "a.orig", true),
            ("# *.orig", "a.orig", false),
            ("/a.txt", "conf/a.txt", false),
            ("/a.txt", "a.txt", true),
            ("tests/", "templates/tests/a.yaml", true),
            ("tests/", "conf/tests", false),
            ("conf/*.txt", "conf/deep/a.txt", false),
            ("conf/*", "conf/deep/a.txt", true),
            ("conf/*", "charts/sub/conf/a.txt", false),
            ("*.md\n!README.md", "README.md", true),
            ("", "templates/.a.yaml.swp", true),
            ("", ".github/workflows/ci.yaml", true),
            ("", "conf/.env", false),
            ("[!b].x", "b.x", true),
            ("[^b].x", "b.x", false),
        ] {
            assert_eq!(Rules::parse(rules.as_bytes()).unwrap().ignores(path, false), want, "{rules} {path}");
        }
        for rules in ["a\n[b", "a\n*.yaml"] {
            assert_eq!(Rules::parse(rules.as_bytes()).err().unwrap().line, Some(2));
        }
    }
}

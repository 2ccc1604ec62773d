//! Paths within a repository or a bundle, which always have `/` between their parts.

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

/// `path` without empty, `.` and inner `..` parts. It starts with `..` if it climbs, and is empty for the root.
pub fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Like [`normalize`], but `None` if the path climbs above its start.
pub fn clean(path: &str) -> Option<String> {
    Some(normalize(path)).filter(|path| path.split('/').next() != Some(".."))
}

/// `a.yaml` for `a.YAML`, and likewise for the other extensions of manifests.
pub fn with_lower_extension(path: &str) -> String {
    let (stem, extension) = path.rsplit_once('.').unwrap_or_default();
    let lower = ["yaml", "yml", "json"].into_iter().find(|known| known.eq_ignore_ascii_case(extension));
    lower.map_or_else(|| path.to_owned(), |lower| format!("{stem}.{lower}"))
}

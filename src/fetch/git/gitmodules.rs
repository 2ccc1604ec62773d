//! Reads `.gitmodules`. libgit2's reader takes only a file, and would follow its includes to this machine's files.

use std::collections::BTreeMap;

/// The URL of each submodule, by its path.
pub fn urls(text: &str) -> BTreeMap<String, String> {
    let mut sections = BTreeMap::<&str, BTreeMap<String, String>>::new();
    let mut section = None;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let is_submodule = header.to_ascii_lowercase().starts_with("submodule");
            section = header.rsplit_once(']').map(|(name, _)| name).filter(|_| is_submodule);
        } else if let (Some(section), Some((key, written))) = (section, line.split_once('=')) {
            sections.entry(section).or_default().insert(key.trim().to_ascii_lowercase(), value(written));
        }
    }
    let located = |mut keys: BTreeMap<String, String>| {
        Some((tidegate_model::base::paths::clean(keys.get("path")?)?, keys.remove("url")?))
    };
    sections.into_values().filter_map(located).collect()
}

/// A value without its quotes, escapes and a comment.
fn value(written: &str) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            other => value.push(other),
        }
    }
    value.trim().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn submodules_are_found_by_their_path() {
        let text = "[submodule \"one\"]\r\n\tURL = ../a.git ; why\r\n\tpath=lib/a/\r\n# url = no\n[include]\npath = c\nurl = c\n\
                    [Submodule \"two\"]\npath = \"b #2\"\nurl = git@host:b\n[submodule \"three\"]\npath = d";
        let urls: Vec<_> = super::urls(text).iter().map(|(path, url)| format!("{path} from {url}")).collect();
        assert_eq!(urls, ["b #2 from git@host:b", "lib/a from ../a.git"]);
    }
}

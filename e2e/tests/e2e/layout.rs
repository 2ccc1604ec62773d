//! Imports point one way.

use std::path::{Path, PathBuf};

use anyhow::Result;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The source of a module, without its tests.
fn sources(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    if path.is_dir() {
        return Ok(path.read_dir()?.map(|entry| sources(&entry?.path())).collect::<Result<Vec<_>>>()?.concat());
    }
    let is_source = path.extension() == Some("rs".as_ref()) && !path.ends_with("tests.rs");
    let text = if is_source { std::fs::read_to_string(path)? } else { String::new() };
    Ok(vec![(path.into(), text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().into())])
}

fn check(folder: &str, order: &[&str]) -> Result<()> {
    let mut count = 0;
    for (index, module) in order.iter().enumerate() {
        let path = Path::new(ROOT).join(folder).join(module);
        for (file, text) in sources(&if path.is_dir() { path } else { path.with_extension("rs") })? {
            for rest in text.split("crate::").skip(1) {
                let group = rest.strip_prefix('{').and_then(|group| group.split('}').next());
                for name in group.map_or(vec![rest], |group| group.split(',').map(str::trim).collect()) {
                    let name = name.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
                    assert!(order[..=index].contains(&name), "{file:?} imports {name}, which is not before {module}");
                    count += 1;
                }
            }
        }
    }
    assert!(count > 20, "found only {count} imports in {folder}");
    Ok(())
}

#[test]
fn a_module_imports_only_from_those_before_it() -> Result<()> {
    let library = std::fs::read_to_string(Path::new(ROOT).join("src/lib.rs"))?;
    let order: Vec<_> = library.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert_eq!(library.matches("#[doc(hidden)]\npub mod").count(), order.len() - 1, "only `api` is public");
    check("src", &order)?;
    check("agent/src", &["hub", "member", "helm", "fleet", "deployment"])?;
    check(
        "controller/src",
        &["hub", "cluster", "rollup", "git", "bundle", "collect", "metrics", "webhook", "wake", "setup"],
    )
}

//! What the compiler does not hold of the layout: which crates may use which, and that files import in no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use syn::visit::Visit;
use syn::{Item, UseTree};
use tidegate_e2e::run;
use tidegate_model::base::object::{items, text};

/// The crates of the workspace that are shipped, as `cargo metadata` describes them.
fn shipped_crates() -> Result<Vec<Value>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: Value = serde_json::from_str(&run(&mut cargo, "")?)?;
    Ok(items(&metadata, "/packages").iter().filter(|package| package["publish"].is_null()).cloned().collect())
}

/// All that a crate links through the crates of the workspace, without what only its tests use.
fn linked<'a>(crates: &'a [Value], name: &str) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    for package in crates.iter().filter(|package| package["name"] == name) {
        for dependency in items(package, "/dependencies").iter().filter(|dependency| dependency["kind"].is_null()) {
            found.insert(text(dependency, "/name"));
            found.extend(linked(crates, text(dependency, "/name")));
        }
    }
    found
}

#[test]
fn the_planners_have_no_runtime_and_the_agent_fetches_nothing() -> Result<()> {
    let crates = shipped_crates()?;
    for (name, forbidden) in [
        ("tidegate-plan", &["tokio", "futures", "parking_lot", "anyhow", "tidegate-render", "tidegate-runtime"][..]),
        ("tidegate-agent", &["tidegate-fetch", "tidegate-signature", "tidegate-view", "git2", "ureq"]),
    ] {
        let linked = linked(&crates, name);
        assert!(linked.contains("tidegate-api"), "no dependency of {name} was found");
        let wrong: Vec<_> = forbidden.iter().filter(|other| linked.contains(*other)).collect();
        assert!(wrong.is_empty(), "{name} must not depend on {wrong:?}");
    }
    Ok(())
}

/// A path such as `a::b::C`, by its segments.
type RustPath = Vec<String>;

/// One file, without its tests.
#[derive(Default)]
struct Module {
    file: PathBuf,
    children: Vec<String>,
    /// What each name in a `use` stands for.
    imports: BTreeMap<String, RustPath>,
    /// The modules from which it imports `*`.
    globs: Vec<RustPath>,
    /// The names of its own items.
    items: BTreeSet<String>,
    /// The paths in its code. A name that is only re-exported is not among them.
    mentions: BTreeSet<RustPath>,
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let joined = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.import(&joined(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(prefix, tree)),
            UseTree::Name(name) if name.ident == "self" => {
                self.imports.extend(prefix.last().map(|last| (last.clone(), prefix.to_vec())));
            }
            UseTree::Name(name) => drop(self.imports.insert(name.ident.to_string(), joined(&name.ident))),
            UseTree::Rename(alias) => drop(self.imports.insert(alias.rename.to_string(), joined(&alias.ident))),
            UseTree::Glob(_) => self.globs.push(prefix.to_vec()),
        }
    }
}

fn is_test(attributes: &[syn::Attribute]) -> bool {
    let is_cfg_test = |attribute: &syn::Attribute| {
        attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "test")
    };
    attributes.iter().any(is_cfg_test)
}

fn name_of(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_test(&module.attrs) => {}
            Item::Mod(module) if module.content.is_none() => self.children.push(module.ident.to_string()),
            Item::Use(import) if is_test(&import.attrs) => {}
            Item::Use(import) => self.import(&[], &import.tree),
            _ => {
                self.items.extend(name_of(item).map(ToString::to_string));
                syn::visit::visit_item(self, item);
            }
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: RustPath = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        // Alone, `self` and the name of a child module are variables.
        let is_variable = matches!(&segments[..], [name] if name == "self" || self.children.contains(name));
        if !is_variable {
            self.mentions.insert(segments);
        }
        syn::visit::visit_path(self, path);
    }
}

/// The modules of one crate, by their paths from its root.
#[derive(Default)]
struct Modules(BTreeMap<RustPath, Module>);

impl Modules {
    fn load(&mut self, path: RustPath, file: PathBuf) -> Result<()> {
        let mut module = Module { file, ..Module::default() };
        let source = std::fs::read_to_string(&module.file).with_context(|| module.file.display().to_string())?;
        module.visit_file(&syn::parse_file(&source)?);
        let is_beside_children = path.is_empty() || module.file.ends_with("mod.rs");
        let folder = if is_beside_children { module.file.with_file_name("") } else { module.file.with_extension("") };
        for child in &module.children {
            let nested = folder.join(child).join("mod.rs");
            let file = if nested.exists() { nested } else { folder.join(format!("{child}.rs")) };
            self.load([&path[..], std::slice::from_ref(child)].concat(), file)?;
        }
        self.0.insert(path, module);
        Ok(())
    }

    /// The module that defines what `path` means in the module `from`. It follows re-exports.
    fn definer(&self, from: &[String], path: &[String]) -> RustPath {
        let Some((first, rest)) = path.split_first() else { return from.to_vec() };
        let module = &self.0[from];
        match first.as_str() {
            "crate" => self.definer(&[], rest),
            "super" => self.definer(&from[..from.len() - 1], rest),
            "self" => self.definer(from, rest),
            _ if module.children.contains(first) => self.definer(&[from, &path[..1]].concat(), rest),
            _ => match module.imports.get(first).filter(|imported| imported[0] != *first) {
                Some(imported) => self.definer(from, &[imported, rest].concat()),
                None => self.glob_with(from, first).unwrap_or(from.to_vec()),
            },
        }
    }

    /// The module from which `from` imports `name` by a `*`.
    fn glob_with(&self, from: &[String], name: &str) -> Option<RustPath> {
        let module = &self.0[from];
        let is_local = |glob: &&RustPath| ["crate", "super"].contains(&&*glob[0]) || module.children.contains(&glob[0]);
        let mut sources = module.globs.iter().filter(is_local).map(|glob| self.definer(from, glob));
        sources.find(|source| self.0[source].items.contains(name))
    }

    /// Each file that uses itself by way of others.
    fn in_cycles(&self) -> Vec<&Path> {
        let mut uses = BTreeMap::new();
        for (path, module) in &self.0 {
            let used = module.mentions.iter().map(|mention| self.definer(path, mention));
            uses.insert(path, used.filter(|other| other != path).collect::<BTreeSet<_>>());
        }
        let reaches_itself = |start: &RustPath| {
            let mut seen = BTreeSet::new();
            let mut pending: Vec<&RustPath> = uses[start].iter().collect();
            while let Some(next) = pending.pop() {
                if seen.insert(next) {
                    pending.extend(&uses[next]);
                }
            }
            seen.contains(start)
        };
        self.0.iter().filter(|(path, _)| reaches_itself(path)).map(|(_, module)| &*module.file).collect()
    }
}

#[test]
fn no_file_imports_itself_through_others() -> Result<()> {
    let mut files = 0;
    for package in shipped_crates()? {
        for target in items(&package, "/targets").iter().filter(|target| target["kind"][0] != "custom-build") {
            let mut modules = Modules::default();
            modules.load(Vec::new(), text(target, "/src_path").into())?;
            let cycles = modules.in_cycles();
            assert!(cycles.is_empty(), "move what these share into a file of its own: {cycles:#?}");
            files += modules.0.len();
        }
    }
    assert!(files > 200, "only {files} files were read");
    Ok(())
}

#[test]
fn a_cycle_is_found_through_a_re_export() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, source) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::*; pub use c::C;"),
        ("a.rs", "use crate::b::{self}; pub struct A(b::B);"),
        ("b.rs", "use super::A; pub struct B(Box<A>);"),
        ("c.rs", "pub struct C(crate::A); #[cfg(test)] mod tests;"),
    ] {
        std::fs::write(folder.path().join(name), source)?;
    }
    let mut modules = Modules::default();
    modules.load(Vec::new(), folder.path().join("lib.rs"))?;
    assert_eq!(modules.in_cycles(), [folder.path().join("a.rs"), folder.path().join("b.rs")]);
    Ok(())
}

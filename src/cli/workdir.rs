//! Turns the paths on a command line into a tree to read, or into the bytes of a file.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};
use tidegate_render::scan::Folder;

pub struct Workdir {
    /// The enclosing git checkout or, outside one, the base folder itself. No link may leave it.
    pub tree: Folder,
    /// The folder that `paths` are relative to, within the tree.
    pub base: String,
    pub paths: Vec<String>,
}

impl Workdir {
    /// The base is the current folder. A single path that lies outside it is a base of its own.
    pub fn new(paths: &[String]) -> anyhow::Result<Self> {
        let here = std::env::current_dir().context("cannot tell the current folder")?;
        let inside = |path: &String| {
            let path = Path::new(path);
            let relative = path.strip_prefix(&here).unwrap_or(path);
            let stays = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            stays.then(|| relative.to_string_lossy().into_owned())
        };
        let (base, paths) = match (paths.iter().map(inside).collect::<Option<Vec<_>>>(), paths) {
            (Some(paths), _) => (here, paths),
            (None, [path]) => (std::fs::canonicalize(path).with_context(|| format!("cannot open {path}"))?, Vec::new()),
            (None, _) => bail!("some paths lie outside the current folder; run this in a folder that holds them all"),
        };
        if !base.is_dir() {
            bail!("{} is not a folder", base.display());
        }
        let root: PathBuf = base.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&base).into();
        Ok(Self { base: base.strip_prefix(&root)?.to_string_lossy().into_owned(), tree: Folder(root), paths })
    }

    /// Identifies the base, wherever the checkout is: by its path within the checkout, or else by its name.
    pub fn identity(&self) -> String {
        let name = self.tree.0.file_name().filter(|_| !self.tree.0.join(".git").exists()).unwrap_or_default();
        format!("{}/{}", name.display(), self.base)
    }

    /// The commit that is checked out, if this is a checkout and git is installed.
    pub fn commit(&self) -> Option<String> {
        let mut git = std::process::Command::new("git");
        let output = git.args(["rev-parse", "--verify", "--quiet", "HEAD"]).current_dir(&self.tree.0).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// The bytes of a file that a flag names.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

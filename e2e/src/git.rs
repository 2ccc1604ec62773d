//! A git server, and working copies that push to it.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use crate::processes::{Process, Processes, free_port};
use crate::run;

pub struct GitServer {
    pub(crate) root: PathBuf,
    port: u16,
    daemon: Mutex<Process>,
}

pub struct Repository {
    pub url: String,
    /// The working copy.
    pub folder: PathBuf,
    /// What the server serves.
    pub bare: PathBuf,
}

/// git without the user's own settings, such as hooks and signing.
pub(crate) fn git() -> Command {
    let mut command = Command::new("git");
    // With an inherited GIT_DIR, as in a hook, it would work on the developer's own repository.
    crate::forget_variables(&mut command, "GIT_");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").env("XDG_CONFIG_HOME", "/dev/null");
    command
}

impl GitServer {
    pub(crate) fn start(processes: &Processes) -> anyhow::Result<Self> {
        let root = processes.folder.join("git");
        let port = free_port()?;
        fs::create_dir(&root)?;
        let arguments = [
            "daemon",
            "--listen=127.0.0.1",
            "--export-all",
            "--reuseaddr",
            &format!("--port={port}"),
            &format!("--base-path={}", root.display()),
        ];
        let mut daemon = processes.spawn("git", git().args(arguments))?;
        daemon.until(|| Ok(TcpStream::connect(("127.0.0.1", port))?))?;
        Ok(Self { root, port, daemon: Mutex::new(daemon) })
    }

    pub fn stop(&self) {
        let mut daemon = self.daemon.lock();
        // `git` only starts the server.
        daemon.children("git-daemon").into_iter().for_each(crate::processes::kill);
        daemon.kill();
    }

    pub fn start_again(&self) -> anyhow::Result<()> {
        self.daemon.lock().restart()
    }

    /// A new, empty repository whose default branch is `main`.
    pub fn create(&self, name: &str) -> anyhow::Result<Repository> {
        let folder = self.root.join(format!("{name}.work"));
        let bare = self.root.join(format!("{name}.git"));
        run(git().args(["init", "--bare", "--initial-branch=main"]).arg(&bare), "")?;
        run(git().args(["init", "--initial-branch=main"]).arg(&folder), "")?;
        let repository = Repository { url: format!("git://127.0.0.1:{}/{name}.git", self.port), folder, bare };
        repository.git(&["remote", "add", "origin", &repository.bare.to_string_lossy()])?;
        repository.git(&["config", "user.name", "Tidegate lab"])?;
        repository.git(&["config", "user.email", "lab@tidegate.invalid"])?;
        Ok(repository)
    }
}

impl Repository {
    pub fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        Ok(run(git().current_dir(&self.folder).args(arguments), "")?.trim().into())
    }

    pub fn write(&self, path: &str, content: &str) -> anyhow::Result<()> {
        let path = self.folder.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, content)?)
    }

    /// Copies what is in `source` into the working copy.
    pub fn copy_from(&self, source: &Path) -> anyhow::Result<()> {
        run(Command::new("cp").arg("-R").arg(source.join(".")).arg(&self.folder), "").map(drop)
    }

    /// Commits every change and pushes the current branch. Gives the commit.
    pub fn push(&self, message: &str) -> anyhow::Result<String> {
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--allow-empty", "--message", message])?;
        self.git(&["push", "--force", "--set-upstream", "origin", "HEAD"])?;
        self.git(&["rev-parse", "HEAD"])
    }
}

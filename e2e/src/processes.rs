//! Child processes and a scratch folder that cannot outlive us, even if we are killed.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, bail};

/// Waits for its input to close, which the kernel does when we end in any way, and then cleans up. It has a process
/// group of its own, so that Ctrl-C does not reach it.
const JANITOR: &str =
    r#"trap '' HUP INT TERM; read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

pub struct Processes {
    pub folder: PathBuf,
    /// Leads the process group of all the children, and keeps its ID from being reused.
    anchor: Child,
    janitor: Child,
}

/// A running child. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
    command: Command,
}

impl Processes {
    pub fn new() -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("tidegate-lab-").tempdir()?.keep();
        let quiet =
            |command: &mut Command| command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let anchor = quiet(Command::new("sleep").arg("100000000").stdin(Stdio::null()))?;
        let janitor = quiet(
            Command::new("sh")
                .args(["-c", JANITOR, "janitor", &anchor.id().to_string()])
                .arg(&folder)
                .stdin(Stdio::piped()),
        )?;
        Ok(Self { folder, anchor, janitor })
    }

    /// Starts a child whose output goes to `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> anyhow::Result<Process> {
        let log = self.folder.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        let mut command = std::mem::replace(command, Command::new(""));
        command.process_group(self.anchor.id().try_into()?).env("TMPDIR", &self.folder);
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Process { child: child.with_context(|| format!("cannot start {name}"))?, log, command })
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        let _ = self.janitor.wait();
        let _ = self.anchor.wait();
    }
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The processes that it has started and that are called `name`.
    pub fn children(&self, name: &str) -> Vec<u32> {
        let is_child = |id: &u32| {
            let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
            let rest = stat.split_once(&format!(" ({name}) ")).map(|(_, rest)| rest);
            rest.and_then(|rest| rest.split(' ').nth(1)?.parse().ok()) == Some(self.id())
        };
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_child).collect()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills it if it runs, and starts it anew.
    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.kill();
        self.child = self.command.spawn()?;
        Ok(())
    }

    pub fn log(&self) -> String {
        let text = self.whole_log();
        let lines: Vec<&str> = text.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// Processes of one name share it.
    pub fn whole_log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Whether it succeeded, if it has ended.
    pub fn outcome(&mut self) -> Option<bool> {
        self.child.try_wait().ok().flatten().map(|status| status.success())
    }

    /// Waits until `probe` succeeds, and fails at once if the process ends first.
    pub fn until<T>(&mut self, mut probe: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
        match crate::eventually(|| if self.outcome().is_some() { Ok(None) } else { probe().map(Some) }) {
            Ok(Some(value)) => Ok(value),
            Ok(None) => bail!("a process ended early; the end of {}:\n{}", self.log.display(), self.log()),
            Err(error) => bail!("{error:#}; the end of {}:\n{}", self.log.display(), self.log()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Kills one of the [`Process::children`], unless it has ended.
pub fn kill(id: u32) {
    let _ = crate::run(Command::new("sh").args(["-c", r#"kill -s KILL "$0""#, &id.to_string()]), "");
}

/// A free port below those that the kernel gives to outgoing connections, which could take it before it is bound.
pub fn free_port() -> anyhow::Result<u16> {
    static GIVEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let mut candidates = std::iter::repeat_with(|| rand::random_range(12_000..32_000)).take(1_000);
    let port = candidates.find(|port| !given.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok());
    given.extend(port);
    port.context("found no free port")
}

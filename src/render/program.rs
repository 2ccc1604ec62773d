//! Runs `helm`, `kustomize`, `sops` and credential helpers: with no shell, in a scratch folder, and under a time limit.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::base::{limits, versions};

/// The absolute path of a program on the PATH.
pub fn find(name: &str) -> Result<PathBuf, Diagnostic> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    let found = found.filter(|_| !name.contains('/'));
    found.and_then(|file| std::path::absolute(file).ok()).ok_or_else(|| {
        let version = match name {
            "helm" => " 4",
            "kustomize" => " 5",
            _ => "",
        };
        // The message names this program, since in a status it could come from the hub or from the member.
        let own = std::env::current_exe().unwrap_or_default();
        let own = own.file_name().unwrap_or("tidegate".as_ref()).display();
        Diagnostic::new(format!("{own} needs the program {name}{version} for this; install it and put it on the PATH"))
    })
}

/// The path of `helm`, unless that is of an unsupported version. The first call for a path runs it.
pub fn find_helm() -> Result<PathBuf, Diagnostic> {
    static SUPPORTED: OnceLock<PathBuf> = OnceLock::new();
    let path = find("helm")?;
    if SUPPORTED.get() != Some(&path) {
        let printed = output(Command::new(&path).args(["version", "--template={{.Version}}"]), b"");
        versions::check_helm(&String::from_utf8_lossy(&printed.map(|output| output.stdout).unwrap_or_default()))?;
        SUPPORTED.get_or_init(|| path.clone());
    }
    Ok(path)
}

/// For a daemon's start, so that a missing or unsupported program is noticed before a bundle needs it.
pub fn warn_of_missing() {
    for (found, input) in [(find_helm(), "a chart"), (find("kustomize"), "a kustomization")] {
        if let Err(error) = found {
            tracing::warn!("a bundle with {input} may fail: {error}");
        }
    }
}

/// A temporary folder that only this user can read, and that is deleted when dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self, Diagnostic> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix("tidegate-").permissions(private).tempdir().map(Self).map_err(unwritable)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `name` is a clean relative path.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf, Diagnostic> {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.path())).map_err(unwritable)?;
        std::fs::write(&path, bytes).map_err(unwritable)?;
        Ok(path)
    }

    pub fn write_all(&self, folder: &str, files: &Files) -> Result<(), Diagnostic> {
        files.iter().try_for_each(|(name, bytes)| self.write(&format!("{folder}/{name}"), bytes).map(drop))
    }

    /// A program's error message on one line, without its warnings and this folder's name, which differs each time.
    pub fn error_text(&self, stderr: &[u8]) -> String {
        let text = String::from_utf8_lossy(stderr).replace(&format!("{}/", self.path().display()), "");
        let error = text.find("Error: ").map_or(text.as_str(), |at| &text[at + "Error: ".len()..]);
        let error = error.split("Use --debug flag").next().unwrap_or_default();
        error.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Runs a program that needs no cluster, and gives its output. It blocks.
    pub fn run(&self, command: &mut Command) -> Result<Vec<u8>, Diagnostic> {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        match output(command, b"") {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(Diagnostic::new(format!("{name}: {}", self.error_text(&output.stderr)))),
            Err(error) => Err(Diagnostic::new(format!("{name}: {error}"))),
        }
    }
}

fn unwritable(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!(
        "cannot write to {}: {error}; set TMPDIR to a writable folder",
        std::env::temp_dir().display()
    ))
}

/// Like [`Command::output`], but kills a program that prints too much or runs too long.
pub fn output(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut stdout = tempfile::tempfile()?;
    let mut stderr = tempfile::tempfile()?;
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let start = Instant::now();
    let excess = loop {
        let ended = child.try_wait()?;
        if stdout.metadata()?.len().max(stderr.metadata()?.len()) > limits::PAYLOAD_BYTES as u64 {
            break format!("printed more than the limit of {} MiB", limits::PAYLOAD_BYTES >> 20);
        }
        if let Some(status) = ended {
            return Ok(Output { status, stdout: read_all(&mut stdout)?, stderr: read_all(&mut stderr)? });
        }
        if start.elapsed() > limits::RENDER_TIME {
            break format!("ran for longer than the limit of {:?}", limits::RENDER_TIME);
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    let _ = child.kill().and_then(|()| child.wait());
    Err(io::Error::other(excess))
}

fn read_all(file: &mut std::fs::File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

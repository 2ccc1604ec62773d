//! Keys and encrypted files, made by the real `age-keygen`, `sops`, `ssh-keygen` and `gpg` in a folder of their own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};
use tempfile::TempDir;

use crate::{Repository, run, tool};

pub struct Keys(TempDir);

pub struct AgeKey {
    /// The key file.
    pub private: String,
    pub recipient: String,
}

impl Keys {
    pub fn new() -> anyhow::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        Ok(Self(tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> anyhow::Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// `sops` decrypts with every key that was made here.
    pub fn age(&self) -> anyhow::Result<AgeKey> {
        let private = run(&mut Command::new(tool("age-keygen")?), "")?;
        fs::write(self.path("age.txt"), self.read("age.txt").unwrap_or_default() + &private)?;
        let recipient =
            private.lines().find_map(|line| line.strip_prefix("# public key: ")).context("no public key")?;
        Ok(AgeKey { recipient: recipient.into(), private })
    }

    /// Runs `sops` on a file with this name and content. Gives what it prints or, if that is nothing, the file.
    pub fn sops(&self, arguments: &str, name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<Vec<u8>> {
        fs::write(self.path(name), content)?;
        let mut command = Command::new(tool("sops")?);
        crate::forget_variables(&mut command, "SOPS_");
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env("GNUPGHOME", self.0.path());
        command.env("SOPS_AGE_KEY_FILE", self.path("age.txt")).env("VAULT_TOKEN", "writer");
        let output = command.args(arguments.split_whitespace()).arg(name).output()?;
        ensure!(output.status.success(), "sops failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(if output.stdout.is_empty() { fs::read(self.path(name))? } else { output.stdout })
    }

    pub fn encrypt(&self, arguments: &str, name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<String> {
        Ok(String::from_utf8(self.sops(&format!("encrypt {arguments}"), name, content)?)?)
    }

    pub fn ssh_keygen(&self, arguments: &str) -> anyhow::Result<String> {
        run(Command::new(tool("ssh-keygen")?).current_dir(self.0.path()).args(arguments.split(' ')), "")
    }

    /// Makes the SSH key `name`, and gives its public half.
    pub fn ssh(&self, name: &str, type_: &str) -> anyhow::Result<String> {
        self.ssh_keygen(&format!("-t {type_} -N  -f {name}"))?;
        Ok(self.read(&format!("{name}.pub"))?.trim().into())
    }

    pub fn gpg(&self, arguments: &str, input: &str) -> anyhow::Result<String> {
        let mut command = Command::new("gpg");
        command.arg("--homedir").arg(self.0.path()).args(["--batch", "--pinentry-mode=loopback", "--passphrase="]);
        run(command.args(arguments.split(' ')), input)
    }

    /// Makes an OpenPGP key from the arguments of `--quick-generate-key`, and gives its fingerprint.
    pub fn openpgp(&self, user: &str, arguments: &str) -> anyhow::Result<String> {
        self.gpg(&format!("--quick-generate-key {user} {arguments}"), "")?;
        let listed = self.gpg(&format!("--with-colons --list-keys {user}"), "")?;
        let line = listed.lines().find_map(|line| line.strip_prefix("fpr:")).context("no fingerprint")?;
        Ok(line.trim_matches(':').into())
    }

    /// Has git sign the next commits with a file of this folder or with an OpenPGP fingerprint, or with none.
    pub fn sign_with(&self, repository: &Repository, key: &str) -> anyhow::Result<()> {
        let is_ssh = self.path(key).is_file();
        // git has no setting for gpg's folder.
        let gpg = self.path("gpg");
        if !gpg.exists() {
            let script = format!("#!/bin/sh\nexec gpg --homedir {} \"$@\"\n", self.0.path().display());
            // A file that this process had open for writing could still be so in another thread's child.
            run(Command::new("sh").args(["-c", r#"cat > "$0" && chmod +x "$0""#]).arg(&gpg), &script)?;
        }
        for (name, value) in [
            ("commit.gpgSign", (!key.is_empty()).to_string()),
            ("gpg.format", if is_ssh { "ssh" } else { "openpgp" }.into()),
            ("user.signingKey", if is_ssh { self.path(key).display().to_string() } else { key.into() }),
            ("gpg.program", gpg.display().to_string()),
            ("gpg.ssh.program", tool("ssh-keygen")?.display().to_string()),
        ] {
            repository.git(&["config", name, &value])?;
        }
        Ok(())
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        if self.path("private-keys-v1.d").exists() {
            let _ = Command::new("gpgconf").arg("--homedir").arg(self.0.path()).args(["--kill", "gpg-agent"]).status();
        }
    }
}

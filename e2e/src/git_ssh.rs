//! The lab's repositories behind OpenSSH's `sshd`.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Lab, Process, Repository, free_port, run, tool};

/// Run as root, sshd wants an account and an empty folder of its own. They are made in a mount namespace, so that the
/// machine stays as it is.
const AS_ROOT: &str = r#"
    if id sshd && [ -d /var/empty ]; then exec "$@"; fi
    { cat /etc/passwd; echo 'sshd:*:65534:65534::/var/empty:/bin/false'; } > passwd
    exec unshare --mount sh -ec '
        mount --bind passwd /etc/passwd
        mount -t tmpfs -o mode=755 none /var
        mkdir /var/empty
        exec "$@"' sh "$@"
"#;

pub struct SshServer {
    pub port: u16,
    folder: PathBuf,
    user: String,
    _sshd: Process,
}

impl SshServer {
    /// Makes the keys `host-ed25519`, `host-ecdsa` and `host-rsa`; `ed25519` and `rsa`, which may log in; `stranger`,
    /// which may not; and `locked`, which may with its passphrase.
    pub fn start(lab: &Lab) -> anyhow::Result<Self> {
        let port = free_port()?;
        let folder = lab.folder().join(format!("ssh-{port}"));
        fs::create_dir(&folder)?;
        for (name, options) in [
            ("host-ed25519", "-t ed25519 -N "),
            ("host-ecdsa", "-t ecdsa -N "),
            ("host-rsa", "-t rsa -b 2048 -N "),
            ("ed25519", "-t ed25519 -N "),
            ("rsa", "-t rsa -b 2048 -m PEM -N "),
            ("stranger", "-t ed25519 -N "),
            ("locked", "-t ed25519 -N passphrase"),
        ] {
            run(Command::new(tool("ssh-keygen")?).args(options.split(' ')).arg("-f").arg(folder.join(name)), "")?;
        }
        let at = folder.display();
        let path = std::env::var("PATH")?;
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}
             HostKey {at}/host-ecdsa
             HostKey {at}/host-ed25519
             HostKey {at}/host-rsa
             AuthorizedKeysFile {at}/ed25519.pub {at}/rsa.pub {at}/locked.pub
             AuthenticationMethods publickey
             DisableForwarding yes
             PermitTTY no
             PermitUserRC no
             PerSourcePenalties no
             PidFile none
             StrictModes no
             SetEnv \"PATH={path}\" \"HOME={at}\"\n"
        );
        fs::write(folder.join("sshd_config"), settings)?;

        let id = |flag| anyhow::Ok(run(Command::new("id").arg(flag), "")?.trim().to_owned());
        let mut command = Command::new("sh");
        command.current_dir(&folder).args(["-c", if id("-u")? == "0" { AS_ROOT } else { r#"exec "$@""# }, "sh"]);
        command.arg(tool("sshd")?).args(["-D", "-e", "-f"]).arg(folder.join("sshd_config"));
        let mut sshd = lab.processes.spawn("sshd", &mut command)?;
        sshd.until(|| Ok(TcpStream::connect(("127.0.0.1", port))?))?;
        Ok(Self { port, folder, user: id("-un")?, _sshd: sshd })
    }

    pub fn url(&self, repository: &Repository) -> String {
        format!("ssh://{}@127.0.0.1:{}{}", self.user, self.port, repository.bare.display())
    }

    pub fn private_key(&self, name: &str) -> anyhow::Result<String> {
        Ok(fs::read_to_string(self.folder.join(name))?)
    }

    /// A line of `known_hosts` that gives this server the key `name`.
    pub fn known_as(&self, name: &str) -> anyhow::Result<String> {
        let key = fs::read_to_string(self.folder.join(Path::new(name).with_extension("pub")))?;
        Ok(format!("[127.0.0.1]:{} {key}", self.port))
    }
}

//! One etcd, which can be taken back to an earlier state.

use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;

use crate::processes::{Process, Processes, free_port};
use crate::{http_get, run, tool};

pub struct Etcd {
    pub url: String,
    port: u16,
    data: PathBuf,
    process: Process,
}

impl Etcd {
    pub fn start(processes: &Processes, name: &str) -> anyhow::Result<Self> {
        let port = free_port()?;
        let data = processes.folder.join(name);
        let url = format!("http://127.0.0.1:{port}");
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let mut command = Command::new(tool("etcd")?);
        command.arg("--data-dir").arg(&data).args([
            "--unsafe-no-fsync".into(),
            format!("--quota-backend-bytes={}", 8_u64 << 30),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]);
        let mut etcd = Self { url, port, data, process: processes.spawn(name, &mut command)? };
        etcd.until_healthy().map(|()| etcd)
    }

    fn until_healthy(&mut self) -> anyhow::Result<()> {
        self.process.until(|| {
            let (_, answer) = http_get(self.port, "localhost", "/health")?;
            ensure!(answer.contains(r#""health":"true""#), "etcd is not healthy");
            Ok(())
        })
    }

    fn etcdctl(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let mut command = Command::new(tool("etcdctl")?);
        command.args(["--endpoints", &self.url, "snapshot"]).args(arguments).arg(self.data.with_extension("snapshot"));
        run(&mut command, "").map(drop)
    }

    /// Every key and value, as they are stored.
    pub fn dump(&self) -> anyhow::Result<Vec<u8>> {
        let output =
            Command::new(tool("etcdctl")?).args(["--endpoints", &self.url, "get", "/", "--prefix"]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub fn back_up(&self) -> anyhow::Result<()> {
        self.etcdctl(&["save"])
    }

    /// Returns to the last backup. Its API server must be stopped.
    pub fn restore(&mut self) -> anyhow::Result<()> {
        self.process.kill();
        std::fs::remove_dir_all(&self.data)?;
        self.etcdctl(&["restore", "--data-dir", &self.data.to_string_lossy()])?;
        self.process.restart()?;
        self.until_healthy()
    }
}

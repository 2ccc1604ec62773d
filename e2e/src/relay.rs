//! A link to an API server that can be cut or slowed, and that counts its bytes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::{Cluster, RUNTIME, free_port};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    /// Each piece of data is this late.
    Up(Duration),
    /// Nothing arrives, and nobody is told.
    Silent,
    /// Connections are closed.
    Down,
}

pub struct Relay {
    port: u16,
    target: u16,
    link: watch::Sender<Link>,
    bytes: Arc<AtomicU64>,
    task: AbortHandle,
}

impl Relay {
    pub fn to(cluster: &Cluster) -> anyhow::Result<Self> {
        Self::through(cluster, cluster.port)
    }

    /// With another server, at the port `next`, between it and the cluster.
    pub(crate) fn through(cluster: &Cluster, next: u16) -> anyhow::Result<Self> {
        let port = free_port()?;
        let target = cluster.port;
        let bytes = Arc::new(AtomicU64::new(0));
        let listener = RUNTIME.block_on(TcpListener::bind(("127.0.0.1", port)))?;
        let link = watch::Sender::new(Link::Up(Duration::ZERO));
        let state = link.subscribe();
        let counter = bytes.clone();
        let accept = async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(connect(near, next, state.clone(), counter.clone()));
            }
        };
        Ok(Self { port, target, link, bytes, task: RUNTIME.spawn(accept).abort_handle() })
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// The TCP payload so far, both ways.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Copies a kubeconfig, so that it goes through this relay.
    pub fn reroute(&self, from: &Path, to: &Path) -> anyhow::Result<()> {
        let [old, new] = [self.target, self.port].map(|port| format!("//127.0.0.1:{port}"));
        Ok(std::fs::write(to, std::fs::read_to_string(from)?.replace(&old, &new))?)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn connect(
    near: TcpStream,
    target: u16,
    mut link: watch::Receiver<Link>,
    bytes: Arc<AtomicU64>,
) -> anyhow::Result<()> {
    let far = TcpStream::connect(("127.0.0.1", target)).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let (near_in, near_out) = near.into_split();
    let (far_in, far_out) = far.into_split();
    let [one, other] = [link.clone(), link.clone()];
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Down) => Ok(()),
        ended = copy(near_in, far_out, one, &bytes) => ended,
        ended = copy(far_in, near_out, other, &bytes) => ended,
    }
}

async fn copy(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut link: watch::Receiver<Link>,
    bytes: &AtomicU64,
) -> anyhow::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        let state = *link.wait_for(|link| *link != Link::Silent).await?;
        match state {
            _ if length == 0 => return Ok(()),
            Link::Up(delay) if !delay.is_zero() => tokio::time::sleep(delay).await,
            _ => {}
        }
        bytes.fetch_add(length as u64, Ordering::Relaxed);
        to.write_all(&buffer[..length]).await?;
    }
}

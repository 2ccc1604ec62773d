//! The Helm plugin that hands Helm's output to the running agent, and the agent's end of it.
//!
//! The plugin is this same program. It copies its input to a socket, and the answer to its output.

use std::io::{Read, Write};
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;
use tidegate_model::base::{limits, yaml};
use tidegate_render::helm::Helm;
use tidegate_render::program::Scratch;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

const SOCKET: &str = "s";
const FLAG: &str = "--post-render-through";
/// Ends each answer, so that one which the agent's death cut short is not taken for a smaller release.
const END: &str = "# end\n";
/// Where in its output Helm notes the template that each object came from.
const FILE_NOTE: &str = "postrenderer.helm.sh/postrender-filename";

/// `None` unless this process is the plugin.
pub fn run_if_called_by_helm() -> Option<ExitCode> {
    let socket = std::env::args_os().nth(2).filter(|_| std::env::args_os().nth(1).is_some_and(|flag| flag == FLAG))?;
    let relay = || {
        let (mut stream, mut answer) = (std::os::unix::net::UnixStream::connect(socket)?, String::new());
        std::io::copy(&mut std::io::stdin(), &mut stream)?;
        stream.shutdown(std::net::Shutdown::Write)?;
        stream.read_to_string(&mut answer)?;
        let objects = answer.strip_suffix(END).ok_or(std::io::ErrorKind::UnexpectedEof)?;
        // Helm takes no output at all for a failure.
        std::io::stdout().write_all(if objects.is_empty() { END } else { objects }.as_bytes())
    };
    Some(if relay().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Defines the plugin, and gives the flag that uses it.
pub fn flag(helm: &Helm) -> anyhow::Result<&'static str> {
    Ok(helm.post_renderer(&std::env::current_exe()?, &[FLAG.as_ref(), &helm.scratch.path().join(SOCKET)])?)
}

pub struct Socket(UnixListener);

impl Socket {
    pub fn open(scratch: &Scratch) -> anyhow::Result<Self> {
        let path = scratch.path().join(SOCKET);
        Ok(Self(
            UnixListener::bind(&path).context("cannot open a socket for Helm; set TMPDIR to a short, writable path")?,
        ))
    }

    /// Answers one call.
    pub async fn serve(
        self,
        post_render: impl AsyncFnOnce(Vec<u8>) -> anyhow::Result<Vec<Value>>,
    ) -> anyhow::Result<()> {
        let (mut stream, mut rendered) = (self.0.accept().await?.0, Vec::new());
        (&mut stream).take(limits::PAYLOAD_BYTES as u64 + 1).read_to_end(&mut rendered).await?;
        anyhow::ensure!(
            rendered.len() <= limits::PAYLOAD_BYTES,
            "the chart renders more than the limit of {} MiB",
            limits::PAYLOAD_BYTES >> 20
        );
        let documents = yaml::write_all(&post_render(rendered).await?)?;
        Ok(stream.write_all((documents + END).as_bytes()).await?)
    }
}

/// Takes Helm's note off an object, as Helm does before it writes it.
pub fn take_note(object: &mut Value) -> Option<Value> {
    object.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(FILE_NOTE)
}

pub fn with_note(mut object: Value, note: Option<Value>) -> Value {
    if let Some(note) = note {
        object["metadata"]["annotations"][FILE_NOTE] = note;
    }
    object
}

//! The Helm plugin that passes Helm's output to the running agent, and the agent's end of that connection.
//!
//! The plugin is this same program. It copies its input to a socket, and the answer to its output.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use serde_json::Value;
use tidegate_model::Diagnostic;
use tidegate_model::base::{limits, yaml};
use tidegate_plan::member::{DeployError, Result};
use tidegate_render::helm::Helm;
use tidegate_render::program::Scratch;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

const SOCKET: &str = "s";
const FLAG: &str = "--post-render-through";
/// Ends each answer, so that one which the agent's death cut short is not taken for a smaller release.
const END: &str = "# end\n";
/// The annotation in which Helm notes the template that each object came from.
const FILENAME: &str = "postrenderer.helm.sh/postrender-filename";

/// `None` unless this process is the plugin.
pub fn run_if_called_by_helm() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != FLAG {
        return None;
    }
    Some(if relay(arguments.next()?).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn relay(socket: OsString) -> io::Result<()> {
    let mut stream = std::os::unix::net::UnixStream::connect(socket)?;
    io::copy(&mut io::stdin(), &mut stream)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let objects = answer.strip_suffix(END).ok_or(io::ErrorKind::UnexpectedEof)?;
    // Helm treats empty output as a failure.
    io::stdout().write_all(if objects.is_empty() { END } else { objects }.as_bytes())
}

/// Defines the plugin, and returns the flag that uses it.
pub fn flag(helm: &Helm) -> Result<&'static str, Diagnostic> {
    let program = std::env::current_exe().map_err(|error| Diagnostic::new(error.to_string()))?;
    helm.post_renderer(&program, &[FLAG.as_ref(), &helm.scratch.path().join(SOCKET)])
}

pub struct Socket(UnixListener);

impl Socket {
    pub fn open(scratch: &Scratch) -> Result<Self, Diagnostic> {
        UnixListener::bind(scratch.path().join(SOCKET)).map(Self).map_err(|error| {
            Diagnostic::new(format!("cannot open a socket for Helm; set TMPDIR to a short, writable path: {error}"))
        })
    }

    /// Answers one call from the plugin.
    pub async fn serve(self, post_render: impl AsyncFnOnce(Vec<u8>) -> Result<Vec<Value>>) -> Result<()> {
        let broken = |error: io::Error| DeployError::Member(format!("cannot talk to Helm's post-renderer: {error}"));
        let (mut stream, _) = self.0.accept().await.map_err(broken)?;
        let mut rendered = Vec::new();
        (&mut stream).take(limits::PAYLOAD_BYTES as u64 + 1).read_to_end(&mut rendered).await.map_err(broken)?;
        if rendered.len() > limits::PAYLOAD_BYTES {
            let limit = limits::PAYLOAD_BYTES >> 20;
            return Err(DeployError::Bundle(format!("the chart renders more than the limit of {limit} MiB")));
        }
        let documents = yaml::write_all_quoted(&post_render(rendered).await?)?;
        stream.write_all((documents + END).as_bytes()).await.map_err(broken)
    }
}

/// Takes Helm's filename annotation off an object, as Helm does before it writes it.
pub fn take_filename(object: &mut Value) -> Option<Value> {
    object.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(FILENAME)
}

/// The error, with the template that an object came from before it, if that is known.
pub fn in_template(error: DeployError, filename: Option<&Value>) -> DeployError {
    match filename.and_then(Value::as_str) {
        Some(filename) => error.context(filename),
        None => error,
    }
}

pub fn filename(object: &Value) -> Option<&Value> {
    object["metadata"]["annotations"].get(FILENAME)
}

pub fn with_filename(mut object: Value, filename: Option<Value>) -> Value {
    if let Some(filename) = filename {
        object["metadata"]["annotations"][FILENAME] = filename;
    }
    object
}

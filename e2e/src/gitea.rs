//! A real Gitea, with one user.

use std::process::Command;

use anyhow::ensure;
use serde_json::Value;

use crate::processes::{Process, free_port};
use crate::{Lab, run, tool};

pub const OWNER: &str = "shop";
const PASSWORD: &str = "a-password-for-the-lab";

pub struct Gitea {
    pub port: u16,
    /// It may do everything.
    pub token: String,
    _process: Process,
}

impl Gitea {
    pub fn start(lab: &Lab) -> anyhow::Result<Self> {
        let home = lab.folder().join("gitea");
        let port = free_port()?;
        std::fs::create_dir_all(home.join("custom/conf"))?;
        // It calls nothing but the webhooks on loopback. It refuses to run as root unless it is told.
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n\
             [security]\nINSTALL_LOCK = true\n\
             [webhook]\nALLOWED_HOST_LIST = loopback\n\
             [cron.update_checker]\nENABLED = false\n\
             [indexer]\nISSUE_INDEXER_TYPE = db\n\
             [actions]\nENABLED = false\n"
        );
        std::fs::write(home.join("custom/conf/app.ini"), settings)?;
        let gitea = |arguments: &str| -> anyhow::Result<Command> {
            let mut command = Command::new(tool("gitea")?);
            crate::forget_variables(&mut command, "GIT");
            command.env("GITEA_WORK_DIR", &home).env("HOME", &home).args(arguments.split(' '));
            Ok(command)
        };
        let mut process = lab.spawn("gitea", &mut gitea("web")?)?;
        process.until(|| {
            crate::require(crate::http_get(port, "localhost", "/api/healthz")?.0 == 200, "it is not healthy")
        })?;
        let user = format!(
            "--username {OWNER} --password {PASSWORD} --email lab@tidegate.invalid --must-change-password=false"
        );
        run(&mut gitea(&format!("admin user create {user}"))?, "")?;
        let token =
            run(&mut gitea(&format!("admin user generate-access-token --username {OWNER} --raw --scopes all"))?, "")?;
        Ok(Self { port, token: token.lines().last().unwrap_or_default().into(), _process: process })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Where to push to one of its user's repositories.
    pub fn push_url(&self, name: &str) -> String {
        format!("http://{OWNER}:{}@127.0.0.1:{}/{OWNER}/{name}.git", self.token, self.port)
    }

    /// A GET, or with a body a POST, below `/api/v1`.
    pub fn api(&self, path: &str, body: Option<Value>) -> anyhow::Result<Value> {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let headers = format!(
            "Authorization: token {}\r\nContent-Type: application/json\r\nContent-Length: {}",
            self.token,
            body.len()
        );
        let (code, answer) =
            crate::http(self.port, &format!("{method} /api/v1/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}"))?;
        ensure!(code < 300, "Gitea answers {code}: {answer}");
        Ok(serde_json::from_str(&answer)?)
    }
}

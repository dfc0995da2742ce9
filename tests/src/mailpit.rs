//! A real SMTP server, Mailpit, which keeps what it is sent.

use crier_engines::{Launch, Process, free_port};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Fields, Reply, eventually};

pub struct Mailpit {
    smtp_url: String,
    api: Api,
    _process: Process,
    _data: TempDir,
}

#[derive(Debug)]
pub struct Mail {
    pub subject: String,
    pub text: String,
    headers: Value,
}

impl Mail {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers[name][0].as_str()
    }

    /// The first link in the text that contains `part`.
    pub fn link(&self, part: &str) -> &str {
        let link = self.text.split_whitespace().find(|word| word.starts_with("http") && word.contains(part));
        link.unwrap_or_else(|| panic!("no link with {part} in {self:?}"))
    }
}

impl Mailpit {
    /// `None` where the peer could not be installed.
    pub async fn start() -> Option<Self> {
        let (peer, data) = (crier_engines::peer("mailpit")?, TempDir::new().unwrap());
        let [smtp, http] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
        let database = data.path().join("mail.db").display().to_string();
        let launch = Launch::new(peer.join("bin/mailpit"), data.path().join("mailpit.log"))
            .args(["--smtp", &smtp, "--listen", &http, "--database", &database])
            .args(["--disable-version-check", "--smtp-disable-rdns", "--enable-chaos"]);
        let process = launch.spawn().await.unwrap();
        let api = Api::new(&format!("http://{http}"), "");
        eventually("Mailpit listens", async || tokio::net::TcpStream::connect(&smtp).await).await;
        eventually("Mailpit answers", async || tokio::net::TcpStream::connect(&http).await).await;
        Some(Self { smtp_url: format!("smtp://{smtp}"), api, _process: process, _data: data })
    }

    /// What makes Crier use it.
    pub fn settings(&self) -> [(&str, &str); 2] {
        [("CRIER_SMTP_URL", &self.smtp_url), ("CRIER_MAIL_FROM", "Crier <crier@example.com>")]
    }

    /// Answers every recipient with this SMTP status; or with `None`, takes mail again.
    pub async fn refuse(&self, status: Option<u16>) {
        let trigger = json!({"ErrorCode": status.unwrap_or(451), "Probability": status.map_or(0, |_| 100)});
        let request = self.api.request(reqwest::Method::PUT, "/api/v1/chaos");
        Reply::to(request.json(&json!({"Recipient": trigger}))).await.ok();
    }

    /// Oldest first.
    pub async fn mail_to(&self, address: &str) -> Vec<Mail> {
        let (all, mut found) = (self.api.get("/api/v1/messages?limit=500").await.ok(), Vec::new());
        for summary in all.list("messages").iter().rev().filter(|mail| mail["To"][0]["Address"] == address) {
            let path = format!("/api/v1/message/{}", summary.text("ID"));
            let (mail, headers) =
                (self.api.get(&path).await.ok(), self.api.get(path + "/headers").await.ok());
            found.push(Mail {
                subject: mail.text("Subject").into(),
                text: mail.text("Text").into(),
                headers,
            });
        }
        found
    }

    /// The latest mail to `address` whose subject contains `words`.
    pub async fn wait_for(&self, address: &str, words: &str) -> Mail {
        let find =
            async || self.mail_to(address).await.into_iter().rfind(|mail| mail.subject.contains(words));
        eventually(&format!("{address} gets mail about {words}"), find).await
    }
}

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use base64::prelude::*;
use crier_engines::{Launch, Process, Signal, free_port, peer};
use crier_relay_wire::Content;
use crier_tests::relay::SENDER;
use crier_tests::{Fields, Receiver, eventually};
use serde_json::json;
use tempfile::TempDir;

use super::Office;

pub const PASSED: &str = "Authentication-Results: mx.example; dkim=pass header.d=gateway.example;\n \
                      spf=pass smtp.mailfrom=gateway.example\nFrom: Phone <phone@gateway.example>";

/// Debian's Dovecot on loopback, with one account whose INBOX is a Maildir.
pub struct Dovecot {
    launch: Launch,
    process: Process,
    port: String,
    folder: TempDir,
}

fn output_of(program: &str, arguments: &str, folder: &Path) -> String {
    let ran =
        std::process::Command::new(program).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(ran.status.success(), "{program}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().trim().into()
}

impl Dovecot {
    pub async fn start() -> Option<Self> {
        let (program, folder) =
            (peer("dovecot")?.join("bin/dovecot"), TempDir::with_prefix("crier-").unwrap());
        let (root, port) = (folder.path(), free_port().unwrap().to_string());
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                           -subj /CN=dovecot -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        output_of("openssl", certificate, root);
        // Dovecot refuses to read mail as root.
        let user =
            Some(output_of("id", "-un", root)).filter(|user| user != "root").unwrap_or("nobody".into());
        let (group, uid) =
            (output_of("id", &format!("-gn {user}"), root), output_of("id", &format!("-u {user}"), root));
        fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();
        for path in ["mail", "mail/new", "mail/cur", "mail/tmp"].map(|path| root.join(path)) {
            fs::create_dir(&path).unwrap();
            chown(path, uid.parse().ok(), None).unwrap();
        }
        let at = root.display();
        let config = format!(
            "base_dir = {at}/run\nstate_dir = {at}/state\nlog_path = /dev/stderr\nprotocols = imap\nlisten = 127.0.0.1\n\
             default_login_user = {user}\ndefault_internal_user = {user}\ndefault_internal_group = {group}\n\
             first_valid_uid = 1\nmail_location = maildir:{at}/mail\n\
             ssl = required\nssl_cert = <{at}/cert.pem\nssl_key = <{at}/key.pem\n\
             passdb {{\ndriver = static\nargs = password=mailbox-password\n}}\n\
             userdb {{\ndriver = static\nargs = uid={user} gid={group} home={at}/mail\n}}\n\
             service anvil {{\nchroot =\n}}\n\
             service imap-login {{\nchroot =\ninet_listener imap {{\nport = 0\n}}\ninet_listener imaps {{\nport = {port}\n}}\n}}\n"
        );
        fs::write(root.join("dovecot.conf"), config).unwrap();
        let launch = Launch::new(program, root.join("log")).args(["-F", "-c", &format!("{at}/dovecot.conf")]);
        Some(Self { process: launch.spawn().await.unwrap(), launch, port, folder })
    }

    pub fn deliver(&self, headers: &str, body: &str) {
        let (mail, name) = (self.folder.path().join("mail"), rand::random::<u64>().to_string());
        let draft = mail.join("tmp").join(&name);
        fs::write(&draft, format!("{headers}\nSubject: SMS\n\n{body}\n")).unwrap();
        chown(&draft, Some(fs::metadata(&mail).unwrap().uid()), None).unwrap();
        fs::rename(draft, mail.join("new").join(name)).unwrap();
    }

    fn mails(&self) -> usize {
        ["mail/new", "mail/cur"]
            .iter()
            .map(|path| fs::read_dir(self.folder.path().join(path)).unwrap().count())
            .sum()
    }

    pub async fn wait_until_empty(&self) {
        eventually("the mailbox is empty", async || {
            if self.mails() == 0 { Ok(()) } else { Err(self.process.output()) }
        })
        .await;
    }

    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let fixed = [
            ("CRIER_ROLES", "mailbox"),
            ("CRIER_MAILBOX_HOST", "127.0.0.1"),
            ("CRIER_MAILBOX_PORT", &self.port),
            ("CRIER_MAILBOX_USERNAME", "relay"),
            ("CRIER_MAILBOX_PASSWORD", "mailbox-password"),
            ("CRIER_MAILBOX_SENDERS", "gateway.example"),
            ("CRIER_MAILBOX_AUTHSERV_ID", "mx.example"),
            ("CRIER_MAILBOX_TLS_CA", &format!("{}/cert.pem", self.folder.path().display())),
        ];
        fixed.map(|(name, value)| (name, value.to_owned())).into()
    }

    async fn read_by(&self, office: &Office, changes: &[(&str, &str)]) -> crier_tests::Server {
        let settings = self.settings();
        let settings: Vec<_> = settings
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .chain(changes.iter().copied())
            .collect();
        office.world.serve_with(&settings).await
    }
}

impl Drop for Dovecot {
    /// Its children end only if the master is asked.
    fn drop(&mut self) {
        self.process.signal(Signal::TERM);
    }
}

pub fn forwarded(text: &str) -> String {
    json!({"address": SENDER, "text": text}).to_string()
}

#[tokio::test]
async fn mail_from_an_allowed_sender_is_published_and_all_other_mail_is_deleted_unread() {
    let (Some(office), Some(dovecot)) = (Office::with(&[]).await, Dovecot::start().await) else { return };
    let (journal, monitor) = (&office.journal, Receiver::start().await);
    office.install_notes().await;
    let mut account = office.link("notes").await;
    let mut write = |body: &str, attachment: &[u8]| {
        account.write(&Content { recipient: None, subject: None, body, attachment }).unwrap()
    };

    let forged = forwarded(&write("Forged", &[])[0]);
    dovecot.deliver(&PASSED.replace("header.d=gateway", "header.d=other"), &forged);
    dovecot.deliver(&PASSED.replace("gateway.example", "other.example"), &forged);
    dovecot.deliver(PASSED, &forwarded("no"));
    let waiting = BASE64_STANDARD.encode(forwarded(&write("Waiting", &[])[0]));
    dovecot.deliver(&format!("{PASSED}\nContent-Transfer-Encoding: base64"), &waiting);
    let reader = dovecot.read_by(&office, &[("CRIER_MAILBOX_HEARTBEAT_URL", &monitor.url)]).await;
    journal.wait_for("send_message", 1).await;
    dovecot.wait_until_empty().await;
    monitor.wait_for_count(1).await;

    // While it idles, one attachment's segments come by mail and by REST in turn.
    for (number, text) in write("Both doors", &[7; 400]).iter().enumerate().rev() {
        if number % 2 == 0 {
            let printable = forwarded(text).replace('=', "=3D").replace("text", "te=\nxt");
            dovecot.deliver(&format!("{PASSED}\nContent-Transfer-Encoding: quoted-printable"), &printable);
        } else {
            office.gateway.forward(SENDER, text, None).await.unwrap();
        }
    }
    let calls = journal.wait_for("send_message", 2).await;
    dovecot.wait_until_empty().await;
    let bodies: Vec<_> = calls.iter().map(|call| call.text("/params/message/body")).collect();
    assert_eq!(bodies, ["Waiting", "Both doors"]);
    let stats = office.ada.wait_for("/v1/stats/publications", |page| page.list("data").len() == 2).await;
    assert_eq!((stats.text("/data/1/protocol"), stats.text("/data/1/status")), ("smtp", "published"));
    let log = reader.log();
    assert_eq!(log.matches("refused a mail").count(), 3, "{log}");
    let private = [SENDER, "phone@gateway", "mailbox-password", "Both doors"];
    office.assert_nothing_in_the_clear_with(&[&reader], &private).await;
}

#[tokio::test]
async fn a_mail_stays_until_its_event_is_stored_whatever_goes_down() {
    let Some(mut dovecot) = Dovecot::start().await else { return };
    let Some(mut office) = Office::with(&[]).await else { return };
    // A frame for an account that does not exist, so each one ends as a recorded failure.
    let frame =
        |number: u8| forwarded(&BASE64_STANDARD.encode([&[9, 20, 1, 0, 0, 0][..], &[number; 40]].concat()));
    dovecot.deliver(PASSED, &frame(1));

    let doubter = dovecot.read_by(&office, &[("CRIER_MAILBOX_TLS_CA", "")]).await;
    eventually("an unknown certificate is refused", async || {
        doubter.log().contains("invalid peer certificate")
    })
    .await;
    assert_eq!(dovecot.mails(), 1);
    drop(doubter);
    let reader = dovecot.read_by(&office, &[]).await;
    dovecot.wait_until_empty().await;

    office.world.nats.kill().await.unwrap();
    dovecot.deliver(PASSED, &frame(2));
    eventually("the reader has given up for now", async || {
        ["left a mail for later", "let go of the mailbox"].iter().any(|line| reader.log().contains(line))
    })
    .await;
    assert_eq!(dovecot.mails(), 1);
    office.world.nats.restart().await.unwrap();
    dovecot.wait_until_empty().await;

    dovecot.process.end(Signal::TERM).await.unwrap();
    dovecot.process = dovecot.launch.spawn().await.unwrap();
    dovecot.deliver(PASSED, &frame(3));
    dovecot.wait_until_empty().await;
    office
        .ada
        .wait_for("/v1/stats/publications/summary?protocol=smtp", |summary| {
            summary["total"].as_u64() >= Some(3)
        })
        .await;
}

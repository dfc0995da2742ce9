//! Real git, real pip and real processes. Each install takes seconds, so one test covers one subject.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crier_domain::relay::manifest::{Category, Protocol, Settings};
use serde_json::json;
use tempfile::TempDir;

use crate::rpc::*;
use crate::testing::{self, Journal, Repository};
use crate::*;

struct Installed {
    workspace: Workspace,
    build: Build,
}

fn options(scratch: &TempDir) -> Option<Options> {
    let python = Some(crier_engines::peer("python")?.join("bin/python"));
    Some(Options { python, root: scratch.path().join("adapters"), ..Options::default() })
}

/// Other users cannot enter root's home, where the tests' Python usually is.
fn copy_python(python: &Path, scratch: &TempDir) -> PathBuf {
    let program = python.canonicalize().unwrap();
    let (prefix, copy) = (program.ancestors().nth(2).unwrap(), scratch.path().join("python"));
    if prefix.starts_with("/usr") {
        return program;
    }
    let copied = |how| {
        std::process::Command::new("cp").arg(how).args([prefix, &copy]).output().unwrap().status.success()
    };
    assert!(copied("-alT") || copied("-aT"));
    copy.join(program.strip_prefix(prefix).unwrap())
}

async fn scripted(scratch: &TempDir, journal: &Journal) -> Repository {
    testing::repository(scratch.path(), "scripted", Protocol::Pnba, Category::Message, journal).await
}

async fn try_install(host: &Host, repository: &Path) -> Result<Installed, String> {
    let source = Source::parse(repository.to_str().unwrap()).unwrap();
    let mut transcript = Transcript::default();
    let revision = source.refs(&mut transcript).await.unwrap().choose(None).unwrap();
    let workspace = host.workspace(source.id()).await.unwrap();
    let built = workspace.build(&source, &revision.commit, &mut transcript).await;
    Ok(Installed { build: built.map_err(|error| format!("{error}\n{}", transcript.text()))?, workspace })
}

async fn install(host: &Host, repository: &Path) -> Installed {
    try_install(host, repository).await.unwrap_or_else(|error| panic!("{error}"))
}

impl Installed {
    async fn call<M: Method>(&self, params: M) -> Result<M::Reply, CallError> {
        self.workspace.call(&self.build, &params).await
    }

    async fn send(&self, body: &str) -> Result<Option<Token>, CallError> {
        let message = Message { body: body.into(), ..Message::default() };
        self.call(SendMessage { message, account: None }).await.map(|sent| sent.token)
    }

    async fn may(&self, action: &str, target: impl AsRef<Path>) -> bool {
        let order = format!("!{action}={}", target.as_ref().display());
        self.send(&order).await.unwrap().unwrap()[&order] == true
    }

    async fn share_with(&self, other: &Self) -> usize {
        let changes = self.workspace.state_changes().await.unwrap();
        changes.iter().for_each(|file| self.workspace.mark_shared(file));
        let count = changes.len();
        other.workspace.restore_state(changes).await.unwrap();
        count
    }
}

async fn until_dead(pid: &serde_json::Value) {
    let is_alive =
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    let dead = async {
        while is_alive() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), dead).await.expect("the process is killed");
}

#[tokio::test]
async fn a_call_gets_its_request_and_settings_and_is_bounded_in_time_and_output() {
    let (scratch, journal) = (TempDir::new().unwrap(), Journal::start().await);
    let repository = scripted(&scratch, &journal).await;
    let Some(options) = options(&scratch) else { return };
    let adapter = install(&Host::new(options.clone()), &repository.path).await;
    adapter.workspace.write_settings(&Settings::from_iter([("api_key".into(), "k".into())])).await.unwrap();

    let attachment = Attachment { data: vec![255; 65_535], filename: "a.bin".into(), mimetype: "a/b".into() };
    let message =
        Message { body: "é\n!refresh".into(), attachments: vec![attachment], ..Message::default() };
    let sent = adapter.call(SendMessage { message, account: None }).await.unwrap();
    assert_eq!(sent.token.unwrap()["generation"], 1);
    let call = &journal.calls("send_message")[0];
    assert_eq!(call["params"]["message"]["attachments"][0]["data"], "/".repeat(87_380));
    assert_eq!(call["settings"], json!({"api_key": "k"}));
    let environment = call["environment"].as_object().unwrap();
    assert!(!environment.keys().any(|name| name.starts_with("CARGO") || name.starts_with("CRIER")));

    assert_eq!(adapter.send("!crash").await.unwrap_err().failure, Failure::Internal);
    assert_eq!(adapter.send("!flood").await.unwrap_err().failure, Failure::Internal);
    let throttled = adapter.send("!refresh !throttle=2").await.unwrap_err();
    assert_eq!(throttled.failure, Failure::Throttled(Some(Duration::from_secs(2))));
    assert!(throttled.token.is_some());

    let child = tokio::select! {
        _ = adapter.send("!hang") => panic!("it hangs until the call is dropped"),
        calls = journal.wait_for("child", 1) => calls[0]["pid"].clone(),
    };
    until_dead(&child).await;
    let hasty = Host::new(Options { call_limit: Duration::from_millis(500), ..options });
    let hasty = install(&hasty, &repository.path).await;
    assert_eq!(hasty.send("!hang").await.unwrap_err().failure, Failure::TimedOut);
    for call in journal.calls("child") {
        until_dead(&call["pid"]).await;
    }

    fs::remove_file(adapter.build.python()).unwrap();
    assert_eq!(adapter.send("hello").await.unwrap_err().failure, Failure::NotStarted);
}

/// The files, socket and process stand in for Crier's own.
async fn check_confinement(isolation: Isolation) {
    let (scratch, journal) = (TempDir::new().unwrap(), Journal::start().await);
    let Some(mut options) = options(&scratch) else { return };
    if let Err(why) = isolation.settle() {
        return eprintln!("SKIPPED, as {why}");
    }
    if isolation == Isolation::User {
        options.python = options.python.map(|python| copy_python(&python, &scratch));
    }
    let host = Host::new(Options { isolation, ..options });
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let secret = scratch.path().join("secret");
    fs::write(&secret, "the test's own secret").unwrap();
    fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).unwrap();
    let socket = scratch.path().join("socket");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let neighbour =
        tokio::process::Command::new("sleep").arg("300").env_clear().kill_on_drop(true).spawn().unwrap();
    let other = host.workspace(uuid::Uuid::nil()).await.unwrap();
    other.write_settings(&Settings::new()).await.unwrap();

    let repository = scripted(&scratch, &journal).await;
    let backend = format!(
        "try:\n    open({secret:?})\nexcept PermissionError:\n    pass\nelse:\n    raise SystemExit('read it')\n{}",
        example::PACKAGING[1].1
    );
    repository.release("v1.0.1", &[("build_backend.py", &backend)]).await;
    let adapter = install(&host, &repository.path).await;
    adapter.workspace.write_settings(&Settings::new()).await.unwrap();

    assert!(adapter.may("read", adapter.workspace.config().join("credentials.json")).await);
    assert!(adapter.may("write", adapter.workspace.home().join("scratch")).await);
    assert!(!adapter.may("write", adapter.workspace.config().join("credentials.json")).await);
    assert!(!adapter.may("read", &secret).await);
    assert!(!adapter.may("read", other.config().join("credentials.json")).await);
    assert!(!adapter.may("write", other.state().join("planted")).await);
    assert!(!adapter.may("read", format!("/proc/{}/environ", neighbour.id().unwrap())).await);
    assert!(!adapter.may("connect", &socket).await);
    adapter.send(&format!("!link={}", secret.display())).await.unwrap();
    assert!(adapter.workspace.state_changes().await.unwrap().is_empty());
    assert!(fs::read(&secret).is_ok(), "the caller itself is not confined");
}

#[tokio::test]
async fn under_landlock_an_adapter_and_its_build_reach_only_their_own_files() {
    check_confinement(Isolation::Landlock).await;
}

#[tokio::test]
async fn as_its_own_user_an_adapter_and_its_build_reach_only_their_own_files() {
    check_confinement(Isolation::User).await;
}

#[tokio::test]
async fn the_example_links_by_phone_across_two_workspaces_that_share_state() {
    let scratch = TempDir::new().unwrap();
    let pager = example::write(scratch.path()).await.unwrap().remove(1);
    let Some(options) = options(&scratch) else { return };
    let host = Host::new(options);
    let (here, there) = (install(&host, &pager).await, install(&host, &pager).await);
    let phone_number = || "+237600000001".to_owned();
    let verify =
        || VerifyCode { phone_number: phone_number(), code: "123456".into(), ..VerifyCode::default() };

    here.call(SendCode { phone_number: phone_number(), ..SendCode::default() }).await.unwrap();
    assert_eq!(there.call(verify()).await.err().unwrap().failure, Failure::AuthFailed);
    assert_eq!(here.share_with(&there).await, 1);
    assert_eq!(there.share_with(&here).await, 0);
    let Verified::Account(account) = there.call(verify()).await.unwrap() else {
        panic!("no password is set")
    };
    assert_eq!(there.share_with(&here).await, 1);
    assert_eq!(here.call(verify()).await.err().unwrap().failure, Failure::AuthFailed);

    let message = Message { body: "Safe".into(), recipient: Some("+1".into()), ..Message::default() };
    here.call(SendMessage { message, account: Some(account) }).await.unwrap();
    let board = here.workspace.state_changes().await.unwrap().remove(0);
    assert!(board.path.starts_with("published/"));
    assert!(String::from_utf8(board.content.unwrap()).unwrap().contains("Safe"));
}

#[tokio::test]
async fn a_bad_manifest_is_refused_with_its_cause() {
    let (scratch, journal) = (TempDir::new().unwrap(), Journal::start().await);
    let Some(options) = options(&scratch) else { return };
    let (host, repository) = (Host::new(options), scripted(&scratch, &journal).await);
    let head = "\u{feff}entry = 'a:B'\r\ndisplay_name = 'A'\r\ncategory = 'text'\r\n";
    for (rest, cause) in [
        ("name = 'a'", "missing field `protocol`"),
        ("name = 'a'\nprotocol = 'saml'", "expected `oauth2` or `pnba`"),
        ("name = 'A b'\nprotocol = 'pnba'", "`name` must be"),
    ] {
        repository.release("v2.0.0", &[("adapter.toml", &format!("{head}{rest}"))]).await;
        let error = try_install(&host, &repository.path).await.err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;

fn sql(postgres: &Postgres, url: &str, statement: &str) -> Result<String, String> {
    let mut psql = Command::new(postgres.bin().join("psql"));
    let output = psql.args(["-XAtwq", "-c", statement, url]).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn query(postgres: &Postgres, statement: &str) -> String {
    sql(postgres, &postgres.url(), statement).unwrap()
}

/// What the server says to a client that offers this token.
async fn greeting(nats: &Nats, token: &str) -> String {
    let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", nats.port())).await.unwrap();
    let hello = format!("CONNECT {{\"verbose\":false,\"auth_token\":\"{token}\"}}\r\nPING\r\n");
    stream.write_all(hello.as_bytes()).await.unwrap();
    let mut lines = BufReader::new(stream).lines();
    lines.next_line().await.unwrap();
    lines.next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn nats_syncs_every_write_and_admits_only_its_token() {
    let options = NatsOptions { token: true, ..NatsOptions::default() };
    let mut nats = Nats::throwaway_with(options).await.unwrap();
    nats.kill().await.unwrap();
    assert!(TcpStream::connect(("127.0.0.1", nats.port())).is_err());
    nats.restart().await.unwrap();

    assert_eq!(nats.monitor("/jsz").await.unwrap()["config"]["sync_always"], true);
    assert_eq!(greeting(&nats, nats.token().unwrap()).await, "PONG");
    assert!(greeting(&nats, "another").await.contains("Authorization Violation"));
}

#[tokio::test]
async fn a_leftover_server_gives_way_to_the_next_start() {
    let dir = tempfile::tempdir().unwrap();
    let mut leftover = Nats::start(dir.path(), NatsOptions::default()).await.unwrap();

    let next = Nats::start(dir.path(), NatsOptions::default()).await.unwrap();

    assert!(!leftover.process().exited().await.unwrap().success());
    assert_eq!(next.url(), leftover.url());
}

#[tokio::test]
async fn a_cluster_is_whole_again_after_a_node_is_killed() {
    let mut cluster = NatsCluster::throwaway().await.unwrap();
    let node = cluster.node_named("n1").unwrap();
    node.kill().await.unwrap();
    node.restart().await.unwrap();

    cluster.wait_until_whole().await.unwrap();

    assert_eq!(cluster.nodes[1].monitor("/jsz").await.unwrap()["meta_cluster"]["cluster_size"], 3);
}

#[tokio::test]
async fn postgres_keeps_its_data_under_a_private_parent_whatever_a_crash_left() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("a private folder/postgres");
    create_private_dir(&dir.join("data.new/base")).unwrap();
    let mut first = Postgres::start(&dir).await.unwrap();
    query(&first, "create table kept as select lower('É') as letter");
    first.process().end(Signal::KILL).await.unwrap();
    fs::write(dir.join("data/postmaster.pid"), "not a pid\n").unwrap();

    let second = Postgres::start(&dir).await.unwrap();

    assert_eq!(second.url(), first.url());
    assert_eq!(query(&second, "select letter from kept"), "é");
}

#[tokio::test]
async fn a_throwaway_postgres_wants_its_password_and_can_be_restarted_and_wiped() {
    let mut postgres = Postgres::throwaway().await.unwrap();
    let stranger = format!("postgres://crier:wrong@127.0.0.1:{}/postgres", postgres.port());
    assert!(sql(&postgres, &stranger, "select 1").unwrap_err().contains("password authentication failed"));
    let tables = "select count(*) from pg_tables where schemaname = 'public'";
    query(&postgres, "create table kept ()");

    postgres.restart().await.unwrap();
    assert_eq!(query(&postgres, tables), "1");

    postgres.wipe().await.unwrap();
    assert_eq!(query(&postgres, tables), "0");
}

#[tokio::test]
async fn a_start_that_fails_quotes_the_server() {
    let options = NatsOptions { extra_config: "no_such_setting: 1".into(), ..NatsOptions::default() };

    let error = Nats::throwaway_with(options).await.err().unwrap();

    assert!(error.to_string().contains("no_such_setting"), "{error}");
}

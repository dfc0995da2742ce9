//! Looking through everything that an installation stores, as someone who has seized its disks would.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use base64::prelude::*;
use crier_domain::relay::installation::Installation;
use crier_domain::{TypedId, relay};
use crier_log::Log;
use crier_vault::Vault;
use data_encoding::HEXLOWER;
use memchr::memmem;
use serde_json::Value;
use tokio::process::Command;

use super::Station;
use crate::{Fields, Server};

/// A key id, the server's secret and the client's public key.
const POOL_ENTRY_BYTES: usize = 65;

fn read_files(path: &Path, files: &mut BTreeMap<String, Vec<u8>>) {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().for_each(|entry| read_files(&entry.path(), files)),
        Err(_) => drop(files.insert(path.display().to_string(), fs::read(path).unwrap_or_default())),
    }
}

/// As it is, in hex, as a JSON array, and in base64 wherever in a longer text it begins.
fn spellings(secret: &[u8]) -> Vec<Vec<u8>> {
    let in_base64 = (0..3).map(|skipped| {
        let rest = &secret[skipped..];
        BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]).into_bytes()
    });
    let array = serde_json::to_vec(secret).expect("JSON");
    in_base64.chain([secret.into(), HEXLOWER.encode(secret).into(), array]).collect()
}

impl Station {
    async fn stores(&self) -> (Log, Vault) {
        let log = Log::connect(&crier_log::Settings::new(self.world.nats.url())).await.expect("NATS answers");
        let keys = self.world.settings["CRIER_MASTER_KEYS"].parse().expect("a master key");
        let vault = Vault::open(&log, keys).await.expect("the vault opens");
        (log, vault)
    }

    /// The id and secret of every one-time key that the master key can read, in any revision of any record.
    pub async fn one_time_keys(&self) -> Vec<(u8, Vec<u8>)> {
        let (vault, mut keys, mut after) = (self.stores().await.1, Vec::new(), 0);
        while let Some(record) =
            vault.next::<Value>(relay::org(), "keyring.*", after).await.expect("a record")
        {
            after = record.revision;
            let retired = record.value.list("retired").iter().map(|retired| retired.text("pool"));
            for pool in retired.chain([record.value.text("current")]) {
                let packed = BASE64_STANDARD.decode(pool).expect("a packed pool");
                keys.extend(packed.chunks(POOL_ENTRY_BYTES).map(|entry| (entry[0], entry[1..33].to_vec())));
            }
        }
        keys
    }

    /// Searches the streams' files, Postgres and the first process's log for these, for the scripted
    /// adapters' tokens, and for some of the server's private keys.
    pub async fn assert_nothing_in_the_clear(&self, secrets: &[&str]) {
        self.assert_nothing_in_the_clear_with(&[], secrets).await;
    }

    /// The same, with the logs of other processes.
    pub async fn assert_nothing_in_the_clear_with(&self, others: &[&Server], secrets: &[&str]) {
        let mut places = BTreeMap::new();
        read_files(&self.dir.path().join("nats"), &mut places);
        let logs: Vec<_> = [&self.world.crier].iter().chain(others).map(|server| server.log()).collect();
        places.insert("the logs".into(), logs.concat().into());
        // Listing waits for the projector, so the dump has everything.
        self.world.live.list("/v1/events").await;
        let postgres = &self.world.postgres;
        let dump = Command::new(postgres.bin().join("pg_dump"))
            .arg(postgres.url())
            .output()
            .await
            .expect("pg_dump runs");
        places.insert("Postgres".into(), dump.stdout);
        let find = |needle: &[u8]| places.iter().find(|(_, bytes)| memmem::find(bytes, needle).is_some());
        assert!(
            find(b"crier.submission.received").is_some() && find(b"COPY crier").is_some(),
            "the search is blind"
        );

        let ((log, vault), org) = (self.stores().await, relay::org());
        let installation = log.load::<Installation>(org, org).await.expect("the relay is installed").state;
        let identity = vault.get::<Vec<Vec<u8>>>(org, org.uuid(), installation.identity_keys).await;
        let private_keys = (identity.expect("the vault answers").expect("identity keys").into_iter().take(1))
            .chain(self.one_time_keys().await.into_iter().step_by(300).map(|(_, secret)| secret));
        let texts = secrets.iter().chain(&["scripted-token", "@platform.example"]);
        for secret in texts.map(|text| text.trim_start_matches('+').into()).chain(private_keys) {
            let found = spellings(&secret).iter().find_map(|spelling| find(spelling)).map(|(place, _)| place);
            assert_eq!(found, None, "`{}` is in the clear", String::from_utf8_lossy(&secret));
        }
    }
}

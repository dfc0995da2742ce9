use std::path::Path;

use crier_engines::Nats;
use crier_log::Settings;
use futures::future::join_all;

use super::*;

/// The vault as another process sees it.
async fn open(nats: &Nats, keys: &str) -> Vault {
    let log = Log::connect(&Settings::new(nats.url())).await.unwrap();
    Vault::open(&log, keys.parse().unwrap_or_default()).await.unwrap()
}

fn is_on_disk(path: &Path, bytes: &[u8]) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| is_on_disk(&entry.path(), bytes)),
        Err(_) => std::fs::read(path).unwrap_or_default().windows(bytes.len()).any(|window| window == bytes),
    }
}

#[tokio::test]
async fn a_secret_opens_only_for_its_org_and_owner() {
    let (nats, keys) = (Nats::throwaway().await.unwrap(), MasterKeys::generate());
    let (org, owner, writer) = (OrgId::generate(), Uuid::now_v7(), open(&nats, &keys).await);
    let id = writer.put(org, owner, &"token").await.unwrap();

    for vault in [open(&nats, &keys).await, writer] {
        assert_eq!(vault.get::<String>(org, Uuid::now_v7(), id).await.unwrap(), None);
        assert_eq!(vault.get::<String>(OrgId::generate(), owner, id).await.unwrap(), None);
        assert_eq!(vault.get::<String>(org, owner, id).await.unwrap().unwrap(), "token");
        assert!(!vault.get::<u8>(org, owner, id).await.unwrap_err().to_string().contains("token"));
    }
}

#[tokio::test]
async fn processes_that_race_to_make_a_data_key_agree_on_one() {
    let (nats, keys) = (Nats::throwaway().await.unwrap(), MasterKeys::generate());
    let (org, owner) = (OrgId::generate(), Uuid::now_v7());
    let vaults = join_all((0..4).map(|_| open(&nats, &keys))).await;

    let ids = join_all(vaults.iter().map(|vault| vault.put(org, owner, &7))).await;

    let reader = open(&nats, &keys).await;
    for id in ids {
        assert_eq!(reader.get(org, owner, id.unwrap()).await.unwrap(), Some(7));
    }
}

#[tokio::test]
async fn an_old_master_key_opens_for_as_long_as_it_is_listed() {
    let (nats, old, new) = (Nats::throwaway().await.unwrap(), MasterKeys::generate(), MasterKeys::generate());
    let (org, owner) = (OrgId::generate(), Uuid::now_v7());
    let id = open(&nats, &old).await.put(org, owner, &7).await.unwrap();

    assert_eq!(open(&nats, &format!("{new},{old}")).await.get(org, owner, id).await.unwrap(), Some(7));
    for keys in [new.as_str(), ""] {
        let vault = open(&nats, keys).await;
        assert_eq!(vault.get::<u8>(org, owner, id).await.unwrap_err().code(), "keys_unavailable");
        assert_eq!(vault.put(org, owner, &8).await.unwrap_err().code(), "keys_unavailable");
    }
}

#[tokio::test]
async fn the_disk_never_has_a_secret_and_loses_its_ciphertext_on_erasure() {
    let dir = tempfile::tempdir().unwrap();
    let nats = Nats::start(dir.path(), Default::default()).await.unwrap();
    let (org, owner, vault) = (OrgId::generate(), Uuid::now_v7(), open(&nats, &MasterKeys::generate()).await);
    let id = vault.put(org, owner, &"correct horse").await.unwrap();
    let sealed = vault.0.store.last(&secret_subject(org, id)).await.unwrap().unwrap().payload;
    assert!(is_on_disk(dir.path(), &sealed) && !is_on_disk(dir.path(), b"correct horse"));

    vault.erase(org, id).await.unwrap();
    vault.erase(org, id).await.unwrap();

    assert_eq!(vault.get::<String>(org, owner, id).await.unwrap(), None);
    assert!(!is_on_disk(dir.path(), &sealed));
}

#[tokio::test]
async fn a_record_changes_only_from_its_last_revision_which_then_leaves_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let nats = Nats::start(dir.path(), Default::default()).await.unwrap();
    let (org, vault) = (OrgId::generate(), open(&nats, &MasterKeys::generate()).await);
    assert!(vault.write(org, "pool.a", &"spent and unspent", 0).await.unwrap());
    let first = vault.0.store.last(&format!("crier.vault.{org}.record.pool.a")).await.unwrap().unwrap();
    assert!(is_on_disk(dir.path(), &first.payload));

    assert!(!vault.write(org, "pool.a", &"a rival", 0).await.unwrap());
    assert!(vault.write(org, "pool.a", &"unspent", first.sequence).await.unwrap());

    assert!(!is_on_disk(dir.path(), &first.payload));
    let only = vault.next::<String>(org, "pool.*", 0).await.unwrap().unwrap();
    assert_eq!((only.name.as_str(), only.value.as_str()), ("pool.a", "unspent"));
    vault.erase_record(org, "pool.a").await.unwrap();
    assert!(vault.read::<String>(org, "pool.a").await.unwrap().is_none());
}

#[tokio::test]
async fn rewrapping_goes_in_batches_passes_over_lost_keys_and_leaves_no_old_copy_on_disk() {
    let dir = tempfile::tempdir().unwrap();
    let nats = Nats::start(dir.path(), Default::default()).await.unwrap();
    let [lost, old, new] = [(); 3].map(|()| MasterKeys::generate());
    let (orgs, before) = ([(); 3].map(|()| OrgId::generate()), open(&nats, &old).await);
    let mut made = Vec::new();
    for org in orgs {
        let signature = before.sign(org, b"link").await.unwrap();
        made.push((org, signature, before.0.store.last(&key_subject(org)).await.unwrap().unwrap().payload));
    }
    open(&nats, &lost).await.sign(OrgId::generate(), b"link").await.unwrap();

    let both = open(&nats, &format!("{new},{old}")).await;
    for expected in [(2, 1, 1), (1, 0, 1), (0, 0, 1)] {
        let report = both.rewrap(2).await.unwrap();
        assert_eq!((report.rewrapped, report.remaining, report.unconfigured), expected);
    }

    let after = open(&nats, &new).await;
    for (org, signature, old_copy) in made {
        assert!(after.verify(org, b"link", &signature).await.unwrap());
        assert!(!is_on_disk(dir.path(), &old_copy));
    }
}

#[tokio::test]
async fn a_rewrapping_that_was_cut_off_before_erasing_is_finished_by_the_next() {
    let dir = tempfile::tempdir().unwrap();
    let nats = Nats::start(dir.path(), Default::default()).await.unwrap();
    let (org, old, new) = (OrgId::generate(), MasterKeys::generate(), MasterKeys::generate());
    open(&nats, &old).await.sign(org, b"link").await.unwrap();
    let (vault, subject) = (open(&nats, &format!("{new},{old}")).await, key_subject(org));
    let (keys, store) = (&vault.0.master_keys, &vault.0.store);
    let old_copy = store.last(&subject).await.unwrap().unwrap().payload;
    let data_key = keys.unwrap(&old_copy, subject.as_bytes()).await.unwrap();
    let new_copy = keys.wrap(&data_key, subject.as_bytes()).await.unwrap();
    store.put(&subject, new_copy.into(), None, None).await.unwrap();
    assert!(is_on_disk(dir.path(), &old_copy));

    assert_eq!(vault.rewrap(100).await.unwrap().rewrapped, 0);

    assert!(!is_on_disk(dir.path(), &old_copy));
}

#[tokio::test]
async fn destroying_an_org_takes_its_data_key_off_the_disk_and_spares_the_others() {
    let dir = tempfile::tempdir().unwrap();
    let nats = Nats::start(dir.path(), Default::default()).await.unwrap();
    let (vault, owner) = (open(&nats, &MasterKeys::generate()).await, Uuid::now_v7());
    let (gone, kept) = (OrgId::generate(), OrgId::generate());
    let ids = [vault.put(gone, owner, &1).await.unwrap(), vault.put(kept, owner, &2).await.unwrap()];
    let data_key = vault.0.store.last(&key_subject(gone)).await.unwrap().unwrap().payload;

    vault.destroy_org(gone).await.unwrap();

    assert!(!is_on_disk(dir.path(), &data_key));
    assert_eq!(vault.get::<u8>(gone, owner, ids[0]).await.unwrap(), None);
    assert_eq!(vault.get::<u8>(kept, owner, ids[1]).await.unwrap(), Some(2));
}

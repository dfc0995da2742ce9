//! Which tables a release reads and writes.
//!
//! The tables are usually in the schema `crier`. While another release has that, this one keeps its own
//! in a schema named after its version, and takes the name `crier` once the other has gone.

use crier_domain::TypedId;
use crier_domain::ids::CommandId;
use sqlx::migrate::Migrator;

pub static MIGRATIONS: Migrator = sqlx::migrate!("../migrations");

pub const USUAL_SCHEMA: &str = "crier";
/// Extensions have a schema of their own, or dropping one release's tables would take them along.
pub const SHARED_SCHEMAS: &str = "crier_extensions,public";
const HALF_ENTRY: usize = 8;

#[derive(Debug)]
pub struct Version {
    /// `crier_` and 12 hex digits. It names a schema, and the lock that the version's projector holds.
    pub name: String,
    /// For each migration, its number and the start of its checksum.
    pub migrations: Vec<u8>,
}

impl Version {
    pub fn new(label: &str) -> Self {
        let entries = MIGRATIONS
            .iter()
            .map(|file| [&file.version.to_be_bytes()[..], &file.checksum[..HALF_ENTRY]].concat());
        let migrations: Vec<u8> = entries.flatten().collect();
        let digest = CommandId::derive(&[&migrations, label.as_bytes()]).uuid().simple().to_string();
        Self { name: format!("crier_{}", &digest[..12]), migrations }
    }

    /// Whether the tables that another release has in common with this one are alike.
    pub fn can_read(&self, migrations: &[u8]) -> bool {
        let entries = |all| <[u8]>::chunks_exact(all, 2 * HALF_ENTRY).map(|entry| entry.split_at(HALF_ENTRY));
        entries(migrations).all(|(number, theirs)| {
            entries(&self.migrations).all(|(own_number, ours)| own_number != number || ours == theirs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_more_or_less_can_be_read_and_a_changed_one_cannot() {
        let version = Version::new("");
        let mut other = version.migrations.clone();
        assert!(version.can_read(&other[..32]) && version.can_read(&[&other[..], &[9; 16]].concat()));
        other[31] ^= 1;
        assert!(!version.can_read(&other));
    }
}

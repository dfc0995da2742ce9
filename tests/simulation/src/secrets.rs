//! What must never reach the log, and the search for it there.

use std::sync::LazyLock;

use crier_domain::ids::Uuid;
use crier_domain::relay::key_use::KeyUse;
use crier_domain::relay::publication::Publication;
use crier_domain::relay::submission::Submission;
use data_encoding::HEXLOWER;
use memchr::memmem;

use crate::check::Promise;
use crate::log::Stored;
use crate::world::World;

pub const TOKEN: &str = "EAAG-a-channels-token";
/// Every sender's number begins with this, and every relayed text with the next.
pub const NUMBER: &str = "2376700012345678";
pub const TEXT: &str = "Meet me at the bridge";
pub const ONE_TIME_KEY: &[u8; 32] = b"the server's one-time secret key";

/// The start of a secret as an id, which is how a careless name would hold it.
pub fn as_id(secret: &[u8]) -> Uuid {
    Uuid::from_slice(&secret[..16]).expect("an id has 16 bytes")
}

static SPELLINGS: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let secrets = [
        ("a channel's token", TOKEN.as_bytes()),
        ("a sender's number", NUMBER.as_bytes()),
        ("relayed text", TEXT.as_bytes()),
        ("a one-time key", ONE_TIME_KEY),
    ];
    let spell = |(name, secret)| {
        let id = as_id(secret);
        let spellings = [id.as_bytes().into(), HEXLOWER.encode(id.as_bytes()).into(), id.to_string().into()];
        spellings.map(|spelling| (name, spelling))
    };
    secrets.into_iter().flat_map(spell).collect()
});

pub fn check(world: &World, log: &[&Stored]) {
    let holds = |Stored { record, .. }: &Stored, spelling: &[u8]| {
        record.id.as_bytes() == spelling || memmem::find(&record.payload, spelling).is_some()
    };
    for (name, spelling) in SPELLINGS.iter() {
        if let Some(stored) = log.iter().find(|stored| holds(stored, spelling)) {
            world.breach(Promise::NoSecret, format!("message {} holds {name}", stored.record.position));
        }
    }

    // What expires may be matched to a carrier's records, so what stays must not point to it.
    let submissions = world.log.all::<Submission>();
    let trails =
        submissions.iter().flat_map(|found| [found.id.to_string(), found.state.received.lane.to_string()]);
    let permanent =
        || log.iter().filter(|stored| stored.record.is::<Publication>() || stored.record.is::<KeyUse>());
    for trail in trails {
        if let Some(stored) = permanent().find(|stored| holds(stored, trail.as_bytes())) {
            world.breach(
                Promise::NoSecret,
                format!("message {} stays, and names {trail}", stored.record.position),
            );
        }
    }
}

//! A Crier whose clock shows another time, through the peer `faketime`. It must be in the past, since a
//! worker drops jobs that NATS's clock makes look old.

use std::path::Path;

use crier_domain::Time;
use crier_tests::World;

/// The settings with which a process's clock now shows `time`.
fn clock(peer: &Path, time: &str) -> [(&'static str, String); 3] {
    let ahead = time.parse::<Time>().unwrap().seconds() - Time::now().seconds();
    [
        ("LD_PRELOAD", peer.join("libfaketime.so").display().to_string()),
        ("FAKETIME", format!("{ahead:+}")),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ]
}

pub async fn world_at(peer: &Path, time: &str, more: &[(&str, &str)]) -> World {
    let clock = clock(peer, time);
    World::with(&[&clock.each_ref().map(|(name, value)| (*name, value.as_str()))[..], more].concat()).await
}

/// Stops Crier, and starts it again at a later time.
pub async fn skip_to(world: &mut World, peer: &Path, time: &str) {
    world.crier.terminate().await;
    for (name, value) in clock(peer, time) {
        world.set(&[(name, &value)]);
    }
    world.crier.restart().await;
}

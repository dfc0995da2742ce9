//! The record key of a part. It must stay the same from release to release, or a repeat would
//! post twice.

use crier_domain::ids::TargetId;
use crier_domain::{Time, TypedId};
use sha2::{Digest, Sha256};

const ALPHABET: &[u8; 32] = b"234567abcdefghijklmnopqrstuvwxyz";
const CLOCK_BITS: u32 = 10;
/// A TID's ten bits of clock id are too few to keep apart the posts of one batch. So the target also
/// moves the time back, by up to 67 s. Nothing reads a post's time from its key.
const SPREAD_BITS: u32 = 26;

/// A TID: microseconds since 1970, then a clock id, in 13 digits of base 32.
pub fn of(target: TargetId, created_at: Time, index: usize) -> String {
    let hash = Sha256::digest(target.uuid().as_bytes());
    let spread = hash[..8].iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte))
        >> (64 - SPREAD_BITS - CLOCK_BITS);
    let micros = (created_at.millis() as u64).wrapping_mul(1000).wrapping_add(index as u64);
    let bits = (micros << CLOCK_BITS).wrapping_sub(spread) & (u64::MAX >> 1);
    (0..13).rev().map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize & 31])).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const CREATED_AT: Time = Time::from_millis(1_800_000_000_000);

    fn target(number: u32) -> TargetId {
        TargetId::derive(&[&number.to_le_bytes()])
    }

    #[test]
    fn keys_never_change_and_a_thread_sorts_in_order() {
        let thread: Vec<_> = (0..25).map(|index| of(target(0), CREATED_AT, index)).collect();
        assert_eq!(thread[0], "3n74woavgceqr");
        assert!(thread.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_threads_of_one_millisecond_all_have_different_keys() {
        let parts =
            (0..2000).flat_map(|number| (0..5).map(move |index| of(target(number), CREATED_AT, index)));
        assert_eq!(parts.collect::<HashSet<_>>().len(), 10_000);
    }
}

//! The large bodies of open calls. An event that goes to 200 endpoints is held once, and not 200 times.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use crier_domain::Mode;
use crier_domain::ids::EventId;
use parking_lot::Mutex;

use crate::Result;

/// A smaller body is cheaper to make again than to keep track of.
const SHARED_FROM_BYTES: usize = 16 << 10;

/// An event that both modes share has a body for each.
type BodyKey = (EventId, Mode);

#[derive(Default)]
pub(crate) struct Bodies(Mutex<HashMap<BodyKey, Weak<Vec<u8>>>>);

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Bodies {
    /// The body that an open call holds, or else what `encode` gives.
    pub(super) fn share(&self, event: BodyKey, encode: impl FnOnce() -> Result<Vec<u8>>) -> Result<Bytes> {
        if let Some(held) = self.0.lock().get(&event).and_then(Weak::upgrade) {
            return Ok(Bytes::from_owner(Shared(held)));
        }
        let body = Arc::new(encode()?);
        if body.len() >= SHARED_FROM_BYTES {
            let mut bodies = self.0.lock();
            bodies.retain(|_, held| held.strong_count() > 0);
            bodies.insert(event, Arc::downgrade(&body));
        }
        Ok(Bytes::from_owner(Shared(body)))
    }
}

#[cfg(test)]
mod tests {
    use crier_domain::TypedId;

    use super::*;

    #[test]
    fn calls_of_one_event_share_its_body_until_the_last_ends() {
        let (bodies, event) = (Bodies::default(), (EventId::generate(), Mode::Live));
        let encode = || Ok(vec![0; SHARED_FROM_BYTES]);

        let first = bodies.share(event, encode).unwrap();
        let second = bodies.share(event, || panic!("it was encoded again")).unwrap();

        assert_eq!(first.as_ptr(), second.as_ptr());
        drop((first, second));
        let _other = bodies.share((EventId::generate(), Mode::Live), encode);
        assert_eq!(bodies.0.lock().len(), 1);
    }
}

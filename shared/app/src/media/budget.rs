//! A bound on the memory that uploads in progress may hold.

use std::collections::HashMap;
use std::time::Duration;

use crier_domain::Refusal;
use crier_domain::ids::OrgId;
use crier_domain::refusal::Kind;
use parking_lot::Mutex;

use crate::Result;

const MAX_BYTES: usize = 512 << 20;
const MAX_BYTES_OF_ORG: usize = MAX_BYTES / 2;

#[derive(Default)]
pub struct Budget(Mutex<HashMap<OrgId, usize>>);

/// Given back when it is dropped.
pub struct Share<'a> {
    budget: &'a Budget,
    org: OrgId,
    bytes: usize,
}

impl Budget {
    pub fn share(&self, org: OrgId) -> Share<'_> {
        Share { budget: self, org, bytes: 0 }
    }
}

impl Share<'_> {
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let Some(more) = bytes.checked_sub(self.bytes).filter(|more| *more > 0) else { return Ok(()) };
        let mut held = self.budget.0.lock();
        let of_org = held.get(&self.org).copied().unwrap_or(0) + more;
        if of_org > MAX_BYTES_OF_ORG || held.values().sum::<usize>() + more > MAX_BYTES {
            let cause = "Too many uploads are in progress. Send fewer at a time.";
            return Err(Refusal::new(Kind::RateLimited(Duration::from_secs(1)), "too_many_uploads", cause));
        }
        held.insert(self.org, of_org);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut held = self.budget.0.lock();
        match held.get_mut(&self.org) {
            Some(bytes) if *bytes > self.bytes => *bytes -= self.bytes,
            _ => drop(held.remove(&self.org)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crier_domain::TypedId;

    use super::*;

    #[test]
    fn one_org_cannot_take_it_all_and_what_is_dropped_is_free_again() {
        let (budget, busy) = (Budget::default(), OrgId::generate());
        let mut first = budget.share(busy);
        first.grow_to(MAX_BYTES_OF_ORG).unwrap();

        assert_eq!(budget.share(busy).grow_to(1).unwrap_err().code(), "too_many_uploads");
        assert_eq!(budget.share(OrgId::generate()).grow_to(MAX_BYTES_OF_ORG), Ok(()));
        drop(first);
        assert!(budget.0.lock().is_empty());
    }
}

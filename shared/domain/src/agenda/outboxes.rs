//! The outboxes of all active endpoints, and which of them need a look.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::Issued;
use super::outbox::{FAILING_IN_FLIGHT, MAX_IN_FLIGHT, Outbox, Read};
use crate::ids::{EndpointId, OrgId};
use crate::record::{Position, Unreadable};
use crate::webhooks::{Deliveries, DeliveriesEvent, DeliveryPolicy, Endpoint, EndpointEvent};
use crate::{Record, Time};

/// Past this, each of an org's endpoints gets only a few calls at a time.
const MAX_IN_FLIGHT_PER_ORG: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outboxes {
    by_org: HashMap<OrgId, BTreeMap<EndpointId, Outbox>>,
    folded: Position,
    /// Outboxes to look at, each from the time given. `None` until the first look at them all.
    #[serde(skip)]
    timers: Option<Timers>,
}

type Timers = BTreeSet<(Time, OrgId, EndpointId)>;

fn set_timer(timers: &mut Option<Timers>, id: EndpointId, outbox: &mut Outbox, at: Option<Time>) {
    let Some(timers) = timers else { return };
    if let Some(before) = std::mem::replace(&mut outbox.wake_at, at) {
        timers.remove(&(before, outbox.org, id));
    }
    timers.extend(at.map(|at| (at, outbox.org, id)));
}

const AT_ONCE: Option<Time> = Some(Time::from_millis(0));

impl Outboxes {
    pub fn apply(&mut self, record: &Record) -> Result<(), Unreadable> {
        if record.is::<Endpoint>() {
            self.reconfigure(record, record.state()?, record.events::<Endpoint>()?);
        } else if record.is::<Deliveries>() {
            for DeliveriesEvent::Attempted { outcomes, floors } in record.events::<Deliveries>()? {
                self.change(record.org, record.id.into(), |outbox| outbox.record(&outcomes, floors));
            }
        }
        for (id, outbox) in self.by_org.get_mut(&record.org).into_iter().flatten() {
            if outbox.follow(record) {
                set_timer(&mut self.timers, *id, outbox, AT_ONCE);
            }
        }
        self.folded = record.position;
        Ok(())
    }

    /// Disabling an endpoint drops all that it was owed. A replay brings that back.
    fn reconfigure(&mut self, record: &Record, endpoint: Endpoint, events: Vec<EndpointEvent>) {
        let (org, id) = (record.org, record.id.into());
        let outboxes = self.by_org.entry(org).or_default();
        if !endpoint.is_active() {
            if let Some(mut outbox) = outboxes.remove(&id) {
                set_timer(&mut self.timers, id, &mut outbox, None);
            }
            return;
        }
        outboxes.entry(id).or_insert_with(|| Outbox::new(org, id, endpoint.mode));
        self.change(org, id, |outbox| {
            outbox.reconfigure(record, &endpoint.filter);
            for event in events {
                match event {
                    EndpointEvent::Moved { .. } => outbox.forget_failures(),
                    EndpointEvent::ResendRequested { event, .. } => outbox.resend(event, record.time),
                    EndpointEvent::ReplayRequested { from, .. } => {
                        outbox.start_replay(from, record.position, &endpoint.filter)
                    }
                    _ => {}
                }
            }
        });
    }

    pub fn fill<'a>(&mut self, read: &Read, records: impl IntoIterator<Item = &'a Record>, next: Position) {
        let folded = self.folded;
        self.change(read.org, read.endpoint, |outbox| outbox.fill(read, records.into_iter(), next, folded));
    }

    fn change(&mut self, org: OrgId, id: EndpointId, change: impl FnOnce(&mut Outbox)) {
        if let Some(outbox) = self.by_org.get_mut(&org).and_then(|outboxes| outboxes.get_mut(&id)) {
            change(outbox);
            set_timer(&mut self.timers, id, outbox, AT_ONCE);
        }
    }

    pub fn drop_org(&mut self, org: OrgId) {
        for (id, mut outbox) in self.by_org.remove(&org).unwrap_or_default() {
            set_timer(&mut self.timers, id, &mut outbox, None);
        }
    }

    /// Has the org's outboxes looked at again.
    pub fn wake(&mut self, org: OrgId) {
        for (id, outbox) in self.by_org.get_mut(&org).into_iter().flatten() {
            set_timer(&mut self.timers, *id, outbox, AT_ONCE);
        }
    }

    pub fn issue(
        &mut self,
        now: Time,
        policy: &DeliveryPolicy,
        suspended: &BTreeSet<OrgId>,
        issued: &mut Issued,
    ) {
        let due: Vec<_> = match &self.timers {
            Some(timers) => {
                timers.iter().take_while(|(at, ..)| *at <= now).map(|&(_, org, id)| (org, id)).collect()
            }
            None => {
                self.by_org.iter().flat_map(|(org, outboxes)| outboxes.keys().map(|id| (*org, *id))).collect()
            }
        };
        self.timers.get_or_insert_default();
        for (org, id) in due {
            let outboxes = self.by_org.entry(org).or_default();
            let org_room =
                MAX_IN_FLIGHT_PER_ORG.saturating_sub(outboxes.values().map(Outbox::in_flight).sum());
            let Some(outbox) = outboxes.get_mut(&id) else { continue };
            let allowance = (outbox.in_flight() + org_room).clamp(FAILING_IN_FLIGHT, MAX_IN_FLIGHT);
            let wake_at = if suspended.contains(&org) {
                None
            } else {
                outbox.issue(now, allowance, self.folded, policy, issued)
            };
            set_timer(&mut self.timers, id, outbox, wake_at);
        }
    }

    pub fn wake_at(&self) -> Option<Time> {
        self.timers.as_ref()?.first().map(|(at, ..)| *at)
    }
}

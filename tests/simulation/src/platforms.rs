//! The platforms, and what is truly on them. Only one that lets the client name a post spots a repeat: Mastodon's
//! idempotency key is left out, so that it cannot hide a resend.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crier_domain::attempt::{Class, Failure, Landed, Settlement};
use crier_domain::ids::{OrgId, TargetId};
use crier_domain::posts::Post;
use crier_domain::{Platform, Time};

use crate::secrets::TOKEN;
use crate::world::{Process, Sabotage};

#[derive(Default)]
pub struct Platforms {
    /// What has become of each part of each target.
    pub parts: RefCell<BTreeMap<(TargetId, usize), Part>>,
    /// Whatever may yet reach the platform, and that Crier cannot stop, holds its target's.
    open_calls: RefCell<BTreeMap<TargetId, Rc<()>>>,
    /// The org whose platforms and endpoints never answer during the storm.
    pub stuck_org: Cell<Option<OrgId>>,
    containers: RefCell<Vec<Container>>,
    serial: Cell<u32>,
}

#[derive(Clone, Default)]
pub struct Part {
    /// The ids of its copies.
    pub live: Vec<String>,
    pub times_posted: usize,
    /// How often a person had it sent again without knowing that it was not there and could not still arrive.
    pub blind_retries: usize,
    /// Whether a request for it arrived after its attempt had been closed. Crier may never hear of that.
    pub arrived_late: bool,
}

/// A part that the platform holds, and publishes once when it is told to.
struct Container {
    index: usize,
    published: Option<String>,
    has_expired: bool,
}

/// A request about one part.
#[derive(Clone, Copy)]
pub struct Call {
    pub org: OrgId,
    pub target: TargetId,
    pub platform: Platform,
    pub index: usize,
    pub attempt: u32,
    pub container: Option<usize>,
    /// By the worker's clock.
    pub deadline: Time,
}

fn failure(class: Class) -> Failure {
    Failure::new(class, class.into(), "")
}

fn landed(id: String) -> Landed {
    Landed { permalink: Some(id.clone()), id, reference: None }
}

fn expired() -> Failure {
    Failure::new(Class::Transient, Failure::UPLOAD_EXPIRED, "")
}

impl Platforms {
    pub fn part(&self, target: TargetId, index: usize) -> Part {
        self.parts.borrow().get(&(target, index)).cloned().unwrap_or_default()
    }

    pub fn open_call(&self, target: TargetId) -> Rc<()> {
        self.open_calls.borrow_mut().entry(target).or_default().clone()
    }

    pub fn has_open_call(&self, target: TargetId) -> bool {
        self.open_calls.borrow().get(&target).is_some_and(|calls| Rc::strong_count(calls) > 1)
    }
}

impl Process {
    pub fn is_stuck(&self, org: OrgId) -> bool {
        self.platforms.stuck_org.get() == Some(org) && self.is_stormy()
    }

    /// A failure after which nothing has been done. The platform repeats the request's token in it.
    fn refusal(&self) -> Option<Failure> {
        use Class::*;
        let refuses = self.strikes(self.weather.outside / 2.0, "a platform refuses");
        let class =
            refuses.then(|| self.dice.pick(&[Transient, Transient, RateLimited, AuthRevoked, Rejected]))?;
        let hidden = if self.options.sabotage == Some(Sabotage::NoHiding) { "" } else { TOKEN };
        Some(Failure::new(class, class.into(), Failure::quote(400, &format!("Bad token {TOKEN}"), &[hidden])))
    }

    pub async fn send(&self, call: Call) -> Result<Landed, Failure> {
        let until_deadline = call.deadline.since(self.now());
        // The worker has looked at its deadline, and may be frozen before its request leaves.
        let on_its_way = self.platforms.open_call(call.target);
        self.step().await;
        drop(on_its_way);
        if self.is_stuck(call.org) {
            self.timeline.sleep(until_deadline).await;
            return Err(failure(Class::Uncertain));
        }
        let answer = if let Some(refusal) = self.refusal() {
            Err(refusal)
        } else if self.strikes(self.weather.outside, "a platform's reply is lost") {
            match self.dice.within(0..4) {
                0 => {}
                1 => self.arrive_later(call),
                _ => _ = self.arrive(call),
            }
            self.timeline.sleep(self.dice.pick(&[Duration::ZERO, until_deadline])).await;
            Err(failure(self.dice.pick(&[Class::Uncertain, Class::Unknown])))
        } else {
            self.arrive(call)
        };
        self.step().await;
        answer
    }

    fn arrive_later(&self, call: Call) {
        let on_its_way = self.platforms.open_call(call.target);
        self.spawn(self.dice.seconds(0..150), async move |process| {
            let _unheard = process.arrive(call);
            drop(on_its_way);
        });
    }

    fn arrive(&self, call: Call) -> Result<Landed, Failure> {
        let mut containers = self.platforms.containers.borrow_mut();
        match call.container.map(|number| &mut containers[number]) {
            Some(Container { published: Some(id), .. }) => Ok(landed(id.clone())),
            Some(Container { has_expired: true, .. }) => Err(expired()),
            Some(Container { index, published, .. }) => {
                Ok(landed(published.insert(self.store(Call { index: *index, ..call })).clone()))
            }
            None => Ok(landed(self.store(call))),
        }
    }

    fn store(&self, Call { org, target, platform, index, attempt, .. }: Call) -> String {
        let post = self.log.load::<Post>(org, target.post()).state;
        let mut parts = self.platforms.parts.borrow_mut();
        let (part, is_named) =
            (parts.entry((target, index)).or_default(), platform.settlement() == Settlement::ByName);
        if part.live.is_empty() || !is_named {
            self.narrate(format_args!(
                "    {platform} stores part {index} of {target}, from attempt {attempt}"
            ));
            part.live.push(self.platforms.serial.replace(self.platforms.serial.get() + 1).to_string());
            part.times_posted += usize::from(part.times_posted == 0 || !is_named);
            part.arrived_late |= !post.target(target).is_ok_and(|target| target.is_in_attempt(attempt));
        }
        part.live.last().cloned().unwrap_or_default()
    }

    /// Gives the container's handle.
    pub async fn stage(&self, index: usize) -> Result<usize, Failure> {
        self.step().await;
        self.refusal().map_or(Ok(()), Err)?;
        let mut containers = self.platforms.containers.borrow_mut();
        containers.push(Container { index, published: None, has_expired: false });
        Ok(containers.len() - 1)
    }

    pub async fn is_processed(&self, container: usize) -> Result<bool, Failure> {
        self.step().await;
        let container = &mut self.platforms.containers.borrow_mut()[container];
        container.has_expired |=
            container.published.is_none() && self.strikes(self.weather.outside / 3.0, "a container expires");
        let is_slow = self.strikes(self.weather.outside / 2.0, "a container is still being processed");
        if container.has_expired { Err(expired()) } else { Ok(!is_slow) }
    }

    pub async fn look_up(&self, call: Call) -> Result<Option<Landed>, Failure> {
        self.step().await;
        let found = match (self.refusal(), call.container, call.platform.settlement()) {
            (Some(refusal), ..) => Err(refusal),
            (None, Some(number), _) => Ok(self.platforms.containers.borrow()[number].published.clone()),
            (None, None, Settlement::ByPerson) => Ok(None),
            (None, None, Settlement::BySearch | Settlement::ByHandle)
                if self.strikes(self.weather.outside, "a search misses") =>
            {
                Ok(None)
            }
            (None, None, _) => Ok(self.platforms.part(call.target, call.index).live.pop()),
        };
        self.step().await;
        Ok(found?.map(landed))
    }

    pub async fn delete(&self, target: TargetId, index: usize, landed: &Landed) -> Result<(), Failure> {
        self.step().await;
        self.refusal().map_or(Ok(()), Err)?;
        self.platforms
            .parts
            .borrow_mut()
            .entry((target, index))
            .or_default()
            .live
            .retain(|id| *id != landed.id);
        let is_lost = self.strikes(self.weather.outside / 2.0, "a platform's reply is lost");
        if is_lost { Err(failure(Class::Transient)) } else { Ok(()) }
    }
}

//! The log, and the loop of load, decide and append. It follows `shared/log/src/transact.rs`.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crier_domain::ids::{OrgId, Uuid};
use crier_domain::posts::Post;
use crier_domain::record::{Draft, Origin, Position, subject};
use crier_domain::{Actor, Aggregate, Record, Time, TypedId, View};

use crate::world::{Process, Sabotage};
use crate::{people, scheduler};

type Subject = (&'static str, Uuid);

/// A message as the views read it, and as it was before it was encoded.
pub struct Stored {
    pub record: Record,
    /// By the true time.
    pub at: Time,
    state: Box<dyn Any>,
    events: Box<dyn Any>,
}

impl Stored {
    pub fn state<A: Aggregate>(&self) -> Option<&A> {
        self.state.downcast_ref()
    }

    /// None if it is of another kind.
    pub fn events<A: Aggregate>(&self) -> &[A::Event] {
        self.events.downcast_ref::<Vec<A::Event>>().map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Log {
    pub messages: RefCell<Vec<Rc<Stored>>>,
    last: RefCell<HashMap<Subject, Rc<Stored>>>,
}

#[derive(Clone)]
pub struct Loaded<A: Aggregate> {
    pub org: OrgId,
    pub id: A::Id,
    pub state: A,
    pub version: u64,
    pub position: Position,
}

impl Log {
    pub fn end(&self) -> Position {
        self.messages.borrow().len() as Position
    }

    pub fn at(&self, position: Position) -> Rc<Stored> {
        self.messages.borrow()[position as usize - 1].clone()
    }

    pub fn load<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Loaded<A> {
        let last =
            self.last.borrow().get(&(A::KIND, id.uuid())).filter(|last| last.record.org == org).cloned();
        let state = last.as_ref().and_then(|last| last.state::<A>().cloned()).unwrap_or_default();
        let (version, position) = last.map_or((0, 0), |last| (last.record.version, last.record.position));
        Loaded { org, id, state, version, position }
    }

    /// Each aggregate of a kind as it is now, in the order of their first messages.
    pub fn all<A: Aggregate>(&self) -> Vec<Loaded<A>> {
        let messages = self.messages.borrow();
        let first = messages.iter().map(|stored| &stored.record).filter(|record| record.is::<A>());
        first
            .filter(|record| record.version == 1)
            .map(|record| self.load(record.org, record.id.into()))
            .collect()
    }
}

struct Staged {
    subject: Subject,
    expected: Option<Position>,
    /// Takes its position and the true time.
    store: Box<dyn FnOnce(Position, Time) -> Stored>,
}

/// One try at a change.
pub struct Tx {
    process: Process,
    pub now: Time,
    staged: RefCell<Vec<Staged>>,
}

impl Tx {
    pub async fn load<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Loaded<A> {
        let loaded = self.process.log.load(org, id);
        self.process.step().await;
        loaded
    }

    /// Gives the state after `events`.
    pub fn stage<A: Aggregate>(&self, loaded: &Loaded<A>, events: Vec<A::Event>) -> A {
        self.stage_expecting(loaded, events, Some(loaded.position))
    }

    pub fn stage_unguarded<A: Aggregate>(&self, org: OrgId, id: A::Id, events: Vec<A::Event>) {
        self.stage_expecting(&Loaded { org, id, state: A::default(), version: 0, position: 0 }, events, None);
    }

    fn stage_expecting<A: Aggregate>(
        &self,
        loaded: &Loaded<A>,
        events: Vec<A::Event>,
        expected: Option<Position>,
    ) -> A {
        let (Loaded { org, id, mut state, version, position: previous }, time) = (loaded.clone(), self.now);
        if events.is_empty() {
            return state;
        }
        events.iter().for_each(|event| state.evolve(event, time));
        let (next, command) = (state.clone(), self.process.dice.id());
        let actor = if self.process.is_worker { Actor::System } else { Actor::Operator };
        let store = move |position, at| {
            let (version, origin) = (version + 1, &Origin { actor, ..Origin::default() });
            let draft = Draft {
                org,
                id,
                events: &events,
                state: &state,
                version,
                previous,
                anchor: 0,
                command,
                time,
                origin,
            };
            let record = Record::decode(position, &subject::<A>(org, id), draft.encode());
            let record = record.expect("what was written can be read");
            Stored { record, at, state: Box::new(state), events: Box::new(events) }
        };
        self.staged.borrow_mut().push(Staged {
            subject: (A::KIND, id.uuid()),
            expected,
            store: Box::new(store),
        });
        next
    }
}

impl Process {
    /// `None` if the log never confirmed the change, which may be stored all the same, now or later.
    pub async fn transact<T>(&self, decide: impl AsyncFn(&Tx) -> T) -> Option<T> {
        loop {
            let tx = Tx { process: self.clone(), now: self.now(), staged: RefCell::default() };
            let value = decide(&tx).await;
            let staged = tx.staged.take();
            if staged.is_empty() {
                return Some(value);
            }
            if self.is_worker && self.strikes(self.weather.network / 4.0, "an append is never confirmed") {
                if self.dice.chance(0.7) {
                    self.spawn(self.dice.seconds(0..120), async |process| _ = process.append(staged));
                }
                return None;
            }
            let is_stored = self.append(staged);
            self.step().await;
            if is_stored {
                return Some(value);
            }
        }
    }

    /// Appends what `decide` says of one aggregate, and gives its state as stored.
    pub async fn report<A: Aggregate>(
        &self,
        org: OrgId,
        id: A::Id,
        decide: impl Fn(&A, Time) -> Vec<A::Event>,
    ) -> Option<A> {
        self.transact(async |tx| {
            let loaded = tx.load::<A>(org, id).await;
            tx.stage(&loaded, decide(&loaded.state, tx.now))
        })
        .await
    }

    fn append(&self, staged: Vec<Staged>) -> bool {
        let is_stale = |Staged { subject, expected, .. }: &Staged| {
            let last = self.log.last.borrow().get(subject).map_or(0, |last| last.record.position);
            expected.is_some_and(|expected| expected != last)
        };
        if self.options.sabotage != Some(Sabotage::NoGuard) && staged.iter().any(is_stale) {
            self.note("an append loses its race");
            return false;
        }
        for Staged { subject, store, .. } in staged {
            let stored = Rc::new(store(self.log.end() + 1, self.timeline.now()));
            self.log.messages.borrow_mut().push(stored.clone());
            self.log.last.borrow_mut().insert(subject, stored.clone());
            self.publicise(&stored);
        }
        scheduler::log_moved(&self.world);
        true
    }

    fn publicise(&self, stored: &Stored) {
        let record = &stored.record;
        for entry in &record.entries {
            if self.options.narrates {
                let data = String::from_utf8_lossy(entry.data_json());
                let id = record.subject.rsplit('.').next().unwrap_or_default();
                self.narrate(format_args!("#{} {id} {} {data}", record.position, entry.name));
            }
            self.count(format!("{}.{}", record.kind, entry.name));
        }
        // The Directory only meters posts, which no worker asks it about.
        if !record.is::<Post>() {
            self.directory.borrow_mut().apply(record).expect("the Directory can read it");
        }
        people::react(&self.world, stored);
    }
}

//! Merges a process's concurrent commands on one aggregate into one append, so that they do not
//! race each other for its guard.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use crier_domain::ids::OrgId;
use crier_domain::record::{Origin, subject};
use crier_domain::refusal::Kind;
use crier_domain::{Aggregate, Refusal, Time};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Loaded, Log, Result, Tx};

const MAX_MERGED: usize = 64;

/// For each subject that is being written to, the `Boxed<A>` commands that wait for the next append.
#[derive(Default)]
pub struct Commands(Mutex<HashMap<String, VecDeque<Box<dyn Any + Send>>>>);

type Boxed<A> = Box<dyn Command<A>>;

trait Command<A: Aggregate>: Send {
    /// Remembers the answer, which stands only if this try is the one that is stored.
    fn decide(&mut self, loaded: &Loaded<A>, now: Time) -> Vec<A::Event>;
    fn answer(self: Box<Self>, stored: Result<Loaded<A>>);
    fn traceparent(&self) -> Option<String>;
}

struct Call<A: Aggregate, T, F> {
    decide: F,
    decided: Option<Result<T>>,
    traceparent: Option<String>,
    caller: oneshot::Sender<Result<(Loaded<A>, T)>>,
}

impl<A, T, F> Command<A> for Call<A, T, F>
where
    A: Aggregate,
    T: Send,
    F: Fn(&Loaded<A>, Time) -> Result<(Vec<A::Event>, T)> + Send,
{
    fn decide(&mut self, loaded: &Loaded<A>, now: Time) -> Vec<A::Event> {
        let (events, decided) = match (self.decide)(loaded, now) {
            Ok((events, value)) => (events, Ok(value)),
            Err(refusal) => (Vec::new(), Err(refusal)),
        };
        self.decided = Some(decided);
        events
    }

    fn answer(self: Box<Self>, stored: Result<Loaded<A>>) {
        let decided = self.decided.unwrap_or_else(|| Err(Refusal::internal("a command was never decided")));
        let _ = self.caller.send(stored.and_then(|loaded| Ok((loaded, decided?))));
    }

    fn traceparent(&self) -> Option<String> {
        self.traceparent.clone()
    }
}

impl Log {
    /// Runs a worker's command on one aggregate, and returns the aggregate as stored.
    ///
    /// `decide` may run several times. It sees the state left by the commands merged before it, and
    /// the aggregate that is returned includes those merged after it too.
    pub async fn execute<A: Aggregate, T: Send + 'static>(
        &self,
        org: OrgId,
        id: A::Id,
        decide: impl Fn(&Loaded<A>, Time) -> Result<(Vec<A::Event>, T)> + Send + Sync + 'static,
    ) -> Result<(Loaded<A>, T)> {
        self.execute_in_trace(org, id, None, decide).await
    }

    /// The same, for a worker in a trace. Of merged commands, the message names the first that is in one.
    pub async fn execute_in_trace<A: Aggregate, T: Send + 'static>(
        &self,
        org: OrgId,
        id: A::Id,
        traceparent: Option<String>,
        decide: impl Fn(&Loaded<A>, Time) -> Result<(Vec<A::Event>, T)> + Send + Sync + 'static,
    ) -> Result<(Loaded<A>, T)> {
        let (caller, answer) = oneshot::channel();
        let command: Boxed<A> = Box::new(Call { decide, decided: None, traceparent, caller });
        match self.0.commands.0.lock().entry(subject::<A>(org, id)) {
            Entry::Occupied(mut waiting) => waiting.get_mut().push_back(Box::new(command)),
            Entry::Vacant(idle) => {
                // A task of its own, so that a caller who goes away does not strand the others.
                tokio::spawn(self.clone().drain::<A>(idle.key().clone(), org, id));
                idle.insert(VecDeque::new()).push_back(Box::new(command));
            }
        }
        answer.await.map_err(|_| Refusal::internal("a command was dropped"))?
    }

    async fn drain<A: Aggregate>(self, subject: String, org: OrgId, id: A::Id) {
        while let Some(mut commands) = self.0.commands.take::<A>(&subject) {
            match self.run_merged(&subject, org, id, &mut commands).await {
                Err(refusal) if refusal.kind == Kind::TooLarge && commands.len() > 1 => {
                    for command in commands {
                        let mut alone = [command];
                        let stored = self.run_merged(&subject, org, id, &mut alone).await;
                        let [command] = alone;
                        command.answer(stored);
                    }
                }
                stored => {
                    let copies = std::iter::repeat_n(stored, commands.len());
                    commands.into_iter().zip(copies).for_each(|(command, stored)| command.answer(stored));
                }
            }
        }
    }

    async fn run_merged<A: Aggregate>(
        &self,
        subject: &str,
        org: OrgId,
        id: A::Id,
        commands: &mut [Boxed<A>],
    ) -> Result<Loaded<A>> {
        let origin = Origin {
            traceparent: commands.iter().find_map(|command| command.traceparent()),
            ..Origin::default()
        };
        let commands = &Mutex::new(commands);
        let decide = |tx: Tx| async move {
            // The guard vouches for a cached state, but only if something is appended.
            if tx.is_first()
                && let Some(record) = self.0.cache.last(subject)
                && let (next, true) = stage_all(&tx, Loaded::of(&record)?, &mut commands.lock())
            {
                return Ok(next);
            }
            let loaded = tx.load(org, id).await?;
            Ok(stage_all(&tx, loaded, &mut commands.lock()).0)
        };
        let committed = self.transact(&origin, decide).await?;
        Ok(match committed.records.first() {
            Some(record) => Loaded { position: record.position, anchor: record.anchor, ..committed.value },
            None => committed.value,
        })
    }
}

impl Commands {
    /// The next commands to merge. With none left, the subject is idle again.
    fn take<A: Aggregate>(&self, subject: &str) -> Option<Vec<Boxed<A>>> {
        let mut subjects = self.0.lock();
        let waiting = subjects.get_mut(subject)?;
        if waiting.is_empty() {
            subjects.remove(subject);
            return None;
        }
        let taken = waiting.drain(..waiting.len().min(MAX_MERGED));
        Some(taken.filter_map(|command| Some(*command.downcast().ok()?)).collect())
    }
}

/// Returns the next state, and whether anything was staged.
fn stage_all<A: Aggregate>(tx: &Tx, mut loaded: Loaded<A>, commands: &mut [Boxed<A>]) -> (Loaded<A>, bool) {
    let next_version = loaded.version + 1;
    let mut events = Vec::new();
    for command in commands {
        for event in command.decide(&loaded, tx.now()) {
            loaded.state.evolve(&event, tx.now());
            loaded.version = next_version;
            events.push(event);
        }
    }
    let changed = !events.is_empty();
    if changed {
        tx.stage_evolved(&mut loaded, events, None);
    }
    (loaded, changed)
}

//! The true time, and an executor whose tasks wait for nothing else.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crier_domain::Time;

/// In 2100, since lists leave out what is a month old by the real clock.
pub const START: Time = Time::from_millis(4_102_444_800_000);

type Task = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Default)]
pub struct Timeline {
    elapsed: Cell<Duration>,
    /// By time, and among equals in the order of their coming.
    waiting: RefCell<BTreeMap<(Duration, u64), Task>>,
    turns: Cell<u64>,
    /// How long the running task has asked to sleep. One that waits without asking has died.
    asked: Cell<Option<Duration>>,
}

impl Timeline {
    pub fn now(&self) -> Time {
        START + self.elapsed.get()
    }

    pub fn spawn(&self, after: Duration, task: impl Future<Output = ()> + 'static) {
        self.queue(after, Box::pin(task));
    }

    fn queue(&self, after: Duration, task: Task) {
        let turn = self.turns.replace(self.turns.get() + 1);
        self.waiting.borrow_mut().insert((self.elapsed.get() + after, turn), task);
    }

    pub async fn sleep(&self, duration: Duration) {
        let mut duration = Some(duration);
        std::future::poll_fn(|_| {
            self.asked.set(duration);
            if duration.take().is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await
    }

    /// Runs until no task is left, and says whether that came within `most_turns`.
    pub fn run(&self, most_turns: u64) -> bool {
        while self.turns.get() < most_turns {
            let Some(((at, _), mut task)) = self.waiting.borrow_mut().pop_first() else { return true };
            self.elapsed.set(at);
            if task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
                && let Some(duration) = self.asked.take()
            {
                self.queue(duration, task);
            }
        }
        drop(self.waiting.take());
        false
    }
}

//! One run: an install, what lies outside it, and the faults that its seed chose.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use crier_domain::Time;
use crier_domain::directory::Directory;
use crier_domain::time::MINUTE;

use crate::check::{self, Breach, Promise};
use crate::dice::Dice;
use crate::log::Log;
use crate::platforms::Platforms;
use crate::relay::Relay;
use crate::scheduler::{self, Schedulers};
use crate::tables::History;
use crate::timeline::{START, Timeline};
use crate::{people, relay};

/// Faults begin only this long. After that, all that is open must come to an end.
pub const STORM: Duration = MINUTE.saturating_mul(8);
const MOST_TURNS: u64 = 100_000;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub narrates: bool,
    pub sabotage: Option<Sabotage>,
}

/// Damage that shows that a checker can fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    NoGuard,
    NoHiding,
    SkipMessage,
}

/// What a seed came to.
#[derive(Default)]
pub struct Run {
    pub breaches: Vec<Breach>,
    /// How often each kind of event, fault and row came up.
    pub seen: BTreeMap<String, u64>,
    /// For the seeds that go on to Postgres.
    pub history: Option<History>,
}

/// How likely each kind of fault is at each chance for it. A seed leaves some kinds out altogether, which lets
/// the others get further.
#[derive(Debug, Default)]
pub struct Weather {
    pub freezes: f64,
    pub crashes: f64,
    /// Jobs that are lost, repeated or late, and appends that are never confirmed.
    pub network: f64,
    /// Platforms, adapters and endpoints that fail.
    pub outside: f64,
    pub upsets_schedulers: bool,
    /// How far any clock may be from the true time.
    pub skew: Duration,
    /// There is no fault but this: one org's platforms and endpoints never answer.
    pub noisy_neighbour: bool,
}

impl Weather {
    fn new(dice: &Dice) -> Self {
        if dice.chance(0.06) {
            return Self { noisy_neighbour: true, ..Self::default() };
        }
        Self {
            freezes: dice.pick(&[0.0, 0.03, 0.1, 0.2]),
            crashes: dice.pick(&[0.0, 0.0, 0.02, 0.06]),
            network: dice.pick(&[0.0, 0.1, 0.3]),
            outside: dice.pick(&[0.0, 0.3, 0.6]),
            upsets_schedulers: dice.chance(0.4),
            skew: Duration::from_secs(dice.pick(&[0, 1, 5, 120])),
            noisy_neighbour: false,
        }
    }
}

pub struct World {
    pub options: Options,
    pub dice: Dice,
    pub weather: Weather,
    pub timeline: Timeline,
    pub log: Log,
    /// A worker waits for its own to reach the log's end before it decides, so one that is always there serves all.
    pub directory: RefCell<Directory>,
    pub schedulers: Schedulers,
    pub platforms: Platforms,
    pub relay: Relay,
    breaches: RefCell<Vec<Breach>>,
    seen: RefCell<BTreeMap<String, u64>>,
}

impl World {
    pub fn run(seed: u64, options: Options) -> Run {
        let dice = Dice::new(seed);
        let world = Rc::new(Self {
            options,
            weather: Weather::new(&dice),
            schedulers: Schedulers::new(&dice),
            dice,
            timeline: Timeline::default(),
            log: Log::default(),
            directory: RefCell::default(),
            platforms: Platforms::default(),
            relay: Relay::default(),
            breaches: RefCell::default(),
            seen: RefCell::default(),
        });
        world.narrate(format_args!("{:?}", world.weather));
        scheduler::begin(&world);
        // A small world runs quickly, and its few tasks meet more often.
        match world.dice.within(0..10) {
            ..3 if !world.weather.noisy_neighbour => relay::begin(&world),
            _ => people::begin(&world),
        }
        // A replay costs more than the rest of a seed, and what it finds depends little on the faults.
        let (replays, mut history) = (world.dice.chance(0.2), None);
        if world.timeline.run(MOST_TURNS) {
            check::at_the_end(&world, replays);
            history = replays.then(|| History::of(&world));
        } else {
            world.breach(Promise::AllWorkEnds, format!("it was still at work after {MOST_TURNS} steps"));
        }
        Run { breaches: world.breaches.take(), seen: world.seen.take(), history }
    }

    pub fn is_stormy(&self) -> bool {
        self.timeline.now() < START + STORM
    }

    /// Every clock is set right when the storm ends.
    pub fn clock(&self, skew_ms: i64) -> Time {
        Time::from_millis(self.timeline.now().millis() + if self.is_stormy() { skew_ms } else { 0 })
    }

    /// Whether a fault with this likelihood strikes now.
    pub fn strikes(&self, likelihood: f64, fault: &str) -> bool {
        let strikes = self.is_stormy() && self.dice.chance(likelihood);
        if strikes {
            self.note(fault);
        }
        strikes
    }

    pub fn note(&self, fault: &str) {
        self.narrate(format_args!("    {fault}"));
        self.count(format!("fault: {fault}"));
    }

    pub fn count(&self, name: String) {
        *self.seen.borrow_mut().entry(name).or_default() += 1;
    }

    pub fn narrate(&self, what: fmt::Arguments) {
        if self.options.narrates {
            println!("{:>10.3}  {what}", self.timeline.now().since(START).as_secs_f64());
        }
    }

    pub fn breach(&self, promise: Promise, what: String) {
        self.narrate(format_args!("BROKEN: {promise:?}: {what}"));
        self.breaches.borrow_mut().push(Breach { promise, what });
    }

    /// A process with a clock of its own. People's requests are repeated until they work, so theirs meet no fault.
    pub fn process(self: &Rc<Self>, is_worker: bool) -> Process {
        let most = self.weather.skew.as_millis() as u64;
        let skew_ms = self.dice.within(0..2 * most + 1) as i64 - most as i64;
        Process { world: self.clone(), skew_ms, is_worker }
    }
}

#[derive(Clone)]
pub struct Process {
    pub world: Rc<World>,
    pub skew_ms: i64,
    pub is_worker: bool,
}

impl Deref for Process {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Process {
    pub fn now(&self) -> Time {
        self.clock(self.skew_ms)
    }

    pub fn spawn(&self, after: Duration, task: impl AsyncFnOnce(Self) + 'static) {
        let own = self.clone();
        self.timeline.spawn(after, async move { task(own).await });
    }

    /// A moment's I/O, in which a worker may be frozen past any deadline, or killed.
    pub async fn step(&self) {
        if self.is_worker && self.strikes(self.weather.crashes, "a worker is killed") {
            std::future::pending::<()>().await;
        }
        let is_frozen = self.is_worker && self.strikes(self.weather.freezes, "a worker is frozen");
        self.timeline
            .sleep(if is_frozen { self.dice.seconds(5..200) } else { self.dice.millis(0..10) })
            .await;
    }
}

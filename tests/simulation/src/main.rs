//! Runs Crier's deciders, Agenda, Directory and projections through seeded faults, and checks its promises.
//!
//! Those are the real ones. The log, the clocks, the outside and the workers' steps are models: each worker's
//! module names the code that it follows.

mod check;
mod dice;
mod log;
mod people;
mod platforms;
mod publisher;
mod relay;
mod scheduler;
mod secrets;
mod tables;
mod timeline;
mod webhooks;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use check::{Breach, Promise};
use world::{Options, Run, Sabotage, World};

const USAGE: &str = "Give a seed, to replay it step by step, or a range such as 0..100000.
To see a checker fail, add one of these:
  --no-guard       the log takes an append whatever has been stored meanwhile
  --no-hiding      a token stays in a platform's error, and a sender's number is not hashed
  --skip-message   the projector passes over a message while it catches up";
const SEEDS_SHOWN: usize = 20;
/// How many seeds share one Postgres. Their logs wait for it in memory.
const ROUND: u64 = 5000;

/// What many seeds came to.
#[derive(Default)]
struct Survey {
    breaches: BTreeMap<u64, Vec<Breach>>,
    seen: BTreeMap<String, u64>,
}

fn run_all(seeds: Range<u64>, options: Options) -> BTreeMap<u64, Run> {
    let (seeds, runs) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()));
    let next_seed = || seeds.lock().expect("no thread panics with it").next();
    let work = || {
        while let Some(seed) = next_seed() {
            let run = catch_unwind(|| World::run(seed, options)).unwrap_or_else(|_| Run {
                breaches: vec![Breach { promise: Promise::AllWorkEnds, what: "it panicked".into() }],
                ..Run::default()
            });
            runs.lock().expect("no thread panics with it").insert(seed, run);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work));
    });
    runs.into_inner().expect("no thread panics with it")
}

fn survey(seeds: Range<u64>, options: Options) -> Result<Survey> {
    let mut survey = Survey::default();
    for first in seeds.clone().step_by(ROUND as usize) {
        let mut runs = run_all(first..seeds.end.min(first.saturating_add(ROUND)), options);
        tables::check(runs.values_mut())?;
        for (seed, Run { breaches, seen, .. }) in runs {
            seen.into_iter().for_each(|(name, count)| *survey.seen.entry(name).or_default() += count);
            survey.breaches.extend((!breaches.is_empty()).then_some((seed, breaches)));
        }
    }
    Ok(survey)
}

impl Survey {
    fn complaints(&self) -> String {
        let mut text = String::new();
        for (seed, breaches) in self.breaches.iter().take(SEEDS_SHOWN) {
            text += &format!("cargo run -p crier-simulation -- {seed}\n");
            text.extend(breaches.iter().map(|Breach { promise, what }| format!("  {promise:?}: {what}\n")));
        }
        text + &format!("Seeds that broke a promise: {}", self.breaches.len())
    }
}

fn seeds_in(text: &str) -> Option<Range<u64>> {
    match text.split_once("..") {
        Some((first, end)) => Some(first.parse().ok()?..end.parse().ok()?),
        None => text.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?)),
    }
}

fn plan_in(words: &[String]) -> Option<(Range<u64>, Options)> {
    let (seeds, flags) = words.split_first()?;
    let sabotage = match flags.join(" ").as_str() {
        "" => None,
        "--no-guard" => Some(Sabotage::NoGuard),
        "--no-hiding" => Some(Sabotage::NoHiding),
        "--skip-message" => Some(Sabotage::SkipMessage),
        _ => return None,
    };
    Some((seeds_in(seeds)?, Options { narrates: !seeds.contains(".."), sabotage }))
}

fn main() -> Result<ExitCode> {
    let Some((seeds, options)) = plan_in(&Vec::from_iter(std::env::args().skip(1))) else {
        eprintln!("{USAGE}");
        return Ok(ExitCode::from(2));
    };
    let survey = survey(seeds, options)?;
    if !options.narrates {
        survey.seen.iter().for_each(|(name, count)| println!("{count:>10} {name}"));
    }
    println!("{}", survey.complaints());
    Ok(if survey.breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_promise_holds_through_five_thousand_seeds() {
        let survey = survey(0..5000, Options::default()).unwrap();

        assert!(survey.breaches.is_empty(), "{}", survey.complaints());
        // Seeds that no longer reach the hard cases would pass too.
        for hard_case in [
            "fault: an append loses its race",
            "fault: a late success",
            "fault: two schedulers lead",
            "post.doubt_cleared",
            "post.target_deleted",
            "post.target_needs_attention",
            "post.container_made",
            "key_use.forfeited",
            "key_use.lost",
            "webhook_endpoint.replay_requested",
            "listed: posts",
            "listed: attempts",
            "listed: events",
            "listed: deliveries",
            "listed: audit entries",
            "listed: publications",
        ] {
            assert!(survey.seen.get(hard_case).is_some_and(|count| *count >= 10), "too few of {hard_case}");
        }
    }

    fn assert_reported(sabotage: Sabotage, promise: Promise, findings: [&str; 2]) {
        let survey = survey(0..300, Options { sabotage: Some(sabotage), narrates: false }).unwrap();
        let breaches = || survey.breaches.values().flatten().filter(|breach| breach.promise == promise);
        for finding in findings {
            assert!(breaches().any(|breach| breach.what.contains(finding)), "nothing says `{finding}`");
        }
    }

    #[test]
    fn without_the_guard_the_checker_reports_a_double_post_and_a_double_sms() {
        let findings = ["is on its platform 2 times", "was relayed 2 times"];
        assert_reported(Sabotage::NoGuard, Promise::NothingTwice, findings);
    }

    #[test]
    fn with_nothing_hidden_the_checker_reports_a_token_and_a_number() {
        assert_reported(Sabotage::NoHiding, Promise::NoSecret, ["a channel's token", "a sender's number"]);
    }

    #[test]
    fn when_the_projector_skips_a_message_the_checker_reports_other_answers() {
        assert_reported(Sabotage::SkipMessage, Promise::PostgresIsDisposable, ["in a replay", "other posts"]);
    }

    #[test]
    fn a_seed_runs_the_same_way_every_time() {
        let options = Options { sabotage: Some(Sabotage::NoGuard), narrates: false };
        for seed in 0..30 {
            let [first, second] = [(); 2].map(|()| World::run(seed, options));
            assert_eq!((first.breaches, first.seen), (second.breaches, second.seen), "seed {seed}");
        }
    }
}

//! Waiting for a condition, in place of sleeping.

use std::time::{Duration, Instant};

/// How long anything may take. It is generous, since only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// What a check answers: `false`, `None` and `Err` mean "not yet".
pub trait Outcome {
    type Ready;

    /// The value, or what was seen in its place.
    fn ready(self) -> Result<Self::Ready, String>;
}

impl Outcome for bool {
    type Ready = ();

    fn ready(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Outcome for Option<T> {
    type Ready = T;

    fn ready(self) -> Result<T, String> {
        self.ok_or_else(|| "nothing".into())
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Ready = T;

    fn ready(self) -> Result<T, String> {
        self.map_err(|seen| seen.to_string())
    }
}

/// Repeats a check until it passes: `eventually("the post is listed", async || ..).await`.
pub async fn eventually<O: Outcome>(what: &str, mut check: impl AsyncFnMut() -> O) -> O::Ready {
    let began = Instant::now();
    loop {
        match check().await.ready() {
            Ok(value) => return value,
            Err(seen) => assert!(began.elapsed() < PATIENCE, "waited in vain until {what}; last saw {seen}"),
        }
        let pause = (began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250));
        tokio::time::sleep(pause).await;
    }
}

//! Structured logs, on standard error.

use std::io::{IsTerminal, stderr};
use std::str::FromStr;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One object on each line.
    Json,
    /// For people.
    Text,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "text" => Ok(Self::Text),
            _ => Err("write `json` or `text`"),
        }
    }
}

/// Which entries are written, such as `info,crier_log=debug`.
///
/// A bare level is for Crier's own crates. Libraries say no more than warnings unless they are named, since
/// their detail can hold tokens and message bodies.
#[derive(Clone, Debug)]
pub struct Filter(Targets);

impl Filter {
    pub fn at(level: LevelFilter) -> Self {
        Self(Targets::new()).with_level(level)
    }

    fn with_level(self, level: LevelFilter) -> Self {
        Self(self.0.with_default(level.min(LevelFilter::WARN)).with_target("crier", level))
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = |name: &str| {
            name.trim().parse::<LevelFilter>().map_err(|_| {
                format!(
                    "`{name}` is not a level: write off, error, warn, info, debug or trace, or MODULE=LEVEL"
                )
            })
        };
        let mut filter = Self::at(LevelFilter::INFO);
        for rule in text.split(',').map(str::trim).filter(|rule| !rule.is_empty()) {
            filter = match rule.split_once('=') {
                Some((module, name)) => Self(filter.0.with_target(module.trim(), level(name)?)),
                None => filter.with_level(level(rule)?),
            };
        }
        Ok(filter)
    }
}

/// Starts logging for the whole process. Call it once.
pub fn init(format: Format, Filter(targets): Filter) {
    // A log that nobody reads any more, as after a closed terminal, must not stop the process.
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).log_internal_errors(false);
    let lines = match format {
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        Format::Text => lines.compact().with_target(false).with_ansi(stderr().is_terminal()).boxed(),
    };
    tracing_subscriber::registry().with(targets).with(lines).init();
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    fn shows(filter: &str, module: &str, level: Level) -> bool {
        filter.parse::<Filter>().unwrap().0.would_enable(module, &level)
    }

    #[test]
    fn a_bare_level_does_not_open_up_libraries() {
        assert!(shows(" TRACE ", "crier_log::commit", Level::TRACE));
        assert!(!shows("trace", "async_nats", Level::INFO));
        assert!(shows("trace", "async_nats", Level::WARN));
        assert!(!shows("off", "async_nats", Level::ERROR));
    }

    #[test]
    fn a_named_module_has_its_own_level() {
        assert!(shows("warn, async_nats=debug", "async_nats::connector", Level::DEBUG));
        assert!(!shows("warn, async_nats=debug", "crier", Level::INFO));
        assert!(shows("crier_log=debug", "crier_api", Level::INFO));
    }

    #[test]
    fn a_mistyped_level_is_named() {
        assert!("verbose".parse::<Filter>().unwrap_err().contains("`verbose` is not a level"));
    }
}

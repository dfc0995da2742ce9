//! Which messages and events an operator wants to see.

use std::str::FromStr;

use anyhow::Result;
use crier_domain::ids::{self, OrgId, TargetId};
use crier_domain::record::Entry;
use crier_domain::time::MINUTE;
use crier_domain::{Record, Time};
use crier_log::{Log, Position};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub org: Option<OrgId>,
    pub aggregates: Option<Aggregates>,
    pub types: Option<Types>,
    /// Both are included.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Aggregates {
    Kind(String),
    Id(String),
}

impl FromStr for Aggregates {
    type Err = &'static str;

    /// A target's events are its post's.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let text = typed.trim().to_lowercase();
        match text.parse::<TargetId>() {
            Ok(target) => Ok(Self::Id(target.post().to_string())),
            Err(_) if ids::split(&text).is_some() => Ok(Self::Id(text)),
            Err(_) if !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c == '_') => {
                Ok(Self::Kind(text))
            }
            Err(_) => {
                Err("write a kind such as `post`, or a whole id such as post_01h455vb4pex5vsknk084sn02q")
            }
        }
    }
}

/// Patterns such as `post.created` or `post.attempt_*`.
#[derive(Clone, Debug)]
pub struct Types(Vec<String>);

impl FromStr for Types {
    type Err = &'static str;

    /// `crier.post.created.v1` means the same as `post.created`.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let short = |pattern: &str| {
            let pattern = pattern.strip_prefix("crier.").unwrap_or(pattern);
            let versioned = pattern.rsplit_once(".v").filter(|(_, format)| format.parse::<u32>().is_ok());
            versioned.map_or(pattern, |(ty, _)| ty).to_owned()
        };
        let patterns: Vec<_> = typed.to_lowercase().split(',').map(str::trim).map(short).collect();
        let is_pattern = |pattern: &String| pattern.contains('.') || pattern.ends_with('*');
        patterns
            .iter()
            .all(is_pattern)
            .then_some(Self(patterns))
            .ok_or("write types such as post.created or post.*, with commas between")
    }
}

impl Types {
    fn take(&self, ty: &str) -> bool {
        self.0
            .iter()
            .any(|pattern| pattern.strip_suffix('*').map_or(pattern == ty, |start| ty.starts_with(start)))
    }
}

impl Filter {
    pub fn takes(&self, record: &Record) -> bool {
        let is_aggregate = |wanted: &Aggregates| match wanted {
            Aggregates::Kind(kind) => *kind == record.kind,
            Aggregates::Id(id) => id == super::format::aggregate_id(record),
        };
        self.org.is_none_or(|org| org == record.org)
            && self.aggregates.as_ref().is_none_or(is_aggregate)
            && self.since.is_none_or(|since| since <= record.time)
            && self.until.is_none_or(|until| record.time <= until)
            && (self.types.is_none() || record.entries.iter().any(|entry| self.takes_event(record, entry)))
    }

    /// An event goes by its name in the log, and by the one that webhooks give it.
    pub fn takes_event(&self, record: &Record, entry: &Entry) -> bool {
        self.types.as_ref().is_none_or(|types| {
            types.take(&format!("{}.{}", record.kind, entry.name))
                || record.public_events().any(|public| public.entry.id == entry.id && types.take(public.ty))
        })
    }

    /// The first and last positions to look at, as the log is now.
    pub async fn stretch(&self, log: &Log) -> Result<(Position, Position)> {
        // The server finds a position by its own clock, and a worker may be slow to store its result.
        let slack = MINUTE * 10;
        let end = log.end().await?;
        let first = match self.since {
            Some(since) => log.position_at(since - slack).await?,
            None => 1,
        };
        let last = match self.until {
            Some(until) => log.position_at(until + slack).await? - 1,
            None => end,
        };
        Ok((first, last.min(end)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_taken_however_it_is_spelled() {
        for typed in ["post.created", " Crier.Post.Created.v1", "key.revoked, post.*", "post.cre*", "*"] {
            assert!(typed.parse::<Types>().unwrap().take("post.created"), "{typed}");
        }
        assert!(!"post.*".parse::<Types>().unwrap().take("post_target.failed"));
        assert!("created".parse::<Types>().is_err());
    }

    #[test]
    fn an_id_that_was_cut_short_is_not_taken_for_a_kind() {
        assert_eq!("Webhook_Endpoint".parse(), Ok(Aggregates::Kind("webhook_endpoint".into())));
        assert!("post_01h455vb4pex5".parse::<Aggregates>().is_err());
    }
}

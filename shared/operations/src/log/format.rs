//! Messages as lines of a table, in full, or as CloudEvents. All of it is safe in a terminal.

use std::io::{self, Write};

use crier_domain::{Record, Time};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Filter;
use crate::terminal::{excerpt, safe};

const DATA_SHOWN: usize = 100;

pub fn aggregate_id(record: &Record) -> &str {
    record.subject.rsplit('.').next().unwrap_or_default()
}

/// Always of one width.
pub fn time(time: Time) -> String {
    format!("{:.3}", time.timestamp())
}

pub fn heading() -> String {
    format!("{:>9}  {:<24}  {:<32}  {:<30}  {:<30}  DATA", "POSITION", "TIME", "AGGREGATE", "TYPE", "ACTOR")
}

/// A line for each event that the filter takes.
pub fn table(out: &mut impl Write, record: &Record, filter: &Filter) -> io::Result<()> {
    let (id, actor) = (safe(aggregate_id(record)), record.origin.actor.to_string());
    for entry in record.entries.iter().filter(|entry| filter.takes_event(record, entry)) {
        let ty = safe(&format!("{}.{}", record.kind, entry.name));
        let line = format!(
            "{:>9}  {}  {id:<32}  {ty:<30}  {actor:<30}  {}",
            record.position,
            time(record.time),
            data(entry.data_json(), DATA_SHOWN)
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// The start of an event's data; nothing if it has none.
pub fn data(json: &[u8], length: usize) -> String {
    if json == b"null" { String::new() } else { excerpt(&String::from_utf8_lossy(json), length) }
}

/// Each event as stored, with the message's position in the extension `sequence`. The state that closes
/// the message is among them unless types were asked for.
pub fn cloud_events(out: &mut impl Write, record: &Record, filter: &Filter) -> io::Result<()> {
    let events: Vec<&RawValue> = serde_json::from_slice(&record.payload)?;
    for (index, event) in events.into_iter().enumerate() {
        if record.entries.get(index).map_or(filter.types.is_none(), |entry| filter.takes_event(record, entry))
        {
            // A line break in JSON is never inside a string.
            let open =
                safe(&event.get().strip_suffix('}').unwrap_or_default().replace(['\n', '\r', '\t'], " "));
            // The extension is compared as text, so its numbers have one width.
            writeln!(out, r#"{open},"sequence":"{:020}"}}"#, record.position)?;
        }
    }
    Ok(())
}

/// Everything in one message.
pub fn in_full(out: &mut impl Write, record: &Record, filter: &Filter) -> io::Result<()> {
    let Record { position, version, previous, command, origin, .. } = record;
    writeln!(out, "Position {position}  {}  {}", time(record.time), safe(&record.subject))?;
    write!(out, "  version {version}, previous {previous}, by {}, {command}", origin.actor)?;
    origin.request.iter().try_for_each(|request| write!(out, ", {request}"))?;
    origin.traceparent.iter().try_for_each(|trace| write!(out, ", trace {}", safe(trace)))?;
    writeln!(out)?;
    let events = record.entries.iter().filter(|entry| filter.takes_event(record, entry));
    let parts =
        events.map(|entry| (format!("{}.{}  {}", record.kind, entry.name, entry.id), entry.data_json()));
    for (title, json) in parts.chain([("state".into(), record.state_json())]) {
        writeln!(out, "  {}", safe(&title))?;
        let value: Value = serde_json::from_slice(json)?;
        if !value.is_null() {
            format!("{value:#}").lines().try_for_each(|line| writeln!(out, "    {}", safe(line)))?;
        }
    }
    writeln!(out)
}

use bytes::Bytes;
use cloudevents::{Event, EventBuilder, EventBuilderV10};
use serde_json::Value;

use super::{Origin, Position, STATE};
use crate::aggregate::Aggregate;
use crate::ids::{CommandId, EventId, OrgId, TypedId};
use crate::time::Time;

/// A message before it is stored.
pub struct Draft<'a, A: Aggregate> {
    pub org: OrgId,
    pub id: A::Id,
    pub events: &'a [A::Event],
    /// The state after `events`.
    pub state: &'a A,
    /// How many messages the aggregate has with this one; 0 in an unguarded series.
    pub version: u64,
    /// The position of the aggregate's previous message, or 0.
    pub previous: Position,
    /// The position of the aggregate's latest anchor before this message, or 0.
    pub anchor: Position,
    pub command: CommandId,
    pub time: Time,
    pub origin: &'a Origin,
}

impl<A: Aggregate> Draft<'_, A> {
    pub fn encode(&self) -> Bytes {
        let mut batch: Vec<Event> = self.events.iter().map(|event| self.fact(event)).collect();
        batch.push(self.closing());
        serde_json::to_vec(&batch).expect("events are JSON").into()
    }

    fn fact(&self, event: &A::Event) -> Event {
        let id = EventId::generate();
        match serde_json::to_value(event).expect("events are JSON") {
            Value::String(name) => self.event(id.to_string(), &name, None),
            Value::Object(variant) => {
                let (name, data) = variant.into_iter().next().expect("a variant has a name");
                self.event(id.to_string(), &name, Some(data))
            }
            _ => unreachable!("events are enums"),
        }
    }

    fn closing(&self) -> Event {
        let state = serde_json::to_value(self.state).expect("states are JSON");
        let mut event =
            self.event(self.command.to_string(), STATE, Some(state).filter(|state| !state.is_null()));
        // CloudEvents integers have 32 bits, so positions go as strings.
        event.set_extension("version", self.version.to_string());
        event.set_extension("previous", self.previous.to_string());
        event.set_extension("actor", self.origin.actor.to_string());
        if self.events.iter().any(A::is_anchor) {
            event.set_extension("anchor", "self");
        } else if self.anchor != 0 {
            event.set_extension("anchor", self.anchor.to_string());
        }
        if let Some(mode) = self.state.mode() {
            event.set_extension("livemode", mode.is_live());
        }
        let Origin { request, fingerprint, traceparent, .. } = self.origin.clone();
        let request = request.map(|id| id.to_string());
        for (name, value) in
            [("requestid", request), ("fingerprint", fingerprint), ("traceparent", traceparent)]
        {
            if let Some(value) = value {
                event.set_extension(name, value);
            }
        }
        event
    }

    fn event(&self, id: String, name: &str, data: Option<Value>) -> Event {
        let mut event = EventBuilderV10::new()
            .id(id)
            .source(format!("/orgs/{}", self.org))
            .ty(format!("crier.{}.{name}.v{}", A::KIND, A::FORMAT))
            .subject(self.id.to_string())
            .time(chrono::DateTime::from_timestamp_millis(self.time.millis()).unwrap_or_default())
            .build()
            .expect("every required attribute is set");
        if let Some(data) = data {
            event.set_data_unchecked(data);
        }
        event
    }
}

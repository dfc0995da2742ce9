use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::*;
use crate::ids::{CommandId, KeyId, PostId, TypedId};
use crate::{Mode, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Note {
    words: usize,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NoteEvent {
    Written { text: String },
    Read,
}

impl Aggregate for Note {
    const KIND: &'static str = "note";
    type Id = PostId;
    type Event = NoteEvent;

    fn evolve(&mut self, _: &NoteEvent, _: Time) {}

    fn mode(&self) -> Option<Mode> {
        Some(Mode::Live)
    }

    fn is_anchor(event: &NoteEvent) -> bool {
        matches!(event, NoteEvent::Written { .. })
    }
}

fn stored(events: &[NoteEvent], origin: &Origin) -> Record {
    let (org, id) = (OrgId::generate(), PostId::generate());
    let draft = Draft {
        org,
        id,
        events,
        state: &Note { words: 2 },
        version: 3,
        previous: 5_000_000_000,
        anchor: 7,
        command: CommandId::generate(),
        time: Time::from_millis(1_800_000_000_123),
        origin,
    };
    Record::decode(5_000_000_001, &subject::<Note>(org, id), draft.encode()).unwrap()
}

#[test]
fn a_message_says_where_it_came_from() {
    let origin = Origin {
        actor: Actor::Key(KeyId::generate()),
        request: Some(RequestId::generate()),
        fingerprint: Some("abc".into()),
        traceparent: Some("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".into()),
    };

    let record = stored(&[NoteEvent::Read], &origin);

    assert_eq!(record.origin, origin);
    assert_eq!((record.version, record.previous, record.anchor), (3, 5_000_000_000, 7));
    assert_eq!((record.time.millis(), record.mode), (1_800_000_000_123, Some(Mode::Live)));
    assert_eq!(record.state::<Note>(), Ok(Note { words: 2 }));
}

#[test]
fn an_unknown_format_is_unreadable() {
    let record = stored(&[NoteEvent::Read], &Origin::default());
    let newer = str::from_utf8(&record.payload).unwrap().replace(".v1", ".v2");

    let record = Record::decode(9, &record.subject, newer.into()).unwrap();

    assert!(record.state::<Note>().unwrap_err().reason.contains("newer release"));
    assert!(record.events::<Note>().is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_round_trips_as_cloudevents(text: String) {
        let events = [NoteEvent::Written { text }, NoteEvent::Read];

        let record = stored(&events, &Origin::default());

        prop_assert_eq!(record.events::<Note>().unwrap(), events);
        prop_assert_eq!(record.anchor, record.position);
        let batch: Vec<cloudevents::Event> = serde_json::from_slice(&record.payload).unwrap();
        prop_assert_eq!(batch.len(), 3);
    }

    #[test]
    fn junk_is_unreadable_and_names_its_kind(payload: Vec<u8>) {
        let error = Record::decode(1, "crier.log.org_x.note.y", payload.into()).unwrap_err();
        prop_assert_eq!(error.kind, "note");
    }
}

use crier_relay_wire::{
    Call, Content, Envelope, Error, Frame, Header, KeyPair, Layout, Payload, PublicKey, Slot, offline,
};
use curve25519_dalek::constants::EIGHT_TORSION;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

const LAYOUTS: &[Layout] = &[Layout::Email, Layout::Message, Layout::Text];

fn pair(seed: u8) -> KeyPair {
    KeyPair::from_secret([seed; 32])
}

fn slot() -> Slot {
    Slot::of_server(7, &pair(1), &pair(2), pair(3).public()).unwrap()
}

fn flip(bytes: &mut [u8], bit: Index) {
    let bit = bit.index(bytes.len() * 8);
    bytes[bit / 8] ^= 1 << (bit % 8);
}

#[test]
fn keys_of_low_order_are_refused_everywhere() {
    // 2^255 - 20 has low order on the curve's twist.
    let mut on_the_twist = [0xFF; 32];
    (on_the_twist[0], on_the_twist[31]) = (0xEC, 0x7F);
    for weak in EIGHT_TORSION.iter().map(|point| point.to_montgomery().0).chain([on_the_twist]).map(PublicKey)
    {
        assert!(weak.is_weak());
        assert_eq!(Slot::of_server(0, &pair(1), &pair(2), weak).err(), Some(Error::WeakKey));
        let envelope = Envelope { throwaway: weak, nonce: [0; 12], ciphertext: vec![0; 40] };
        assert_eq!(envelope.open(&pair(1)), Err(Error::WeakKey));
        assert_eq!(offline::open(&pair(1), &[weak.0.as_slice(), &[0; 80]].concat()), Err(Error::WeakKey));
    }
    assert!(!pair(1).public().is_weak());
}

#[test]
fn text_that_is_no_frame_is_refused_with_its_cause() {
    assert_eq!(Frame::from_sms(""), Err(Error::Truncated("header")));
    assert_eq!(Frame::from_sms("hello"), Err(Error::NotBase64));
    assert_eq!(Frame::from_sms("AgAAAAAA"), Err(Error::Version(2)));
    assert_eq!(Frame::from_sms("CQAA"), Err(Error::Truncated("token id")));
    assert_eq!(Frame::from_sms("AQA="), Err(Error::Truncated("ciphertext")));
    assert_eq!(Frame::from_sms("IQAAAAAA"), Err(Error::StraySession));
}

#[test]
fn an_email_whose_first_byte_is_zero_takes_its_recipient_length_from_the_next() {
    let content = Content::decode(Layout::Email, b"\x00\x03a@bHi", 0).unwrap();
    assert_eq!((content.recipient, content.subject, content.body), (Some("a@b"), Some(""), "Hi"));
}

#[test]
fn an_attachment_cannot_reach_into_the_fields_or_past_the_content() {
    assert_eq!(Content::decode(Layout::Text, b"abc", 4), Err(Error::Truncated("attachment")));
    assert_eq!(Content::decode(Layout::Message, b"\x03bobHi", 3), Err(Error::Truncated("recipient")));
}

#[test]
fn what_the_format_cannot_hold_is_refused() {
    let header = Header { key_id: 16, token_id: None, attachment_length: 1 };
    let first = Payload { header, ciphertext: vec![0; 20] }.split(0, 78).unwrap().remove(0);
    assert!(matches!(Frame::Segment(first).encode(), Err(Error::OverLimit { limit: 15, .. })));
    let long = Payload { header, ciphertext: vec![0; 256 * 75] };
    assert!(matches!(long.split(0, 78), Err(Error::TooManySegments)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_single_frame_survives_line_breaks_and_lost_padding(
        key_id: u8, token_id: Option<u32>, ciphertext in vec(any::<u8>(), 1..200), at: Index,
    ) {
        let frame = Frame::Single(Payload { header: Header { key_id, token_id, attachment_length: 0 }, ciphertext });
        let mut text = frame.to_sms().unwrap().replace('=', "");
        text.insert_str(at.index(text.len()), " \r\n\u{feff}");
        prop_assert_eq!(Frame::from_sms(&text), Ok(frame));
    }

    #[test]
    fn segments_of_any_size_join_again_and_only_when_all_are_there(
        key_id in 0..16u8, token_id: Option<u32>, attachment_length: u16, session in 0..128u8,
        ciphertext in vec(any::<u8>(), 0..1500), size in 9..200usize, missing: Index,
    ) {
        let payload = Payload { header: Header { key_id, token_id, attachment_length }, ciphertext };
        let mut segments = payload.split(session, size).unwrap();
        for frame in segments.iter().cloned().map(Frame::Segment) {
            let bytes = frame.encode().unwrap();
            prop_assert!(bytes.len() <= size);
            prop_assert_eq!(Frame::decode(&bytes), Ok(frame));
        }
        prop_assert_eq!(Payload::join(&segments), Ok(payload));
        segments.remove(missing.index(segments.len()));
        prop_assert_eq!(Payload::join(&segments), Err(Error::Incomplete));
    }

    #[test]
    fn content_round_trips(
        layout in select(LAYOUTS), recipient in ".{0,30}", subject in ".{0,30}", body: String,
        attachment: Vec<u8>,
    ) {
        let content = Content {
            recipient: (layout != Layout::Text).then_some(&recipient),
            subject: (layout == Layout::Email).then_some(&subject),
            body: &body,
            attachment: &attachment,
        };
        let (plaintext, length) = content.encode(layout).unwrap();
        prop_assert_eq!(Content::decode(layout, &plaintext, length), Ok(content));
    }

    #[test]
    fn any_bytes_are_refused_or_decoded_faithfully(bytes: Vec<u8>, layout in select(LAYOUTS), length in 0..120u16) {
        if let Ok(frame) = Frame::decode(&bytes) {
            prop_assert_eq!(Frame::decode(&frame.encode().unwrap()), Ok(frame));
        }
        if let Ok(content) = Content::decode(layout, &bytes, length) {
            prop_assert!(bytes.ends_with(&[content.body.as_bytes(), content.attachment].concat()));
        }
        prop_assert!(offline::open(&pair(1), &bytes).is_err());
    }

    #[test]
    fn one_altered_bit_is_noticed_by_every_construction(plaintext: Vec<u8>, bit: Index) {
        let mut content = slot().seal_content(&plaintext).unwrap();
        flip(&mut content, bit);
        prop_assert_eq!(slot().open_content(&content), Err(Error::Inauthentic));

        let mut token = slot().seal_token(&plaintext).unwrap();
        flip(&mut token, bit);
        prop_assert_eq!(slot().open_token(&token), Err(Error::Inauthentic));

        let mut sealed = offline::seal(pair(1).public(), pair(2), &pair(3), &plaintext).unwrap();
        flip(&mut sealed, bit);
        prop_assert_eq!(offline::open(&pair(1), &sealed), Err(Error::Inauthentic));

        let call = Call { method: "/a/B".into(), unix_seconds: 1, proof: plaintext };
        let mut envelope = Envelope::seal(pair(1).public(), pair(2), [9; 12], &call).unwrap();
        flip(&mut envelope.ciphertext, bit);
        prop_assert_eq!(envelope.open(&pair(1)), Err(Error::Inauthentic));
    }
}

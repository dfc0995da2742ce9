//! No input may panic a decoder, and whatever decodes must encode to something that means the same.
//!
//! Run it from `shared/relay-wire` with `cargo +nightly fuzz run decode`.

#![no_main]

use crier_relay_wire::{Content, Envelope, Frame, KeyPair, Layout, Payload, Slot, offline};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Frame::from_sms(&String::from_utf8_lossy(bytes));

    let mut segments = Vec::new();
    for frame in bytes.split(|byte| *byte == 0xFF).filter_map(|bytes| Frame::decode(bytes).ok()) {
        assert_eq!(Frame::decode(&frame.encode().unwrap()).as_ref(), Ok(&frame));
        match frame {
            Frame::Single(payload) => open(&payload),
            Frame::Segment(segment) => segments.push(segment),
        }
    }
    if let Ok(payload) = Payload::join(&segments) {
        open(&payload);
    }
});

fn open(Payload { header, ciphertext }: &Payload) {
    // A fuzzer cannot forge a tag, so the same bytes stand in for a plaintext.
    for layout in [Layout::Email, Layout::Message, Layout::Text] {
        if let Ok(content) = Content::decode(layout, ciphertext, header.attachment_length) {
            let (plaintext, length) = content.encode(layout).unwrap();
            assert_eq!(Content::decode(layout, &plaintext, length), Ok(content));
        }
    }
    let key = KeyPair::from_secret([1; 32]);
    assert!(offline::open(&key, ciphertext).is_err());
    let slot = Slot::of_server(header.key_id, &key, &key, key.public()).unwrap();
    assert!(slot.open_content(ciphertext).is_err() && slot.open_token(ciphertext).is_err());
    let envelope = Envelope { throwaway: key.public(), nonce: [0; 12], ciphertext: ciphertext.clone() };
    assert!(envelope.open(&key).is_err());
}

//! The output of RelaySMS's own payload library, decoded and then made again byte for byte.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crier_relay_wire::{Call, Content, Envelope, Frame, Header, KeyPair, Layout, Payload, Slot, offline};
use data_encoding::HEXLOWER;
use serde_json::Value;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/vectors/relay.json");
const KINDS: [&str; 4] = ["linked_payload", "offline_payload", "token_seal", "grpc_envelope"];

/// The vectors lie beside the checkout. Where they are missing, only CI fails.
fn vectors(kind: &str) -> Vec<Value> {
    let Ok(file) = std::fs::read(FILE) else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{FILE} is missing");
        eprintln!("SKIPPED, as {FILE} is missing");
        return Vec::new();
    };
    let mut all: Vec<Value> =
        serde_json::from_value(serde_json::from_slice::<Value>(&file).unwrap()["vectors"].take()).unwrap();
    assert!(all.iter().all(|vector| KINDS.iter().any(|kind| vector["kind"] == *kind)));
    all.retain(|vector| vector["kind"] == kind);
    assert!(!all.is_empty());
    all
}

fn hex(value: &Value) -> Vec<u8> {
    HEXLOWER.decode(value.as_str().unwrap().as_bytes()).unwrap()
}

fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64()?.try_into().ok()
}

fn pair(keys: &Value, name: &str) -> KeyPair {
    let pair = KeyPair::from_secret(hex(&keys[name]["private"]).try_into().unwrap());
    assert_eq!(pair.public().0.as_slice(), hex(&keys[name]["public"]));
    pair
}

/// The slot as the server has it, and as the client has it.
fn slots(id: u8, keys: &Value) -> (Slot, Slot) {
    let [identity, server, client] =
        ["server_identity", "server_slot", "client_slot"].map(|name| pair(keys, name));
    (
        Slot::of_server(id, &identity, &server, client.public()).unwrap(),
        Slot::of_client(id, identity.public(), server.public(), &client).unwrap(),
    )
}

/// Reads the vector's SMS texts, and checks that the payload is framed into the same ones again.
fn payload(vector: &Value) -> Payload {
    let texts: Vec<String> = serde_json::from_value(vector["sms"].clone()).unwrap();
    let expected = &vector["expected"];
    let mut segments = Vec::new();
    let mut single = None;
    for text in &texts {
        match Frame::from_sms(text).unwrap() {
            Frame::Single(payload) => single = Some(payload),
            Frame::Segment(segment) => segments.push(segment),
        }
    }
    let payload = single.unwrap_or_else(|| Payload::join(&segments).unwrap());
    let header = Header {
        key_id: number(&expected["key_id"]).unwrap(),
        token_id: number(&expected["token_id"]),
        attachment_length: number(&expected["attachment_length"]).unwrap(),
    };
    assert_eq!(payload.header, header, "{}", vector["name"]);

    let frames = match number(&expected["session_id"]) {
        None => vec![Frame::Single(payload.clone())],
        Some(session) => {
            payload.split(session, Payload::SEGMENT_BYTES).unwrap().into_iter().map(Frame::Segment).collect()
        }
    };
    assert_eq!(frames.iter().map(|frame| frame.to_sms().unwrap()).collect::<Vec<_>>(), texts);
    payload
}

fn check_content(vector: &Value, plaintext: &[u8], attachment_length: u16) {
    let expected = &vector["expected"];
    assert_eq!(plaintext, hex(&expected["plaintext_hex"]), "{}", vector["name"]);
    let layout = [Layout::Email, Layout::Message, Layout::Text][number::<usize>(&vector["cat_id"]).unwrap()];
    let attachment = STANDARD.decode(expected["attachment_base64"].as_str().unwrap_or_default()).unwrap();
    let content = Content {
        recipient: expected["recipient"].as_str(),
        subject: expected["subject"].as_str(),
        body: expected["body"].as_str().unwrap(),
        attachment: &attachment,
    };
    assert_eq!(Content::decode(layout, plaintext, attachment_length), Ok(content));
    assert_eq!(content.encode(layout), Ok((plaintext.to_vec(), attachment_length)));
}

#[test]
fn every_linked_payload_opens_and_is_made_again() {
    for vector in vectors("linked_payload") {
        let Payload { header, ciphertext } = payload(&vector);
        let (server, client) = slots(header.key_id, &vector["keys"]);
        let plaintext = server.open_content(&ciphertext).unwrap();
        check_content(&vector, &plaintext, header.attachment_length);
        assert_eq!(client.seal_content(&plaintext), Ok(ciphertext));
    }
}

#[test]
fn every_offline_payload_opens_and_is_made_again() {
    for vector in vectors("offline_payload") {
        let Payload { header, ciphertext } = payload(&vector);
        let [identity, throwaway, sender] = ["server_identity", "client_throwaway", "client_long_term"]
            .map(|name| pair(&vector["keys"], name));
        let opened = offline::open(&identity, &ciphertext).unwrap();
        check_content(&vector, &opened.plaintext, header.attachment_length);
        assert_eq!(opened.throwaway, throwaway.public());
        assert_eq!(offline::seal(identity.public(), throwaway, &sender, &opened.plaintext), Ok(ciphertext));
    }
}

#[test]
fn a_link_seals_the_secret_into_exactly_the_expected_bytes() {
    for vector in vectors("token_seal") {
        let (server, client) = slots(number(&vector["key_id"]).unwrap(), &vector["keys"]);
        let (secret, sealed) = (hex(&vector["expected"]["secret_hex"]), hex(&vector["token_ciphertext_hex"]));
        assert_eq!(server.seal_token(&secret).as_ref(), Ok(&sealed));
        assert_eq!(client.open_token(&sealed), Ok(secret));
    }
}

#[test]
fn every_envelope_and_its_proof_open_and_are_made_again() {
    for vector in vectors("grpc_envelope") {
        let (metadata, expected) = (&vector["metadata"], &vector["expected"]);
        let [identity, throwaway] =
            ["server_identity", "client_throwaway"].map(|name| pair(&vector["keys"], name));
        let envelope = Envelope {
            throwaway: throwaway.public(),
            nonce: hex(&metadata["x-nonce-bin"]).try_into().unwrap(),
            ciphertext: hex(&metadata["x-payload-bin"]),
        };
        let call = Call {
            method: expected["method"].as_str().unwrap().into(),
            unix_seconds: number(&expected["timestamp"]).unwrap(),
            proof: hex(&expected["inner_payload_hex"]),
        };
        assert_eq!(envelope.open(&identity).as_ref(), Ok(&call));
        assert_eq!(Envelope::seal(identity.public(), throwaway, envelope.nonce, &call), Ok(envelope));

        if let Some(key_id) = number(&vector["proof"]["key_id"]) {
            let (server, client) = slots(key_id, &vector["proof"]["keys"]);
            let secret = hex(&expected["secret_hex"]);
            assert_eq!(server.open_token(&call.proof).as_ref(), Ok(&secret));
            assert_eq!(client.seal_token(&secret), Ok(call.proof));
        }
    }
}

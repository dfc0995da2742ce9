//! Reads the envelope out of a call's headers.

use std::str::FromStr;

use crier_proto::metadata::{KEY_ID, NONCE, PAYLOAD, PUBLIC_KEY, TIMESTAMP};
use crier_relay::Metadata;
use crier_relay_wire::{Envelope, PublicKey};
use tonic::Status;
use tonic::metadata::MetadataMap;

fn wrong(name: &str, expected: &str) -> Status {
    Status::unauthenticated(format!("The header `{name}` must hold {expected}."))
}

fn bytes<T: TryFrom<Vec<u8>>>(headers: &MetadataMap, name: &str, expected: &str) -> Result<T, Status> {
    let bytes =
        headers.get_bin(name).and_then(|value| value.to_bytes().ok()).filter(|bytes| !bytes.is_empty());
    bytes.and_then(|bytes| bytes.to_vec().try_into().ok()).ok_or_else(|| wrong(name, expected))
}

fn number<T: FromStr>(headers: &MetadataMap, name: &str, expected: &str) -> Result<T, Status> {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok()?.trim().parse().ok())
        .ok_or_else(|| wrong(name, expected))
}

pub fn read(headers: &MetadataMap) -> Result<Metadata, Status> {
    Ok(Metadata {
        envelope: Envelope {
            ciphertext: bytes(headers, PAYLOAD, "the envelope")?,
            throwaway: PublicKey(bytes(headers, PUBLIC_KEY, "a key of 32 bytes")?),
            nonce: bytes(headers, NONCE, "12 bytes")?,
        },
        key_id: number(headers, KEY_ID, "a number from 0 to 255")?,
        unix_seconds: number(headers, TIMESTAMP, "a time in Unix seconds")?,
    })
}

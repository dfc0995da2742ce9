//! Proof that a request with an idempotency key changed an object. It is appended in one atomic
//! batch, just before the change, and its origin has the request's fingerprint.

use serde::{Deserialize, Serialize};

use crate::{Aggregate, Time, typed_id};

typed_id!(ReceiptId, "rcpt");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiptEvent {
    Issued,
}

impl Aggregate for Receipt {
    const KIND: &'static str = "receipt";
    type Id = ReceiptId;
    type Event = ReceiptEvent;

    fn evolve(&mut self, _: &ReceiptEvent, _: Time) {}
}

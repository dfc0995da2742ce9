//! Reading, creating and changing one object for a caller: who may see it, and what a repeat gives.

use std::sync::Arc;

use crier_domain::directory::{Listed, Row, Table};
use crier_domain::ids::BrandId;
use crier_domain::receipts::{Receipt, ReceiptEvent, ReceiptId};
use crier_domain::{Aggregate, Record, Refusal, TypedId};
use crier_log::{Loaded, Tx};

use crate::{App, Caller, Result};

/// An aggregate that callers name by id.
pub(crate) trait Object: Aggregate {
    /// What messages call it.
    const NOUN: &'static str;

    /// The brand that a key must reach to see it.
    fn brand(&self, _id: Self::Id) -> Option<BrandId> {
        None
    }

    fn is_deleted(&self) -> bool {
        false
    }
}

/// The result of a write.
#[derive(Debug)]
pub struct Written<T> {
    pub object: T,
    /// Whether an earlier request with the same idempotency key did it.
    pub replayed: bool,
}

impl<T> Written<T> {
    pub fn map<U>(self, show: impl FnOnce(T) -> U) -> Written<U> {
        Written { object: show(self.object), replayed: self.replayed }
    }

    pub fn try_map<U>(self, show: impl FnOnce(T) -> Result<U>) -> Result<Written<U>> {
        Ok(Written { object: show(self.object)?, replayed: self.replayed })
    }

    /// For a reply that holds a secret, which is shown only once.
    pub(crate) fn once(self, id: impl std::fmt::Display) -> Result<T> {
        if self.replayed {
            let cause =
                format!("This request was carried out earlier, for `{id}`. Its secret is not shown again.");
            return Err(Refusal::conflict("idempotency_response_withheld", cause));
        }
        Ok(self.object)
    }
}

pub(crate) type Stored = Written<Arc<Record>>;

impl Caller {
    /// With an idempotency key the id follows from it, so a repeat meets the first request's object.
    pub(crate) fn new_id<I: TypedId>(&self) -> I {
        self.keyed_id(&[]).unwrap_or_else(I::generate)
    }

    fn receipt_for(&self, object: impl TypedId) -> Option<ReceiptId> {
        self.keyed_id(object.uuid().as_bytes())
    }

    fn keyed_id<I: TypedId>(&self, object: &[u8]) -> Option<I> {
        let (org, brand) = (self.org.uuid(), self.grant.brand.unwrap_or_default().uuid());
        let key = self.idempotency_key.as_ref()?;
        Some(I::derive(&[org.as_bytes(), &[self.mode() as u8], brand.as_bytes(), object, key.as_bytes()]))
    }

    pub(crate) fn sees_object<A: Object>(&self, id: A::Id, state: &A) -> bool {
        self.sees(state.mode(), state.brand(id)) && !state.is_deleted()
    }

    /// The object in a table of the Directory.
    pub(crate) fn find<A: Object + Listed>(&self, table: &Table<A>, id: A::Id) -> Result<Arc<Row<A>>> {
        let row = table.get(self.org, id).filter(|row| self.sees_object(id, &row.state));
        row.cloned().ok_or_else(|| Refusal::not_found(A::NOUN, id))
    }

    /// The objects in a table of the Directory, oldest first.
    pub(crate) fn all<'a, A: Object + Listed>(
        &'a self,
        table: &'a Table<A>,
    ) -> impl DoubleEndedIterator<Item = &'a Arc<Row<A>>> {
        table.of_org(self.org).filter(|row| self.sees_object(row.id, &row.state))
    }

    pub(crate) fn check_seen<A: Object>(&self, loaded: Loaded<A>) -> Result<Loaded<A>> {
        if loaded.exists() && self.sees_object(loaded.id, &loaded.state) {
            Ok(loaded)
        } else {
            Err(Refusal::not_found(A::NOUN, loaded.id))
        }
    }
}

impl App {
    /// The object's last message, from the log.
    pub(crate) async fn read<A: Object>(&self, caller: &Caller, id: A::Id) -> Result<Arc<Record>> {
        let record =
            self.log.last::<A>(caller.org, id).await?.ok_or_else(|| Refusal::not_found(A::NOUN, id))?;
        caller.check_seen(Loaded::<A>::of(&record)?)?;
        Ok(record)
    }

    /// What an earlier request with the caller's idempotency key created. Ask before validating, since
    /// a request that was valid then may not be now.
    pub(crate) async fn created_earlier<A: Aggregate>(
        &self,
        caller: &Caller,
        id: A::Id,
    ) -> Result<Option<Stored>> {
        if caller.idempotency_key.is_none() {
            return Ok(None);
        }
        match self.log.first::<A>(caller.org, id).await? {
            Some(first) if first.origin.fingerprint != caller.origin.fingerprint => Err(Refusal::conflict(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request. Use a new key for each one.",
            )),
            first => Ok(first.map(|object| Written { object, replayed: true })),
        }
    }

    /// The receipt of an earlier request with the caller's idempotency key that changed the object.
    pub(crate) async fn changed_earlier(&self, caller: &Caller, id: impl TypedId) -> Result<Option<Stored>> {
        let Some(receipt) = caller.receipt_for(id) else { return Ok(None) };
        self.created_earlier::<Receipt>(caller, receipt).await
    }

    /// Runs `decide`, which stages the new object's first events, and gives their message.
    pub(crate) async fn create<A: Aggregate, F>(
        &self,
        caller: &Caller,
        id: A::Id,
        decide: impl Fn(Tx, Loaded<A>) -> F,
    ) -> Result<Stored>
    where
        F: Future<Output = Result<Loaded<A>>>,
    {
        caller.check_writable()?;
        let decide = &decide;
        let attempt = |tx: Tx| async move {
            if !tx.is_first()
                && let Some(earlier) = self.created_earlier::<A>(caller, id).await?
            {
                return Ok(Some(earlier));
            }
            match decide(tx, Loaded::new(caller.org, id)).await {
                Ok(_) => Ok(None),
                // A twin of this request may just have taken what it needs, such as a slug.
                Err(refusal) => self.created_earlier::<A>(caller, id).await?.map(Some).ok_or(refusal),
            }
        };
        let committed = self.log.transact(&caller.origin, attempt).await?;
        match committed.value {
            Some(earlier) => Ok(earlier),
            None => self.written::<A>(caller, id, committed.records).await,
        }
    }

    /// Runs `decide` on the object as it is now, and gives the object's last message afterwards.
    pub(crate) async fn change<A: Object, F>(
        &self,
        caller: &Caller,
        id: A::Id,
        decide: impl Fn(Tx, Loaded<A>) -> F,
    ) -> Result<Stored>
    where
        F: Future<Output = Result<Loaded<A>>>,
    {
        caller.check_writable()?;
        let decide = &decide;
        let attempt = |tx: Tx| async move {
            let loaded = caller.check_seen(tx.load::<A>(caller.org, id).await?)?;
            if let Some(earlier) = self.changed_earlier(caller, id).await? {
                return Ok(Some(earlier.object));
            }
            if let Some(receipt) = caller.receipt_for(id) {
                tx.stage(&Loaded::<Receipt>::new(caller.org, receipt), vec![ReceiptEvent::Issued]);
            }
            decide(tx, loaded).await.map(|_| None)
        };
        let committed = self.log.transact(&caller.origin, attempt).await?;
        let Some(receipt) = committed.value else {
            return self.written::<A>(caller, id, committed.records).await;
        };

        let mut batch = Vec::new();
        for position in receipt.position + 1.. {
            match self.log.at(position).await? {
                Some(record) if record.command == receipt.command => batch.push(record),
                _ => break,
            }
        }
        Ok(Written { replayed: true, ..self.written::<A>(caller, id, batch).await? })
    }

    /// `change`, for a decider that needs nothing but the object.
    pub(crate) async fn decide<A: Object>(
        &self,
        caller: &Caller,
        id: A::Id,
        decide: impl Fn(&A, crier_domain::Time) -> Result<Vec<A::Event>>,
    ) -> Result<Stored> {
        let stage = |tx: Tx, loaded: Loaded<A>| {
            decide(&loaded.state, tx.now()).map(|events| tx.stage(&loaded, events))
        };
        self.change(caller, id, |tx, loaded| std::future::ready(stage(tx, loaded))).await
    }

    /// The object's message in a batch; or its last one, if the command changed nothing.
    async fn written<A: Aggregate>(
        &self,
        caller: &Caller,
        id: A::Id,
        batch: Vec<Arc<Record>>,
    ) -> Result<Stored> {
        let object = match batch.into_iter().find(|record| record.is::<A>() && record.id == id.uuid()) {
            Some(record) => record,
            None => self
                .log
                .last::<A>(caller.org, id)
                .await?
                .ok_or_else(|| Refusal::internal("nothing was staged"))?,
        };
        Ok(Written { object, replayed: false })
    }

    /// A message that another points to, such as the one with a post's text.
    pub(crate) async fn record_at(&self, position: crier_log::Position) -> Result<Arc<Record>> {
        let missing = || Refusal::internal(format_args!("the log has no message at position {position}"));
        self.log.at(position).await?.ok_or_else(missing)
    }
}

/// The reply to a deletion.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Deleted {
    pub id: String,
    pub object: &'static str,
    pub deleted: bool,
}

impl Deleted {
    pub(crate) fn of<A: Aggregate>(id: A::Id) -> Self {
        Self { id: id.to_string(), object: A::KIND, deleted: true }
    }
}

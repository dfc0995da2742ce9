//! How many objects of a kind an org may have.

use crier_domain::Refusal;
use crier_domain::directory::{Directory, Listed, Table};
use crier_domain::ids::Uuid;
use crier_log::{Loaded, Turn, Tx};

use crate::writing::{Object, Stored};
use crate::{App, Caller, Result};

/// As many requests as one org can have open in a process.
const NEAR_LIMIT: usize = 512;

impl App {
    /// Refuses one more object in a table of the Directory, all of which is held in memory.
    pub(crate) fn check_room<A: Object + Listed>(
        &self,
        caller: &Caller,
        table: fn(&Directory) -> &Table<A>,
        limit: usize,
    ) -> Result<()> {
        if table(&self.directory.read()).count(caller.org) >= limit {
            return Err(Refusal::forbidden(
                "limit_reached",
                format!("An org can have at most {limit} of type {}.", A::NOUN),
            ));
        }
        Ok(())
    }

    /// `check_room`, for a request that holds what this gives until it has stored its object. Near the limit,
    /// requests go one by one, or all that are open would see the same free place.
    pub(crate) async fn take_room<A: Object + Listed>(
        &self,
        caller: &Caller,
        table: fn(&Directory) -> &Table<A>,
        limit: usize,
    ) -> Result<Option<Turn>> {
        if self.check_room(caller, table, limit.saturating_sub(NEAR_LIMIT)).is_ok() {
            return Ok(None);
        }
        let turn = self.log.turn::<A>(caller.org, Uuid::nil().into()).await;
        self.directory.fresh().await?;
        self.check_room(caller, table, limit).map(|()| Some(turn))
    }

    /// `create`, if there is room. Whatever is slow, such as asking a platform, comes before and holds up no other request.
    pub(crate) async fn create_within<A: Object + Listed, F>(
        &self,
        caller: &Caller,
        table: fn(&Directory) -> &Table<A>,
        limit: usize,
        id: A::Id,
        decide: impl Fn(Tx, Loaded<A>) -> F,
    ) -> Result<Stored>
    where
        F: Future<Output = Result<Loaded<A>>>,
    {
        let _room = self.take_room(caller, table, limit).await?;
        self.create(caller, id, decide).await
    }
}

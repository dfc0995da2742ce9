//! Each picture's and video's latest state, for lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use crier_domain::ids::{BrandId, OrgId, Uuid};
use crier_domain::media::Media;
use crier_domain::paging::{Page, Paging};
use crier_domain::record::{Position, Unreadable};
use crier_domain::{Aggregate, Record, TypedId};
use sqlx::PgConnection;

use crate::columns::{self, column, from_json};
use crate::paging::{Window, fetch_window};
use crate::search::{searchable, short_terms};
use crate::{Projection, Projections, Result, Search, Tenant, WriteError};

/// Each one's first position in the batch, and its last state.
#[derive(Default)]
pub struct Rows(BTreeMap<(OrgId, Uuid), (Position, Media)>);

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        kind == Media::KIND
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        if record.is::<Media>() {
            let state = record.state()?;
            self.0.entry((record.org, record.id)).or_insert((record.position, Media::default())).1 = state;
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        let Self(rows) = self;
        if rows.is_empty() {
            return Ok(());
        }
        let words = |media: &Media| {
            searchable(&format!("{}\n{}", media.filename.as_deref().unwrap_or_default(), media.asset.alt))
        };
        sqlx::query!(
            "INSERT INTO media (org, id, brand, position, mode, deleted, state, search, short_terms)
             SELECT org, id, brand, position, mode, deleted, state, search, short_terms::int4[]
             FROM UNNEST($1::uuid[], $2::uuid[], $3::uuid[], $4::int8[], $5::int2[], $6::bool[], $7::bytea[],
                         $8::text[], $9::text[])
                  AS batch (org, id, brand, position, mode, deleted, state, search, short_terms)
             ON CONFLICT (org, id) DO UPDATE
             SET deleted = excluded.deleted, state = excluded.state, search = excluded.search,
                 short_terms = excluded.short_terms",
            &column(rows.keys(), |(org, _)| org.uuid()),
            &column(rows.keys(), |(_, id)| *id),
            &column(rows.values(), |(_, media)| media.brand.uuid()),
            &column(rows.values(), |(first, _)| *first as i64),
            &column(rows.values(), |(_, media)| columns::mode(media.mode())),
            &column(rows.values(), |(_, media)| media.is_gone()),
            &column(rows.values(), |(_, media)| columns::json(media)),
            &column(rows.values(), |(_, media)| words(media)),
            &Vec::from_iter(rows.iter().map(|((org, _), (_, media))| short_terms(*org, &words(media)))),
        )
        .execute(db)
        .await?;
        Ok(())
    }
}

struct Stored {
    state: Vec<u8>,
}

impl Projections {
    pub async fn media(
        &self,
        tenant: Tenant,
        brand: Option<BrandId>,
        search: &Search,
        paging: Paging,
    ) -> Result<Page<Media>> {
        let (org, mode) = (tenant.org.uuid(), tenant.own_mode());
        let window = Window::of(paging, |id| {
            sqlx::query_scalar!(
                "SELECT position FROM media WHERE org = $1 AND id = $2 AND mode = $3",
                org,
                id,
                mode
            )
            .fetch_optional(&self.pool)
        });
        let terms = search.short_terms(tenant.org);
        let rows = fetch_window!(
            Stored,
            window.await?,
            &self.pool,
            [
                "SELECT state FROM media
                 WHERE org = $4 AND mode = $5 AND NOT deleted AND position > $1 AND position < $2
                   AND ($6::uuid IS NULL OR brand = $6) AND ($7::text IS NULL OR search LIKE $7)
                   AND ($8::int4[] IS NULL OR short_terms @> $8 AND short_terms && $8)
                 ORDER BY position",
                "LIMIT $3"
            ],
            org,
            mode,
            brand.map(TypedId::uuid),
            search.pattern(),
            terms.as_deref(),
        )?;
        Ok(paging.page(rows.iter().map(|row| from_json(&row.state)).collect::<Result<Vec<_>>>()?))
    }
}

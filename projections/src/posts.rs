//! Each post's latest state and text, for lists and search.

use std::collections::BTreeMap;
use std::sync::Arc;

use crier_domain::ids::{BrandId, OrgId, PostId, Uuid};
use crier_domain::paging::{Page, Paging};
use crier_domain::posts::{Post, PostStatus, TargetStatus, Text};
use crier_domain::record::{Position, Unreadable};
use crier_domain::{Aggregate, Record, Time, TypedId};
use futures::{Stream, StreamExt};
use sqlx::PgConnection;
use strum::VariantNames;

use crate::columns::{self, column, from_json};
use crate::database::refusal;
use crate::paging::{Window, bounded_page, stream_window};
use crate::search::{searchable, short_terms};
use crate::{Projection, Projections, Result, Search, Tenant, WriteError};

/// A search within a brand or status tries this many of its posts first, since a common word would otherwise be
/// followed through all the other posts. A word that is too rare to fill a page from them has its own index.
const TEXTS_TRIED: i64 = 1000;

#[derive(Clone, Debug, Default)]
pub struct PostFilter {
    pub brand: Option<BrandId>,
    pub status: Option<PostStatus>,
    pub metadata: Vec<(String, String)>,
    /// Literal text, in any letter case, that some rendered part holds.
    pub search: Search,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PostRow {
    pub id: PostId,
    pub version: u64,
    pub updated_at: Time,
    pub post: Post,
    pub text: Text,
}

#[derive(Default)]
pub struct Rows {
    /// Each post's first position in the batch, and its last record.
    states: BTreeMap<(OrgId, Uuid), (Position, Arc<Record>)>,
    texts: BTreeMap<(OrgId, Uuid), Text>,
}

/// One digest for each metadata pair; `None` if there are none.
fn labels<'a>(org: OrgId, pairs: impl Iterator<Item = (&'a String, &'a String)>) -> Option<Vec<Uuid>> {
    let digest = |(key, value): (&String, &String)| {
        PostId::derive(&[org.uuid().as_bytes(), key.as_bytes(), value.as_bytes()]).uuid()
    };
    Some(pairs.map(digest).collect::<Vec<_>>()).filter(|digests| !digests.is_empty())
}

fn calendar_time(post: &Post) -> Option<i64> {
    let is_withdrawn =
        matches!(post.status(), PostStatus::Canceled | PostStatus::Rejected | PostStatus::Deleted);
    post.timing.time().filter(|_| !is_withdrawn).map(Time::millis)
}

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        kind == Post::KIND
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        if record.is::<Post>() {
            let key = (record.org, record.id);
            self.states.entry(key).or_insert_with(|| (record.position, record.clone())).1 = record.clone();
            if record.anchor == record.position {
                self.texts.insert(key, Text::of(record)?);
            }
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        if self.states.is_empty() {
            return Ok(());
        }
        let records = column(self.states.values(), |(_, record)| &**record);
        let posts: Vec<Post> = records.iter().map(|record| record.state()).collect::<Result<_, _>>()?;
        sqlx::query!(
            "INSERT INTO posts (org, id, brand, position, version, updated_at, mode, status, state,
                                publish_at, needs_attention)
             SELECT * FROM UNNEST($1::uuid[], $2::uuid[], $3::uuid[], $4::int8[], $5::int8[], $6::int8[],
                                  $7::int2[], $8::text[], $9::bytea[], $10::int8[], $11::bool[])
             ON CONFLICT (org, id) DO UPDATE SET version = excluded.version, updated_at = excluded.updated_at,
                                                 status = excluded.status, state = excluded.state,
                                                 publish_at = excluded.publish_at,
                                                 needs_attention = excluded.needs_attention",
            &column(&records, |record| record.org.uuid()),
            &column(&records, |record| record.id),
            &column(&posts, |post| post.brand.uuid()),
            &column(self.states.values(), |(first, _)| *first as i64),
            &column(&records, |record| record.version as i64),
            &column(&records, |record| record.time.millis()),
            &column(&records, |record| columns::mode(record.mode)),
            &column(&posts, |post| post.status().to_string()),
            &column(&records, |record| record.state_json()) as _,
            &column(&posts, calendar_time) as _,
            &column(&posts, |post| post
                .targets
                .iter()
                .any(|target| target.shown_status() == TargetStatus::NeedsAttention)),
        )
        .execute(&mut *db)
        .await?;

        if self.texts.is_empty() {
            return Ok(());
        }
        let words = column(self.texts.values(), |text| searchable(&text.renditions.concat().join("\n")));
        sqlx::query!(
            "INSERT INTO post_texts (org, post, position, mode, labels, search, text, template, short_terms)
             SELECT org, id, post.position, post.mode, labels::uuid[], search, text, template, short_terms::int4[]
             FROM UNNEST($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::bytea[], $6::uuid[], $7::text[])
                  AS new (org, id, labels, search, text, template, short_terms),
                  LATERAL (SELECT position, mode FROM posts WHERE org = new.org AND id = new.id LIMIT 1) post
             ON CONFLICT (org, mode, position) DO UPDATE
             SET labels = excluded.labels, search = excluded.search, text = excluded.text,
                 template = excluded.template, short_terms = excluded.short_terms",
            &column(self.texts.keys(), |(org, _)| org.uuid()),
            &column(self.texts.keys(), |(_, id)| *id),
            &Vec::from_iter(
                self.texts
                    .iter()
                    .map(|((org, _), text)| labels(*org, text.metadata.0.iter()).map(columns::array))
            ) as _,
            &words,
            &column(self.texts.values(), columns::json),
            &column(self.texts.values(), |text| text.template.as_ref().map(|used| used.id.uuid())) as _,
            &Vec::from_iter(self.texts.keys().zip(&words).map(|((org, _), words)| short_terms(*org, words))),
        )
        .execute(db)
        .await?;
        Ok(())
    }
}

pub(crate) struct Stored {
    pub id: Uuid,
    pub version: i64,
    pub updated_at: i64,
    pub state: Vec<u8>,
    pub text: Vec<u8>,
}

impl Stored {
    pub fn read(self) -> Result<PostRow> {
        Ok(PostRow {
            id: self.id.into(),
            version: self.version as u64,
            updated_at: Time::from_millis(self.updated_at),
            post: from_json(&self.state)?,
            text: from_json(&self.text)?,
        })
    }
}

async fn page_of(paging: Paging, rows: impl Stream<Item = Result<Stored>>) -> Result<Page<PostRow>> {
    let sized = rows.map(|stored| {
        let stored = stored?;
        let bytes = stored.state.len() + stored.text.len();
        stored.read().map(|row| (bytes + row.text.repeated_bytes(), row))
    });
    Ok(bounded_page(paging, sized, |(bytes, _)| *bytes).await?.map(|(_, row)| row))
}

impl Projections {
    pub async fn posts(&self, tenant: Tenant, filter: &PostFilter, paging: Paging) -> Result<Page<PostRow>> {
        let (org, mode) = (tenant.org.uuid(), tenant.own_mode());
        let window = Window::of(paging, |id| {
            sqlx::query_scalar!(
                "SELECT position FROM posts WHERE org = $1 AND id = $2 AND mode = $3",
                org,
                id,
                mode
            )
            .fetch_optional(&self.pool)
        });
        let window = window.await?;
        let (brand, status) =
            (filter.brand.map(TypedId::uuid), filter.status.map(|status| status.to_string()));
        let labels = labels(tenant.org, filter.metadata.iter().map(|(key, value)| (key, value)));
        let (pattern, terms) = (filter.search.pattern(), filter.search.short_terms(tenant.org));

        // One table leads, and the other is looked up row by row. As a plain join, the planner expects one
        // match, and gathers them all before it sorts.
        if brand.is_some() || status.is_some() {
            let all = || column(PostStatus::VARIANTS, ToString::to_string);
            let statuses = status.clone().map_or_else(all, |status| vec![status]);
            let reads_text = labels.is_some() || pattern.is_some();
            // A brand's org is checked outside, so that the planner has only the brand's index to choose.
            let rows = stream_window!(
                Stored,
                window,
                &self.pool,
                [
                    "SELECT id AS \"id!\", version AS \"version!\", updated_at AS \"updated_at!\", state AS \"state!\", text
                     FROM (
                         SELECT found.* FROM UNNEST($7::text[]) AS wanted_status, LATERAL (
                             (SELECT * FROM posts
                              WHERE brand = $6 AND mode = $5 AND status = wanted_status
                                AND position > $1 AND position < $2 ORDER BY position",
                    "LIMIT $10) UNION ALL
                             (SELECT * FROM posts
                              WHERE $6::uuid IS NULL AND status = wanted_status AND org = $4 AND mode = $5
                                AND position > $1 AND position < $2 ORDER BY position",
                    "LIMIT $10)) found ORDER BY position",
                    "LIMIT $10) p,
                     LATERAL (SELECT labels, search, short_terms, text FROM post_texts
                              WHERE org = p.org AND mode = p.mode AND position = p.position LIMIT 1) t
                     WHERE org = $4
                       AND ($8::uuid[] IS NULL OR labels @> $8) AND ($9::text IS NULL OR search LIKE $9)
                       AND ($11::int4[] IS NULL OR short_terms @> $11)
                     ORDER BY position",
                    "LIMIT $3"
                ],
                org,
                mode,
                brand,
                &statuses,
                labels.as_deref(),
                pattern.as_deref(),
                if reads_text { TEXTS_TRIED } else { window.limit },
                terms.as_deref(),
            );
            let page = page_of(paging, rows).await?;
            let is_short = reads_text && !page.has_more;
            if !is_short || !self.has_untried_posts(tenant, brand, &statuses, window).await? {
                return Ok(page);
            }
        }
        // The planner takes a label or a term that it has not sampled to be on one post in 200, and would look
        // through them all for it. Asked twice, it expects so few that it uses the index.
        let rows = stream_window!(
            Stored,
            window,
            &self.pool,
            [
                "SELECT id, version, updated_at, state, text FROM post_texts t,
                 LATERAL (SELECT id, brand, status, version, updated_at, state FROM posts
                          WHERE org = t.org AND id = t.post LIMIT 1) p
                 WHERE org = $4 AND mode = $5 AND position > $1 AND position < $2
                   AND ($6::uuid IS NULL OR brand = $6) AND ($7::text IS NULL OR status = $7)
                   AND ($8::uuid[] IS NULL OR labels @> $8 AND labels && $8)
                   AND ($9::text IS NULL OR search LIKE $9)
                   AND ($10::int4[] IS NULL OR short_terms @> $10 AND short_terms && $10)
                 ORDER BY position",
                "LIMIT $3"
            ],
            org,
            mode,
            brand,
            status,
            labels.as_deref(),
            pattern,
            terms.as_deref(),
        );
        page_of(paging, rows).await
    }

    async fn has_untried_posts(
        &self,
        tenant: Tenant,
        brand: Option<Uuid>,
        statuses: &[String],
        window: Window,
    ) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"SELECT EXISTS (
                   SELECT FROM UNNEST($4::text[]) AS wanted_status, LATERAL (
                       (SELECT FROM posts WHERE brand = $3 AND mode = $2 AND status = wanted_status
                          AND position > $5 AND position < $6 ORDER BY position LIMIT $7::int8 + 1)
                       UNION ALL
                       (SELECT FROM posts WHERE $3::uuid IS NULL AND status = wanted_status AND org = $1 AND mode = $2
                          AND position > $5 AND position < $6 ORDER BY position LIMIT $7 + 1)) found
                   OFFSET $7) AS "untried!""#,
            tenant.org.uuid(),
            tenant.own_mode(),
            brand,
            statuses,
            window.above,
            window.below,
            TEXTS_TRIED,
        );
        query.fetch_one(&self.pool).await.map_err(refusal)
    }
}

//! Posts by their time and by what they wait for. Each query reads a bounded stretch of one index.

use crier_domain::ids::{BrandId, EndpointId, PostId};
use crier_domain::posts::PostStatus;
use crier_domain::{Time, TypedId};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::columns::column;
use crate::database::refusal;
use crate::posts::Stored;
use crate::{PostRow, Projections, Result, Tenant};

/// These lists name many posts, and show only how each begins.
async fn abridged(rows: impl Stream<Item = sqlx::Result<Stored>>) -> Result<Vec<PostRow>> {
    let rows = rows.map(|stored| stored.map_err(refusal)?.read());
    rows.map_ok(|row| PostRow { text: row.text.abridged(), ..row }).try_collect().await
}

impl Projections {
    /// A brand's first `limit` posts between each edge and the next, in order of time. With `after`, only
    /// those that follow that post.
    pub async fn posts_between(
        &self,
        tenant: Tenant,
        brand: BrandId,
        edges: &[Time],
        after: Option<PostId>,
        limit: usize,
    ) -> Result<Vec<PostRow>> {
        let edges = column(edges, |edge| edge.millis());
        let rows = sqlx::query_as!(
            Stored,
            r#"SELECT id, version, updated_at, state, text
               FROM UNNEST($4::int8[], ($4::int8[])[2:]) AS span (since, until)
               LEFT JOIN (SELECT publish_at AS seen_at, position AS seen FROM posts
                          WHERE org = $1 AND id = $5) last ON seen_at >= since,
               LATERAL (SELECT * FROM posts
                        WHERE brand = $3 AND mode = $2 AND publish_at < until
                          AND (publish_at, position) > (COALESCE(seen_at, since), COALESCE(seen, 0))
                        ORDER BY publish_at, position LIMIT $6) p,
               LATERAL (SELECT text FROM post_texts
                        WHERE org = p.org AND mode = p.mode AND position = p.position LIMIT 1) t
               WHERE org = $1 ORDER BY publish_at, position"#,
            tenant.org.uuid(),
            tenant.own_mode(),
            brand.uuid(),
            &edges,
            after.map(TypedId::uuid),
            limit as i64,
        );
        abridged(rows.fetch(&self.pool)).await
    }

    /// The scheduled posts that go out first.
    pub async fn next_posts(&self, tenant: Tenant, limit: usize) -> Result<Vec<PostRow>> {
        let rows = sqlx::query_as!(
            Stored,
            "SELECT id, version, updated_at, state, text FROM posts p,
             LATERAL (SELECT text FROM post_texts
                      WHERE org = p.org AND mode = p.mode AND position = p.position LIMIT 1) t
             WHERE org = $1 AND mode = $2 AND status = 'scheduled' ORDER BY publish_at LIMIT $3",
            tenant.org.uuid(),
            tenant.own_mode(),
            limit as i64,
        );
        abridged(rows.fetch(&self.pool)).await
    }

    /// Posts with a target whose outcome is unknown, oldest first.
    pub async fn posts_needing_attention(&self, tenant: Tenant, limit: usize) -> Result<Vec<PostRow>> {
        let rows = sqlx::query_as!(
            Stored,
            "SELECT id, version, updated_at, state, text FROM posts p,
             LATERAL (SELECT text FROM post_texts
                      WHERE org = p.org AND mode = p.mode AND position = p.position LIMIT 1) t
             WHERE org = $1 AND mode = $2 AND needs_attention ORDER BY position LIMIT $3",
            tenant.org.uuid(),
            tenant.own_mode(),
            limit as i64,
        );
        abridged(rows.fetch(&self.pool)).await
    }

    /// How many posts have each status. Counting stops at `most`.
    pub async fn count_posts(&self, tenant: Tenant, statuses: &[PostStatus], most: u64) -> Result<Vec<u64>> {
        let statuses = column(statuses, ToString::to_string);
        let counts = sqlx::query_scalar!(
            r#"SELECT (SELECT count(*) FROM (SELECT FROM posts WHERE status = wanted AND org = $1 AND mode = $2
                                             ORDER BY position LIMIT $4) found) AS "count!"
               FROM UNNEST($3::text[]) WITH ORDINALITY AS each (wanted, place) ORDER BY place"#,
            tenant.org.uuid(),
            tenant.own_mode(),
            &statuses,
            most as i64,
        );
        Ok(column(&counts.fetch_all(&self.pool).await.map_err(refusal)?, |count| *count as u64))
    }

    /// Those of these endpoints whose newest delivery has not succeeded.
    pub async fn failing_endpoints(&self, endpoints: &[EndpointId]) -> Result<Vec<EndpointId>> {
        let endpoints = column(endpoints, |id| id.uuid());
        let failing = sqlx::query_scalar!(
            r#"SELECT wanted AS "id!" FROM UNNEST($1::uuid[]) AS wanted
               WHERE (SELECT kind.status FROM delivery_kinds(wanted) kind,
                      LATERAL (SELECT place FROM deliveries
                               WHERE endpoint = wanted AND status = kind.status AND event_type = kind.event_type
                               ORDER BY place DESC LIMIT 1) newest
                      ORDER BY place DESC LIMIT 1) <> 'succeeded'"#,
            &endpoints,
        );
        Ok(column(&failing.fetch_all(&self.pool).await.map_err(refusal)?, |id| EndpointId::from(*id)))
    }
}

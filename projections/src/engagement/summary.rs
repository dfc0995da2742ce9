//! The latest figures, summed by post, channel or template.

use crier_domain::engagement::{Counts, GroupBy};
use crier_domain::ids::{BrandId, Uuid};
use crier_domain::posts::Text;
use crier_domain::{Time, TypedId};

use super::counts;
use crate::columns::from_json;
use crate::database::refusal;
use crate::{Projections, Result, Tenant};

#[derive(Clone, Copy, Debug)]
pub struct SummaryFilter {
    pub group_by: GroupBy,
    pub brand: Option<BrandId>,
    /// Targets published from this time up to, but not including, `until`.
    pub since: Time,
    pub until: Time,
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SummaryRow {
    /// The post, channel or template.
    pub id: Uuid,
    pub posts: u64,
    pub targets: u64,
    pub counts: Counts,
    /// Only where the group is a post.
    pub text: Option<Text>,
}

impl Projections {
    /// The highest total first. Posts without a template are in no template's group.
    pub async fn engagement_summary(&self, tenant: Tenant, filter: SummaryFilter) -> Result<Vec<SummaryRow>> {
        let query = sqlx::query!(
            r#"WITH grouped AS (
                   SELECT e.*, CASE $6 WHEN 'post' THEN e.post WHEN 'channel' THEN e.channel ELSE (
                       SELECT t.template FROM posts p JOIN post_texts t USING (org, mode, position)
                       WHERE p.org = e.org AND p.id = e.post) END AS id
                   FROM engagement e
                   WHERE org = $1 AND mode = $2 AND published_at >= $3 AND published_at < $4
                     AND ($5::uuid IS NULL OR brand = $5)
               ), top AS (
                   SELECT id, count(DISTINCT post) AS posts, count(*) AS targets,
                          sum(likes) AS likes, sum(reposts) AS reposts, sum(replies) AS replies,
                          sum(quotes) AS quotes, sum(views) AS views,
                          sum(likes + reposts + replies + quotes) AS total
                   FROM grouped WHERE id IS NOT NULL GROUP BY id ORDER BY total DESC, id DESC LIMIT $7
               )
               SELECT top.id AS "id!", posts AS "posts!", targets AS "targets!", likes::int8 AS "likes!",
                      reposts::int8 AS "reposts!", replies::int8 AS "replies!", quotes::int8 AS "quotes!",
                      views::int8,
                      (SELECT t.text FROM posts p JOIN post_texts t USING (org, mode, position)
                       WHERE $6 = 'post' AND p.org = $1 AND p.id = top.id) AS text
               FROM top ORDER BY total DESC, top.id DESC"#,
            tenant.org.uuid(),
            tenant.own_mode(),
            filter.since.millis(),
            filter.until.millis(),
            filter.brand.map(TypedId::uuid),
            <&str>::from(filter.group_by),
            filter.limit as i64,
        );
        let rows = query.fetch_all(&self.pool).await.map_err(refusal)?;
        let rows = rows.into_iter().map(|row| {
            Ok(SummaryRow {
                id: row.id,
                posts: row.posts as u64,
                targets: row.targets as u64,
                counts: counts([row.likes, row.reposts, row.replies, row.quotes], row.views),
                text: row.text.as_deref().map(from_json).transpose()?,
            })
        });
        rows.collect()
    }
}

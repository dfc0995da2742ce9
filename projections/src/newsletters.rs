//! Where each issue's latest state is in the log, and its figures for reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use crier_domain::ids::{BrandId, OrgId, Uuid};
use crier_domain::newsletters::{MailAccountId, Newsletter, NewsletterId, NewsletterStatus, Results, Text};
use crier_domain::paging::{Page, Paging};
use crier_domain::record::{Position, Unreadable};
use crier_domain::{Aggregate, Record, Time, TypedId};
use sqlx::PgConnection;

use crate::columns::{self, column, from_json};
use crate::database::refusal;
use crate::paging::{Window, fetch_window};
use crate::search::{searchable, short_terms};
use crate::{Projection, Projections, Result, Search, Tenant, WriteError};

#[derive(Default)]
pub struct Rows(BTreeMap<(OrgId, Uuid), Row>);

#[derive(Default)]
struct Row {
    first: Position,
    latest: Position,
    issue: Newsletter,
    /// Empty unless the batch holds its text.
    subject: String,
}

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        kind == Newsletter::KIND
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        if record.is::<Newsletter>() {
            let issue = record.state()?;
            let text = (record.anchor == record.position).then(|| Text::of(record)).transpose()?;
            let row = self
                .0
                .entry((record.org, record.id))
                .or_insert(Row { first: record.position, ..Row::default() });
            (row.latest, row.issue) = (record.position, issue);
            if let Some(text) = text {
                row.subject = columns::text(&text.subject);
            }
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        let Self(rows) = self;
        if rows.is_empty() {
            return Ok(());
        }
        let waiting_on = |row: &Row| {
            let open = row.issue.deliveries.iter().filter(|delivery| delivery.is_open());
            columns::array(open.map(|delivery| delivery.account.uuid()).collect())
        };
        sqlx::query!(
            "INSERT INTO newsletters (org, id, brand, mode, position, latest, status, subject, waiting_on, sent_at, results,
                                      search, is_read, short_terms)
             SELECT org, id, brand, mode, position, latest, status, subject, waiting_on::uuid[], sent_at, results,
                    search, is_read, short_terms::int4[]
             FROM UNNEST($1::uuid[], $2::uuid[], $3::uuid[], $4::int2[], $5::int8[], $6::int8[], $7::text[], $8::text[],
                         $9::text[], $10::int8[], $11::bytea[], $12::text[], $13::bool[], $14::text[])
                  AS batch (org, id, brand, mode, position, latest, status, subject, waiting_on, sent_at, results, search, is_read,
                            short_terms)
             ON CONFLICT (org, id) DO UPDATE SET latest = excluded.latest, status = excluded.status,
                 subject = coalesce(nullif(excluded.subject, ''), newsletters.subject),
                 search = coalesce(nullif(excluded.search, ''), newsletters.search), is_read = excluded.is_read,
                 short_terms = CASE excluded.subject WHEN '' THEN newsletters.short_terms ELSE excluded.short_terms END,
                 waiting_on = excluded.waiting_on, sent_at = excluded.sent_at, results = excluded.results",
            &column(rows.keys(), |(org, _)| org.uuid()),
            &column(rows.keys(), |(_, id)| *id),
            &column(rows.values(), |row| row.issue.brand.uuid()),
            &column(rows.values(), |row| columns::mode(row.issue.mode())),
            &column(rows.values(), |row| row.first as i64),
            &column(rows.values(), |row| row.latest as i64),
            &column(rows.values(), |row| row.issue.status().to_string()),
            &column(rows.values(), |row| row.subject.clone()),
            &column(rows.values(), waiting_on),
            &column(rows.values(), |row| row.issue.sent_at().map(Time::millis)) as &[Option<i64>],
            &column(rows.values(), |row| row.issue.results().as_ref().map(columns::json)) as &[Option<Vec<u8>>],
            &column(rows.values(), |row| searchable(&row.subject)),
            &column(rows.values(), |row| row.issue.is_read()),
            &Vec::from_iter(rows.iter().map(|((org, _), row)| short_terms(*org, &searchable(&row.subject)))),
        )
        .execute(db)
        .await?;
        Ok(())
    }
}

/// An issue that was sent, with its latest figures.
#[derive(Clone, Debug, PartialEq)]
pub struct IssueResults {
    pub id: NewsletterId,
    pub subject: String,
    pub sent_at: Time,
    /// Unless it is, the figures may be short.
    pub is_read: bool,
    pub recipients: u64,
    pub delivered: u64,
    pub opens: u64,
    pub clicks: u64,
    pub unsubscribes: Option<u64>,
}

struct Listed {
    latest: i64,
}

impl Projections {
    /// The position of each one's last message.
    pub async fn newsletters(
        &self,
        tenant: Tenant,
        brand: Option<BrandId>,
        status: Option<NewsletterStatus>,
        search: &Search,
        paging: Paging,
    ) -> Result<Page<Position>> {
        let (org, mode) = (tenant.org.uuid(), tenant.own_mode());
        let window = Window::of(paging, |id| async move {
            let row =
                sqlx::query!("SELECT position, mode FROM newsletters WHERE org = $1 AND id = $2", org, id);
            let row = row.fetch_optional(&self.pool).await?;
            Ok(row.filter(|row| row.mode == mode).map(|row| row.position))
        });
        let terms = search.short_terms(tenant.org);
        let rows = fetch_window!(
            Listed,
            window.await?,
            &self.pool,
            [
                "SELECT latest FROM newsletters
                 WHERE org = $4 AND mode = $5 AND position > $1 AND position < $2
                   AND ($6::uuid IS NULL OR brand = $6) AND ($7::text IS NULL OR status = $7)
                   AND ($8::text IS NULL OR search LIKE $8)
                   AND ($9::int4[] IS NULL OR short_terms @> $9 AND short_terms && $9)
                 ORDER BY position",
                "LIMIT $3"
            ],
            org,
            mode,
            brand.map(TypedId::uuid),
            status.map(<&str>::from),
            search.pattern(),
            terms.as_deref(),
        )?;
        Ok(paging.page(rows.iter().map(|row| row.latest as Position).collect::<Vec<_>>()))
    }

    /// An issue that is still to be sent from the account.
    pub async fn newsletter_waiting_on(
        &self,
        org: OrgId,
        account: MailAccountId,
    ) -> Result<Option<NewsletterId>> {
        let query = sqlx::query_scalar!(
            "SELECT id FROM newsletters WHERE org = $1 AND waiting_on <> '{}' AND $2 = ANY (waiting_on) LIMIT 1",
            org.uuid(),
            account.uuid(),
        );
        Ok(query.fetch_optional(&self.pool).await.map_err(refusal)?.map(Into::into))
    }

    /// The issues whose first delivery was sent from `since` up to, but not including, `until`. Oldest first.
    pub async fn newsletter_results(
        &self,
        tenant: Tenant,
        brand: BrandId,
        since: Time,
        until: Time,
    ) -> Result<Vec<IssueResults>> {
        let query = sqlx::query!(
            r#"SELECT id, subject, sent_at AS "sent_at!", results, is_read FROM newsletters
               WHERE org = $1 AND mode = $2 AND brand = $3 AND sent_at >= $4 AND sent_at < $5
               ORDER BY sent_at, position"#,
            tenant.org.uuid(),
            tenant.own_mode(),
            brand.uuid(),
            since.millis(),
            until.millis(),
        );
        let rows = query.fetch_all(&self.pool).await.map_err(refusal)?.into_iter().map(|row| {
            let results: Option<Results> = row.results.as_deref().map(from_json).transpose()?;
            let Results { recipients, delivered, opens, clicks, unsubscribes, .. } =
                results.unwrap_or_default();
            Ok(IssueResults {
                id: row.id.into(),
                subject: row.subject,
                sent_at: Time::from_millis(row.sent_at),
                is_read: row.is_read,
                recipients,
                delivered,
                opens,
                clicks,
                unsubscribes,
            })
        });
        rows.collect()
    }
}

//! Each person's inbox.

use std::sync::Arc;

use crier_domain::ids::{OrgId, UserId, Uuid};
use crier_domain::notifications::{
    Inbox, InboxEvent, KEPT_IF_READ, KEPT_IF_UNREAD, News, Notice, NoticeEvent, NoticeId,
};
use crier_domain::paging::{Page, Paging};
use crier_domain::record::Unreadable;
use crier_domain::users::User;
use crier_domain::{Aggregate, Record, Time, TypedId};
use sqlx::PgConnection;

use crate::columns::{self, column, from_json};
use crate::database::refusal;
use crate::paging::{Window, fetch_window};
use crate::{Projection, Projections, Result, WriteError};

#[derive(Default)]
pub struct Rows {
    issued: Vec<Issued>,
    marks: Vec<(Arc<Record>, InboxEvent)>,
    erased: Vec<(Uuid, i64)>,
}

struct Issued {
    reader: UserId,
    id: Uuid,
    position: i64,
    news: News,
}

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        [Notice::KIND, Inbox::KIND, User::KIND].contains(&kind)
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        if record.is::<Notice>() {
            for NoticeEvent::Issued { news, readers } in record.events::<Notice>()? {
                let (id, position) = (record.id, record.position as i64);
                self.issued.extend(readers.into_iter().map(|reader| Issued { reader, id, position, news }));
            }
        } else if record.is::<Inbox>() {
            self.marks.extend(record.events::<Inbox>()?.into_iter().map(|mark| (record.clone(), mark)));
        } else if record.is::<User>() && record.state::<User>()?.profile.is_none() {
            self.erased.push((record.id, record.position as i64));
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        let Self { issued, marks, erased } = self;
        if !issued.is_empty() {
            sqlx::query!(
                "INSERT INTO notifications (reader, id, org, position, expires_at, news, read)
                 SELECT *, false FROM UNNEST($1::uuid[], $2::uuid[], $3::uuid[], $4::int8[], $5::int8[], $6::bytea[])
                 ON CONFLICT DO NOTHING",
                &column(&issued, |row| row.reader.uuid()),
                &column(&issued, |row| row.id),
                &column(&issued, |row| row.news.org.uuid()),
                &column(&issued, |row| row.position),
                &column(&issued, |row| (row.news.at + KEPT_IF_UNREAD).millis()),
                &column(&issued, |row| columns::json(&row.news)),
            )
            .execute(&mut *db)
            .await?;
        }
        for (record, InboxEvent::Read { orgs, notice }) in marks {
            sqlx::query!(
                "UPDATE notifications SET read = true, expires_at = LEAST(expires_at, $1)
                 WHERE reader = $2 AND NOT read AND position < $3 AND org = ANY($4) AND ($5::uuid IS NULL OR id = $5)",
                (record.time + KEPT_IF_READ).millis(),
                record.id,
                record.position as i64,
                &column(&orgs, |org| org.uuid()),
                notice.map(TypedId::uuid),
            )
            .execute(&mut *db)
            .await?;
        }
        for (reader, position) in erased {
            sqlx::query!("DELETE FROM notifications WHERE reader = $1 AND position < $2", reader, position)
                .execute(&mut *db)
                .await?;
        }
        Ok(())
    }
}

pub struct NotificationRow {
    pub id: NoticeId,
    pub news: News,
    pub read: bool,
}

struct Stored {
    id: Uuid,
    news: Vec<u8>,
    read: bool,
}

impl Stored {
    fn row(self) -> Result<NotificationRow> {
        Ok(NotificationRow { id: self.id.into(), news: from_json(&self.news)?, read: self.read })
    }
}

impl Projections {
    pub async fn notifications(
        &self,
        reader: UserId,
        orgs: &[OrgId],
        only_unread: bool,
        paging: Paging,
    ) -> Result<Page<NotificationRow>> {
        let window = Window::of(paging, |id| {
            sqlx::query_scalar!(
                "SELECT position FROM notifications WHERE reader = $1 AND id = $2",
                reader.uuid(),
                id
            )
            .fetch_optional(&self.pool)
        });
        let rows = fetch_window!(
            Stored,
            window.await?,
            &self.pool,
            [
                "SELECT id, news, read FROM notifications
                 WHERE reader = $4 AND org = ANY($5) AND expires_at > $6 AND NOT ($7 AND read)
                   AND position > $1 AND position < $2
                 ORDER BY position",
                "LIMIT $3"
            ],
            reader.uuid(),
            &column(orgs, |org| org.uuid()),
            Time::now().millis(),
            only_unread,
        )?;
        Ok(paging.page(rows.into_iter().map(Stored::row).collect::<Result<Vec<_>>>()?))
    }

    pub async fn notification(
        &self,
        reader: UserId,
        orgs: &[OrgId],
        id: NoticeId,
    ) -> Result<Option<NotificationRow>> {
        let row = sqlx::query_as!(
            Stored,
            "SELECT id, news, read FROM notifications WHERE reader = $1 AND id = $2 AND org = ANY($3) AND expires_at > $4",
            reader.uuid(),
            id.uuid(),
            &column(orgs, |org| org.uuid()),
            Time::now().millis(),
        );
        row.fetch_optional(&self.pool).await.map_err(refusal)?.map(Stored::row).transpose()
    }

    /// It stops counting at 100.
    pub async fn unread_notifications(&self, reader: UserId, orgs: &[OrgId]) -> Result<usize> {
        let count = sqlx::query_scalar!(
            "SELECT count(*) FROM (
                 SELECT FROM notifications WHERE reader = $1 AND NOT read AND org = ANY($2) AND expires_at > $3 LIMIT 100
             ) unread",
            reader.uuid(),
            &column(orgs, |org| org.uuid()),
            Time::now().millis(),
        );
        Ok(count.fetch_one(&self.pool).await.map_err(refusal)?.unwrap_or(0) as usize)
    }
}

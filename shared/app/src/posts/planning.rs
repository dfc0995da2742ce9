//! A brand's calendar: its posts by day, and the slots that are free.

use crier_domain::ids::{BrandId, PostId};
use crier_domain::keys::Scope;
use crier_domain::slots::{self, CalendarId};
use crier_domain::time::MINUTE;
use crier_domain::{Refusal, Time};
use jiff::Span;
use jiff::civil::Date;

use super::PostView;
use crate::{App, Caller, Result};

pub struct CalendarQuery {
    pub brand: BrandId,
    /// In the brand's zone.
    pub first: Date,
    pub days: u8,
    pub posts_a_day: u8,
    /// Leaves out this post and those before it on its day.
    pub after: Option<PostId>,
}

pub struct Day {
    pub date: Date,
    /// Each post with its time, in order. Those that were canceled, rejected or deleted are left out.
    pub posts: Vec<(Time, PostView)>,
    pub has_more: bool,
    pub free_slots: Vec<Time>,
}

impl App {
    pub async fn calendar_days(&self, caller: &Caller, query: CalendarQuery) -> Result<Vec<Day>> {
        self.admit(caller, Scope::PostsRead).await?;
        let brand = caller.find(&self.directory.read().brands, query.brand)?;
        let zone = brand.settings.zone();
        let dates: Vec<Date> =
            query.first.series(Span::new().days(1)).take(usize::from(query.days) + 1).collect();
        let start =
            |date: &Date| zone.to_ambiguous_timestamp(date.at(0, 0, 0, 0)).compatible().map(Time::from);
        let edges = (dates.iter().map(start).collect::<Result<Vec<_>, _>>())
            .map_err(|_| Refusal::invalid("out_of_range", "date", "That date is too far away."))?;

        let limit = usize::from(query.posts_a_day);
        let projections = self.projected(caller).await?;
        let rows =
            projections.posts_between(caller.tenant(), brand.id, &edges, query.after, limit + 1).await?;
        let timed = |row: crier_projections::PostRow| Some((row.post.timing.time()?, PostView::of_row(row)));
        let mut rows = rows.into_iter().filter_map(timed).peekable();

        let (calendars, soon) = (&self.directory.read().calendars, Time::now() + MINUTE);
        let is_free = |at: &Time| calendars.holder(CalendarId::of(brand.id, caller.mode()), *at).is_none();
        let day = |(date, span): (Date, &[Time])| {
            let mut posts: Vec<_> = std::iter::from_fn(|| rows.next_if(|(at, _)| *at < span[1])).collect();
            let has_more = posts.len() > limit;
            posts.truncate(limit);
            let coming =
                slots::between(&brand.settings, span[0].max(soon), span[1]).filter(|at| *at < span[1]);
            Day { date, posts, has_more, free_slots: coming.filter(is_free).collect() }
        };
        Ok(dates.into_iter().zip(edges.windows(2)).map(day).collect())
    }

    /// The slots that `next_slot` would take, in order.
    pub async fn free_slots(&self, caller: &Caller, brand: BrandId, most: usize) -> Result<Vec<Time>> {
        self.admit(caller, Scope::PostsRead).await?;
        let directory = self.directory.read();
        let (brand, calendar) =
            (caller.find(&directory.brands, brand)?, CalendarId::of(brand, caller.mode()));
        let candidates = slots::candidates(&brand.settings, Time::now(), None);
        Ok(candidates.filter(|at| directory.calendars.holder(calendar, *at).is_none()).take(most).collect())
    }
}

//! One brand's posts and free slots, by month, week or day.

use crier_app::posts::{CalendarQuery, Day, PostView};
use crier_domain::ids::BrandId;
use jiff::Span;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::posts::Shown;
use super::prelude::*;
use crate::times::in_zone;

pub fn add(routes: &mut Routes) {
    routes.org().get("/calendar", calendar);
}

/// The stretch of days that a view shows.
#[derive(Debug, PartialEq)]
struct Sheet {
    view: &'static str,
    title: String,
    first: Date,
    days: u8,
    /// The most posts, and the most free slots, that one day shows.
    room: u8,
    previous: Date,
    next: Date,
}

impl Sheet {
    /// Weeks begin on Monday.
    fn around(view: &str, date: Date) -> Self {
        let monday =
            |date: Date| date.saturating_sub(Span::new().days(date.weekday().to_monday_zero_offset()));
        let (view, title, first, days, room, step) = match view {
            "day" => ("day", date.strftime("%A %-d %B %Y").to_string(), date, 1, 50, Span::new().days(1)),
            "week" => {
                let (first, last) = (monday(date), monday(date).saturating_add(Span::new().days(6)));
                let title = format!("{} – {}", first.strftime("%-d %b"), last.strftime("%-d %b %Y"));
                ("week", title, first, 7, 10, Span::new().days(7))
            }
            _ => {
                let before = date.first_of_month().weekday().to_monday_zero_offset();
                let days = (before + date.days_in_month()).unsigned_abs().next_multiple_of(7);
                (
                    "month",
                    date.strftime("%B %Y").to_string(),
                    monday(date.first_of_month()),
                    days,
                    3,
                    Span::new().months(1),
                )
            }
        };
        Self {
            view,
            title,
            first,
            days,
            room,
            previous: date.saturating_sub(step),
            next: date.saturating_add(step),
        }
    }
}

enum Entry<'a> {
    Post(&'a PostView),
    FreeSlot,
}

#[derive(Template)]
#[template(path = "calendar.html")]
struct Calendar<'a> {
    v: &'a Visit,
    brand: BrandId,
    zone: TimeZone,
    date: Date,
    today: Date,
    sheet: Sheet,
    days: Vec<Day>,
}

impl Calendar<'_> {
    fn query(&self, view: &str, date: &Date) -> String {
        format!("brand={}&view={view}&date={date}", self.brand)
    }

    fn link(&self, view: &str, date: &Date) -> String {
        format!("{}?{}", self.v.path, self.query(view, date))
    }

    fn clock(&self, time: &Time) -> String {
        in_zone(*time, &self.zone).strftime("%H:%M").to_string()
    }

    /// A day's posts and free slots, in order of time. Slots fill only the room that posts leave.
    fn entries<'d>(&self, day: &'d Day) -> Vec<(Time, Entry<'d>)> {
        let posts = day.posts.iter().map(|(at, post)| (*at, Entry::Post(post)));
        let slots = day.free_slots.iter().map(|at| (*at, Entry::FreeSlot));
        let mut entries: Vec<_> = posts.chain(slots).take(self.sheet.room.into()).collect();
        entries.sort_by_key(|(at, _)| *at);
        entries
    }

    /// Where the rest of a crowded day is.
    fn rest(&self, day: &Day) -> Option<String> {
        let link = self.link("day", &day.date);
        match self.sheet.view {
            "day" => {
                day.posts.last().filter(|_| day.has_more).map(|(_, last)| format!("{link}&after={}", last.id))
            }
            _ => (day.has_more || day.posts.len() + day.free_slots.len() > self.sheet.room.into())
                .then_some(link),
        }
    }
}

#[derive(Template)]
#[template(path = "posts/no_brand.html")]
pub struct NoBrand<'a> {
    pub v: &'a Visit,
}

async fn calendar(v: Visit) -> Result {
    let Some(brand) = v.chosen_brand(&v.query)? else { return show(NoBrand { v: &v }) };
    let zone = v.zone(Some(brand));
    let today = in_zone(Time::now(), &zone).date();
    let date = v.query.parse("date")?.unwrap_or(today);
    let sheet = Sheet::around(v.query.get("view"), date);
    let after = v.query.parse("after")?;
    let query = CalendarQuery { brand, first: sheet.first, days: sheet.days, posts_a_day: sheet.room, after };
    let days = v.app.calendar_days(&v.caller, query).await?;
    show(Calendar { v: &v, brand, zone, date, today, sheet, days })
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_month_is_shown_in_whole_weeks_from_monday() {
        let shown = |day| Sheet::around("month", day);

        assert_eq!((shown(date(2027, 2, 10)).first, shown(date(2027, 2, 10)).days), (date(2027, 2, 1), 28));
        assert_eq!((shown(date(2027, 5, 31)).first, shown(date(2027, 5, 31)).days), (date(2027, 4, 26), 42));
        assert_eq!(shown(date(2027, 1, 31)).next, date(2027, 2, 28));
    }

    #[test]
    fn the_first_and_last_dates_have_a_sheet() {
        for view in ["month", "week", "day"] {
            assert_eq!(Sheet::around(view, Date::MIN).previous, Date::MIN);
            assert_eq!(Sheet::around(view, Date::MAX).next, Date::MAX);
        }
    }
}

//! What the readers share: reading settings and figures, and telling a whole report from part of one.

use std::collections::HashMap;

use crier_domain::Refusal;
use crier_domain::attempt::{Class, Failure};
use crier_domain::sources::Link;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::Field;
use crate::call::short_name;
use crate::settings::Settings;

/// The most rows in one report.
pub const MAX_ROWS: usize = 250_000;
pub const MAX_PAGES: usize = 500;
pub const PAGE_ROWS: usize = 5000;
pub const MAX_PAGE_BYTES: usize = 16 << 20;

pub fn settings<'a>(given: &'a Value, fields: &[Field]) -> Result<Settings<'a>, Refusal> {
    Settings::new(given, &fields.iter().map(|field| field.name).collect::<Vec<_>>())
}

pub fn unreadable(what: &str) -> Failure {
    Failure::new(Class::Transient, "reply_unreadable", format!("The provider's reply has no usable {what}."))
}

pub fn partial() -> Failure {
    Failure::new(
        Class::Transient,
        "reply_partial",
        "The provider's report broke off, so none of it was used.",
    )
}

pub fn too_many_rows() -> Failure {
    let cause =
        format!("The report has more than {MAX_ROWS} rows or {MAX_PAGES} pages, which are the limits.");
    Failure::new(Class::Rejected, "too_many_rows", cause)
}

/// For a report that does not say how many rows it has, after each page.
pub fn check_rows(so_far: usize) -> Result<(), Failure> {
    if so_far > MAX_ROWS { Err(too_many_rows()) } else { Ok(()) }
}

/// A count, as a number or as a string. Modelled ones can have a fraction.
pub fn figure(value: &Value, what: &str) -> Result<u64, Failure> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    // Up to there, a float holds every whole number.
    let exact = number.filter(|number| (0.0..=9e15).contains(number));
    exact.map(|number| number.round() as u64).ok_or_else(|| unreadable(what))
}

pub fn zone_name(name: &str) -> Result<String, Failure> {
    let zone = TimeZone::get(name).ok();
    zone.and_then(|zone| zone.iana_name().map(String::from)).ok_or_else(|| unreadable("time zone"))
}

/// An ad account, as its network describes it.
pub fn ad_account(id: &str, name: &str, currency: &str, zone: &str) -> Result<Link, Failure> {
    Ok(Link {
        external_id: id.into(),
        name: short_name(if name.trim().is_empty() { id } else { name }),
        timezone: zone_name(zone)?,
        currency: Some(currency.parse().map_err(|_| unreadable("currency"))?),
        settings: [("account_id".into(), id.into())].into(),
        ..Link::default()
    })
}

/// A row's date and four tags, and its goal if the report is of `goals`.
pub fn dimensions<'a>(
    values: &'a [String],
    goals: &[String],
) -> Result<(&'a str, [&'a str; 4], String), Failure> {
    let [day, source, medium, campaign, content, rest @ ..] = values else { return Err(unreadable("tags")) };
    let goal = match rest {
        [] if goals.is_empty() => String::new(),
        [goal] if goals.contains(goal) => goal.clone(),
        _ => return Err(unreadable("goal")),
    };
    Ok((day, [source, medium, campaign, content].map(String::as_str), goal))
}

/// A report that is paged by offset. Today's rows can move between pages, so one may come twice.
#[derive(Default)]
pub struct Table {
    /// Visitors, visits and events, by the values of the dimensions.
    pub rows: HashMap<Vec<String>, [u64; 3]>,
    pub offset: usize,
    pages: usize,
    least_total: Option<usize>,
}

impl Table {
    /// Takes a page, which says how many rows there are in all. Tells whether to ask for another.
    pub fn add(&mut self, page: Vec<(Vec<String>, [u64; 3])>, total: usize) -> Result<bool, Failure> {
        let (is_empty, least_total) = (page.is_empty(), self.least_total.unwrap_or(total).min(total));
        // Rows do not vanish, so a page that says that they have is not believed.
        let has_shrunk = total < self.offset;
        (self.offset, self.pages, self.least_total) =
            (self.offset + page.len(), self.pages + 1, Some(least_total));
        self.rows.extend(page);
        match self.offset < total {
            _ if total > MAX_ROWS || self.pages > MAX_PAGES => Err(too_many_rows()),
            true if !is_empty => Ok(true),
            false if self.rows.len() >= least_total && !has_shrunk => Ok(false),
            _ => Err(partial()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What the last page leads to.
    fn paged(pages: &[(&str, usize)]) -> Result<bool, String> {
        let mut table = Table::default();
        let rows = |names: &str| names.chars().map(|name| (vec![name.to_string()], [1; 3])).collect();
        pages
            .iter()
            .try_fold(true, |_, (names, total)| table.add(rows(names), *total).map_err(|error| error.code))
    }

    #[test]
    fn a_report_is_whole_only_with_as_many_different_rows_as_it_counts() {
        assert_eq!(paged(&[("", 0)]), Ok(false));
        assert_eq!(paged(&[("ab", 3)]), Ok(true));
        assert_eq!(paged(&[("ab", 3), ("c", 3)]), Ok(false));
        assert_eq!(paged(&[("ab", 3), ("bc", 4)]), Ok(false));
        for short in [[("ab", 3), ("", 3)], [("ab", 3), ("b", 3)], [("ab", 3), ("", 0)]] {
            assert_eq!(paged(&short), Err("reply_partial".into()));
        }
        assert_eq!(paged(&[("a", MAX_ROWS + 1)]), Err("too_many_rows".into()));
    }

    #[test]
    fn a_report_with_no_total_is_given_up_past_the_most_rows() {
        assert!(check_rows(MAX_ROWS).is_ok());
        assert_eq!(check_rows(MAX_ROWS + 1).unwrap_err().code, "too_many_rows");
    }

    #[test]
    fn a_figure_that_is_missing_or_absurd_is_never_taken_for_zero() {
        assert_eq!([json!(3), json!("3"), json!(2.6)].map(|value| figure(&value, "").unwrap()), [3; 3]);
        for value in [json!(null), json!(""), json!(-1), json!("NaN"), json!(1e300), json!([1])] {
            assert!(figure(&value, "").is_err(), "{value}");
        }
    }
}

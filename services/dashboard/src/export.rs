//! A list as CSV, streamed a page at a time.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use crier_domain::Refusal;
use crier_domain::ids::Uuid;
use crier_domain::paging::{Cursor, Page, Paging};
use futures::{StreamExt, stream};

use crate::reply::Result;

const MAX_ROWS: usize = 100_000;
const ROWS_AT_A_TIME: usize = 200;
/// Without it, Excel reads the file in a local code page.
const BOM: &[u8] = "\u{feff}".as_bytes();

/// `fetch` gives a page of the list, and `row` an item's id and cells. A refusal of the first page is an
/// error page. A later one breaks the download, so that a short file is never taken for a whole one.
pub async fn csv<T, I, F, const N: usize>(
    name: &str,
    columns: [&str; N],
    fetch: impl Fn(Paging) -> F + Send + 'static,
    row: fn(T) -> (I, [String; N]),
) -> Result
where
    T: Send + 'static,
    I: Into<Uuid> + 'static,
    F: Future<Output = crier_app::Result<Page<T>>> + Send + 'static,
{
    let first = fetch(Paging { limit: ROWS_AT_A_TIME, cursor: None }).await?;
    let head = [BOM, &lines([columns])?].concat();
    let written = first.items.len();
    let (first, next) = write(first, row, 0)?;
    let rest = stream::try_unfold((next, written), move |(cursor, written)| {
        let page = cursor.map(|_| fetch(Paging { limit: ROWS_AT_A_TIME.min(MAX_ROWS - written), cursor }));
        async move {
            let Some(page) = page else { return Ok::<_, Refusal>(None) };
            let page: Page<T> = page.await?;
            // A page of large items is shorter than was asked for.
            let count = page.items.len();
            let (chunk, next) = write(page, row, written)?;
            Ok(Some((chunk, (next, written + count))))
        }
    });
    Ok((headers(name), Body::from_stream(stream::iter([Ok(head), Ok(first)]).chain(rest))).into_response())
}

/// For rows that are all at hand.
pub fn whole<const N: usize>(
    name: &str,
    columns: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result {
    Ok((headers(name), [BOM, &lines([columns])?, &lines(rows)?].concat()).into_response())
}

fn headers(name: &str) -> [(header::HeaderName, String); 2] {
    [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ]
}

/// A page's lines, and the cursor of the next if there is to be one.
fn write<T, I: Into<Uuid>, const N: usize>(
    page: Page<T>,
    row: fn(T) -> (I, [String; N]),
    written: usize,
) -> crier_app::Result<(Vec<u8>, Option<Cursor>)> {
    let (mut ids, mut rows): (Vec<I>, Vec<[String; N]>) = page.items.into_iter().map(row).unzip();
    let mut next = ids.pop().filter(|_| page.has_more).map(|id| Cursor::After(id.into()));
    if next.is_some() && written + rows.len() >= MAX_ROWS {
        let note = format!("The export stops at {MAX_ROWS} rows. Narrow the filters for the rest.");
        rows.push(std::array::from_fn(|column| if column == 0 { note.clone() } else { String::new() }));
        next = None;
    }
    Ok((lines(rows)?, next))
}

fn lines<const N: usize>(rows: impl IntoIterator<Item = [impl AsRef<str>; N]>) -> crier_app::Result<Vec<u8>> {
    // With every cell quoted, a spreadsheet that splits at semicolons cannot start a cell inside one.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        let cells = row.each_ref().map(|cell| inert(cell.as_ref()));
        writer.write_record(cells.iter().map(|cell| cell.as_bytes())).map_err(Refusal::internal)?;
    }
    writer.into_inner().map_err(Refusal::internal)
}

/// Puts an apostrophe before what a spreadsheet would take for a formula.
fn inert(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_becomes_a_formula() {
        let written = lines([["=1+1", " @SUM(A1)", "a;=2", "say \"-hi\""]]).unwrap();

        assert_eq!(
            str::from_utf8(&written).unwrap(),
            "\"'=1+1\",\"' @SUM(A1)\",\"a;=2\",\"say \"\"-hi\"\"\"\n"
        );
    }

    #[test]
    fn an_export_that_reaches_the_limit_ends_by_saying_so() {
        let page = || Page { items: vec![1, 2], has_more: true };
        let row = |number: u128| (Uuid::from_u128(number), [number.to_string()]);

        let (_, next) = write(page(), row, 0).unwrap();
        let (last, end) = write(page(), row, MAX_ROWS - 2).unwrap();

        assert_eq!((next, end), (Some(Cursor::After(Uuid::from_u128(2))), None));
        assert!(str::from_utf8(&last).unwrap().contains("stops at 100000 rows"));
    }

    #[tokio::test]
    async fn short_pages_do_not_bring_the_limit_nearer() {
        let fetch = |paging: Paging| async move {
            let number = paging.cursor.map_or(0, |cursor| cursor.id().as_u128()) + 1;
            Ok::<_, Refusal>(Page { items: vec![number], has_more: number < 600 })
        };
        let row = |number: u128| (Uuid::from_u128(number), [number.to_string()]);

        let Ok(reply) = csv("numbers", ["number"], fetch, row).await else { panic!("it was refused") };

        let file = axum::body::to_bytes(reply.into_body(), usize::MAX).await.unwrap();
        assert!(file.ends_with(b"\"600\"\n"));
    }
}

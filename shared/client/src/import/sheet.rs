//! The cells of a CSV file, by column. The header says which separator the file has.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord};

use crate::output::{excerpt, one_line};
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows may stand above the header, besides empty ones.
const MAX_TITLE_ROWS: usize = 20;
const MAX_ROWS: usize = 100_000;
/// No request could hold a longer one, and the parser takes many bytes for each of its cells.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Id,
    Brand,
    Text,
    Template,
    /// It may hold the time of day too.
    Date,
    Time,
    Zone,
    Channels,
    Media,
    Alt,
    Data,
    Variable(String),
    Label(String),
}

fn plain(head: &str) -> String {
    head.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

impl Column {
    fn named(head: &str) -> Option<Self> {
        match head.split_once('.').map(|(family, name)| (plain(family), name.trim())) {
            Some((family, name)) if family == "data" => return Some(Self::Variable(name.into())),
            Some((family, name)) if family == "metadata" => return Some(Self::Label(name.to_lowercase())),
            _ => {}
        }
        Some(match plain(head).as_str() {
            "id" => Self::Id,
            "brand" => Self::Brand,
            "text" | "body" | "message" | "content" | "caption" => Self::Text,
            "template" => Self::Template,
            "publishat" | "scheduledat" | "when" | "date" | "datetime" => Self::Date,
            "time" => Self::Time,
            "timezone" => Self::Zone,
            "channels" | "channel" | "platforms" | "platform" => Self::Channels,
            "media" | "image" | "imageurl" | "mediaurl" => Self::Media,
            "alt" | "alttext" => Self::Alt,
            "data" => Self::Data,
            _ => return None,
        })
    }

    fn is_content(&self) -> bool {
        matches!(self, Self::Text | Self::Template)
    }

    fn is_timing(&self) -> bool {
        matches!(self, Self::Date | Self::Time)
    }
}

#[derive(Debug)]
pub struct Sheet {
    pub lines: Vec<Line>,
    pub unknown_columns: Vec<String>,
    pub has_channels: bool,
}

#[derive(Debug)]
pub struct Line {
    /// As a spreadsheet numbers it.
    pub number: usize,
    /// Those that are filled, or why they cannot be told apart.
    pub cells: Result<BTreeMap<Column, String>, String>,
}

struct Record {
    number: usize,
    cells: StringRecord,
    has_open_quote: bool,
}

/// The rows that are not empty.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut number = 0;
    let all = std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        reader.read_record(&mut cells).ok()?.then_some(())?;
        let raw = text.get(start..reader.position().byte() as usize)?;
        // The parser passes over empty lines, which a spreadsheet counts.
        number += 1 + raw.bytes().take_while(|byte| *byte == b'\n').count();
        // It also lets a stray quote take in the rows below, which would be posted as this row's text.
        let spans_lines = |cell: &&str| cell.contains('\n');
        let is_closed = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let has_open_quote = !cells.iter().filter(spans_lines).all(is_closed);
        cells.trim();
        Some(Record { number, cells, has_open_quote })
    });
    all.filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

fn is_header(record: &Record) -> bool {
    let columns: Vec<_> = record.cells.iter().filter_map(Column::named).collect();
    columns.iter().any(Column::is_content) && columns.iter().any(Column::is_timing)
}

enum Head {
    Known(Column),
    Ignored,
    Empty,
}

/// With the names of those that are neither known nor ignored.
fn heads(header: &Record, ignored: &[String]) -> Result<(Vec<Head>, Vec<String>)> {
    let (mut heads, mut unknown) = (Vec::new(), Vec::new());
    for name in &header.cells {
        heads.push(match Column::named(name) {
            _ if name.is_empty() => Head::Empty,
            _ if ignored.iter().any(|ignored| plain(ignored) == plain(name)) => Head::Ignored,
            Some(column)
                if heads.iter().any(|head| matches!(head, Head::Known(other) if *other == column)) =>
            {
                let cause =
                    format!("Row {}: the column `{name}` repeats an earlier one. Remove one.", header.number);
                return Err(Error::refused(cause));
            }
            Some(column) => Head::Known(column),
            None => {
                unknown.push(name.to_owned());
                Head::Ignored
            }
        });
    }
    Ok((heads, unknown))
}

fn line(record: &Record, heads: &[Head]) -> Result<BTreeMap<Column, String>, String> {
    if record.has_open_quote {
        return Err("A quotation mark is not closed, so a cell runs on into the rows below.".into());
    }
    let mut cells = BTreeMap::new();
    for (place, cell) in record.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match heads.get(place) {
            Some(Head::Known(column)) => drop(cells.insert(column.clone(), cell.to_owned())),
            Some(Head::Ignored) => {}
            Some(Head::Empty) | None => {
                let cell = excerpt(&one_line(cell), 30);
                return Err(format!(
                    "`{cell}` is under no heading. Put text that holds the separator in quotes."
                ));
            }
        }
    }
    Ok(cells)
}

/// `text` has `\n` for its line ends.
pub fn read(text: &str, ignored: &[String]) -> Result<Sheet> {
    if let Some(place) = text.lines().position(|line| line.len() > MAX_LINE_BYTES) {
        return Err(Error::refused(format!("Line {} of the file is over 1 MiB.", place + 1)));
    }
    let found = SEPARATORS.into_iter().find_map(|separator| {
        let mut rows = records(text, separator);
        let header = rows.by_ref().take(MAX_TITLE_ROWS + 1).find(is_header)?;
        Some((header, rows))
    });
    let (header, rows) = found.ok_or_else(|| {
        Error::refused(
            "No header row was found. One row must name the columns, with at least `text` and `publish_at`.",
        )
    })?;
    let (heads, unknown_columns) = heads(&header, ignored)?;
    let has_channels = heads.iter().any(|head| matches!(head, Head::Known(Column::Channels)));
    let lines: Vec<_> = rows
        .map(|record| Line { number: record.number, cells: line(&record, &heads) })
        .filter(|line| !line.cells.as_ref().is_ok_and(BTreeMap::is_empty))
        .take(MAX_ROWS + 1)
        .collect();
    match lines.len() {
        0 => Err(Error::refused(format!("There are no rows under the header in row {}.", header.number))),
        1..=MAX_ROWS => Ok(Sheet { lines, unknown_columns, has_channels }),
        _ => Err(Error::refused(format!("There are over {MAX_ROWS} rows. Split the file."))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(file: &str) -> Vec<(usize, Result<String, String>)> {
        let text = |line: Line| (line.number, line.cells.map(|cells| cells[&Column::Text].clone()));
        read(file, &[]).unwrap().lines.into_iter().map(text).collect()
    }

    #[test]
    fn rows_are_numbered_as_a_spreadsheet_numbers_them() {
        let file = "sep=;\nSpring, 2027;;\n\n Text ;Publish At;\n\"a\nb\";now;\n;;\n\n\nc, d;now;\n";

        assert_eq!(texts(file), [(5, Ok("a\nb".into())), (9, Ok("c, d".into()))]);
    }

    #[test]
    fn a_stray_quote_or_separator_spoils_its_row_and_is_not_posted() {
        let is_bad = |file| matches!(&texts(file)[0], (2, Err(_)));

        assert!(is_bad("when,text\nnow,Hello, world\n"));
        assert!(is_bad("when,text\nnow,\"Hello\nnow,Bye\n"));
        assert!(is_bad("when,text\nnow,\"Hello\nnow,\"Bye\"\n"));
        assert_eq!(texts("when,text\nnow,A 12\" record\n"), [(2, Ok("A 12\" record".into()))]);
    }

    #[test]
    fn a_column_that_is_unknown_or_repeated_is_named() {
        let cause = |file| read(file, &[]).unwrap_err().message;

        assert_eq!(read("text,when,Chanels\na,now,x", &[]).unwrap().unknown_columns, ["Chanels"]);
        assert!(cause("text,when,Message\na,now,x").contains("`Message` repeats"));
        assert!(cause("a,now\n").contains("No header"));
        assert_eq!(read("text,when,Notes\na,now,x\n,,y", &["notes".into()]).unwrap().lines.len(), 1);
    }

    #[test]
    fn a_file_past_a_limit_is_refused_and_never_cut_short() {
        let file = |rows| format!("text,when,notes\n,,March\n{}", "a,now,\n".repeat(rows));
        let cause = |file: String| read(&file, &[]).unwrap_err().message;

        assert_eq!(read(&file(MAX_ROWS), &[]).unwrap().lines.len(), MAX_ROWS);
        assert!(cause(file(MAX_ROWS + 1)).contains("over 100000 rows"));
        assert!(cause(",".repeat(MAX_LINE_BYTES + 1)).contains("over 1 MiB"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_comes_back_whatever_the_separator(
            text in "[a-zé][a-zé,;|\t\n\" ]{0,30}[a-z\"]",
            separator in prop::sample::select(SEPARATORS.to_vec()),
        ) {
            let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            writer.write_record(["text", "when"]).unwrap();
            writer.write_record([text.as_str(), "now"]).unwrap();

            let file = String::from_utf8(writer.into_inner().unwrap()).unwrap();

            prop_assert_eq!(texts(&file), [(2, Ok(text))]);
        }
    }
}

//! What the management commands print: lines for people, or what the REST routes answer.

use anyhow::Result;
use serde::Serialize;

use crate::cli::print;

#[derive(clap::Args, Clone, Copy)]
pub struct Output {
    /// Print JSON, as the REST routes do
    #[arg(long, global = true)]
    json: bool,
}

impl Output {
    pub fn one<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        Ok(print(if self.json { serde_json::to_string_pretty(value)? } else { text(value) })?)
    }

    pub fn done(self, text: String) -> Result<()> {
        self.one(&serde_json::Map::new(), |_| text)
    }

    pub fn table<T: Serialize, const N: usize>(
        self,
        values: &[T],
        heads: [&str; N],
        cells: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        self.one(&values, |values| {
            let rows: Vec<_> =
                [heads.map(String::from)].into_iter().chain(values.iter().map(cells)).collect();
            let widths: [usize; N] =
                std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
            let line = |row: &[String; N]| {
                let padded: String =
                    row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
                padded.trim_end().replace(char::is_control, " ")
            };
            rows.iter().map(line).collect::<Vec<_>>().join("\n")
        })
    }
}

pub fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

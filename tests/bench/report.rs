//! Figures, and the table of their medians.

use std::fmt;

use crate::rows::Row;

const RATE: &str = "a second";

#[derive(Clone, Copy)]
pub struct Figure {
    unit: &'static str,
    value: f64,
}

impl Figure {
    pub fn new(unit: &'static str, value: f64) -> Self {
        Self { unit, value }
    }

    /// Work done each second, which the table also gives as a multiple of Svix's.
    pub fn rate(value: f64) -> Self {
        Self::new(RATE, value)
    }
}

fn rounded(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", rounded(self.value), self.unit)
    }
}

/// The median and the 99th percentile of at least one value.
pub fn percentiles(mut values: Vec<f64>) -> [f64; 2] {
    values.sort_by(f64::total_cmp);
    let count = values.len();
    [(values[(count - 1) / 2] + values[count / 2]) / 2.0, values[count * 99 / 100]]
}

/// One figure of one row, from every run.
struct Line {
    row: &'static Row,
    unit: &'static str,
    values: Vec<f64>,
}

impl Line {
    fn median(&self) -> f64 {
        percentiles(self.values.clone())[0]
    }
}

#[derive(Default)]
pub struct Report(Vec<Line>);

impl Report {
    pub fn add(&mut self, row: &'static Row, figures: Vec<Figure>) {
        for Figure { unit, value } in figures {
            match self.0.iter_mut().find(|line| line.row.name == row.name && line.unit == unit) {
                Some(line) => line.values.push(value),
                None => self.0.push(Line { row, unit, values: vec![value] }),
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for lines in self.0.chunk_by(|a, b| a.row.name == b.row.name) {
            let row = lines[0].row;
            writeln!(f, "{}: {}", row.name, row.work)?;
            for line in lines {
                let edge = |pick: fn(f64, f64) -> f64| line.values.iter().copied().reduce(pick).map(rounded);
                let range = [edge(f64::min), edge(f64::max)].map(Option::unwrap_or_default).join(" to ");
                write!(f, "  {:>8} {:<36} ({range})", rounded(line.median()), line.unit)?;
                let svix = self.0.iter().find(|other| other.row.name == "svix" && other.unit == line.unit);
                if let Some(svix) = svix.filter(|_| row.rivals_svix) {
                    write!(f, "  {:.2} times Svix's", line.median() / svix.median())?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

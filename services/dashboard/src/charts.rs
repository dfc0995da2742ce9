//! Charts, drawn as SVG by `templates/charts.html`.

use crate::words::{label, thousands, tone};

pub const WIDTH: f64 = 720.0;
pub const HEIGHT: f64 = 160.0;

/// One row of a ranking.
pub struct Bar {
    pub name: String,
    pub address: Option<String>,
    pub value: u64,
    /// Of the largest, from 0 to 100.
    pub percent: f64,
}

/// The largest first.
pub fn ranking(rows: impl IntoIterator<Item = (String, Option<String>, u64)>) -> Vec<Bar> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, _, value)| std::cmp::Reverse(*value));
    let most = rows.first().map_or(1, |(_, _, value)| *value).max(1) as f64;
    let bar =
        |(name, address, value)| Bar { name, address, value, percent: (value as f64 * 100.0 / most).round() };
    rows.into_iter().map(bar).collect()
}

/// One status's share of one column.
pub struct Block {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub tone: &'static str,
    pub title: String,
}

/// Counts by status, stacked in a column for each period.
pub struct Columns {
    pub blocks: Vec<Block>,
    pub most: u64,
    pub first: String,
    pub last: String,
}

impl Columns {
    pub fn new(periods: &[(String, Vec<(String, u64)>)]) -> Self {
        let total = |counts: &[(String, u64)]| counts.iter().map(|(_, count)| count).sum::<u64>();
        let most = periods.iter().map(|(_, counts)| total(counts)).max().unwrap_or(0).max(1);
        let (step, mut blocks) = (WIDTH / periods.len().max(1) as f64, Vec::new());
        for (place, (period, counts)) in periods.iter().enumerate() {
            let mut y = HEIGHT;
            for (status, count) in counts {
                let height = HEIGHT * *count as f64 / most as f64;
                y -= height;
                let title = format!("{period}: {} {}", thousands(count), label(status).to_lowercase());
                blocks.push(Block {
                    x: step * (place as f64 + 0.1),
                    y,
                    width: step * 0.8,
                    height,
                    tone: tone(status),
                    title,
                });
            }
        }
        let name = |period: Option<&(String, _)>| period.map(|(name, _)| name.clone()).unwrap_or_default();
        Self { blocks, most, first: name(periods.first()), last: name(periods.last()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tallest_column_fills_the_chart_and_its_blocks_stack() {
        let counts =
            |published, failed| vec![("published".to_owned(), published), ("failed".to_owned(), failed)];

        let chart = Columns::new(&[("Mon".into(), counts(1, 0)), ("Tue".into(), counts(3, 1))]);

        let spans: Vec<_> = chart.blocks.iter().map(|block| (block.y, block.height)).collect();
        assert_eq!(spans, [(120.0, 40.0), (120.0, 0.0), (40.0, 120.0), (0.0, 40.0)]);
    }
}

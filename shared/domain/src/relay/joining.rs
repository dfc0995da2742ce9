//! Which choices of a group's pieces could be a message, likeliest first.

use super::group::{Group, Piece};

/// Enough to try every choice when eight numbers have a rival each.
pub const MAX_CANDIDATES: usize = 320;

/// For each number from 0 to a last one, the pieces that could stand there, oldest first.
type Columns<'a> = Vec<Vec<&'a Piece>>;

/// The lowest number, other than a last one, that has no piece.
fn first_gap(pieces: &[Piece]) -> usize {
    let mut present = [false; 256];
    pieces.iter().filter(|piece| !piece.last).for_each(|piece| present[usize::from(piece.number)] = true);
    present.iter().take_while(|present| **present).count()
}

/// The numbers at which a complete message could end, the latest to arrive first.
fn endings(pieces: &[Piece]) -> impl Iterator<Item = u8> {
    let gap = first_gap(pieces);
    let mut seen = [false; 256];
    let lasts = pieces.iter().rev().filter(|piece| piece.last).map(|piece| piece.number);
    lasts
        .filter(move |end| usize::from(*end) <= gap && !std::mem::replace(&mut seen[usize::from(*end)], true))
}

fn columns(pieces: &[Piece], end: u8) -> Columns<'_> {
    let mut columns = vec![Vec::new(); usize::from(end) + 1];
    for piece in pieces.iter().filter(|piece| piece.number <= end && piece.last == (piece.number == end)) {
        columns[usize::from(piece.number)].push(piece);
    }
    columns
}

/// The `index`th way to take one piece from each column. The first takes the newest of each.
fn choice(columns: &Columns, mut index: usize) -> Option<Vec<u64>> {
    let pick = |column: &Vec<&Piece>| {
        let from_newest = index % column.len();
        index /= column.len();
        column[column.len() - 1 - from_newest].frame
    };
    let frames = columns.iter().map(pick).collect();
    (index == 0).then_some(frames)
}

impl Group {
    pub fn is_complete(&self) -> bool {
        endings(&self.pieces).next().is_some()
    }

    pub(super) fn has_rivals(&self) -> bool {
        let mut seen = [false; 256];
        self.pieces.iter().any(|piece| std::mem::replace(&mut seen[usize::from(piece.number)], true))
    }

    /// Lists of frames to try. The newest pieces are the message if an earlier one left some behind,
    /// and the oldest are if junk came after it. Only then is every mixture tried.
    pub fn candidates(&self) -> Vec<Vec<u64>> {
        let shapes: Vec<Columns> = endings(&self.pieces).map(|end| columns(&self.pieces, end)).collect();
        let oldest = |columns: &Columns| columns.iter().map(|column| column[0].frame).collect();
        let likeliest =
            shapes.iter().flat_map(|columns| choice(columns, 0).into_iter().chain([oldest(columns)]));
        let mixtures = (1..MAX_CANDIDATES)
            .flat_map(|index| shapes.iter().filter_map(move |columns| choice(columns, index)));
        let mut candidates = Vec::new();
        for candidate in likeliest.chain(mixtures) {
            if candidates.len() == MAX_CANDIDATES {
                break;
            }
            if !candidates.contains(&candidate) {
                candidates.push(candidate);
            }
        }
        candidates
    }
}

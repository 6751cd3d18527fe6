//! Which categorical columns determine which others, as a route does its origin.
//!
//! A field is a place in rows of indicators that are all equally long. A level is the sum of the levels nested in it,
//! so their difference is a direction along which no score changes.

use osculate_numerics::matrix::Csr;
use serde::{Deserialize, Serialize};

use super::{Merge, Pass};
use crate::Result;
use crate::design::{Blocks, Layout};

const UNSEEN: u32 = u32::MAX;

#[derive(Serialize, Deserialize)]
pub struct Nesting {
    /// Of the sparse columns.
    pub width: usize,
    pub fields: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Nests {
    fields: usize,
    /// For each column, the first row that had it. Empty once the rows have turned out not to be fields.
    witnesses: Vec<u32>,
    /// Pairs of fields of which the first has so far determined the second.
    pairs: Vec<(usize, usize)>,
}

impl Nests {
    /// Takes in what `row` says about its level of `field`.
    fn witness(&mut self, row: &[u32], field: usize) {
        let Some(first) = self.witnesses.get_mut(row[field] as usize * self.fields..) else { return };
        if first.first() == Some(&UNSEEN) {
            first[..self.fields].copy_from_slice(row);
        } else if first.get(field) != Some(&row[field]) {
            self.witnesses.clear();
        }
    }

    fn agrees(witnesses: &[u32], row: &[u32], (inner, outer): (usize, usize)) -> bool {
        witnesses.get(row[inner] as usize * row.len() + outer) == Some(&row[outer])
    }

    fn add(&mut self, row: &[u32]) {
        if row.len() != self.fields {
            return self.witnesses.clear();
        }
        (0..self.fields).for_each(|field| self.witness(row, field));
        self.pairs.retain(|&pair| Self::agrees(&self.witnesses, row, pair));
    }

    /// Each level that was seen: its field, and the first row that had it.
    fn levels(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let rows = self.witnesses.chunks_exact(self.fields).zip(0..);
        rows.filter_map(|(row, column)| Some((row.iter().position(|&level| level == column)?, row)))
    }

    /// The directions along which no score changes, a row each, over the columns of `layout`.
    pub fn flat_directions(&self, layout: Layout) -> Option<Csr<'static>> {
        let first = layout.features - self.witnesses.len() / self.fields;
        let has = |inner: usize, outer: usize| self.pairs.contains(&(inner, outer));
        // Of two fields that determine each other, the later counts as the inner one.
        let within = |inner: usize, outer: usize| has(inner, outer) && (inner > outer || !has(outer, inner));
        let mut members: Vec<(usize, usize, usize)> = Vec::new();
        let outers: Vec<Vec<usize>> = (0..self.fields)
            .map(|inner| {
                let between = |outer| (0..self.fields).any(|middle| within(inner, middle) && within(middle, outer));
                (0..self.fields).filter(|&outer| within(inner, outer) && !between(outer)).collect()
            })
            .collect();
        for (field, row) in self.levels() {
            let wholes = outers[field].iter().map(|&outer| first + row[outer] as usize);
            let intercept = (outers[field].is_empty() && layout.intercept).then_some(layout.features);
            members.extend(wholes.chain(intercept).map(|whole| (whole, field, first + row[field] as usize)));
        }
        members.sort_unstable();
        let groups: Vec<_> = members.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).collect();
        let directions = Csr::from_rows(groups.len(), layout.columns(), |group, entries| {
            entries.extend(groups[group].iter().map(|member| (member.2, 1.0)));
            let whole = groups[group][0].0;
            entries.insert(entries.partition_point(|entry| entry.0 < whole), (whole, -1.0));
        });
        (!groups.is_empty()).then_some(directions)
    }
}

impl Merge for Nests {
    fn merge(&mut self, other: Self) {
        if other.witnesses.is_empty() {
            self.witnesses.clear();
        }
        self.pairs.retain(|pair| other.pairs.contains(pair));
        other.levels().for_each(|(_, row)| self.add(row));
    }
}

impl Pass for Nesting {
    const NAME: &'static str = "nesting";
    type Total = Nests;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Nests> {
        let fields = self.fields;
        let pairs = (0..fields * fields).map(|pair| (pair / fields, pair % fields)).filter(|pair| pair.0 != pair.1);
        let mut nests = Nests { fields, witnesses: vec![UNSEEN; self.width * fields], pairs: pairs.collect() };
        blocks.for_each(1, |block| {
            match block.features.sparse.as_ref().filter(|matrix| matrix.values.is_none()) {
                Some(matrix) if !nests.witnesses.is_empty() => (0..block.len())
                    .filter(|&row| block.weights[row] > 0.0)
                    .for_each(|row| nests.add(&matrix.columns[matrix.entries(row..row + 1)])),
                _ => nests.witnesses.clear(),
            }
            Ok(())
        })?;
        Ok(nests)
    }

    fn bytes(&self) -> usize {
        4 * self.width * self.fields
    }
}

#[cfg(test)]
mod tests {
    use osculate_numerics::random::mix;
    use osculate_numerics::work::Work;

    use super::*;
    use crate::design::{Features, Rows, Source, View};

    fn directions(rows: &[Vec<u32>], width: usize) -> (Features<'static>, Option<Csr<'static>>) {
        let matrix = Csr::from_rows(rows.len(), width, |row, entries| {
            entries.extend(rows[row].iter().map(|&column| (column as usize, 1.0)));
        });
        let features = Features::new(rows.len(), Default::default(), 0, Some(Csr { values: None, ..matrix }));
        let source = Source::Memory(Rows { features: features.clone(), ..Rows::default() });
        let pass = Nesting { width, fields: rows[0].len() };
        let nests = source.sweep(&Work::new(Some(3), None, None), &View::default(), &pass).unwrap().0;
        (features, nests.flat_directions(Layout { features: width, outputs: 1, intercept: true }))
    }

    #[test]
    fn finds_a_direction_for_each_level_that_others_make_up() {
        // Two columns of 3 and 4 levels, their cross, and a copy of the first.
        let mut rows: Vec<Vec<u32>> = (0..100_000)
            .map(|row| ((mix(1, row) % 3) as u32, (mix(2, row) % 4) as u32))
            .map(|(a, b)| vec![a, 3 + b, 7 + 4 * a + b, 19 + a])
            .collect();
        let count = |rows: &[Vec<u32>]| {
            let (features, found) = directions(rows, 22);
            let found = found?;
            let mut scores = Vec::new();
            for direction in 0..found.rows() {
                let mut step = vec![0.0; 23];
                found.row(direction).for_each(|(column, value)| step[column] = value);
                features.multiply(&step, 1, &mut scores);
                assert!(scores.iter().all(|&score| score == 0.0));
            }
            Some(found.rows())
        };
        assert_eq!(count(&rows), Some(3 + 4 + 3 + 2));
        rows[99_999] = vec![0, 3, 7, 20];
        assert_eq!(count(&rows), Some(3 + 4 + 3));
        rows[99_999] = vec![0, 1, 7, 19];
        assert_eq!(count(&rows), None);
    }
}

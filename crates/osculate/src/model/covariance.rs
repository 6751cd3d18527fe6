//! The covariance of a linear model's coefficients, and the variance that it gives each row's score.

use osculate_engine::design::{Blocks, Features, Rows, Source, View};
use osculate_engine::pass::{Joined, Pass, places};
use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;
use serde::Serialize;

use super::file::{Reader, Writer, damaged};
use crate::Result;

/// For a model of one score.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Covariance {
    /// The features that it covers, in order. The intercept follows them, and the others count as known.
    pub columns: Vec<u32>,
    /// What the first features are measured from, so that no digits cancel. It may be empty.
    pub center: Vec<f64>,
    pub matrix: Lower,
    /// What a penalty has taken off each coefficient, and then off the intercept. Empty if there is none.
    pub shrinkage: Vec<f64>,
}

impl Covariance {
    pub(super) fn write(&self, file: &mut Writer) {
        let Self { columns, center, matrix, shrinkage } = self;
        file.numbers("intervals.columns", columns.iter().copied(), None);
        file.numbers("intervals.center", center.iter().copied(), None);
        file.numbers("intervals.covariance", (0..matrix.size).flat_map(|at| matrix.below(at)).copied(), None);
        file.numbers("intervals.shrinkage", shrinkage.iter().copied(), None);
    }

    /// For a model of so many features.
    pub(super) fn read(file: &Reader<'_>, width: usize) -> Result<Option<Self>> {
        if !file.has("intervals.covariance") {
            return Ok(None);
        }
        let columns = file.numbers::<u32>("intervals.columns")?;
        let center = file.floats("intervals.center")?;
        let entries = file.floats("intervals.covariance")?;
        let shrinkage = if file.has("intervals.shrinkage") { file.floats("intervals.shrinkage")? } else { Vec::new() };
        let size = columns.len() + 1;
        let in_order = columns.is_sorted_by(|a, b| a < b) && columns.iter().all(|&column| (column as usize) < width);
        let fits = center.len() <= width
            && entries.len() == size * (size + 1) / 2
            && [0, width + 1].contains(&shrinkage.len());
        if !(in_order && fits) {
            return Err(damaged("its covariance does not match its columns"));
        }
        let mut matrix = Lower::zeros(size);
        let mut entries = entries.into_iter();
        (0..size).for_each(|at| matrix.below_mut(at).fill_with(|| entries.next().unwrap_or_default()));
        Ok(Some(Self { columns, center, matrix, shrinkage }))
    }

    pub(super) fn variances(&self, work: &Work<'_>, features: Features<'_>) -> Result<Vec<f64>> {
        let pass = ScoreVariances(self, features.width());
        Ok(Source::Memory(Rows { features, ..Rows::default() }).sweep(work, &View::default(), &pass)?.0.0)
    }
}

/// The variance of each row's score.
#[derive(Serialize)]
struct ScoreVariances<'a>(&'a Covariance, usize);

impl Pass for ScoreVariances<'_> {
    const NAME: &'static str = "score variances";
    type Total = Joined;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Joined> {
        let Covariance { columns, center, matrix, .. } = self.0;
        let places = places(columns, self.1);
        let mut all = Vec::new();
        let mut entries = Vec::<(usize, f64)>::new();
        let centred = columns.partition_point(|&column| (column as usize) < center.len());
        let mut leading = Vec::new();
        blocks.for_each(1, |block| {
            for row in 0..block.len() {
                // A matrix may come sparse although it was fitted dense, and then its zeros need centring too.
                leading.clear();
                leading.extend(columns[..centred].iter().map(|&column| -center[column as usize]));
                entries.clear();
                for (feature, value) in block.features.row(row).filter(|entry| places[entry.0] != u32::MAX) {
                    match leading.get_mut(places[feature] as usize) {
                        Some(entry) => *entry += value,
                        None if value != 0.0 => entries.push((places[feature] as usize, value)),
                        None => {}
                    }
                }
                entries.push((columns.len(), 1.0));
                let with_entries = |column: usize, entries: &[(usize, f64)]| -> f64 {
                    entries.iter().map(|&(other, value)| value * matrix.mirrored(other, column)).sum()
                };
                let of_leading = leading.iter().enumerate().map(|(at, &value)| {
                    let later = dot(&leading[at + 1..], &matrix.below(at)[1..]) + with_entries(at, &entries);
                    value * (value * matrix[(at, at)] + 2.0 * later)
                });
                let of_entries = entries.iter().enumerate().map(|(index, &(at, value))| {
                    value * (value * matrix[(at, at)] + 2.0 * with_entries(at, &entries[index + 1..]))
                });
                all.push(of_leading.chain(of_entries).sum::<f64>().max(0.0));
            }
            Ok(())
        })?;
        Ok(Joined(all))
    }

    fn effort(&self) -> f64 {
        10.0
    }
}

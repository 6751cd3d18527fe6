//! A dense matrix rounded to a byte an entry. A product with it reads an eighth of the memory, and is near enough to
//! tell which features are far from entering a model.

use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::simd::{Real, vectorised};
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Features;
use crate::penalty::Penalty;

/// Columns that are kept together, so that their sums stay in registers.
const PANEL: usize = 64;
/// The standard error of a slope may be this share of its L1 weight, which is a sixth of a working set's margin.
const LARGEST_ERROR: f64 = 0.016;

pub struct Sketch {
    rows: usize,
    /// A panel after another, and within it a row after another.
    codes: Vec<u8>,
    /// For each column: the value of the code 0, and the step to the next.
    grids: Vec<(f64, f64)>,
}

impl Sketch {
    pub fn new(work: &Work<'_>, features: &Features<'_>) -> Result<Self> {
        let (rows, width) = (features.rows, features.dense_width);
        let panels = width.div_ceil(PANEL);
        let mut codes = vec![0; panels * PANEL * rows];
        let share = panels.div_ceil(work.threads);
        let grids = work.each(codes.chunks_mut(share * PANEL * rows), |part, codes| {
            let mut grids = Vec::new();
            for (codes, first) in codes.chunks_mut(PANEL * rows).zip((part.index * share * PANEL..).step_by(PANEL)) {
                grids.extend(match &features.dense {
                    Floats::F64(values) => {
                        vectorised!(_ => round(&values[first..], (width, PANEL.min(width - first)), codes))
                    }
                    Floats::F32(values) => {
                        vectorised!(_ => round(&values[first..], (width, PANEL.min(width - first)), codes))
                    }
                });
            }
            Ok(grids)
        })?;
        Ok(Self { rows, codes, grids: grids.concat() })
    }

    /// Whether its rounding is small beside every L1 weight, for these slopes of the rows.
    pub fn is_close(&self, of_rows: &[f64], penalty: &Penalty) -> bool {
        let spread = (dot(of_rows, of_rows) / 12.0).sqrt();
        self.grids
            .iter()
            .enumerate()
            .all(|(feature, (_, step))| step * spread <= LARGEST_ERROR * penalty.weights_of(feature).1)
    }

    /// The product of each column with a vector.
    pub fn multiply(&self, work: &Work<'_>, vector: &[f64]) -> Result<Vec<f64>> {
        // Scaled, the sums keep their range in single precision.
        let (total, length) = (sum(vector), dot(vector, vector).sqrt().max(f64::MIN_POSITIVE));
        let factors: Vec<f32> = vector.iter().map(|value| (value / length) as f32).collect();
        let share = self.grids.len().div_ceil(PANEL).div_ceil(work.threads);
        let sums = work.each(self.codes.chunks(share * PANEL * self.rows), |_, codes| {
            Ok(codes
                .chunks(PANEL * self.rows)
                .map(|panel| vectorised!(_ => multiply(panel, &factors)))
                .collect::<Vec<_>>())
        })?;
        let product = |(&sum, (least, step)): (&f32, &(f64, f64))| least * total + step * length * f64::from(sum);
        Ok(sums.iter().flatten().flatten().zip(&self.grids).map(product).collect())
    }
}

/// Rounds the first `count` columns of rows that are `width` apart, and returns their grids.
#[inline(always)]
fn round<T: Real>(values: &[T], (width, count): (usize, usize), codes: &mut [u8]) -> Vec<(f64, f64)> {
    let rows = || values.chunks(width).map(|row| &row[..count]);
    let (mut least, mut most) = ([f64::MAX; PANEL], [f64::MIN; PANEL]);
    for row in rows() {
        for ((&value, least), most) in row.iter().zip(&mut least).zip(&mut most) {
            let value: f64 = value.into();
            *least = if value < *least { value } else { *least };
            *most = if value > *most { value } else { *most };
        }
    }
    let steps: [f64; PANEL] = std::array::from_fn(|at| ((most[at] - least[at]) / 254.0).max(f64::MIN_POSITIVE));
    let inverses = steps.map(f64::recip);
    for (row, codes) in rows().zip(codes.chunks_exact_mut(PANEL)) {
        for (((&value, code), least), inverse) in row.iter().zip(codes).zip(&least).zip(&inverses) {
            // Adding 2^52 leaves the nearest whole number in the last bits.
            *code = ((value.into() - least) * inverse + (1u64 << 52) as f64).to_bits() as u8;
        }
    }
    least.into_iter().zip(steps).take(count).collect()
}

#[inline(always)]
fn multiply(panel: &[u8], factors: &[f32]) -> [f32; PANEL] {
    let mut sums = [0.0; PANEL];
    for (codes, factor) in panel.as_chunks::<PANEL>().0.iter().zip(factors) {
        sums.iter_mut().zip(codes).for_each(|(sum, &code)| *sum += f32::from(code) * factor);
    }
    sums
}

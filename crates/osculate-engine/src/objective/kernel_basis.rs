//! With K = L L' on the centres, w = L' beta turns the RKHS penalty into a plain ridge.

use std::sync::OnceLock;

use osculate_numerics::linalg::Lower;
use osculate_numerics::work::Work;

use crate::Result;
use crate::pass::Whitening;

pub struct KernelBasis {
    pub factor: Lower,
    intercept: bool,
    pub single_precision: bool,
    /// L^-1 beside a 1 for the intercept, and the length of each of its rows.
    inverse: OnceLock<(Whitening, Vec<f64>)>,
    /// The Gram matrix of the centres' own whitened features, which are the rows of L, and of the intercept.
    center_gram: OnceLock<Lower<f32>>,
}

impl KernelBasis {
    pub fn new(factor: Lower, intercept: bool, single_precision: bool) -> Self {
        Self { factor, intercept, single_precision, inverse: OnceLock::new(), center_gram: OnceLock::new() }
    }

    /// Turns whitened coefficients into those of the kernel values.
    pub fn to_dual(&self, coefficients: &mut [f64], outputs: usize) {
        let weights = &mut coefficients[..self.factor.size * outputs];
        if outputs == 1 {
            return self.factor.solve_transposed(weights);
        }
        self.factor.solve_side_by_side(weights, true);
    }

    /// Turns sums over kernel values into sums over whitened features.
    pub fn whiten(&self, sums: &mut [f64], outputs: usize) {
        let sums = &mut sums[..self.factor.size * outputs];
        if outputs == 1 {
            return self.factor.solve(sums);
        }
        self.factor.solve_side_by_side(sums, false);
    }

    /// Adds the centres to sampled Gram matrices, as rows with `share` of each output's mean `curvature`.
    ///
    /// A sample misses the few rows near an outlying centre, and steps along that feature would overshoot.
    pub fn add_centers(&self, work: &Work<'_>, matrices: &mut [Lower], share: f64, curvature: &[f64]) -> Result<()> {
        if share == 0.0 {
            return Ok(());
        }
        let gram = match self.center_gram.get() {
            Some(known) => known,
            None => {
                let gram = self.factor.row_products(work, self.intercept)?;
                self.center_gram.get_or_init(|| gram)
            }
        };
        // A polynomial kernel's values may be beyond single precision. The sample then stands alone.
        if gram.diagonal().iter().any(|entry| !entry.is_finite()) {
            return Ok(());
        }
        let count = matrices.len();
        let size = gram.size;
        for (index, matrix) in matrices.iter_mut().enumerate() {
            let spanned = matrix.size / size;
            for place in 0..spanned {
                // A matrix that outputs share is the mean of theirs.
                let means = curvature.iter().skip(index + place).step_by(count * spanned);
                let weight = share * means.sum::<f64>() * (count * spanned) as f64 / curvature.len() as f64;
                for column in 0..size {
                    let entries = matrix.below_mut(column * spanned + place).iter_mut().step_by(spanned);
                    entries.zip(gram.below(column)).for_each(|(entry, &value)| *entry += weight * f64::from(value));
                }
            }
        }
        Ok(())
    }

    pub fn inverse(&self, work: &Work<'_>) -> Result<&(Whitening, Vec<f64>)> {
        if let Some(known) = self.inverse.get() {
            return Ok(known);
        }
        let inverse = self.factor.inverse(work)?;
        let size = self.factor.size;
        let mut padded = Lower::zeros(size + usize::from(self.intercept));
        let mut lengths = inverse.row_squares();
        for column in 0..size {
            padded.below_mut(column)[..size - column].copy_from_slice(inverse.below(column));
        }
        drop(inverse);
        if self.intercept {
            padded[(size, size)] = 1.0;
        }
        lengths.iter_mut().for_each(|length| *length = length.sqrt());
        let whitening =
            if self.single_precision { Whitening::Single(padded.converted()) } else { Whitening::Double(padded) };
        Ok(self.inverse.get_or_init(|| (whitening, lengths)))
    }
}

//! Orthogonal polynomials, as R's `poly` has them: over the training rows, each has length 1 and sums to zero.

use osculate_numerics::simd::vector::{add_scaled, dot, largest_magnitude, scale};
use serde::{Deserialize, Serialize};

/// Values are taken in this many at a time, which bounds the memory of Lanczos's vectors.
const STRETCH: usize = 1024;
/// A polynomial this small beside the values is rounding: the distinct values have run out.
const EXHAUSTED: f64 = 1e-13;

/// The three-term recurrence, as a Jacobi matrix. Those of two batches join, since each has the moments of its rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recurrence {
    pub degree: usize,
    pub rows: f64,
    pub centres: Vec<f64>,
    pub widths: Vec<f64>,
}

impl Recurrence {
    pub fn of(values: &[f64], degree: usize) -> Self {
        let mut recurrence = Self { degree, ..Self::default() };
        for stretch in values.chunks(STRETCH) {
            let values: Vec<f64> = stretch.iter().copied().filter(|value| value.is_finite()).collect();
            recurrence.join(&values, &[], &vec![1.0; values.len()]);
        }
        recurrence
    }

    pub fn absorb(&mut self, other: &Self) {
        self.join(&other.centres, &other.widths, &other.start());
    }

    fn start(&self) -> Vec<f64> {
        (0..self.centres.len()).map(|at| if at == 0 { self.rows.sqrt() } else { 0.0 }).collect()
    }

    /// Lanczos's method, on this matrix and another tridiagonal one side by side.
    fn join(&mut self, centres: &[f64], widths: &[f64], start: &[f64]) {
        let diagonal = [&self.centres, centres].concat();
        let mut next = [&self.start(), start].concat();
        let mut beside = std::mem::take(&mut self.widths);
        beside.resize(self.centres.len(), 0.0);
        beside.extend(widths);
        self.rows = dot(&next, &next);
        self.centres = Vec::new();
        let mut length = self.rows.sqrt();
        let mut basis = Vec::<Vec<f64>>::new();
        while length > 0.0 {
            scale(&mut next, length.recip());
            let mut product: Vec<f64> = next.iter().zip(&diagonal).map(|(entry, centre)| entry * centre).collect();
            for (at, width) in beside.iter().enumerate().take(diagonal.len() - 1) {
                product[at] += width * next[at + 1];
                product[at + 1] += width * next[at];
            }
            self.centres.push(dot(&product, &next));
            basis.push(std::mem::replace(&mut next, product));
            for earlier in basis.iter().chain(&basis) {
                let share = dot(&next, earlier);
                add_scaled(&mut next, -share, earlier);
            }
            length = dot(&next, &next).sqrt();
            if self.widths.len() == self.degree || !(length > EXHAUSTED * largest_magnitude(&diagonal)) {
                break;
            }
            self.widths.push(length);
        }
    }

    /// Whether the rows have more distinct values than the degree.
    pub fn is_whole(&self) -> bool {
        self.widths.len() == self.degree && self.centres.len() > self.degree && self.rows > 0.0
    }

    /// The polynomials of degree 1 and up.
    pub fn columns(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![vec![0.0; values.len()], vec![self.rows.sqrt().recip(); values.len()]];
        for (degree, width) in self.widths.iter().enumerate() {
            let centre = self.centres[degree];
            let earlier = if degree > 0 { self.widths[degree - 1] } else { 0.0 };
            let cells = values.iter().zip(&columns[degree + 1]).zip(&columns[degree]);
            columns.push(
                cells.map(|((value, last), before)| ((value - centre) * last - earlier * before) / width).collect(),
            );
        }
        columns.split_off(2)
    }
}

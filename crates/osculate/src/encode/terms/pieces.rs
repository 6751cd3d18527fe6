//! The B-splines of R's `bs` and `ns`, as a polynomial for each stretch between knots.

use osculate_numerics::simd::vector::{add_scaled, dot, scale};
use serde::{Deserialize, Serialize};

use crate::formula::RegressionSpline;

/// The coefficients of the powers of the distance from where a piece starts, lowest first.
type Polynomial = Vec<f64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pieces {
    /// The distinct knots, rising. There is a piece before the first, and one from each on.
    pub knots: Vec<f64>,
    /// For each piece, a polynomial for each function.
    pub polynomials: Vec<Vec<Polynomial>>,
}

impl Pieces {
    pub fn new(&RegressionSpline { ref knots, degree, is_natural, has_intercept }: &RegressionSpline) -> Self {
        let padded = [&vec![knots[0]; degree], &knots[..], &vec![knots[knots.len() - 1]; degree]].concat();
        let mut knots = knots.clone();
        knots.dedup();
        let last = knots.len() - 1;
        // Beyond the boundary, the nearest piece goes on.
        let piece = |at: usize| {
            let mut functions = b_splines(&padded, degree, knots[at.clamp(1, last) - 1], knots[at.max(1) - 1]);
            functions.split_off(usize::from(!has_intercept))
        };
        let mut polynomials: Vec<Vec<Polynomial>> = (0..=last + 1).map(piece).collect();
        if is_natural {
            make_natural(&mut polynomials);
        }
        Self { knots, polynomials }
    }

    /// The number of functions.
    pub fn len(&self) -> usize {
        self.polynomials.first().map_or(0, Vec::len)
    }

    pub fn degree(&self) -> usize {
        self.polynomials[0][0].len() - 1
    }

    /// Where each piece's distances are measured from.
    pub fn origins(&self) -> Vec<f64> {
        [&self.knots[..1], &self.knots].concat()
    }

    pub fn is_sound(&self) -> bool {
        let size = self.polynomials.first().and_then(|piece| piece.first()).map_or(0, Vec::len);
        let is_even = |piece: &Vec<Polynomial>| piece.len() == self.len() && piece.iter().all(|own| own.len() == size);
        let has_knots =
            self.knots.len() >= 2 && self.knots.is_sorted() && self.polynomials.len() == self.knots.len() + 1;
        has_knots && size > 0 && self.polynomials.iter().all(is_even)
    }

    /// The values of each function.
    pub fn columns(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let origins = self.origins();
        let mut columns = vec![Vec::with_capacity(values.len()); self.len()];
        for &value in values {
            let piece = self.knots.partition_point(|&knot| knot <= value);
            for (column, polynomial) in columns.iter_mut().zip(&self.polynomials[piece]) {
                column.push(polynomial.iter().rfold(0.0, |sum, term| sum * (value - origins[piece]) + term));
            }
        }
        columns
    }
}

/// Every B-spline on the stretch that begins at the knot `start`, about `origin`, by the recursion of Cox and de Boor.
fn b_splines(knots: &[f64], degree: usize, start: f64, origin: f64) -> Vec<Polynomial> {
    let step = |ends: &[f64]| [&[f64::from(ends[0] <= start && start < ends[1])], &vec![0.0; degree][..]].concat();
    let mut functions: Vec<Polynomial> = knots.windows(2).map(step).collect();
    for order in 1..=degree {
        let raised = |(at, pair): (usize, &[Polynomial])| {
            let mut sum = vec![0.0; degree + 1];
            // Each is multiplied by the line that is 0 at one knot and 1 at another.
            for (part, zero, one) in [(&pair[0], at, at + order), (&pair[1], at + order + 1, at + 1)] {
                let slope = if knots[one] == knots[zero] { 0.0 } else { (knots[one] - knots[zero]).recip() };
                add_scaled(&mut sum, slope * (origin - knots[zero]), part);
                add_scaled(&mut sum[1..], slope, part);
            }
            sum
        };
        functions = functions.windows(2).enumerate().map(raised).collect();
    }
    functions
}

/// Keeps the mixtures that do not curve at either boundary, and makes them straight beyond. These are R's own mixtures:
/// what two Householder reflections leave beside the second derivatives.
fn make_natural(pieces: &mut [Vec<Polynomial>]) {
    let ends = [0, pieces.len() - 1];
    for end in ends {
        let mut mirror: Vec<f64> = pieces[end].iter().map(|polynomial| polynomial[2]).collect();
        let length = dot(&mirror, &mirror).sqrt() * if mirror[0] < 0.0 { -1.0 } else { 1.0 };
        scale(&mut mirror, length.recip());
        mirror[0] += 1.0;
        for functions in pieces.iter_mut() {
            let mut along = vec![0.0; functions[0].len()];
            functions.iter().zip(&mirror).for_each(|(function, &share)| add_scaled(&mut along, share, function));
            functions
                .iter_mut()
                .zip(&mirror)
                .for_each(|(function, share)| add_scaled(function, -share / mirror[0], &along));
            functions.remove(0);
        }
    }
    ends.into_iter().for_each(|end| pieces[end].iter_mut().for_each(|polynomial| polynomial[2..].fill(0.0)));
}

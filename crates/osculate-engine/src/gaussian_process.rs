//! The gradient of the marginal likelihood of a block of rows under a Gaussian process.
//!
//! A loss that is not squared gets Laplace's approximation, as in chapters 3 and 5 of Rasmussen and Williams, "Gaussian
//! Processes for Machine Learning".

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::simd::tile::{Profile, apply};
use osculate_numerics::simd::vector::{add_scaled, dot, scale, sum};
use osculate_numerics::simd::{dense, vectorised};
use osculate_numerics::work::Work;

use crate::Result;
use crate::loss::{Derivatives, Family};
use crate::newton::{Trial, backtrack};

/// The mode is found once a Newton step gains less log-likelihood than this, or after so many.
const AT_MODE: f64 = 0.5;
const MOST_STEPS: usize = 10;
/// A step that must be shorter than this gains nothing.
const LEAST_LENGTH: f64 = 1e-3;
/// A row's precision times the amplitude is held in this range, beyond which the factor would lose its digits.
const LEAST_PRECISION: f64 = 1e-9;
const MOST_PRECISION: f64 = 1e7;
/// Points nearer than this coincide, and pull on each other in no direction.
const COINCIDENT: f64 = 1e-5;
/// The change of score over which the slope of the curvature is measured.
const NUDGE: f64 = 1e-4;

/// The kernel is `amplitude` (1 + `linear` r + `quadratic` r^2) e^-r + `level`, and a loss over `dispersion` is a
/// negative log-likelihood.
#[derive(Clone, Copy, Debug, Default)]
pub struct Process {
    pub amplitude: f64,
    pub dispersion: f64,
    pub linear: f64,
    pub quadratic: f64,
    pub level: f64,
}

pub struct Block<'a> {
    pub family: Family,
    /// Row-major, and near the origin.
    pub points: &'a [f64],
    pub means: &'a [f64],
    pub targets: &'a [f64],
    pub weights: &'a [f64],
}

pub struct Gradient {
    pub points: Vec<f64>,
    pub means: Vec<f64>,
    /// By the logarithms of the amplitude and of the dispersion.
    pub process: Process,
}

/// The most probable scores, less their means, are the kernel times `dual`.
struct Mode {
    dual: Vec<f64>,
    scores: Vec<f64>,
    /// The root of each row's precision, and the factor of I + roots K roots.
    roots: Vec<f64>,
    factor: Lower,
}

fn times(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; vector.len()];
    dense::multiply(matrix, vector, &mut product, false);
    product
}

fn each_times(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left * right).collect()
}

/// For each pair of points: their distance r, e^-r, and the kernel.
struct Pairs {
    distances: Vec<f64>,
    decays: Vec<f64>,
    kernel: Vec<f64>,
}

/// Twice a gradient by the kernel's values is `left` `right`' + `right` `left`' - `roots` `inverse` `roots`.
struct ByKernel<'a> {
    left: &'a [f64],
    right: &'a [f64],
    roots: &'a [f64],
    inverse: Vec<f64>,
}

impl Gradient {
    fn if_finite(self) -> Option<Self> {
        let total = sum(&self.points) + sum(&self.means) + self.process.amplitude + self.process.dispersion;
        total.is_finite().then_some(self)
    }
}

impl Block<'_> {
    fn width(&self) -> usize {
        self.points.len() / self.targets.len()
    }

    fn leading(&self, rows: usize) -> Self {
        let [means, targets, weights] = [self.means, self.targets, self.weights].map(|values| &values[..rows]);
        Self { family: self.family, points: &self.points[..rows * self.width()], means, targets, weights }
    }

    /// Of the likelihood of the other rows, once the first so many are known. `None` if rounding or overflow leaves
    /// none to be had.
    pub fn gradient_given(&self, known: usize, process: Process) -> Result<Option<Gradient>> {
        let whole = self.gradient(process)?;
        if known == 0 {
            return Ok(whole);
        }
        let Some((mut whole, known)) = whole.zip(self.leading(known).gradient(process)?) else { return Ok(None) };
        add_scaled(&mut whole.points[..known.points.len()], -1.0, &known.points);
        add_scaled(&mut whole.means[..known.means.len()], -1.0, &known.means);
        whole.process.amplitude -= known.process.amplitude;
        whole.process.dispersion -= known.process.dispersion;
        whole.process.linear -= known.process.linear;
        whole.process.quadratic -= known.process.quadratic;
        Ok(Some(whole))
    }

    /// The same, with the other rows at the scores that the mode of the known ones predicts. Laplace's approximation
    /// overstates the uncertainty about classes that are far apart, and this is how the model will predict in any case.
    pub fn gradient_at_mode(&self, known: usize, process: Process) -> Result<Option<Gradient>> {
        let rows = self.targets.len();
        let pairs = self.pairs(process);
        let mut terms = Derivatives::default();
        if known == 0 {
            return Ok(None);
        }
        let own: Vec<f64> =
            pairs.kernel.chunks_exact(rows).take(known).flat_map(|line| &line[..known]).copied().collect();
        let Some(Mode { mut dual, roots, factor, .. }) = self.leading(known).mode(&Work::serial(), &own, process)?
        else {
            return Ok(None);
        };
        dual.resize(rows, 0.0);
        let mut scores = times(&pairs.kernel, &dual);
        add_scaled(&mut scores, 1.0, self.means);
        self.family.terms(self.targets, &scores, &mut terms);
        let mut adjoints = each_times(&terms.slope, self.weights);
        scale(&mut adjoints, -process.dispersion.recip());
        adjoints[..known].fill(0.0);
        // The known rows' own scores move against any change, as their mode follows it.
        let mut back = each_times(&times(&pairs.kernel, &adjoints), &roots);
        factor.solve_factored(&mut back);
        add_scaled(&mut adjoints[..known], -1.0, &each_times(&back, &roots));
        let roots = &vec![0.0; rows];
        let inverse = pairs.kernel.clone();
        let gradient = self.chain(&pairs, process, ByKernel { left: &adjoints, right: &dual, roots, inverse });
        Ok(Gradient { means: adjoints, ..gradient }.if_finite())
    }

    fn gradient(&self, process: Process) -> Result<Option<Gradient>> {
        let rows = self.targets.len();
        let work = Work::serial();
        let pairs = self.pairs(process);
        let Some(Mode { dual, scores, roots, factor }) = self.mode(&work, &pairs.kernel, process)? else {
            return Ok(None);
        };
        let triangle = factor.inverse(&work)?;
        let mut inverse = factor.values;
        let upper = BlockStructure::TriangularUpper;
        let lower = BlockStructure::TriangularLower;
        let product = MatMut::from_column_major_slice_mut(&mut inverse, rows, rows);
        let whole = BlockStructure::Rectangular;
        let triangle = triangle.view();
        triangular::matmul(product, whole, Accum::Replace, triangle.transpose(), upper, triangle, lower, 1.0, Par::Seq);
        let diagonal: Vec<f64> = inverse.iter().step_by(rows + 1).copied().collect();
        let mut adjoints = self.curvature_shift(&scores, &diagonal);
        let back = each_times(&times(&inverse, &each_times(&times(&pairs.kernel, &adjoints), &roots)), &roots);
        add_scaled(&mut adjoints, -1.0, &back);
        add_scaled(&mut adjoints, 0.5, &dual);
        let mut gradient =
            self.chain(&pairs, process, ByKernel { left: &adjoints, right: &dual, roots: &roots, inverse });
        add_scaled(&mut adjoints, 0.5, &dual);
        let squared_residuals: f64 = dual.iter().zip(&roots).map(|(dual, root)| (dual / root).powi(2)).sum();
        gradient.process.dispersion = 0.5 * (squared_residuals - sum(&diagonal));
        Ok(Gradient { means: adjoints, ..gradient }.if_finite())
    }

    fn pairs(&self, Process { amplitude, linear, quadratic, level, .. }: Process) -> Pairs {
        let (distances, decays) =
            distances(MatRef::from_row_major_slice(self.points, self.targets.len(), self.width()));
        let mut kernel = vec![0.0; distances.len()];
        vectorised!(_ => for ((value, &r), decay) in kernel.iter_mut().zip(&distances).zip(&decays) {
            *value = amplitude * decay * (1.0 + r * (linear + r * quadratic)) + level;
        });
        Pairs { distances, decays, kernel }
    }

    /// From the kernel's values to the points and to the kernel's own parameters.
    fn chain(
        &self,
        pairs: &Pairs,
        process: Process,
        ByKernel { left, right, roots, inverse }: ByKernel<'_>,
    ) -> Gradient {
        let rows = self.targets.len();
        let Process { amplitude, linear, quadratic, .. } = process;
        // Each of `adjoints` becomes twice the gradient by a kernel value, times that value's slope over its distance.
        let mut adjoints = inverse;
        let mut sums = [(); 3].map(|()| vec![0.0; rows]);
        let mut by_points = self.points.to_vec();
        let lines = adjoints
            .chunks_exact_mut(rows)
            .zip(pairs.distances.chunks_exact(rows))
            .zip(pairs.decays.chunks_exact(rows));
        for (row, ((adjoints, distances), decays)) in lines.enumerate() {
            let own_left = left[row];
            let own_right = right[row];
            let own_root = roots[row];
            let [flat, first, second] = sums.each_mut().map(|sums| &mut sums[..rows]);
            let left = &left[..rows];
            let right = &right[..rows];
            let roots = &roots[..rows];
            vectorised!(_ => for at in 0..rows {
                let r = distances[at];
                let twice = own_left * right[at] + own_right * left[at] - own_root * roots[at] * adjoints[at];
                let adjoint = amplitude * decays[at] * twice;
                flat[at] += adjoint;
                first[at] += adjoint * r;
                second[at] += adjoint * r * r;
                let slope = (linear - 1.0) / r.max(COINCIDENT) + 2.0 * quadratic - linear - quadratic * r;
                adjoints[at] = if r > COINCIDENT { adjoint * slope } else { 0.0 };
            });
            scale(&mut by_points[row * self.width()..][..self.width()], sum(adjoints));
        }
        let points = MatRef::from_row_major_slice(self.points, rows, self.width());
        let out = MatMut::from_row_major_slice_mut(&mut by_points, rows, self.width());
        matmul(out, Accum::Add, MatRef::from_column_major_slice(&adjoints, rows, rows), points, -1.0, Par::Seq);
        let [flat, first, second] = sums.map(|sums| 0.5 * sum(&sums));
        let amplitude = flat + linear * first + quadratic * second;
        let process = Process { amplitude, linear: first, quadratic: second, ..Process::default() };
        Gradient { points: by_points, means: Vec::new(), process }
    }

    fn mode(&self, work: &Work<'_>, kernel: &[f64], process: Process) -> Result<Option<Mode>> {
        let rows = self.targets.len();
        let mut terms = Derivatives::default();
        let weights: Vec<f64> = self.weights.iter().map(|weight| weight / process.dispersion).collect();
        let least = LEAST_PRECISION / process.amplitude;
        let most = MOST_PRECISION / (process.amplitude + process.level);
        let mut dual = vec![0.0; rows];
        let mut scores = self.means.to_vec();
        let mut factor = Lower::zeros(rows);
        self.family.terms(self.targets, &scores, &mut terms);
        let mut value = dot(&terms.value, &weights);
        for _ in 0..MOST_STEPS {
            let precisions = each_times(&terms.curvature, &weights);
            let roots: Vec<f64> = precisions.iter().map(|precision| precision.max(least).min(most).sqrt()).collect();
            for (column, line) in kernel.chunks_exact(rows).enumerate() {
                let cells = factor.below_mut(column).iter_mut().zip(&line[column..]).zip(&roots[column..]);
                cells.for_each(|((cell, value), root)| *cell = roots[column] * value * root);
                factor[(column, column)] += 1.0;
            }
            if !value.is_finite() || !cholesky(work, &mut factor, 0.0)? {
                return Ok(None);
            }
            let adjoint = |row: usize| {
                let trimmed = (most / precisions[row]).min(1.0);
                roots[row].powi(2) * (scores[row] - self.means[row]) - trimmed * weights[row] * terms.slope[row]
            };
            let mut target: Vec<f64> = (0..rows).map(adjoint).collect();
            let mut solved = each_times(&times(kernel, &target), &roots);
            factor.solve_factored(&mut solved);
            add_scaled(&mut target, -1.0, &each_times(&solved, &roots));
            let before = value;
            let is_quadratic = self.family.concordance() == Some(0.0);

            let attempt = |length: f64| {
                let reached: Vec<f64> =
                    dual.iter().zip(&target).map(|(from, to)| length * to + (1.0 - length) * from).collect();
                scores = times(kernel, &reached);
                let penalty = 0.5 * dot(&scores, &reached);
                add_scaled(&mut scores, 1.0, self.means);
                self.family.terms(self.targets, &scores, &mut terms);
                value = penalty + dot(&terms.value, &weights);
                Ok(Trial {
                    reached,
                    rise: if is_quadratic { f64::MIN } else { value - before },
                    promised: length * AT_MODE,
                })
            };
            let Some((reached, _)) = backtrack(1.0, AT_MODE * LEAST_LENGTH, attempt)? else { return Ok(None) };
            dual = reached;
            if is_quadratic || before - value < AT_MODE {
                return Ok(Some(Mode { dual, scores, roots, factor }));
            }
        }
        Ok(None)
    }

    /// The gradient of the likelihood by the mode, which acts through the curvature there. `left` is the diagonal of
    /// the inverse of I + roots K roots.
    fn curvature_shift(&self, scores: &[f64], left: &[f64]) -> Vec<f64> {
        let (mut here, mut near) = (Derivatives::default(), Derivatives::default());
        self.family.terms(self.targets, scores, &mut here);
        self.family.terms(self.targets, &scores.iter().map(|score| score + NUDGE).collect::<Vec<_>>(), &mut near);
        let shift = |((here, near), left): ((&f64, &f64), &f64)| match (near / here).ln() / NUDGE {
            growth if growth.is_finite() => -0.5 * (1.0 - left) * growth,
            _ => 0.0,
        };
        here.curvature.iter().zip(&near.curvature).zip(left).map(shift).collect()
    }
}

/// The distance r between each pair of points, and e^-r.
fn distances(points: MatRef<'_, f64>) -> (Vec<f64>, Vec<f64>) {
    let rows = points.nrows();
    let mut squares = vec![0.0; points.nrows().pow(2)];
    let products = MatMut::from_column_major_slice_mut(&mut squares, rows, rows);
    matmul(products, Accum::Replace, points, points.transpose(), -2.0, Par::Seq);
    let lengths: Vec<f64> = squares.iter().step_by(rows + 1).map(|product| -0.5 * product).collect();
    for (line, own) in squares.chunks_exact_mut(rows).zip(&lengths) {
        line.iter_mut().zip(&lengths).for_each(|(square, other)| *square = (*square + (own + other)).max(0.0));
    }
    let mut decays = squares.clone();
    apply(Profile::Matern { linear: 0.0, quadratic: 0.0 }, &mut decays);
    vectorised!(_ => for square in &mut squares {
        *square = square.sqrt();
    });
    (squares, decays)
}

#[cfg(test)]
mod tests {
    use osculate_numerics::testing::noise;

    use super::*;

    const ROWS: usize = 12;

    /// Laplace's approximation by plain gradient descent, with nothing shared with the code under test.
    fn log_likelihood(block: &Block<'_>, process: Process) -> f64 {
        let point = |row: usize| &block.points[2 * row..][..2];
        let covariance = |at: usize| {
            let a = point(at / ROWS);
            let b = point(at % ROWS);
            let r = (a[0] - b[0]).hypot(a[1] - b[1]);
            process.amplitude * (1.0 + process.linear * r + process.quadratic * r * r) * (-r).exp() + process.level
        };
        let kernel: Vec<f64> = (0..ROWS * ROWS).map(covariance).collect();
        let mut dual = vec![0.0; ROWS];
        let mut terms = Derivatives::default();
        let mut moved = Vec::new();
        for _ in 0..3000 {
            moved = kernel.chunks(ROWS).map(|line| dot(line, &dual)).collect();
            let scores: Vec<f64> = moved.iter().zip(block.means).map(|(moved, mean)| moved + mean).collect();
            block.family.terms(block.targets, &scores, &mut terms);
            dual.iter_mut()
                .zip(&terms.slope)
                .for_each(|(dual, slope)| *dual -= 0.02 * (*dual + slope / process.dispersion));
        }
        let root = |row: usize| (terms.curvature[row] / process.dispersion).sqrt();
        let entry = |at: usize| f64::from(at / ROWS == at % ROWS) + root(at / ROWS) * kernel[at] * root(at % ROWS);
        let mut matrix = Lower { size: ROWS, values: (0..ROWS * ROWS).map(entry).collect() };
        assert!(cholesky(&Work::serial(), &mut matrix, 0.0).unwrap());
        let determinant: f64 = matrix.diagonal().iter().map(|pivot| pivot.ln()).sum();
        -0.5 * dot(&dual, &moved) - sum(&terms.value) / process.dispersion - determinant
    }

    #[test]
    fn the_gradient_is_that_of_the_marginal_likelihood() {
        let points = noise(1, 2 * ROWS);
        let means = noise(2, ROWS);
        let weights = [1.0; ROWS];
        let targets: Vec<f64> = noise(3, ROWS).iter().map(|&value| f64::from(value > 0.0)).collect();
        let process = Process { amplitude: 1.5, dispersion: 0.8, linear: 0.7, quadratic: 0.1, level: 0.3 };
        // The mode of a logistic block is found only roughly.
        for (family, tolerance) in [(Family::Squared, 1e-4), (Family::Logistic, 0.03)] {
            let block = Block { family, points: &points, means: &means, targets: &targets, weights: &weights };
            let found = block.gradient(process).unwrap().unwrap();
            let here = log_likelihood(&block, process);
            let check = |found: f64, block: &Block<'_>, process: Process| {
                let expected = (log_likelihood(block, process) - here) / 1e-6;
                assert!((found - expected).abs() < tolerance, "{family:?}: {found} for {expected}");
            };
            check(found.process.amplitude, &block, Process { amplitude: 1.5 * (1.0 + 1e-6), ..process });
            check(found.process.linear, &block, Process { linear: 0.7 + 1e-6, ..process });
            check(found.process.quadratic, &block, Process { quadratic: 0.1 + 1e-6, ..process });
            let nudged = |values: &[f64]| [&[values[0] + 1e-6], &values[1..]].concat();
            check(found.points[0], &Block { points: &nudged(&points), ..block }, process);
            check(found.means[0], &Block { means: &nudged(&means), ..block }, process);
        }
    }
}

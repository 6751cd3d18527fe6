//! Factors a Gram matrix that lacks digits, as accurately as QR of its rows would.
//!
//! A column that earlier ones nearly reproduce is replaced by what they leave of it, and only the entries of those
//! remainders are measured again on the rows. That costs a pass or two, where QR costs a hundred sparse Gram matrices.

use std::collections::BTreeMap;

use super::{Lower, cholesky_skipping};
use crate::Result;
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

/// A squared pivot below this share of its diagonal entry has lost enough digits to be measured again.
const WEAK_PIVOT: f64 = 1e-6;
/// Each round resolves columns a thousand times closer to dependence, so these reach the rounding of the rows.
const MOST_ROUNDS: usize = 8;

/// For some directions V: each one's product with the matrix A, and V'AV, both summed from the rows.
pub struct Products {
    pub images: Vec<Vec<f64>>,
    pub cross: Lower,
}

pub struct Reorthogonalisation<'a> {
    /// A remainder shorter than this share of the terms that make it up is rounding, and its direction is null.
    pub resolution: f64,
    /// The least diagonal that a null direction is given, so that rounding in a gradient cannot drive a step.
    pub null_diagonal: Vec<f64>,
    pub most_columns: usize,
    pub measure: &'a dyn Fn(&[&[f64]]) -> Result<Products>,
}

pub struct Reorthogonalised {
    pub factor: Lower,
    /// The columns that earlier ones reproduce, each with a vanishing combination in which it has coefficient 1.
    pub null: BTreeMap<usize, Vec<f64>>,
    /// The condition of the matrix with the remainders in place, which is what rounding acts on.
    pub condition: f64,
}

impl Reorthogonalisation<'_> {
    /// `None` if too many columns are weak.
    pub fn factor(&self, work: &Work<'_>, mut matrix: Lower) -> Result<Option<Reorthogonalised>> {
        let size = matrix.size;
        let diagonal = matrix.diagonal();
        let energy = |direction: &[f64], diagonal: &[f64]| -> f64 {
            direction.iter().zip(diagonal).map(|(part, entry)| part * part * entry).sum()
        };
        let mut remainders = BTreeMap::<usize, Vec<f64>>::new();
        let mut null = Vec::new();
        let mut unresolved = vec![0.0; size];
        for _ in 0..MOST_ROUNDS {
            let floor = |column: usize| (WEAK_PIVOT * matrix[(column, column)]).max(unresolved[column]);
            let floors = (0..size).map(floor).collect::<Vec<_>>();
            let mut factor = matrix.clone();
            let weak = cholesky_skipping(work, &mut factor, &floors)?;
            if weak.is_empty() {
                drop(matrix);
                let condition = factor.condition(&factor.inverse(work)?);
                restore_columns(work, &mut factor, &remainders)?;
                remainders.retain(|column, _| null.contains(column));
                return Ok(Some(Reorthogonalised { factor, null: remainders, condition }));
            }
            if weak.len().max(remainders.len()) > self.most_columns {
                break;
            }
            for &column in weak.iter().rev() {
                work.check()?;
                remainders.insert(column, remainder(&factor, column, &remainders));
            }
            drop(factor);
            let Products { images, cross } =
                (self.measure)(&remainders.values().map(Vec::as_slice).collect::<Vec<_>>())?;
            for (&column, image) in remainders.keys().zip(&images) {
                image.iter().enumerate().for_each(|(other, &entry)| *matrix.mirrored_mut(other, column) = entry);
            }
            for (place, &column) in remainders.keys().enumerate() {
                remainders
                    .keys()
                    .skip(place)
                    .zip(cross.below(place))
                    .for_each(|(&row, &entry)| matrix[(row, column)] = entry);
            }
            null.clear();
            for (&column, direction) in &remainders {
                unresolved[column] = self.resolution.powi(2) * energy(direction, &diagonal);
                if matrix[(column, column)] <= unresolved[column] {
                    let held = energy(direction, &self.null_diagonal).max(std::mem::take(&mut unresolved[column]));
                    (0..size).for_each(|other| *matrix.mirrored_mut(other, column) = 0.0);
                    matrix[(column, column)] = super::usable(held);
                    null.push(column);
                }
            }
        }
        Ok(None)
    }
}

/// What the columns before it leave of `column`, as a combination of the original columns.
fn remainder(factor: &Lower, column: usize, remainders: &BTreeMap<usize, Vec<f64>>) -> Vec<f64> {
    let mut parts: Vec<f64> = (0..column).map(|earlier| -factor[(column, earlier)]).collect();
    factor.solve_transposed(&mut parts);
    parts.push(1.0);
    parts.resize(factor.size, 0.0);
    for (&other, direction) in remainders.range(..=column) {
        let share = parts[other];
        add_scaled(&mut parts[..other], share, &direction[..other]);
    }
    parts
}

/// Turns the factor of the matrix with remainders in place into that of the original columns.
fn restore_columns(work: &Work<'_>, factor: &mut Lower, remainders: &BTreeMap<usize, Vec<f64>>) -> Result<()> {
    for first in 0..factor.size {
        work.check()?;
        let entries = factor.below_mut(first);
        for (&row, direction) in remainders.range(first + 1..) {
            entries[row - first] -= dot(&direction[first..row], &entries[..row - first]);
        }
    }
    Ok(())
}

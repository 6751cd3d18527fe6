//! Square roots of Gram matrices by QR, which keeps the digits that forming the Gram matrix loses.

use super::Lower;
use crate::Result;
use crate::simd::vector::{add_scaled, dot, scale};
use crate::work::Work;

/// Updates `root` so that root root' gains the outer product of each row of `rows`.
///
/// faer's QR drops columns that it finds dependent, and a weak penalty needs what is left of them.
pub(crate) fn absorb_rows(root: &mut Lower, rows: &[f64]) {
    let size = root.size;
    for batch in rows.chunks(256 * size) {
        let height = batch.len() / size;
        let mut columns: Vec<f64> = (0..batch.len()).map(|at| batch[at % height * size + at / height]).collect();
        for index in 0..size {
            let (column, later) = columns[index * height..].split_at_mut(height);
            let (head, tail) = (root[(index, index)], dot(column, column));
            if tail == 0.0 {
                continue;
            }
            // The Householder reflection that folds the column into the diagonal entry.
            let folded = -(head * head + tail).sqrt().copysign(head);
            let strength = (folded - head) / folded;
            scale(column, (head - folded).recip());
            root[(index, index)] = folded;
            for (top, other) in root.below_mut(index)[1..].iter_mut().zip(later.chunks_exact_mut(height)) {
                let along = strength * (*top + dot(column, other));
                *top -= along;
                add_scaled(other, -along, column);
            }
        }
    }
}

/// The columns that earlier ones in `order` reproduce to within `floor` of their length, given the square root of
/// their Gram matrix. Each comes with a combination of columns that vanishes, in which it has coefficient 1.
pub(crate) fn null_space(work: &Work<'_>, root: &Lower, order: &[usize], floor: f64) -> Result<Vec<(usize, Vec<f64>)>> {
    let size = root.size;
    let (mut basis, mut kept, mut null) = (Vec::<Vec<f64>>::new(), Vec::<(usize, f64)>::new(), Vec::new());
    // Row i gives the i-th column kept, at unit length, in terms of the basis.
    let mut triangle: Vec<Vec<f64>> = Vec::new();
    for &column in order {
        work.check()?;
        let mut rest: Vec<f64> = (0..size).map(|row| if row <= column { root[(column, row)] } else { 0.0 }).collect();
        let length = dot(&rest, &rest).sqrt();
        scale(&mut rest, if length > 0.0 { length.recip() } else { 0.0 });
        let mut parts = vec![0.0; basis.len()];
        // Gram-Schmidt twice is enough for full accuracy.
        for _ in 0..2 {
            for (part, direction) in parts.iter_mut().zip(&basis) {
                let along = dot(direction, &rest);
                add_scaled(&mut rest, -along, direction);
                *part += along;
            }
        }
        let left = dot(&rest, &rest).sqrt();
        let mut mixture = parts.clone();
        for index in (0..mixture.len()).rev() {
            mixture[index] /= triangle[index][index];
            let factor = -mixture[index];
            add_scaled(&mut mixture[..index], factor, &triangle[index]);
        }
        // A column made of large cancelling parts inherits their rounding.
        let noise = floor * dot(&mixture, &mixture).sqrt().max(1.0);
        if left > noise {
            scale(&mut rest, left.recip());
            parts.push(left);
            basis.push(rest);
            triangle.push(parts);
            kept.push((column, length));
            continue;
        }
        let mut combination = vec![0.0; size];
        combination[column] = 1.0;
        for (&(other, other_length), part) in kept.iter().zip(mixture).filter(|(_, part)| part.abs() > noise) {
            combination[other] = -part * length / other_length;
        }
        null.push((column, combination));
    }
    Ok(null)
}

//! Sums and updates of plain vectors.

use super::*;

#[inline(always)]
pub fn dot_with<S: Simd, A: Real, B: Real>(simd: S, left: &[A], right: &[B]) -> f64 {
    let lanes = S::f64s::LEN;
    let mut sums = [S::f64s::splat(simd, 0.0); 4];
    let (left, right) = (left.chunks_exact(4 * lanes), right[..left.len()].chunks_exact(4 * lanes));
    let rest: f64 = left.remainder().iter().zip(right.remainder()).map(|(&a, &b)| a.into() * b.into()).sum();
    for (left, right) in left.zip(right) {
        for (slot, sum) in sums.iter_mut().enumerate() {
            *sum = load(simd, &left[slot * lanes..]).mul_add(load(simd, &right[slot * lanes..]), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() + rest
}

#[inline(always)]
pub fn add_scaled_with<S: Simd, T: Real>(simd: S, target: &mut [f64], factor: f64, values: &[T]) {
    let values = values[..target.len()].chunks_exact(S::f64s::LEN);
    let mut target = target.chunks_exact_mut(S::f64s::LEN);
    let rest = values.remainder();
    for (target, values) in target.by_ref().zip(values) {
        load(simd, values).mul_add(factor, load(simd, target)).store_slice(target);
    }
    for (target, &value) in target.into_remainder().iter_mut().zip(rest) {
        *target += factor * value.into();
    }
}

pub fn dot<A: Real, B: Real>(left: &[A], right: &[B]) -> f64 {
    vectorised!(simd => dot_with(simd, left, right))
}

/// target += factor * values
pub fn add_scaled<T: Real>(target: &mut [f64], factor: f64, values: &[T]) {
    vectorised!(simd => add_scaled_with(simd, target, factor, values));
}

pub fn sum(values: &[f64]) -> f64 {
    let (groups, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for group in groups {
        sums = std::array::from_fn(|lane| sums[lane] + group[lane]);
    }
    sums.iter().chain(rest).sum()
}

pub fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

#[inline]
pub fn largest_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| largest.max(value.abs()))
}

/// Adds to an orthonormal basis what it lacks of a vector.
pub fn orthonormalise(mut vector: Vec<f64>, basis: &mut Vec<Vec<f64>>) {
    for earlier in basis.iter().chain(basis.iter()) {
        let share = dot(&vector, earlier);
        add_scaled(&mut vector, -share, earlier);
    }
    let length = dot(&vector, &vector).sqrt();
    scale(&mut vector, if length > 0.0 { length.recip() } else { 0.0 });
    basis.push(vector);
}

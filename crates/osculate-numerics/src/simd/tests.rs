//! Each fast routine against its naive twin, at every instruction level that this machine has.

use std::cell::Cell;

use super::*;
use crate::testing::{assert_close, noise};

thread_local! {
    pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `test` at each level, on this thread.
pub fn at_every_level(mut test: impl FnMut()) {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline(), Level::fallback()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    for level in levels {
        FORCED.set(Some(level));
        test();
    }
    FORCED.set(None);
}

fn lanewise(values: &[f64], logarithm: bool) -> Vec<f64> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, values: &[f64], logarithm: bool, out: &mut [f64]) {
        for start in (0..values.len()).step_by(S::f64s::LEN) {
            let x = load_padded(simd, &values[start..], 1.0);
            store::<S>(if logarithm { math::ln::<S>(x) } else { math::exp::<S>(x) }, &mut out[start..]);
        }
    }
    let mut out = vec![0.0; values.len()];
    vectorised!(simd => run(simd, values, logarithm, &mut out));
    out
}

#[test]
fn exp_and_ln_are_good_to_a_few_ulps() {
    let exponents: Vec<f64> = noise(1, 5001).iter().map(|x| 699.0 * x.powi(5)).collect();
    let powers: Vec<f64> = exponents.iter().map(|x| x.exp()).collect();
    at_every_level(|| {
        for ((found, logarithm), power) in lanewise(&exponents, false).iter().zip(lanewise(&powers, true)).zip(&powers)
        {
            assert!((found - power).abs() <= 3.0 * f64::EPSILON * power);
            assert!((logarithm - power.ln()).abs() <= 3.0 * f64::EPSILON * power.ln().abs());
        }
        let extremes = lanewise(&[-1e9, 1e9, f64::NAN], false);
        assert!(extremes[0] == 0.0 && extremes[1] == f64::INFINITY && extremes[2].is_nan());
    });
}

#[test]
fn halvings_are_good_to_a_few_ulps() {
    let exponents: Vec<f64> = noise(2, 5001).iter().map(|x| 399.0 * x.powi(6)).chain([0.0]).collect();
    at_every_level(|| {
        let mut found = exponents.clone();
        tile::apply(tile::Profile::Exponential, &mut found);
        assert!(found.iter().zip(&exponents).all(|(found, x)| (found * x.exp2() - 1.0).abs() <= 5.0 * f64::EPSILON));
        assert_eq!(found.last(), Some(&1.0));
    });
}

#[test]
fn tiles_of_indicators_match_plain_products() {
    let (rows, width, count) = (2 * tile::ROWS, 40, 37);
    // One number and two categories, of which the first row lacks one.
    let cell = |row: usize, column: usize| match column {
        0 => row as f64 - 2.5,
        _ => f64::from(column == 1 + row || (column == 20 + row % 7 && row > 0)) * (1.0 + column as f64),
    };
    let centres = noise(3, count * width);
    at_every_level(|| {
        let mut points = tile::Points::default();
        for first in [0, tile::ROWS] {
            let cells = (0..width * tile::ROWS).map(|at| cell(first + at % tile::ROWS, at / tile::ROWS));
            points.push(&[0.0; tile::ROWS].into_iter().chain(cells).collect::<Vec<_>>(), tile::Pairing::Product);
        }
        let (mut found, linear) = (vec![0.0; rows * count], tile::Profile::Power { constant: 0.0, degree: 1 });
        tile::Panels::new(&centres, width, &vec![0.0; count]).tile(tile::Pairing::Product, linear, &points, &mut found);
        for (at, found) in found.iter().enumerate() {
            let term = |column: usize| cell(at / count, column) * centres[at % count * width + column];
            assert!((found - (0..width).map(term).sum::<f64>()).abs() < 1e-12);
        }
    });
}

#[test]
fn triangular_products_match_plain_loops() {
    at_every_level(|| {
        for (count, size) in [(1, 1), (7, 5), (131, 70), (13, 150)] {
            let (rows, triangle) = (noise(8, count * size), noise(9, size * size));
            let mut gram = vec![0.0; size * size];
            let mut products = vec![0.0; rows.len()];
            product::add_outer_products(&rows, size, &mut gram);
            product::add_triangle_products(&triangle, &rows, size, &mut products);
            let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
            let mut rough = vec![0.0; rows.len()];
            product::add_triangle_products(&narrow(&triangle), &narrow(&rows), size, &mut rough);
            for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert_close(&[gram[j * size + i]], &[rows.chunks(size).map(|row| row[i] * row[j]).sum()], 1e-13);
            }
            let entry = |row: &[f64], i: usize| (0..=i).map(|j| triangle[j * size + i] * row[j]).sum();
            let expected: Vec<f64> = rows.chunks(size).flat_map(|row| (0..size).map(|i| entry(row, i))).collect();
            assert_close(&products, &expected, 1e-13);
            assert_close(&rough.into_iter().map(f64::from).collect::<Vec<_>>(), &expected, 1e-5);
        }
    });
}

#[test]
fn products_with_several_outputs_match_plain_loops() {
    fn check<T: Real>((rows, width, outputs): (usize, usize, usize), tolerance: f64) {
        let block: Vec<T> = noise(1, rows * width).into_iter().map(T::of).collect();
        let (weights, factors) = (noise(2, width * outputs), noise(3, rows * outputs));
        let cell = |row: usize, column: usize| -> f64 { block[row * width + column].into() };
        let mut scores = vec![0.0; factors.len()];
        several::Weights::new(&weights, outputs).multiply(&block, &mut scores, true);
        let score =
            |at: usize| (0..width).map(|column| cell(at % rows, column) * weights[column * outputs + at / rows]).sum();
        assert_close(&scores, &Vec::from_iter((0..scores.len()).map(score)), tolerance);

        let mut sums = several::Sums::new(width, outputs);
        (0..3).for_each(|_| sums.add(&block, &factors, true));
        let mut found = vec![0.0; weights.len()];
        sums.finish(&mut found);
        let sum =
            |at: usize| (0..rows).map(|row| 3.0 * cell(row, at / outputs) * factors[at % outputs * rows + row]).sum();
        assert_close(&found, &Vec::from_iter((0..found.len()).map(sum)), tolerance);
    }
    at_every_level(|| {
        for shape in [(1, 1, 1), (5, 3, 2), (101, 54, 7), (7, 1100, 26), (9, 17, 4)] {
            check::<f64>(shape, 1e-12);
            check::<f32>(shape, 1e-4);
        }
    });
}

#[test]
fn column_statistics_match_plain_loops() {
    at_every_level(|| {
        for width in [1, 5, 19] {
            let values = noise(5, 11 * width);
            let weights = noise(6, 11).iter().map(|x| x.max(0.0)).collect::<Vec<_>>();
            let total = vector::sum(&weights);
            let mut found = [(); 4].map(|()| vec![0.0; width]);
            dense::describe(&values, &weights, total, found.each_mut().map(|out| &mut out[..]));
            let mut squared = Vec::new();
            dense::centred(&values, &found[2], true, &mut squared);
            for column in 0..width {
                let cells = || values[column..].iter().step_by(width).zip(&weights).filter(|cell| *cell.1 > 0.0);
                let mean = cells().map(|(value, weight)| value * weight).sum::<f64>() / total;
                let squares = cells().map(|(value, weight)| weight * (value - mean).powi(2)).sum();
                let (low, high) = cells().fold((9.0, -9.0), |(low, high), cell| (cell.0.min(low), cell.0.max(high)));
                assert_close(&found.each_ref().map(|out| out[column]), &[low, high, mean, squares], 1e-14);
                assert_close(&squared[column..=column], &[(values[column] - mean).powi(2)], 1e-14);
            }
        }
    });
}

//! Each fast routine against its naive twin, at every instruction level that this machine has.

use std::cell::Cell;

use super::*;
use crate::data::Csr;
use crate::design::Features;
use crate::design::{Function, KernelMap, Precision};
use crate::random::uniform;
use crate::work::Work;

thread_local! {
    pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `test` at each level, on this thread.
pub(crate) fn at_every_level(mut test: impl FnMut()) {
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

/// Numbers between -1 and 1 that single precision holds exactly.
pub(crate) fn noise(seed: u64, count: usize) -> Vec<f64> {
    (0..count as u64).map(|index| f64::from((2.0 * uniform(seed, index) - 1.0) as f32)).collect()
}

#[track_caller]
pub(crate) fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * (1.0 + expected.abs()), "{index}: {found} against {expected}");
    }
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

/// The same matrix in each way that features can hold it.
fn layouts(values: &[f64], width: usize) -> Vec<Features<'static>> {
    let rows = values.len() / width;
    let split = |dense_width: usize| {
        let sparse = Csr::from_rows(rows, width - dense_width, |row, entries| {
            entries.extend(
                values[row * width..][dense_width..width].iter().copied().enumerate().filter(|entry| entry.1 != 0.0),
            );
        });
        let dense: Vec<f64> = values.chunks(width).flat_map(|row| &row[..dense_width]).copied().collect();
        Features::new(
            rows,
            dense.into(),
            dense_width,
            Some(Csr::new(sparse.starts, sparse.columns, sparse.values, sparse.width).unwrap()),
        )
    };
    let single: Vec<f32> = values.iter().map(|&value| value as f32).collect();
    vec![
        Features::new(rows, values.to_vec().into(), width, None),
        Features::new(rows, single.into(), width, None),
        split(0),
        split(width / 2),
    ]
}

#[test]
fn products_match_plain_loops() {
    at_every_level(|| {
        for (rows, width, outputs, ones) in [
            (1, 1, 1, false),
            (7, 3, 2, true),
            (13, 8, 1, true),
            (22, 21, 1, false),
            (9, 70, 11, false),
            (13, 20, 7, false),
            (5, 6, 2, true),
            (14, 61, 8, false),
            (6, 4200, 131, false),
        ] {
            let values: Vec<f64> =
                noise(2, rows * width).iter().map(|&x| if ones { f64::from(x > 0.0) } else { x.max(0.0) }).collect();
            let (coefficients, factors) = (noise(3, (width + 1) * outputs), noise(4, rows * outputs));
            let (mut scores, mut sums) = (vec![0.0; factors.len()], vec![0.0; coefficients.len()]);
            for (row, output, column) in
                (0..rows).flat_map(|r| (0..outputs).flat_map(move |k| (0..=width).map(move |c| (r, k, c))))
            {
                let value = if column < width { values[row * width + column] } else { 1.0 };
                scores[output * rows + row] += value * coefficients[column * outputs + output];
                sums[column * outputs + output] += value * factors[output * rows + row];
            }
            for features in layouts(&values, width) {
                let (mut found, mut added) = (Vec::new(), vec![0.0; sums.len()]);
                features.multiply(&coefficients, outputs, &mut found);
                features.add_transposed(&factors, outputs, &mut added);
                assert_close(&found, &scores, 1e-14 * (width as f64).sqrt());
                assert_close(&added, &sums, 1e-14);
            }
        }
    });
}

#[test]
fn triangular_products_match_plain_loops() {
    at_every_level(|| {
        for (count, size) in [(1, 1), (7, 5), (131, 70), (13, 150)] {
            let (rows, triangle) = (noise(8, count * size), noise(9, size * size));
            let (mut gram, mut products) = (vec![0.0; size * size], vec![0.0; rows.len()]);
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
fn column_statistics_match_plain_loops() {
    at_every_level(|| {
        for width in [1, 5, 19] {
            let (values, weights) = (noise(5, 11 * width), noise(6, 11).iter().map(|x| x.max(0.0)).collect::<Vec<_>>());
            let (total, mut found) = (vector::sum(&weights), [(); 4].map(|()| vec![0.0; width]));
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

fn naive_kernel(kernel: &str, gamma: f64, left: &[f64], right: &[f64]) -> f64 {
    let sum = |term: fn(f64, f64) -> f64| left.iter().zip(right).map(|(&a, &b)| term(a, b)).sum::<f64>();
    let distance = |twice_nu: f64| gamma * (twice_nu * sum(|a, b| (a - b).powi(2))).sqrt();
    match kernel {
        "rbf" => (-gamma * sum(|a, b| (a - b).powi(2))).exp(),
        "laplacian" => (-gamma * sum(|a, b| (a - b).abs())).exp(),
        "polynomial" => (gamma * sum(|a, b| a * b) + 1.0).powi(3),
        "linear" => sum(|a, b| a * b),
        "matern12" => (-distance(1.0)).exp(),
        "auto" => (1.0 + 0.5 * distance(1.0) + 0.1 * distance(1.0).powi(2)) * (-distance(1.0)).exp(),
        "matern32" => (1.0 + distance(3.0)) * (-distance(3.0)).exp(),
        _ => (1.0 + distance(5.0) + distance(5.0).powi(2) / 3.0) * (-distance(5.0)).exp(),
    }
}

#[test]
fn tiles_match_the_kernels_formulas() {
    at_every_level(|| {
        for (width, floor) in [(1, -1.0), (40, -1.0), (60, 0.8), (300, 0.9)] {
            let values: Vec<f64> = noise(7, 75 * width).into_iter().map(|x| if x > floor { x } else { 0.0 }).collect();
            for &name in crate::Kernel::NAMES {
                let function = Function {
                    kernel: name.parse().unwrap(),
                    gamma: 0.1,
                    degree: 3,
                    coef0: 1.0,
                    smoothness: [0.5, 0.1],
                };
                let rows = || values.chunks(width);
                let expected: Vec<f64> = rows()
                    .take(14)
                    .flat_map(|row| rows().map(move |center| naive_kernel(name, 0.1, row, center)))
                    .collect();
                for (features, (precision, tolerance)) in layouts(&values, width)
                    .iter()
                    .zip([(Precision::Single, 1e-5), (Precision::Double, 1e-12)].repeat(2))
                {
                    let map = KernelMap::new(function, Vec::new(), features.clone(), precision);
                    assert_close(&map.matrix(&Work::serial(), &features.slice(0..14)).unwrap(), &expected, tolerance);
                }
            }
        }
    });
}

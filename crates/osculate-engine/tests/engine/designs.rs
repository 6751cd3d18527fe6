//! The products of each design against their naive twins.

use osculate_engine::design::{Features, Function, KernelMap, Precision};
use osculate_numerics::matrix::Csr;
use osculate_numerics::testing::{assert_close, noise};
use osculate_numerics::work::Work;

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
    for (width, floor) in [(1, -1.0), (40, -1.0), (60, 0.8), (300, 0.9)] {
        let values: Vec<f64> = noise(7, 75 * width).into_iter().map(|x| if x > floor { x } else { 0.0 }).collect();
        for &name in osculate_engine::design::Kernel::NAMES {
            let function =
                Function { kernel: name.parse().unwrap(), gamma: 0.1, degree: 3, coef0: 1.0, smoothness: [0.5, 0.1] };
            let rows = || values.chunks(width);
            let expected: Vec<f64> = rows()
                .take(14)
                .flat_map(|row| rows().map(move |center| naive_kernel(name, 0.1, row, center)))
                .collect();
            for (features, (precision, tolerance)) in
                layouts(&values, width).iter().zip([(Precision::Single, 1e-5), (Precision::Double, 1e-12)].repeat(2))
            {
                let map = KernelMap::new(function, Vec::new(), features.clone(), precision);
                assert_close(&map.matrix(&Work::serial(), &features.slice(0..14)).unwrap(), &expected, tolerance);
            }
        }
    }
}

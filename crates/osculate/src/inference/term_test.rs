//! The test that all the coefficients of a term are zero.

use faer::Mat;
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use crate::distributions::wald_tail;
use crate::{Result, Summary, TermTest};

/// A term has no test if its estimates reproduce each other to within this share, as they do with too few clusters.
const REPRODUCED: f64 = 1e-10;

/// For some rows of a summary, which has its covariance. It is Wald's test, unless the rows' `classical` covariance is
/// given, to any scale. A sandwich of many coefficients is too noisy to invert, so that one is then inverted in its
/// place, and the statistic is adjusted by two of its moments (Rao and Scott, "On Chi-Squared Tests for Multiway
/// Contingency Tables with Cell Proportions Estimated from Survey Data").
pub(crate) fn term_test(
    work: &Work<'_>,
    summary: &Summary,
    name: &str,
    rows: &[usize],
    classical: Option<Mat<f64>>,
) -> Result<Option<TermTest>> {
    let size = summary.names.len();
    let covariance =
        Mat::from_fn(rows.len(), rows.len(), |row, column| summary.covariance[rows[row] * size + rows[column]]);
    let mut factor = Lower::of(classical.as_ref().unwrap_or(&covariance).as_ref());
    if rows.is_empty() || !cholesky(work, &mut factor, REPRODUCED)? {
        return Ok(None);
    }
    let mut scaled: Vec<f64> = rows.iter().map(|&row| summary.estimate[row]).collect();
    factor.solve(&mut scaled);

    let df = rows.len() as f64;
    let (mut mean, mut effective_df) = (df, df);
    if classical.is_some() {
        let mut whitened = Lower::of(covariance.as_ref());
        factor.solve_side_by_side(&mut whitened.values, false);
        whitened = Lower::of(whitened.view().transpose());
        factor.solve_side_by_side(&mut whitened.values, false);
        mean = whitened.diagonal().iter().sum();
        effective_df = mean * mean / dot(&whitened.values, &whitened.values);
    }
    let rest = summary.df_of_tests();
    let statistic_on = |df: f64| dot(&scaled, &scaled) / mean * if rest.is_some() { 1.0 } else { df };
    let p_value = wald_tail(statistic_on(effective_df), effective_df, rest);
    let test = TermTest { name: name.into(), df, statistic: statistic_on(df), p_value };
    Ok((test.statistic.is_finite() && test.p_value.is_finite()).then_some(test))
}

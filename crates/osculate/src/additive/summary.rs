//! The summary of an additive model: its plain coefficients with their errors, and a test of every term.

use osculate_engine::design::{Axis, Grid};
use osculate_numerics::simd::vector::dot;

use super::fit::Fit;
use super::posterior::Test;
use super::smooth_term::Role;
use crate::distributions::wald_tail;
use crate::encode::Encoder;
use crate::inference::Goodness;
use crate::model::{AdditiveTerm, Uncertainty};
use crate::{Result, Summary, TermTest};

/// With more plain coefficients than this, their covariance is left out.
const MOST_COVARIED: usize = 1000;

/// What is known of a finished fit.
pub(super) struct SummaryInputs<'f, 'a, 'w> {
    pub fit: &'f Fit<'a, 'w>,
    pub encoder: &'f Encoder,
    pub grid: &'f Grid,
    pub values: &'f [f64],
    pub terms: &'f [AdditiveTerm],
    pub tests: &'f [Test],
    pub uncertainty: Option<&'f Uncertainty>,
    /// See `Fit::threshold_covariance_root`.
    pub threshold_root: &'f [Vec<f64>],

    pub inflation: f64,
}

/// A row of the table: a node with its sign, and any threshold that is added to it.
struct Line {
    name: String,
    smooth: usize,
    node: usize,
    threshold: Option<usize>,
}

impl SummaryInputs<'_, '_, '_> {
    pub fn summary(&self, goodness: &Goodness<'_>) -> Result<Summary> {
        let fit = self.fit;
        let (mut summary, pearson) = goodness.summary(fit.work)?;
        summary.dispersion = Some(fit.dispersion / self.inflation);
        summary.df_residual = summary.df_residual.max(0.0);
        summary.notes.push("errors and tests take the strengths, and any pairs that were found, as given".into());
        if let Some((finding, _)) = goodness.overdispersion(pearson) {
            summary.notes.push(format!("{finding}, which the errors allow for and the AIC does not"));
        }
        if self.inflation > 1.0 {
            summary.notes.push(format!(
                "their variances are {:.2} times those of independent rows, as the strengths assume",
                self.inflation
            ));
        }
        let tested = self.terms.iter().zip(self.tests);
        summary.tests = tested
            .filter_map(|(term, test)| test.of_free_scores(fit.outputs()).of(&term.name, summary.df_of_tests()))
            .collect();
        self.uncertainty.iter().for_each(|uncertainty| self.tabulate(uncertainty, &mut summary));
        Ok(summary)
    }

    fn lines(&self) -> Vec<Line> {
        let (basis, encoding) = (&self.fit.basis, &self.encoder.encoding);
        let mut lines = Vec::new();
        let names = encoding.feature_names();
        let dense_width = encoding.widths().0;
        for (at, smooth) in self.fit.smooths.iter().enumerate().filter(|(_, smooth)| smooth.role == Role::Plain) {
            for (index, node) in basis.node_span(at).enumerate() {
                let name = match &basis.grid.axes[smooth.basis.inner_axis] {
                    Axis::Slope { feature, .. } => &names[*feature],
                    Axis::Levels { features } => &names[dense_width + features[index] as usize],
                    _ if smooth.components[0][0] == 0.0 || self.fit.family().thresholds().is_some() => continue,
                    _ => &smooth.name,
                };
                lines.push(Line { name: name.clone(), smooth: at, node, threshold: None });
            }
        }
        let pairs = self.encoder.response.classes.windows(2).filter(|_| self.fit.family().thresholds().is_some());
        let threshold = |(index, pair): (usize, &[crate::Label])| Line {
            name: format!("{}|{}", pair[0], pair[1]),
            smooth: 0,
            node: self.grid.lookups[0].start,
            threshold: Some(index),
        };
        lines.into_iter().chain(pairs.enumerate().map(threshold)).collect()
    }

    /// The vector of a line whose dot product with another's is their covariance, but for its node's loose part.
    fn vector(&self, line: &Line, uncertainty: &Uncertainty) -> Vec<f64> {
        let sign = if line.threshold.is_some() { -1.0 } else { 1.0 };
        let mut vector = Vec::new();
        let span = |smooth: usize| self.grid.span(&self.grid.lookups[smooth]);
        for root in &uncertainty.roots {
            let earlier: usize = root
                .lookups
                .iter()
                .take_while(|&&smooth| smooth != line.smooth)
                .map(|&smooth| span(smooth).len())
                .sum();
            let own = root.values.chunks_exact(root.rank).nth(earlier + line.node - span(line.smooth).start);
            vector.extend((0..root.rank).map(|at| own.map_or(0.0, |own| sign * own[at])));
        }
        let of_threshold = |column: &[f64]| line.threshold.map_or(0.0, |index| column[self.values.len() + index]);
        vector.extend(self.threshold_root.iter().map(|column| sign * column[line.node] + of_threshold(column)));
        vector
    }

    fn tabulate(&self, uncertainty: &Uncertainty, summary: &mut Summary) {
        let lines = self.lines();
        let mut vectors = Vec::new();
        let family = self.fit.family();
        let thresholds = family.thresholds().map_or(&[][..], |thresholds| thresholds.as_slice());
        for line in &lines {
            let value = self.values[line.node];
            let vector = self.vector(line, uncertainty);
            let error = (dot(&vector, &vector) + uncertainty.diagonal_sd[line.node].powi(2)).sqrt();
            summary.names.push(line.name.clone());
            summary.estimate.push(line.threshold.map_or(value, |index| thresholds[index] - value));
            summary.std_error.push((error > 0.0 && error.is_finite()).then_some(error));
            vectors.extend((lines.len() <= MOST_COVARIED).then_some(vector));
        }
        let errors = &summary.std_error;
        let entry = |(row, column): (usize, usize)| match (errors[row], errors[column]) {
            (Some(error), _) if row == column => error * error,
            (Some(_), Some(_)) => dot(&vectors[row], &vectors[column]),
            _ => f64::NAN,
        };
        summary.covariance =
            (0..vectors.len().pow(2)).map(|at| entry((at / vectors.len(), at % vectors.len()))).collect();
    }
}

impl Test {
    /// The scores of a softmax sum to zero, so they have one degree of freedom fewer than its classes.
    fn of_free_scores(self, outputs: usize) -> Self {
        let share = (outputs - 1).max(1) as f64 / outputs as f64;
        Self { mean: share * self.mean, spread: share * self.spread, ..self }
    }

    /// As one scaled chi-squared variable of the same mean and variance (Satterthwaite), or an F on `df_residual`.
    fn of(&self, name: &str, df_residual: Option<f64>) -> Option<TermTest> {
        let df = self.mean * self.mean / self.spread;
        let statistic = self.statistic * self.mean / self.spread / if df_residual.is_some() { df } else { 1.0 };
        let p_value = wald_tail(statistic, df, df_residual);
        (df > 0.0 && statistic.is_finite() && p_value.is_finite()).then(|| TermTest {
            name: name.into(),
            df,
            statistic,
            p_value,
        })
    }
}

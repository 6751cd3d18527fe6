//! The rows of a summary: which combinations of the coefficients are shown, and a test for each whole term.

use faer::Mat;
use osculate_engine::design::Layout;
use osculate_engine::objective::RowObjective;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::posterior::Posterior;
use super::term_test;
use crate::encode::{Encoder, Encoding};
use crate::{Result, Summary};

/// A term of the model.
pub(super) struct Group {
    pub name: String,
    /// The name and number of each of its features.
    pub members: Vec<(String, usize)>,
    /// Whether its features are indicators, of which a row has at most one.
    pub is_category: bool,
}

pub(super) fn groups(encoding: &Encoding) -> Vec<Group> {
    let mut names = encoding.names();
    let mut all = Vec::new();
    for term in &encoding.inputs {
        let count = term.basis().labels().count();
        let members: Vec<_> =
            names.by_ref().take(count).filter_map(|name| Some((name.to_string(), name.feature?))).collect();
        all.push(Group { name: term.name(), members, is_category: term.is_indicators() });
    }
    let single = |name: String, feature| Group { members: vec![(name.clone(), feature)], name, is_category: false };
    all.extend(names.filter_map(|name| Some(single(name.to_string(), name.feature?))));
    all
}

/// Columns, each with its factor. The intercept follows the features, and free thresholds follow that.
type Combination = Vec<(usize, f64)>;

/// The coefficients in the user's units, with their covariance.
pub(super) struct Estimates<'a> {
    pub layout: Layout,
    /// The first of an ordinal model, which is held still.
    pub first_threshold: Option<f64>,
    pub posterior: &'a Posterior,
    /// Laid out like the coefficients, with any free thresholds after them.
    pub values: Vec<f64>,
    /// The covariance is `steps` times the transpose of `weighed`. Both have the rows of the posterior.
    pub steps: Mat<f64>,
    pub weighed: Mat<f64>,
    /// Columns whose errors mean nothing.
    pub unknown: Vec<usize>,
    /// Those that have no row, in order.
    pub spare: &'a [usize],
    /// Whether the values are not the model's own.
    pub is_refitted: bool,
    /// See `Errors::adjusts_tests`.
    pub adjusts_tests: bool,
}

/// A row of the table.
struct Line {
    name: String,
    /// The position of its term, if it has one.
    group: Option<usize>,
    /// The column whose coefficient it stands for, if there is one.
    column: Option<usize>,
    combination: Combination,
    constant: f64,
}

impl<'a> Estimates<'a> {
    pub fn without_errors(objective: &RowObjective<'_>, posterior: &'a Posterior, values: Vec<f64>) -> Self {
        let first_threshold = objective.family.thresholds().map(|thresholds| thresholds.as_slice()[0]);
        Self {
            layout: objective.layout,
            first_threshold,
            posterior,
            values,
            steps: Mat::new(),
            weighed: Mat::new(),
            unknown: Vec::new(),
            spare: &[],
            is_refitted: false,
            adjusts_tests: false,
        }
    }
    fn lines(&self, encoder: &Encoder, groups: &[Group]) -> Vec<Line> {
        let intercept = self.layout.features;
        let line = |name: &str, group: Option<usize>, column: usize| Line {
            name: name.into(),
            group,
            column: Some(column),
            combination: vec![(column, 1.0)],
            constant: 0.0,
        };
        let mut lines = Vec::from_iter(
            (self.layout.intercept && self.first_threshold.is_none() && encoder.response.survival.is_none())
                .then(|| line("intercept", None, intercept)),
        );
        let is_absorbed = |feature: &usize| self.posterior.own_leverages.get(*feature).is_some_and(|&own| own != 0.0);
        for (at, group) in groups.iter().enumerate() {
            let shown = group
                .members
                .iter()
                .filter(|(_, feature)| !is_absorbed(feature) && self.spare.binary_search(feature).is_err());
            lines.extend(shown.map(|(name, feature)| line(name, Some(at), *feature)));
        }
        let Some(first) = self.first_threshold else { return lines };
        for (index, pair) in encoder.response.classes.windows(2).enumerate() {
            let combination =
                [(intercept, -1.0)].into_iter().chain((index > 0).then_some((intercept + index, 1.0))).collect();
            let constant = if index == 0 { first } else { 0.0 };
            lines.push(Line {
                name: format!("{}|{}", pair[0], pair[1]),
                group: None,
                column: None,
                combination,
                constant,
            });
        }
        lines
    }

    /// The value of a combination of columns, for a mixture of the outputs.
    fn value(&self, line: &Line, mixture: &[f64]) -> f64 {
        let parts = line
            .combination
            .iter()
            .map(|&(column, factor)| factor * dot(mixture, &self.values[column * mixture.len()..]));
        line.constant + parts.sum::<f64>()
    }

    /// For each line and mixture, its row of `matrix`. It is NaN if the error is not known.
    fn rows(&self, matrix: &Mat<f64>, wanted: &[(&Line, &[f64])]) -> Mat<f64> {
        let parts = |(line, mixture): &(&Line, &[f64])| {
            let mut parts = Vec::new();
            for &(column, factor) in &line.combination {
                let place = self.posterior.place(column, self.layout).filter(|_| !self.unknown.contains(&column))?;
                let shares = mixture.iter().enumerate().filter(|share| *share.1 != 0.0);
                parts.extend(shares.map(|(output, share)| (place * mixture.len() + output, factor * share)));
            }
            Some(parts)
        };
        let parts: Vec<Option<Combination>> = wanted.iter().map(parts).collect();
        Mat::from_fn(wanted.len(), matrix.ncols(), |row, step| match &parts[row] {
            Some(parts) => parts.iter().map(|&(at, factor)| factor * matrix[(at, step)]).sum(),
            None => f64::NAN,
        })
    }

    /// Fills in the estimates, their errors and the tests. The summary already has its degrees of freedom.
    pub fn tabulate(&self, work: &Work<'_>, encoder: &Encoder, groups: &[Group], summary: &mut Summary) -> Result<()> {
        let lines = self.lines(encoder, groups);
        let outputs = self.layout.outputs;
        let mixture = |output: usize, less: &dyn Fn(usize) -> f64| -> Vec<f64> {
            (0..outputs).map(|other| f64::from(other == output) - if outputs > 1 { less(other) } else { 0.0 }).collect()
        };
        let error = |variance: f64| variance.is_finite().then(|| variance.max(0.0).sqrt());

        // A softmax is shown against its first class, and its own coefficients are against the mean of all.
        let first = usize::from(outputs > 1);
        let mut shown = Vec::new();
        let contrasts: Vec<_> =
            (first..outputs).map(|output| mixture(output, &|other| f64::from(other == 0))).collect();
        for (class, contrast) in (first..).zip(&contrasts) {
            let prefix = if outputs > 1 { format!("{}: ", encoder.response.classes[class]) } else { String::new() };
            summary.names.extend(lines.iter().map(|line| format!("{prefix}{}", line.name)));
            summary.estimate.extend(lines.iter().map(|line| self.value(line, contrast)));
            shown.extend(lines.iter().map(|line| (line, &contrast[..])));
            let mut thresholds = self.layout.features + 1..;
            summary.positions.extend(
                lines.iter().filter_map(|line| {
                    line.column.map(|column| column * outputs + class).or_else(|| thresholds.next())
                }),
            );
        }
        if self.steps.ncols() == 0 {
            summary.std_error = vec![None; shown.len()];
            return Ok(());
        }
        let what = || format!("the covariance of {} estimates", shown.len());
        let _matrices = work.memory.reserve(24.0 * (shown.len() as f64).powi(2), what)?;
        let covariance = self.rows(&self.steps, &shown) * self.rows(&self.weighed, &shown).transpose();
        summary.std_error = (0..shown.len()).map(|row| error(covariance[(row, row)])).collect();
        let entry = |at: usize| {
            0.5 * (covariance[(at / shown.len(), at % shown.len())] + covariance[(at % shown.len(), at / shown.len())])
        };
        summary.covariance = (0..shown.len().pow(2)).map(entry).collect();

        let mut tested = vec![Vec::new(); groups.len()];
        for (row, (line, _)) in shown.iter().enumerate().filter(|row| summary.std_error[row.0].is_some()) {
            line.group.into_iter().for_each(|group| tested[group].push(row));
        }
        for (group, rows) in groups.iter().zip(tested) {
            let classical = self.adjusts_tests.then(|| {
                let steps = self.rows(&self.steps, &Vec::from_iter(rows.iter().map(|&row| shown[row])));
                &steps * steps.transpose()
            });
            let test = term_test(work, summary, &group.name, &rows, classical)?;
            summary.tests.extend(test);
        }
        summary.coefficient_errors = vec![None; self.layout.len()];
        if self.is_refitted {
            summary.contrasts = vec![None; self.layout.len()];
            self.spare.iter().for_each(|feature| summary.contrasts[feature * outputs..][..outputs].fill(Some(0.0)));
        }
        for output in 0..outputs {
            let own = mixture(output, &|_| (outputs as f64).recip());
            let wanted: Vec<_> = lines.iter().map(|line| (line, &own[..])).collect();
            let left = self.rows(&self.steps, &wanted);
            let right = self.rows(&self.weighed, &wanted);
            for (row, line) in lines.iter().enumerate() {
                let Some(index) = line.column.map(|column| column * outputs + output) else { continue };
                summary.coefficient_errors[index] = error(left.row(row) * right.row(row).transpose());
                if self.is_refitted && summary.coefficient_errors[index].is_some() {
                    summary.contrasts[index] = Some(self.value(line, &own));
                }
            }
        }
        Ok(())
    }
}

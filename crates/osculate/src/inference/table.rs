//! The rows of a summary: which combinations of the coefficients are shown, and a test for each whole term.

use faer::Mat;
use osculate_engine::design::Layout;
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::posterior::Posterior;
use crate::distributions::wald_tail;
use crate::encode::{Encoder, Encoding};
use crate::{Result, Summary, TermTest};

/// A term has no test if its estimates reproduce each other to within this share, as they do with too few clusters.
const REPRODUCED: f64 = 1e-10;

/// A term of the model.
pub(super) struct Group {
    pub name: String,
    /// The name and number of each of its features.
    pub members: Vec<(String, usize)>,
    /// Whether its features are indicators, of which a row has at most one.
    pub is_category: bool,
    /// Whether it is the product of a category and something else.
    pub is_crossed: bool,
    /// Whether it is a column that has a feature for every level, so that only a penalty tells it from the intercept.
    pub is_full: bool,
}

pub(super) fn groups(encoding: &Encoding) -> Vec<Group> {
    let mut names = encoding.names();
    let mut all = Vec::new();
    for term in &encoding.inputs {
        let count = term.basis().labels().count();
        let members: Vec<_> =
            names.by_ref().take(count).filter_map(|name| Some((name.to_string(), name.feature?))).collect();
        let is_full = term.is_one_category() && members.len() == count && count > 0;
        let is_crossed = term.basis().shape().widths.1 > 0 && !term.is_one_category();
        all.push(Group { name: term.name(), members, is_category: term.is_indicators(), is_crossed, is_full });
    }
    let single = |name: String, feature| Group {
        members: vec![(name.clone(), feature)],
        name,
        is_category: false,
        is_crossed: false,
        is_full: false,
    };
    all.extend(names.filter_map(|name| Some(single(name.to_string(), name.feature?))));
    all
}

/// Columns, each with its factor. The intercept follows the features, and free thresholds follow that.
type Combination = Vec<(usize, f64)>;

/// The coefficients in the user's units, with their covariance.
pub(super) struct Estimates<'a> {
    pub layout: Layout,
    pub posterior: &'a Posterior,
    /// Laid out like the coefficients, with any free thresholds after them.
    pub values: Vec<f64>,
    /// The covariance is `steps` times the transpose of `weighed`. Both have the rows of the posterior.
    pub steps: Mat<f64>,
    pub weighed: Mat<f64>,
    /// Columns whose errors mean nothing.
    pub unknown: Vec<usize>,
    /// Whether the first full category stands in for the intercept.
    pub lacks_intercept: bool,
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

impl Estimates<'_> {
    /// Each level of a full category is measured from its first, which the intercept takes in.
    fn lines(&self, encoder: &Encoder, groups: &[Group]) -> Vec<Line> {
        let intercept = self.layout.features;
        let mut lines = Vec::new();
        let stand_in = groups.iter().position(|group| group.is_full).filter(|_| self.lacks_intercept);
        let is_contrast = |at: usize| groups[at].is_full && Some(at) != stand_in;
        let base: Combination =
            (0..groups.len()).filter(|&at| is_contrast(at)).map(|at| (groups[at].members[0].1, 1.0)).collect();
        for (at, group) in groups.iter().enumerate() {
            let is_absorbed = |feature: usize| self.posterior.own_leverages.get(feature).is_some_and(|&own| own != 0.0);
            for (name, feature) in
                group.members.iter().skip(usize::from(is_contrast(at))).filter(|member| !is_absorbed(member.1))
            {
                let mut combination = vec![(*feature, 1.0)];
                combination.extend(is_contrast(at).then(|| (group.members[0].1, -1.0)));
                combination.extend(base.iter().filter(|_| Some(at) == stand_in));
                lines.push(Line {
                    name: name.clone(),
                    group: Some(at),
                    column: Some(*feature),
                    combination,
                    constant: 0.0,
                });
            }
        }
        let combination: Combination = [(intercept, 1.0)].into_iter().chain(base).collect();
        if let Some(thresholds) = encoder.response.family.thresholds() {
            for (index, pair) in encoder.response.classes.windows(2).enumerate() {
                let negated = combination.iter().map(|&(column, factor)| (column, -factor));
                let combination = negated.chain((index > 0).then_some((intercept + index, 1.0))).collect();
                let constant = if index == 0 { thresholds.as_slice()[0] } else { 0.0 };
                lines.push(Line {
                    name: format!("{}|{}", pair[0], pair[1]),
                    group: None,
                    column: None,
                    combination,
                    constant,
                });
            }
        } else if self.layout.intercept {
            lines.insert(
                0,
                Line { name: "intercept".into(), group: None, column: Some(intercept), combination, constant: 0.0 },
            );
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
            for (index, &(column, factor)) in line.combination.iter().enumerate() {
                // A level that an L1 term holds at zero adds no error to a contrast with it.
                let is_held = index > 0 && self.posterior.own_leverages.is_empty();
                match self.posterior.place(column, self.layout) {
                    Some(place) if !self.unknown.contains(&column) => {
                        let shares = mixture.iter().enumerate().filter(|share| *share.1 != 0.0);
                        parts.extend(shares.map(|(output, share)| (place * mixture.len() + output, factor * share)));
                    }
                    None if is_held => {}
                    _ => return None,
                }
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
        let error = |variance: f64| {
            Some(variance)
                .filter(|variance| variance.is_finite() && self.steps.ncols() > 0)
                .map(|variance| variance.max(0.0).sqrt())
        };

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
        for (group, rows) in groups.iter().zip(tested).filter(|group| !group.1.is_empty()) {
            let entries = rows.iter().flat_map(|&row| rows.iter().map(move |&column| (row, column)));
            let mut factor = Lower { size: rows.len(), values: entries.map(|at| covariance[at]).collect() };
            if cholesky(work, &mut factor, REPRODUCED)? {
                let mut scaled: Vec<f64> = rows.iter().map(|&row| summary.estimate[row]).collect();
                factor.solve(&mut scaled);
                let df = rows.len() as f64;
                let rest = summary.df_of_tests();
                let statistic = dot(&scaled, &scaled) / if rest.is_some() { df } else { 1.0 };
                let test =
                    TermTest { name: group.name.clone(), df, statistic, p_value: wald_tail(statistic, df, rest) };
                summary.tests.extend((test.statistic.is_finite() && test.p_value.is_finite()).then_some(test));
            }
        }

        summary.coefficient_errors = vec![None; self.layout.len()];
        let has_contrasts = lines.iter().any(|line| line.column.is_some() && line.combination.len() > 1);
        summary.contrasts = if has_contrasts { vec![None; self.layout.len()] } else { Vec::new() };
        for output in 0..outputs {
            let own = mixture(output, &|_| (outputs as f64).recip());
            let wanted: Vec<_> = lines.iter().map(|line| (line, &own[..])).collect();
            let left = self.rows(&self.steps, &wanted);
            let right = self.rows(&self.weighed, &wanted);
            for (row, line) in lines.iter().enumerate() {
                let Some(index) = line.column.map(|column| column * outputs + output) else { continue };
                summary.coefficient_errors[index] = error(left.row(row) * right.row(row).transpose());
                if line.combination.len() > 1 {
                    let alone: Vec<f64> = (0..outputs).map(|other| f64::from(other == output)).collect();
                    summary.contrasts[index] = Some(self.value(line, &alone));
                }
                if let [_, (reference, -1.0)] = line.combination[..] {
                    summary.contrasts[reference * outputs + output] = Some(0.0);
                }
            }
        }
        Ok(())
    }
}

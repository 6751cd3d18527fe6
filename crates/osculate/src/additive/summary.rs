//! The summary of an additive model: its plain coefficients with their errors, and a test of every term.

use faer::Mat;
use osculate_engine::design::Axis;

use super::fit::Fit;
use super::posterior::Posterior;
use super::smooth_term::Role;
use crate::encode::Encoder;
use crate::inference::{LONE, SEPARATE, term_test, without_errors};
use crate::{Result, Summary};

/// With more plain coefficients than this, their covariance is left out.
const MOST_COVARIED: usize = 1000;

/// A row of the table.
struct Line {
    name: String,
    smooth: usize,
    /// Coefficients, each with its factor. Free thresholds are numbered after the last.
    combination: Vec<(usize, f64)>,
    constant: f64,
}

/// What a line is in the posterior.
struct Located {
    part: usize,
    /// What each of the part's steps does to it.
    moves: Mat<f64>,
    loose: f64,
    bias: f64,
}

pub(super) struct Tabulation<'f, 'a, 'w> {
    pub fit: &'f Fit<'a, 'w>,
    pub encoder: &'f Encoder,
    /// Coefficients that would grow for ever.
    pub separating: &'f [usize],
    /// See `Errors::adjusts_tests`.
    pub adjusts_tests: bool,
}

impl Located {
    /// With another line, whose moves may have been `weighed` by a middle.
    fn covariance(&self, other: &Self, weighed: Option<&Mat<f64>>) -> f64 {
        let moves = weighed.unwrap_or(&other.moves);
        let of_steps = if self.part == other.part { self.moves.row(0) * moves.row(0).transpose() } else { 0.0 };
        of_steps + if std::ptr::eq(self, other) { self.loose } else { 0.0 }
    }
}

impl Tabulation<'_, '_, '_> {
    /// Fills in the estimates, if there is a posterior, and the tests.
    pub fn fill(&self, posterior: Option<&Posterior>, summary: &mut Summary) -> Result<()> {
        let fit = self.fit;
        let lines = if posterior.is_some() { self.lines() } else { Vec::new() };
        let located = posterior.map_or(Vec::new(), |posterior| self.tabulate(posterior, &lines, summary));
        let terms = fit.terms();
        for (smooths, test) in terms.iter().zip(fit.tests(&terms)?) {
            let name = &fit.smooths[smooths[0]].name;
            let is_own = |&row: &usize| smooths.contains(&lines[row].smooth);
            let is_tabulated = (0..lines.len()).any(|row| is_own(&row)) && !summary.covariance.is_empty();
            let test = if is_tabulated {
                let rows: Vec<usize> =
                    (0..lines.len()).filter(|row| is_own(row) && summary.std_error[*row].is_some()).collect();
                let product = |row: usize, column: usize| located[rows[row]].covariance(&located[rows[column]], None);
                let classical = self.adjusts_tests.then(|| Mat::from_fn(rows.len(), rows.len(), product));
                term_test(fit.work, summary, name, &rows, classical)?
            } else {
                let ratio = posterior.map_or(1.0, |posterior| posterior.ratios[smooths[0]]);
                test.under(ratio).of_free_scores(fit.outputs()).of(name, summary.df_of_tests())
            };
            summary.tests.extend(test);
        }
        Ok(())
    }

    fn lines(&self) -> Vec<Line> {
        let (basis, encoding) = (&self.fit.basis, &self.encoder.encoding);
        let names = encoding.feature_names();
        let dense_width = encoding.widths().0;
        let mut lines = Vec::new();
        // A plain number is fitted about its mean.
        let mut intercept = vec![(basis.len() - 1, 1.0)];
        for (at, smooth) in
            self.fit.smooths.iter().enumerate().filter(|(_, smooth)| smooth.role == Role::Plain || smooth.was_plain)
        {
            for (index, coefficient) in basis.span(at).enumerate() {
                let name = match &basis.grid.axes[smooth.basis.inner_axis] {
                    Axis::Slope { feature, shift } => {
                        intercept.push((coefficient, -shift));
                        &names[*feature]
                    }
                    Axis::Levels { features } => &names[dense_width + features[index] as usize],
                    _ => continue,
                };
                lines.push(Line {
                    name: name.clone(),
                    smooth: at,
                    combination: vec![(coefficient, 1.0)],
                    constant: 0.0,
                });
            }
        }
        let family = self.fit.family();
        let Some(thresholds) = family.thresholds() else {
            let has_intercept = self.fit.smooths[0].components[0][0] > 0.0 && !family.has_risk_sets();
            let line = Line { name: "intercept".into(), smooth: 0, combination: intercept, constant: 0.0 };
            return has_intercept.then_some(line).into_iter().chain(lines).collect();
        };
        for (index, pair) in self.encoder.response.classes.windows(2).enumerate() {
            let negated = intercept.iter().map(|&(coefficient, factor)| (coefficient, -factor));
            let combination = negated.chain((index > 0).then(|| (basis.len() + index - 1, 1.0))).collect();
            lines.push(Line {
                name: format!("{}|{}", pair[0], pair[1]),
                smooth: 0,
                combination,
                constant: thresholds.as_slice()[index],
            });
        }
        lines
    }

    /// `places` has the part and the row of each coefficient and threshold.
    fn locate(posterior: &Posterior, places: &[(usize, usize)], line: &Line) -> Located {
        let (part, first) = places[line.combination[0].0];
        let own = &posterior.parts[part];
        let mut located =
            Located { part, moves: Mat::zeros(1, own.root.steps.ncols()), loose: own.loose[first], bias: 0.0 };
        for &(coefficient, factor) in line.combination.iter().filter(|entry| places[entry.0].0 == part) {
            let row = places[coefficient].1;
            located.moves += own.root.steps.get(row..row + 1, ..) * factor;
            located.bias += own.bias[row] * factor;
        }
        located
    }

    fn tabulate(&self, posterior: &Posterior, lines: &[Line], summary: &mut Summary) -> Vec<Located> {
        let fit = self.fit;
        let mut places = vec![(0, 0); fit.basis.len()];
        for (part, own) in posterior.parts.iter().enumerate() {
            own.root.features.iter().enumerate().for_each(|(row, &feature)| places[feature] = (part, row));
        }
        let first = &posterior.parts[0].root;
        places.extend((first.features.len()..first.steps.nrows()).map(|row| (0, row)));
        let located: Vec<Located> = lines.iter().map(|line| Self::locate(posterior, &places, line)).collect();
        let weighed: Vec<Mat<f64>> =
            located.iter().map(|line| &line.moves * &posterior.parts[line.part].middle).collect();
        let covariance = |row: usize, column: usize| located[column].covariance(&located[row], Some(&weighed[row]));
        let was_shrunk = fit.smooths.iter().any(|smooth| smooth.was_plain);
        // If every level of a term runs away, it is their reference level that does, and the intercept with it.
        let runs_away =
            |at: usize| fit.smooths[at].was_plain && fit.basis.span(at).all(|own| self.separating.contains(&own));
        let (mut separated, mut lone) = (Vec::new(), Vec::new());
        for (row, (line, own)) in lines.iter().zip(&located).enumerate() {
            let separates = match line.smooth {
                0 => (0..fit.smooths.len()).any(runs_away),
                _ => self.separating.contains(&line.combination[0].0),
            };
            let is_lone = own.part == 0 && posterior.noise.rests_on_a_lone_row(own.moves.row(0));
            separated.extend(separates.then(|| line.name.clone()));
            lone.extend(is_lone.then(|| line.name.clone()));
            let fitted: f64 =
                line.combination.iter().filter_map(|&(at, factor)| Some(factor * fit.coefficients().get(at)?)).sum();
            let error = covariance(row, row).sqrt();
            summary.names.push(line.name.clone());
            summary.estimate.push(line.constant + fitted + if was_shrunk && !separates { own.bias } else { 0.0 });
            summary.std_error.push((error > 0.0 && error.is_finite() && !separates && !is_lone).then_some(error));
        }
        summary.notes.extend(without_errors(&separated, SEPARATE));
        summary.notes.extend(without_errors(&lone, LONE));
        let count = if lines.len() <= MOST_COVARIED { lines.len() } else { 0 };
        let errors = &summary.std_error;
        let entry = |row: usize, column: usize| {
            if errors[row].and(errors[column]).is_some() {
                covariance(row.min(column), row.max(column))
            } else {
                f64::NAN
            }
        };
        summary.covariance = (0..count * count).map(|at| entry(at / count, at % count)).collect();
        located
    }
}

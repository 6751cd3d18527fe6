//! Chooses the penalty along a warm-started path, by the estimated loss on new rows.

use std::collections::BTreeMap;

use osculate_engine::design::Rows;
use osculate_engine::newton::State;
use osculate_engine::objective::RowObjective;
use osculate_engine::solve::{LeastSquares, Problem};
use osculate_numerics::work::Work;

use super::Prepared;
use super::alpha_range::range;
use super::alpha_walk::{AlphaWalk, MOST_TRIALS, Phase, Scoring, Trial};
use super::repeats::Repeats;
use super::split::{Part, Splitter};
use super::validation::{Validation, folds, folds_at_once, is_wide_ridge};
use crate::{Alpha, AlphaPath, Report, Result};

/// A loss below this share of the null model's is as good as free of noise.
const NOISELESS: f64 = 1e-4;
/// Paths keep the coefficients of linear models up to this size, in no more than this share of the free memory. Each
/// takes many times its size on the way to the caller.
const MOST_KEPT: usize = 100_000;
const KEPT_MEMORY: f64 = 0.02;
/// Bytes for each row while copies are merged: its fingerprints, its number and its new weight.
const MERGING_BYTES: f64 = 32.0;

/// The alpha that was asked for, or how to choose it.
#[derive(Clone)]
pub(crate) struct AlphaSearch {
    alpha: Alpha,
    /// The alphas to choose among, largest first. Empty if any will do.
    candidates: Vec<f64>,
}

impl AlphaSearch {
    pub fn new(alpha: &Alpha) -> Self {
        let mut candidates = if let Alpha::Among(alphas) = alpha { alphas.clone() } else { Vec::new() };
        candidates.sort_by(|a, b| b.total_cmp(a));
        candidates.dedup();
        Self { alpha: alpha.clone(), candidates }
    }

    /// The number, unless it is to be chosen.
    pub fn given(&self, problem: &Problem<'_>) -> Result<Option<f64>> {
        self.alpha.resolve(problem.objective.sums.weight)
    }

    /// Sets the alpha of the penalty and of the report, choosing it if asked to. Returns any better start.
    pub fn settle(
        &self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Option<State>> {
        let mut start = None;
        match self.given(problem)? {
            Some(alpha) => report.alpha = alpha,
            None => start = Some(State::at(self.choose_with_loss(work, problem, prepared, report)?)),
        }
        problem.penalty = problem.penalty.with_alpha(report.alpha);
        Ok(start)
    }

    /// Walks from a `likely` alpha on a problem that has none of the `held` rows, and shows `visit` the coefficients at
    /// each. If other walks from the same start are to be compared with it, it stays on their lattice. Returns the
    /// best.
    pub fn walk_from(
        &self,
        work: &Work<'_>,
        (problem, held): (&Problem<'_>, RowObjective<'_>),
        likely: f64,
        is_compared: bool,
        mut visit: impl FnMut(f64, &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let range = range(work, problem, Some(likely))?;
        let folds = [Part { training: problem.objective.clone(), held }];
        let scoring = Scoring {
            saturated: folds[0].held.saturated(),
            is_held_out: true,
            starts_near_best: true,
            keeps_to_lattice: is_compared,
            ..Scoring::default()
        };
        let mut validation = Validation::new(work, std::slice::from_ref(work), problem, &folds, Repeats::Separate)?;
        validation.follow(&mut AlphaWalk::new(&self.candidates, &range, scoring), |_, alpha, found| visit(alpha, found))
    }

    /// The best alpha for each of `count` targets. Those that try the same alpha share its factor.
    pub fn choose_for_each(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        squares: &LeastSquares<'_, '_>,
        count: usize,
    ) -> Result<Vec<f64>> {
        let range = range(work, problem, None)?;
        let scoring = Scoring { is_shared: true, ..Scoring::default() };
        let mut walks: Vec<_> = (0..count).map(|_| AlphaWalk::new(&self.candidates, &range, scoring)).collect();
        loop {
            let mut wanted = BTreeMap::<(Phase, u64), Vec<usize>>::new();
            for (target, walk) in walks.iter_mut().enumerate() {
                if let Some((phase, alpha)) = walk.next_alpha() {
                    wanted.entry((phase, alpha.to_bits())).or_default().push(target);
                }
            }
            // A walk that is in a later phase waits for the others.
            let Some(((_, bits), targets)) = wanted.pop_first() else { break };
            let alpha = f64::from_bits(bits);
            for (&target, score) in targets.iter().zip(squares.scores(alpha, &targets)?) {
                walks[target].record(Trial { alpha, score: if score.is_finite() { score } else { f64::MAX } });
            }
        }
        Ok(walks.iter().map(|walk| walk.trials()[walk.best()].alpha).collect())
    }

    /// Puts the best alpha and the path in the report, and returns coefficients near its optimum.
    pub(super) fn choose(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        let Some((compacted, used)) = problem.compacted(work)? else {
            return self.choose_on_observations(work, problem, prepared, report);
        };
        let start = self.choose_on_observations(work, &compacted, prepared, report)?;
        if let Some(path) = &mut report.path {
            let is_kept = problem.objective.layout.len() <= MOST_KEPT;
            path.coefficients = path.coefficients.iter().filter(|_| is_kept).map(|found| used.expand(found)).collect();
        }
        Ok(used.expand(&start))
    }

    /// Merges the rows that are copies of one observation, and then walks.
    fn choose_on_observations(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        let objective = &problem.objective;
        let repeats = prepared.repeats(work, objective)?;
        if repeats.has_copies() {
            let note = "some rows are copies of others, so they were held out together while alpha was chosen";
            report.notes.push(note.into());
        }
        let bytes = MERGING_BYTES * objective.all_rows as f64;
        let room = work.memory.try_reserve(bytes).filter(|_| repeats != Repeats::Separate);
        let weights =
            prepared.source.in_memory().filter(|_| room.is_some()).and_then(|rows| repeats.merged_weights(rows));
        let mut merged = problem.clone();
        let mut class_rows = prepared.class_rows.clone();
        let by_features = matches!(repeats, Repeats::Copies(_)) && weights.is_none();
        if let Some((weights, rows)) = weights.zip(objective.source.in_memory()) {
            class_rows.fill(0);
            let classes = rows.targets.iter().zip(&weights).filter(|row| *row.1 > 0.0 && objective.family.classifies());
            classes.for_each(|(&class, _)| class_rows[class as usize] += 1);
            merged.objective =
                objective.on_rows(work, Rows { weights: weights.into(), ..rows.slice(0..rows.len()) })?;
        }
        let splitter = Splitter::new(&prepared.keys, &class_rows, by_features);
        self.walk(work, &merged, &splitter, repeats, report)
    }

    fn walk(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        splitter: &Splitter,
        repeats: Repeats,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        let objective = &problem.objective;
        let size = problem.objective.layout.len();
        let _copies =
            work.memory.reserve(16.0 * size as f64, || format!("the best of the models of {size} coefficients"))?;
        let range = range(work, problem, None)?;
        let folds = folds(work, problem, splitter)?;
        let fits = (8 * size * MOST_TRIALS / 4) as f64 <= KEPT_MEMORY * work.memory.free();
        let keeps_path = objective.basis.is_identity() && size <= MOST_KEPT && fits;
        let scoring = Scoring {
            saturated: problem.control.saturated,
            is_held_out: !folds.is_empty(),
            is_dear: ((objective.basis.is_kernel() && objective.layout.outputs > 1) || is_wide_ridge(problem))
                && !folds.is_empty(),
            leaps: is_wide_ridge(problem) && !folds.is_empty(),
            ..Scoring::default()
        };

        let (walk, start, path) = work.with_helpers(folds_at_once(work, problem, folds.len()), |helpers| {
            let mut walk = AlphaWalk::new(&self.candidates, &range, scoring);
            let mut coefficients = Vec::new();
            let mut validation = Validation::new(work, helpers, problem, &folds, repeats)?;
            let start = validation.follow(&mut walk, |place, _, found| {
                if keeps_path {
                    coefficients.insert(place, found.to_vec());
                }
                Ok(())
            })?;
            let path = AlphaPath {
                alphas: walk.trials().iter().map(|trial| trial.alpha).collect(),
                scores: walk.trials().iter().map(|trial| trial.score).collect(),
                method: validation.method().into(),
                coefficients,
                steps: validation.steps,
            };
            Ok((walk, start, path))
        })?;
        report.alpha = walk.trials()[walk.best()].alpha;
        report.warnings.extend(self.warning(&walk, problem).map(Into::into));
        report.path = Some(path);
        Ok(start)
    }

    /// Says if the best alpha is at an end of a range that the search itself set.
    fn warning(&self, walk: &AlphaWalk<'_>, problem: &Problem<'_>) -> Option<String> {
        let Trial { alpha, score } = walk.trials()[walk.best()];
        let is_noiseless = score - problem.control.saturated < NOISELESS * problem.null.loss;
        let end = match walk.best() {
            _ if !self.candidates.is_empty() => return None,
            0 => "largest: the features may say little about the target",
            best if best + 1 == walk.trials().len() && is_noiseless => "smallest: the data may be free of noise",
            _ => return None,
        };
        Some(format!("the best alpha, {alpha:.2e}, lies at an end of the range tried, the {end}"))
    }
}

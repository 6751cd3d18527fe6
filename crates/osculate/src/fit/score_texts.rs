//! Fits the linear model that gives each text its score, for an additive model or a learned kernel. It has the other
//! columns too, so that the words are not credited with what those explain.

use osculate_engine::design::Fold;
use osculate_engine::newton::State;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{AlphaSearch, Prepared, Splitter};
use crate::encode::{CrossFit, Encoding, ScoredText};
use crate::{Alpha, Options, Report, Result};

/// A fit to a part starts from the fit to all the rows, and must get near enough to its own optimum to forget them.
const TOL: f64 = 1e-4;
/// The rows whose scores give the knots.
const SAMPLE_ROWS: f64 = 5000.0;

/// The encoding that has the scores, and what gives them to the training rows.
pub(super) fn score_texts(work: &Work<'_>, prepared: &Prepared<'_>, seed: u64) -> Result<(Encoding, CrossFit)> {
    let encoding = &prepared.encoder.encoding;
    let folds = Splitter::turns(prepared, prepared.repeats(work, &prepared.objective(work, true)?)?.has_copies(), seed);
    let labels = labels(prepared);
    let outputs = labels.len();
    let size = encoding.width() * outputs;
    let what = || format!("the models of {size} coefficients that score the text");
    let _memory = work.memory.reserve((16 * (folds.len() + 1) * size) as f64, what)?;
    let mut fits = match prepared.targets.names.len() {
        0 => fit(work, prepared, &folds, seed)?,
        count => {
            let of_target = |target| fit(work, &prepared.for_target(work, target)?, &folds, seed);
            let each: Vec<_> = (0..count).map(of_target).collect::<Result<_>>()?;
            let interleaved = |fit: usize| (0..size).map(|at| each[at % count][fit][at / count]).collect();
            (0..=folds.len()).map(interleaved).collect()
        }
    };
    let whole = fits.remove(0);
    let scored = encoding.texts().map(|(column, text, features)| ScoredText {
        column: column.into(),
        text: text.clone(),
        coefficients: whole[features.start * outputs..features.end * outputs].to_vec(),
        outputs,
    });
    let cross_fit = CrossFit { encoding: encoding.clone(), outputs, parts: folds.into_iter().zip(fits).collect() };
    let mut samples = vec![Vec::new(); outputs * encoding.texts().count()];
    for (fold, coefficients) in &cross_fit.parts {
        let (rows, _) = prepared.source.gather(work, &Splitter::sample_of(fold, SAMPLE_ROWS / prepared.rows as f64))?;
        let scores = cross_fit.scores_by(&rows, |_| Some(coefficients));
        samples.iter_mut().zip(scores).for_each(|(sample, scores)| sample.extend(scores));
    }
    Ok((encoding.with_scores(scored.collect(), &samples, &labels), cross_fit))
}

/// One for each score.
fn labels(prepared: &Prepared<'_>) -> Vec<Option<String>> {
    let response = &prepared.encoder.response;
    match response.family.outputs() {
        1 if prepared.targets.names.is_empty() => vec![None],
        1 => prepared.targets.names.iter().cloned().map(Some).collect(),
        _ => response.classes.iter().map(|class| Some(class.to_string())).collect(),
    }
}

/// The coefficients for one target: of all the rows, and then without each of the folds.
fn fit(work: &Work<'_>, prepared: &Prepared<'_>, folds: &[Fold], seed: u64) -> Result<Vec<Vec<f64>>> {
    let objective = prepared.objective(work, true)?;
    let penalty = prepared.penalty(objective.layout, 0.0, 0.0, true)?;
    let control = Options { seed, ..Options::default() }.control(TOL).rough();
    let mut problem = Problem::new(work, objective, penalty, control)?;
    let start = AlphaSearch::new(&Alpha::Auto).settle(work, &mut problem, prepared, &mut Report::default())?;
    let whole = problem.minimise(work, start, &mut Vec::new())?.point.coefficients;
    let without = |work: &Work<'_>, index: usize| {
        let objective = problem.objective.with_fold(work, folds[index].clone())?;
        if !Splitter::can_train(&objective) {
            return Ok(vec![0.0; whole.len()]);
        }
        let mut part = Problem::new(work, objective, problem.penalty.clone(), control)?;
        Ok(part.minimise(work, Some(State::at(whole.clone())), &mut Vec::new())?.point.coefficients)
    };
    let parts = work.side_by_side(folds.len(), problem.leaves_threads_idle(), without)?;
    Ok([whole].into_iter().chain(parts).collect())
}

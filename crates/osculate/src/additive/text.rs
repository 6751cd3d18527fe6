//! Gives each text the score that an additive model or a learned kernel reads. A pilot first takes out what the other
//! columns explain. A linear model of the phrases is then fitted to the rest, under a penalty of its own.

use osculate_engine::design::{Fold, Surfaces};
use osculate_engine::newton::State;
use osculate_engine::solve::Problem;
use osculate_numerics::work::{Event, Work};

use super::Pilot;
use crate::encode::{CrossFit, Encoding, Plan, ScoredText, Smooths};
use crate::fit::{AlphaSearch, Prepared, Splitter, prepare};
use crate::{Alpha, Data, Options, Report, Result};

/// A fit to a part starts from the fit to all the rows, and must get near enough to its own optimum to forget them.
const TOL: f64 = 1e-4;
/// The rows whose scores give the knots.
const SAMPLE_ROWS: f64 = 5000.0;
/// The pilot sees about so many rows, in no more than this share of the free memory.
const PILOT_ROWS: f64 = 50_000.0;
const PILOT_MEMORY: f64 = 0.2;
const ENTRY_BYTES: f64 = 24.0;

/// Rows in which every column is a place among knots, a level or a plain number.
pub(crate) fn prepare_smooths<'a>(work: &Work<'_>, data: Data<'a>, plan: &Plan) -> Result<Prepared<'a>> {
    let mut prepared = prepare(work, data, plan, true)?;
    let encoding = prepared.encoder.encoding.clone();
    if !encoding.has_text() {
        return Ok(prepared);
    }
    work.notify(Event::Stage("scoring the text"))?;
    let seed = plan.options.seed;
    let folds =
        Splitter::turns(&prepared, prepared.repeats(work, &prepared.objective(work, true)?)?.has_copies(), seed);
    let labels = labels(&prepared);
    let size = encoding.width() * labels.len();
    let what = || format!("the models of {size} coefficients that score the text");
    let _memory = work.memory.reserve((16 * (folds.len() + 1) * size) as f64, what)?;
    let targets = prepared.targets.names.len().max(1);
    let pilots = (0..targets).map(|target| with_target(work, &prepared, target, |own| pilot(work, own, seed)));
    let mut each = Vec::new();
    for (target, pilot) in pilots.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        if let Some(pilot) = pilot {
            prepared = prepared.encoded_again(work, data, false, |encoder| encoder.pilot = Some(pilot.into()))?;
        }
        each.push(with_target(work, &prepared, target, |own| fit(work, own, &folds, seed))?);
    }
    let mut fits =
        (0..=folds.len()).map(|fit| (0..size).map(|at| each[at % targets][fit][at / targets]).collect::<Vec<f64>>());
    let whole = fits.next().unwrap_or_default();
    let cross_fit = CrossFit { encoding, outputs: labels.len(), parts: folds.into_iter().zip(fits).collect() };
    let scored = scored_encoding(work, &prepared, (&whole, &cross_fit), &labels)?;
    prepared.encoded_again(work, data, plan.smooths == Smooths::AsWritten, |encoder| {
        encoder.encoder.encoding = scored.into();
        encoder.cross_fit = Some(cross_fit.into());
    })
}

fn with_target<T>(
    work: &Work<'_>,
    prepared: &Prepared<'_>,
    target: usize,
    body: impl FnOnce(&Prepared<'_>) -> Result<T>,
) -> Result<T> {
    if prepared.targets.names.is_empty() { body(prepared) } else { body(&prepared.for_target(work, target)?) }
}

/// An additive model of the other columns, if there are any.
fn pilot(work: &Work<'_>, prepared: &Prepared<'_>, seed: u64) -> Result<Option<Surfaces>> {
    if prepared.encoder.encoding.inputs.iter().all(|input| input.text().is_some()) {
        return Ok(None);
    }
    let objective = prepared.objective(work, true)?;
    let bytes = ENTRY_BYTES * (objective.sums.entries + objective.sums.rows) as f64;
    let share = (PILOT_ROWS / objective.sums.rows as f64).min(PILOT_MEMORY * work.memory.free() / bytes).min(1.0);
    let _memory = work.memory.reserve(share * bytes, || "a sample of the rows".into())?;
    let sample = prepared.on_rows(work, objective.gather(work, share, seed)?)?;
    let Pilot { grid, fits: [values, ..], .. } = Pilot::of_sample(work, &sample, seed)?;
    Ok(Some(Surfaces { grid, values }))
}

/// The encoding whose texts have their scores by the coefficients of the `whole` data.
fn scored_encoding(
    work: &Work<'_>,
    prepared: &Prepared<'_>,
    (whole, cross_fit): (&[f64], &CrossFit),
    labels: &[Option<String>],
) -> Result<Encoding> {
    let CrossFit { encoding, outputs, parts } = cross_fit;
    let scored = encoding.texts().map(|(column, text, features)| ScoredText {
        column: column.into(),
        text: text.clone(),
        coefficients: whole[features.start * outputs..features.end * outputs].to_vec(),
        outputs: *outputs,
    });
    let mut samples = vec![Vec::new(); outputs * encoding.texts().count()];
    for (fold, coefficients) in parts {
        let (rows, _) = prepared.source.gather(work, &Splitter::sample_of(fold, SAMPLE_ROWS / prepared.rows as f64))?;
        let scores = cross_fit.scores_by(&rows, |_| Some(coefficients));
        samples.iter_mut().zip(scores).for_each(|(sample, scores)| sample.extend(scores));
    }
    Ok(encoding.with_scores(scored.collect(), &samples, labels))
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

//! Encoded rows with the moments of their columns, from which an objective is made.

use std::sync::{Arc, OnceLock};

use osculate_engine::design::{Layout, Rows, Source, View};
use osculate_engine::objective::{FEW_ROWS, Profile, RowObjective};
use osculate_engine::pass::{Describe, Moments, Pass};
use osculate_engine::penalty::Penalty;
use osculate_numerics::budget::Reserved;
use osculate_numerics::random::mix;
use osculate_numerics::work::Work;

use super::{Data, Repeats};
use crate::data::KeyCodes;
use crate::encode::{CrossFit, Encoder, Plan, RowEncoder, Smooths, Survey, TargetNames};
use crate::{Error, Note, Report, Result};

/// Squares of numbers beyond this, or within its reciprocal, do not fit double precision.
const EXTREME: f64 = 1e140;
/// What is kept of each column beside the null model: its moments, its profile and its scale.
const NUMBERS_A_COLUMN: usize = 9;
/// The share of the free memory that the vocabularies of texts may take.
const TEXT_MEMORY: f64 = 0.5;
/// Fewer rows than this do not show how far a column can go.
const FEWEST_FOR_LIMITS: usize = 20;

/// Encoded rows, and what is known about them.
pub(crate) struct Prepared<'a> {
    pub encoder: Encoder,

    pub keys: Arc<KeyCodes>,
    cross_fit: Option<Arc<CrossFit>>,
    pub source: Arc<Source<'a>>,
    pub moments: Moments,
    pub dense_width: usize,
    pub rows: usize,
    pub class_rows: Vec<usize>,
    pub targets: TargetNames,
    /// It has only what encoding had to say.
    findings: Report,
    repeats: OnceLock<Repeats>,
    memory: Vec<Reserved>,
}

/// Surveys the data, chooses its encoding and applies it. `unpenalised` asks for reference levels.
pub(crate) fn prepare<'a>(work: &Work<'_>, data: Data<'a>, plan: &Plan, unpenalised: bool) -> Result<Prepared<'a>> {
    // Without a penalty, thousands of words would only memorise the rows.
    let finds_text = !unpenalised || plan.smooths != Smooths::None;
    let prose: Vec<String> = data.prose(work)?.texts().cloned().collect();
    let (plan, survey) =
        survey(work, data, Plan { prose: if finds_text { prose.clone() } else { Vec::new() }, ..plan.clone() })?;
    let plan = &plan;
    let mut findings = Report::default();
    let unread = prose.iter().filter(|name| !finds_text && survey.has_levels(name) && !plan.needs_levels(name));
    let advice = unread.map(|name| {
        Note::from(format!("column '{name}' looks like free text, whose words are read only under a penalty: "))
            .advice("alpha", "auto")
    });
    findings.warnings.extend(advice);
    let (encoder, class_rows) = Encoder::choose(&survey, plan, unpenalised, &mut findings).map_err(|error| {
        findings.warnings.iter().fold(error, |error, advice| error.followed_by(Note::from("; ").then(advice.clone())))
    })?;
    let Survey { rows, sparse, has_keys, .. } = survey;
    let targets = survey.targets.clone();
    let shows_ranges = survey.rows_with_weight() >= FEWEST_FOR_LIMITS;
    drop(survey);

    let keys = if has_keys { data.overview(work)?.keys.codes(mix(plan.options.seed, 6))? } else { KeyCodes::default() };
    let is_last = match plan.smooths {
        _ if plan.is_provisional => false,
        Smooths::None => true,
        Smooths::AsWritten => !encoder.encoding.has_text(),
        Smooths::OfEveryVariable => false,
    };
    let encoder = RowEncoder { keys: keys.into(), ..encoder.into() };
    let encoded = Prepared::encode(work, data, encoder, (rows, sparse), is_last)?;
    let mut prepared = Prepared { class_rows, targets, findings, ..encoded };
    if !shows_ranges {
        Arc::make_mut(&mut prepared.encoder.encoding).limits.clear();
    } else if !plan.has_formula() && !sparse {
        let limits = prepared.encoder.encoding.limits_from(&prepared.moments);
        Arc::make_mut(&mut prepared.encoder.encoding).limits = limits;
    }
    Ok(prepared)
}

/// With the plan as it is once the texts, and any statistics of a formula, are known.
fn survey(work: &Work<'_>, data: Data<'_>, mut plan: Plan) -> Result<(Plan, Survey)> {
    plan.text_room = TEXT_MEMORY * work.memory.free() / (plan.prose.len() + plan.options.text.len()).max(1) as f64;
    loop {
        let survey = data.survey(work, &plan)?;
        if !survey.measures.is_empty() {
            survey.measures.into_iter().try_for_each(|measure| plan.measured.learn(measure))?;
            continue;
        }
        let Some(wordless) = survey.wordless_texts().next().filter(|_| plan.options.hash_bits.is_none()).cloned()
        else {
            return Ok((plan, survey));
        };
        if plan.is_named_text(&wordless) || !plan.prose.contains(&wordless) {
            return Err(
                Error::data("it was to be read as text, but no word is in three of its rows").in_column(wordless)
            );
        }
        plan.prose.retain(|name| *name != wordless);
    }
}

impl<'a> Prepared<'a> {
    /// Unless this `is_last`, a cluster keeps its raw rows.
    fn encode(
        work: &Work<'_>,
        data: Data<'a>,
        encoder: RowEncoder,
        (rows, sparse): (usize, bool),
        is_last: bool,
    ) -> Result<Self> {
        let (bytes, rows_here) = match data {
            Data::Dataset(dataset) => (encoder.bytes(dataset, work.memory.free()), rows),
            // The caller of a spool or a cluster answers for the memory of its plain rows.
            Data::Spool(spool) if !spool.is_spilled() => {
                (encoder.embedded_bytes(rows) + encoder.text_bytes(rows), rows)
            }
            _ => (0.0, 0),
        };
        let encoded = work.memory.reserve(bytes, || format!("a copy of the {rows} rows as numbers"))?;
        let keyed = work.memory.reserve(encoder.keys.bytes(rows_here) as f64, || {
            format!("the groups, times or clusters of {rows} rows")
        })?;
        let source = data.encode(work, &encoder, is_last)?;
        let mut prepared = Self { rows, ..Self::new(work, encoder, source, sparse)? };
        prepared.memory.extend([encoded, keyed]);
        Ok(prepared)
    }

    /// The same data as an encoder gives it, once `change` has changed the one of these rows. The old rows go first.
    pub fn encoded_again(
        self,
        work: &Work<'_>,
        data: Data<'a>,
        is_last: bool,
        change: impl FnOnce(&mut RowEncoder),
    ) -> Result<Self> {
        let Self { encoder, keys, cross_fit, rows, class_rows, targets, findings, source, memory, .. } = self;
        drop((source, memory));
        let mut encoder = RowEncoder { keys, cross_fit, ..encoder.into() };
        change(&mut encoder);
        Ok(Self { class_rows, targets, findings, ..Self::encode(work, data, encoder, (rows, false), is_last)? })
    }

    /// Some of the rows, with the same encoding and keys.
    pub fn on_rows<'r>(&self, work: &Work<'_>, rows: Rows<'r>) -> Result<Prepared<'r>> {
        let encoder = RowEncoder { keys: self.keys.clone(), ..self.encoder.clone().into() };
        Ok(Prepared {
            class_rows: self.class_rows.clone(),
            ..Prepared::new(work, encoder, Source::Memory(rows), false)?
        })
    }

    /// The same rows with only one of several targets.
    pub fn for_target(&self, work: &Work<'_>, index: usize) -> Result<Prepared<'_>> {
        let encoder = RowEncoder { keys: self.keys.clone(), ..self.encoder.clone().into() };
        Prepared::new(work, encoder, self.source.for_target(index), self.dense_width == 0)
    }

    /// Measures rows that have been encoded.
    pub fn new(work: &Work<'_>, encoder: RowEncoder, source: Source<'a>, sparse: bool) -> Result<Self> {
        let (dense_width, sparse_width) = encoder.widths();
        let RowEncoder { encoder, keys, cross_fit, .. } = encoder;
        let width = dense_width + sparse_width;
        let outputs = encoder.response.family.outputs();
        let pass = Describe { width };
        let what = || format!("{} coefficients", width * outputs);
        let describing = work.memory.reserve(pass.bytes() as f64, what)?;
        let (moments, rows) = source.sweep(work, &View::default(), &pass)?;
        drop(describing);
        let memory = vec![work.memory.reserve(8.0 * (width * (NUMBERS_A_COLUMN + outputs)) as f64, what)?];
        work.add_passes(1.0);

        let is_too_large = |column: &usize| {
            !(moments.mean[*column].is_finite()
                && moments.squares[*column].is_finite()
                && moments.high[*column].max(-moments.low[*column]) < EXTREME)
        };
        if let Some(column) = (0..width).find(is_too_large) {
            source.in_memory().map(|rows| encoder.encoding.check_finite(&rows.features)).transpose()?;
            let problem = "its values are too large to square in double precision: rescale it";
            return Err(Error::data(problem).in_column(encoder.encoding.names_of(&[column]).concat()));
        }
        Ok(Self {
            encoder,
            keys,
            cross_fit,
            source: Arc::new(source),
            moments,
            dense_width: if sparse { 0 } else { dense_width },
            rows,
            class_rows: Vec::new(),
            targets: TargetNames::default(),
            findings: Report::default(),
            repeats: OnceLock::new(),
            memory,
        })
    }

    /// Whether its rows are copies or counts. `objective` is on those rows. Where the user says which rows belong
    /// together, nothing is guessed.
    pub fn repeats(&self, work: &Work<'_>, objective: &RowObjective<'_>) -> Result<Repeats> {
        if let Some(&known) = self.repeats.get() {
            return Ok(known);
        }
        let sums = &objective.sums;
        let entries = self.source.in_memory().map_or(sums.entries, |rows| rows.features.entries());
        let found = match self.keys.has_positions() {
            true => Repeats::Separate,
            false => Repeats::find(work, &self.source, sums.rows, entries, sums.weight)?,
        };
        Ok(*self.repeats.get_or_init(|| found))
    }

    /// Whether the weights are tallies of rows.
    pub fn are_counts(&self, work: &Work<'_>, objective: &RowObjective<'_>) -> Result<bool> {
        let sums = &objective.sums;
        Ok(sums.weight > sums.rows as f64 && self.repeats(work, objective)?.are_counts(sums.rows, sums.weight))
    }

    /// A report that has only what encoding found.
    pub fn report(&self) -> Report {
        Report { rows: self.rows, ..self.findings.clone() }
    }

    /// Refuses a column too faint to be measured in its own units.
    pub fn check_faint_columns(&self) -> Result<()> {
        let moments = &self.moments;
        match (0..moments.mean.len())
            .find(|&column| !moments.is_constant(column) && moments.spread(column) < EXTREME.recip())
        {
            None => Ok(()),
            Some(column) => Err(Error::data("its values are too small to square in double precision: rescale it")
                .in_column(self.encoder.encoding.names_of(&[column]).concat())),
        }
    }

    /// What standardising divides each column by, or nothing if it is not asked for.
    pub fn scales(&self, standardize: bool) -> Result<Vec<f64>> {
        if !standardize {
            return Ok(Vec::new());
        }
        self.check_faint_columns()?;
        let numeric = if self.encoder.encoding.is_bare_matrix() { usize::MAX } else { self.dense_width };
        let scales: Vec<f64> = (0..self.moments.mean.len())
            .map(|column| if column < numeric { self.moments.scale(column) } else { 1.0 })
            .collect();
        Ok(if scales.iter().all(|&scale| scale == 1.0) { Vec::new() } else { scales })
    }

    /// The penalty on the columns themselves.
    pub fn penalty(&self, layout: Layout, alpha: f64, l1_ratio: f64, standardize: bool) -> Result<Penalty> {
        Ok(Penalty::new(layout, alpha, l1_ratio).with_scales(self.scales(standardize)?))
    }

    /// The loss on the columns themselves.
    pub fn objective(&self, work: &Work<'_>, intercept: bool) -> Result<RowObjective<'a>> {
        let family = self.encoder.response.family;
        let layout = Layout { features: self.moments.mean.len(), outputs: family.outputs(), intercept };
        // Where the copy costs nothing, centring keeps every digit.
        let far = (self.rows <= 4 * FEW_ROWS).then_some(1.0);
        RowObjective::new(
            work,
            self.source.clone(),
            family,
            layout,
            Profile::new(&self.moments, self.dense_width, intercept, far),
        )
    }
}

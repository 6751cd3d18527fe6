//! Encoded rows with the moments of their columns, from which an objective is made.

use std::rc::Rc;

use osculate_engine::design::{Layout, Positions, Source, View};
use osculate_engine::objective::{FEW_ROWS, Profile, RowObjective};
use osculate_engine::pass::{Describe, Moments, Pass};
use osculate_engine::penalty::Penalty;
use osculate_numerics::budget::Reserved;
use osculate_numerics::random::mix;
use osculate_numerics::work::Work;

use super::Data;
use crate::data::Groups;
use crate::encode::{Encoder, Plan};
use crate::{Error, Result};

/// Squares of numbers beyond this, or within its reciprocal, do not fit double precision.
const EXTREME: f64 = 1e140;
/// What is kept of each column beside the null model: its moments, its profile and its scale.
const NUMBERS_A_COLUMN: usize = 9;

/// Encoded rows, and what is known about them.
pub(crate) struct Prepared<'a> {
    pub encoder: Encoder,
    pub source: Rc<Source<'a>>,
    pub moments: Moments,
    pub dense_width: usize,
    pub rows: usize,
    pub class_rows: Vec<usize>,
    pub positions: Option<Positions>,
    pub clusters: Option<Groups>,
    pub notes: Vec<String>,
    memory: Vec<Reserved>,
}

/// `unpenalised` asks for reference levels.
pub(crate) fn prepare<'a>(work: &Work<'_>, data: Data<'a>, plan: &Plan, unpenalised: bool) -> Result<Prepared<'a>> {
    let (survey, mut notes) = (data.survey(work, plan)?, Vec::new());
    let (encoder, class_rows) = Encoder::choose(&survey, plan, unpenalised, &mut notes)?;
    let (rows, sparse) = (survey.rows, survey.sparse);
    drop(survey);
    let mut prepared = Prepared { class_rows, notes, ..Prepared::encode(work, data, encoder, rows, sparse)? };
    let keys = data.keys()?;
    let keyed = work.memory.reserve(keys.bytes() as f64, || format!("the groups, times or clusters of {rows} rows"))?;
    (prepared.positions, prepared.clusters) = (keys.positions(mix(plan.options.seed, 6))?, keys.clusters());
    prepared.memory.push(keyed);
    Ok(prepared)
}

impl<'a> Prepared<'a> {
    fn encode(work: &Work<'_>, data: Data<'a>, encoder: Encoder, rows: usize, sparse: bool) -> Result<Self> {
        let bytes = match data {
            Data::Dataset(dataset) => encoder.bytes(dataset, work.memory.free()),
            Data::Spool(spool) if !spool.is_spilled() => {
                encoder.embedding.as_ref().map_or(0.0, |embedding| 8.0 * (rows * embedding.stride()) as f64)
            }
            // The caller of a spool or a cluster answers for the memory of its plain rows.
            _ => 0.0,
        };
        let encoded = work.memory.reserve(bytes, || format!("a copy of the {rows} rows as numbers"))?;
        let source = data.encode(work, &encoder)?;
        let mut prepared = Self { rows, ..Self::new(work, encoder, source, sparse)? };
        prepared.memory.push(encoded);
        Ok(prepared)
    }

    /// The same data under an encoder that has an embedding. The old rows go first.
    pub fn encoded_again(self, work: &Work<'_>, data: Data<'a>, encoder: Encoder) -> Result<Self> {
        let Self { rows, class_rows, notes, source, mut memory, positions, clusters, .. } = self;
        let keyed = memory.pop();
        drop((source, memory));
        let mut again =
            Self { class_rows, notes, positions, clusters, ..Self::encode(work, data, encoder, rows, false)? };
        again.memory.extend(keyed);
        Ok(again)
    }

    pub fn new(work: &Work<'_>, encoder: Encoder, source: Source<'a>, sparse: bool) -> Result<Self> {
        let (encoding, outputs) = (&encoder.encoding, encoder.response.family.outputs());
        let width = encoder.width();
        let (pass, what) = (Describe { width }, || format!("{} coefficients", width * outputs));
        let describing = work.memory.reserve(pass.bytes() as f64, what)?;
        let (moments, rows) = source.sweep(work, &View::default(), &pass)?;
        drop(describing);
        let memory = vec![work.memory.reserve(8.0 * (width * (NUMBERS_A_COLUMN + outputs)) as f64, what)?];
        work.add_passes(1.0);
        let is_wild = |column: &usize| {
            !(moments.mean[*column].is_finite()
                && moments.squares[*column].is_finite()
                && moments.high[*column].max(-moments.low[*column]) < EXTREME)
        };
        if let Some(column) = (0..width).find(is_wild) {
            source.in_memory().map(|rows| encoding.check_finite(&rows.features)).transpose()?;
            let problem = "its values are too large to square in double precision: rescale it";
            return Err(Error::data(problem).in_column(encoding.names_of(&[column]).concat()));
        }
        let dense_width = if sparse { 0 } else { encoder.widths().0 };
        Ok(Self {
            encoder,
            source: Rc::new(source),
            moments,
            dense_width,
            rows,
            class_rows: Vec::new(),
            positions: None,
            clusters: None,
            notes: Vec::new(),
            memory,
        })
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

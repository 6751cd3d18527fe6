//! What a model keeps of its training rows for its rating table and its pictures: where their exposure lies, and how
//! far their targets are from the fit.

use std::ops::Range;
use std::sync::Arc;

use osculate_engine::design::{Axis, Grid, LookupTable, View};
use osculate_engine::loss::Family;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Exposure, Tallies, Tally};
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer, damaged};
use super::{Model, PredictionPlan, Predictor};
use crate::encode::{Encoding, Response};
use crate::fit::Prepared;
use crate::{Data, Loss, Result};

/// The outcome of fewer rows than this would be mostly noise, and would tell of single rows.
const FEWEST_ROWS: f64 = 20.0;
/// A curve has about this many pools of equal exposure.
const POOLS: f64 = 16.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Experience {
    /// For each feature or node: the exposure of the rows, times their value of it. The last is that of all the rows.
    #[serde(skip)]
    pub exposures: Vec<f64>,
    /// For each node of a curve, how much of that is exactly at it. Empty for a linear model.
    #[serde(skip)]
    pub at_nodes: Vec<f64>,
    pub pools: Vec<Pool>,
    /// For each input, each of its levels if they have been merged.
    pub levels: Vec<Vec<Level>>,
}

/// The rows at some neighbouring nodes. With no nodes, those of the reference level of the table that starts there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub nodes: Range<usize>,
    /// What would have to be added to their scores to match their targets.
    pub departure: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Level {
    pub exposure: f64,
    pub departure: Option<f64>,
}

impl Response {
    pub fn exposure(&self) -> Exposure {
        Exposure { is_in_offsets: self.family.takes_exposure(), class_weights: self.class_weights.clone() }
    }
}

/// One Newton step, which under a log link is the actual over the expected, less one.
fn departure(family: Family, tally: Tally) -> Option<f64> {
    let departure = match family.has_log_link() {
        true => (-tally.slope / expected_curvature(family, tally)).ln_1p(),
        false => -tally.slope / tally.curvature,
    };
    (tally.rows >= FEWEST_ROWS && departure.is_finite() && family.outputs() == 1).then_some(departure)
}

/// Under a variance that is the mean to some power, the curvature is the expected one less a multiple of the slope.
fn expected_curvature(family: Family, tally: Tally) -> f64 {
    let power = match family.loss() {
        Loss::Gamma => 2.0,
        Loss::Tweedie { power } => power,
        Loss::Squared => 0.0,
        _ => 1.0,
    };
    tally.curvature + (power - 1.0) * tally.slope
}

/// Of the rows of an objective on some nodes, which have these values.
pub(crate) fn tally_nodes(
    work: &Work<'_>,
    response: &Response,
    rows: &RowObjective<'_>,
    values: &[f64],
) -> Result<Vec<Tally>> {
    let size = values.len() / rows.layout.outputs;
    let pass = Tallies { size, exposure: response.exposure(), at: Some(rows.scored(work, values, 0.0)?) };
    rows.sweep(work, &rows.view, &pass)
}

impl Experience {
    pub fn of_grid(family: Family, grid: &Grid, tallies: &[Tally]) -> Self {
        let mut pools = Vec::new();
        for lookup in grid.term_lookups().filter(|lookup| lookup.outer.is_none()) {
            let span = grid.span(lookup);
            let points = match grid.axes[lookup.inner] {
                Axis::LinearBSpline { points, .. } => points,
                Axis::Levels { .. } => 0,
                _ => continue,
            };
            let total = |nodes: Range<usize>| tallies[nodes].iter().copied().sum::<Tally>();
            let outside = departure(family, tallies[tallies.len() - 1] - total(span.clone())).filter(|_| points == 0);
            pools.extend(outside.map(|departure| Pool { nodes: span.start..span.start, departure }));
            let curve = runs(tallies, span.start..span.start + points);
            for nodes in curve.into_iter().chain(span.skip(points).map(|node| node..node + 1)) {
                let departure = departure(family, total(nodes.clone()));
                pools.extend(departure.map(|departure| Pool { nodes, departure }));
            }
        }
        Self {
            exposures: tallies.iter().map(|tally| tally.exposure).collect(),
            at_nodes: tallies.iter().map(|tally| tally.at_node).collect(),
            pools,
            levels: Vec::new(),
        }
    }

    /// That of a linear model costs a pass only if its weights are not its exposures. One that has no rating table
    /// keeps none, and nor does one of a bare matrix.
    pub fn of_columns(work: &Work<'_>, prepared: &Prepared<'_>, rows: &RowObjective<'_>) -> Result<Option<Self>> {
        let (encoding, exposure) = (&prepared.encoder.encoding, prepared.encoder.response.exposure());
        if encoding.is_bare_matrix() || encoding.hash_bits.is_some() || encoding.has_text() {
            return Ok(None);
        }
        let has_offsets = exposure.is_in_offsets && rows.sums.largest_offset.0 > 0.0;
        let exposures = if has_offsets || !exposure.class_weights.is_empty() {
            let pass = Tallies { size: encoding.width() + 1, exposure, at: None };
            rows.sweep(work, &View::default(), &pass)?.iter().map(|tally| tally.exposure).collect()
        } else {
            prepared.moments.mean.iter().chain(&[1.0]).map(|mean| mean * rows.sums.weight).collect()
        };
        Ok(Some(Self { exposures, ..Self::default() }))
    }

    pub fn total(&self) -> f64 {
        self.exposures[self.exposures.len() - 1]
    }

    /// The share of a node's exposure that is exactly at it.
    pub fn sharpness(&self, node: usize) -> f64 {
        if self.exposures[node] > 0.0 { (self.at_nodes[node] / self.exposures[node]).min(1.0) } else { 0.0 }
    }

    pub fn departure_at(&self, node: usize) -> Option<f64> {
        self.departure_of(node..node + 1)
    }

    /// That of the reference level of the table that starts at a node.
    pub fn departure_outside(&self, first: usize) -> Option<f64> {
        self.departure_of(first..first)
    }

    fn departure_of(&self, nodes: Range<usize>) -> Option<f64> {
        Some(self.pools.iter().find(|pool| pool.nodes == nodes)?.departure)
    }

    /// What still holds once the coefficients have changed.
    pub(super) fn without_departures(&self) -> Self {
        let mut kept = Self { pools: Vec::new(), ..self.clone() };
        kept.levels.iter_mut().flatten().for_each(|level| level.departure = None);
        kept
    }

    pub(super) fn write(&self, file: &mut Writer) {
        file.json("experience", self);
        file.numbers("experience.exposures", self.exposures.iter().copied(), None);
        file.numbers("experience.at_nodes", self.at_nodes.iter().copied(), None);
    }

    pub(super) fn read(file: &Reader<'_>, plan: &PredictionPlan) -> Result<Option<Self>> {
        let Some(mut experience) = file.optional::<Self>("experience")? else { return Ok(None) };
        experience.exposures = file.floats("experience.exposures")?;
        experience.at_nodes = file.floats("experience.at_nodes")?;
        let size = plan.width() + 1;
        let is_sound = experience.exposures.len() == size
            && experience.at_nodes.len() == if plan.is_linear() { 0 } else { size }
            && experience.pools.iter().all(|pool| pool.nodes.start <= pool.nodes.end && pool.nodes.end <= size);
        if is_sound { Ok(Some(experience)) } else { Err(damaged("its exposures do not match its coefficients")) }
    }
}

/// Cuts the nodes of a curve into pools. A last one that is too small joins the one before.
fn runs(tallies: &[Tally], nodes: Range<usize>) -> Vec<Range<usize>> {
    let total = |nodes: Range<usize>| tallies[nodes].iter().copied().sum::<Tally>();
    let least = total(nodes.clone()).exposure / POOLS;
    let mut runs = Vec::<Range<usize>>::new();
    let mut first = nodes.start;
    for end in nodes.start + 1..=nodes.end {
        let own = total(first..end);
        // A frequent value may well differ from its neighbours, so they end their pool before it if they can.
        let is_cut_short = end == nodes.end || total(end..end + 1).at_node >= least;
        if own.rows >= FEWEST_ROWS && own.exposure >= if is_cut_short { least / 4.0 } else { least } {
            runs.push(std::mem::replace(&mut first, end)..end);
        }
    }
    runs.last_mut().into_iter().for_each(|last| last.end = nodes.end);
    runs
}

impl Model {
    pub(crate) fn experience(&self) -> Option<&Experience> {
        self.experience.as_deref()
    }

    pub(crate) fn set_experience(&mut self, experience: Option<Experience>) {
        let is_finite = |own: &Experience| own.exposures.iter().chain(&own.at_nodes).all(|sum| sum.is_finite());
        self.experience = experience.filter(is_finite).map(Arc::new);
    }

    /// Merged levels share a node, so a banded model has its rows encoded once more, with one for each.
    pub(crate) fn measure_levels<'d>(&mut self, work: &Work<'_>, data: Data<'d>, prepared: Prepared<'d>) -> Result<()> {
        let (Predictor::Additive { grid, .. }, Some(experience)) = (&self.plan.predictor, self.experience()) else {
            return Ok(());
        };
        let mut encoding = Encoding::clone(&self.encoder().encoding);
        let unmerged: Vec<_> = encoding.inputs.iter().map(|term| term.unmerged()).collect();
        if unmerged.iter().all(Option::is_none) {
            return Ok(());
        }
        let (mut axes, mut lookups) = (grid.axes.clone(), grid.lookups.clone());
        let mut spans = Vec::new();
        for term in unmerged {
            let (first, start) = (encoding.widths().1, lookups[0].start);
            encoding.inputs.extend(term);
            let features = Vec::from_iter(first as u32..encoding.widths().1 as u32);
            spans.push(start..start + features.len());
            if !features.is_empty() {
                lookups[0].start += features.len();
                lookups.push(LookupTable { outer: None, inner: axes.len(), start });
                axes.push(Axis::Levels { features });
            }
        }
        let mut values = self.plan.coefficients.clone();
        values.splice(grid.nodes() - 1..grid.nodes() - 1, vec![0.0; lookups[0].start + 1 - grid.nodes()]);
        let family = *self.plan.family();
        let prepared =
            prepared.encoded_again(work, data, true, |encoder| encoder.encoder.encoding = encoding.into())?;
        let rows = RowObjective { family, ..prepared.objective(work, true)?.on_nodes(Grid::new(axes, lookups).into()) };
        let tallies = tally_nodes(work, &self.encoder().response, &rows, &values)?;
        let level = |&tally: &Tally| Level { exposure: tally.exposure, departure: departure(family, tally) };
        let levels = spans.into_iter().map(|nodes| tallies[nodes].iter().map(level).collect()).collect();
        self.experience = Some(Arc::new(Experience { levels, ..experience.clone() }));
        Ok(())
    }
}

//! Turns an additive model into a short one of steps. The steps are chosen to follow the smooth model's scores, which
//! have far less noise than the targets. They become the plain terms of an encoding, which is then fitted as any is.

mod breaks;
mod cells;
mod pairs;
mod sample;
mod segments;
mod steps;

use std::collections::BTreeSet;

use osculate_numerics::work::{Event, Work};
use sample::Sample;
use serde::{Deserialize, Serialize};
use steps::Steps;

use super::AdditiveSettings;
use crate::capabilities::Feature;
use crate::data::{find_column, is_same_column};
use crate::encode::{Encoding, RatingFactor, Term};
use crate::fit::Prepared;
use crate::model::Predictor;
use crate::pipeline::{self, Steps as _};
use crate::{AdditiveTerm, Data, Error, Model, ModelKind, Report, Result, Run, Solver};

/// Each column is cut this many times, given what the others have become.
const SWEEPS: usize = 3;
const MOST_BREAKS: usize = 300;
const MOST_BY_DEFAULT: usize = 40;

/// How a smooth model is cut into bands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Default)]
#[serde(default)]
#[non_exhaustive]
pub struct Banding {
    /// The most bands of a number whose breaks are chosen. By default it gets those that pay, up to 40.
    pub most: Option<usize>,
    /// Columns, each with the breaks that it is to have. A band holds its lower break, and not its upper one.
    pub breaks: Vec<(String, Vec<f64>)>,
}

impl From<usize> for Banding {
    fn from(most: usize) -> Self {
        Self { most: Some(most), breaks: Vec::new() }
    }
}

impl Model {
    /// A new additive model, with a step for each band of this one's curves and for each group of its levels. It is
    /// fitted to `data`, which must be the data of this one's fit.
    pub fn banded<'d>(&self, data: impl Into<Data<'d>>, bands: impl Into<Banding>) -> Result<(Self, Report)> {
        self.require(Feature::Bands)?;
        let mut settings = AdditiveSettings { bands: Some(bands.into()), ..self.settings()? };
        settings.options.threads = self.threads();
        let (mut model, report) = settings.fit_with(data.into(), Run { warm_start: Some(self), ..Run::default() })?;
        model.set_threshold(self.threshold())?;
        Ok((model, report))
    }
}

impl Banding {
    /// From rows that are encoded for the smooth model, to the same rows as steps.
    pub(super) fn encode<'d>(
        &self,
        work: &Work<'_>,
        data: Data<'d>,
        settings: &AdditiveSettings,
        prepared: Prepared<'d>,
    ) -> Result<Prepared<'d>> {
        let response = &prepared.encoder.response;
        (settings.uses().with_family(&response.family))
            .with_if(Feature::SeveralTargets, !prepared.targets.names.is_empty())
            .with_if(Feature::Text, prepared.encoder.encoding.has_text())
            .check()?;
        self.check(&prepared.encoder.encoding.rating_factors().0)?;

        let is_smooth = |model: &&Model| {
            model.kind() == ModelKind::Additive && !model.encoder().encoding.inputs.iter().any(Term::is_banded)
        };
        let fitted;
        let smooth = match settings.smooth.as_deref().filter(is_smooth) {
            Some(given) => given,
            None => {
                let mut own = AdditiveSettings { bands: None, solver: Solver::Newton, ..settings.clone() };
                own.options.max_iter = own.options.max_iter.filter(|_| settings.solver == Solver::Newton);
                fitted = pipeline::fit_target(&own, work, &prepared, &(), None)?.0;
                &fitted
            }
        };
        work.notify(Event::Stage("choosing the bands"))?;

        let encoding = &smooth.encoder().encoding;
        let (factors, of_inputs) = encoding.rating_factors();
        let mut both = Encoding::clone(encoding);
        both.inputs.extend(factors.iter().map(RatingFactor::as_it_is));
        let prepared = prepared.encoded_again(work, data, false, |encoder| encoder.encoder.encoding = both.into())?;
        let sample = Sample::new(work, &prepared, smooth, settings.options.seed)?;
        let terms = self.choose(work, settings, &sample, (&factors, &factors_of_terms(smooth, &of_inputs)))?;
        drop(sample);
        prepared.encoded_again(work, data, false, |encoder| {
            encoder.encoder.encoding = encoding.of_plain_terms(terms).into()
        })
    }

    fn check(&self, factors: &[RatingFactor]) -> Result<()> {
        if let Some(most) = self.most.filter(|most| !(2..=MOST_BREAKS).contains(most)) {
            return Err(Error::setting("bands", format!("must be from 2 to {MOST_BREAKS}, not {most}")));
        }
        let numbers: Vec<&str> =
            factors.iter().filter(|factor| factor.levels().is_none()).map(RatingFactor::name).collect();
        for (at, (name, breaks)) in self.breaks.iter().enumerate() {
            let refuse = |why: String| Err(Error::setting("bands", format!("cannot have breaks for '{name}': {why}")));
            if let Err(error) = find_column(&numbers, name) {
                return refuse(format!("among the numbers that the model reads, {error}"));
            } else if breaks.iter().any(|edge| edge.is_nan()) || breaks.len() > MOST_BREAKS {
                return refuse(format!("they must be numbers, and no more than {MOST_BREAKS}"));
            } else if self.breaks[..at].iter().any(|earlier| is_same_column(&earlier.0, name)) {
                return refuse("they are given twice".into());
            }
        }
        Ok(())
    }

    /// `of_terms` has the factors of each term of the smooth model.
    fn choose(
        &self,
        work: &Work<'_>,
        settings: &AdditiveSettings,
        sample: &Sample,
        (factors, of_terms): (&[RatingFactor], &[Vec<usize>]),
    ) -> Result<Vec<Term>> {
        let most = self.most.unwrap_or(MOST_BY_DEFAULT);
        let mut all = Vec::new();
        for (at, factor) in factors.iter().enumerate() {
            let given =
                self.breaks.iter().find(|given| is_same_column(&given.0, factor.name())).map(|given| &given.1[..]);
            let way =
                settings.monotone.iter().find(|way| factor.column().is_some_and(|own| is_same_column(own, &way.0)));
            let own: Vec<usize> = (0..of_terms.len()).filter(|&term| of_terms[term] == [at]).collect();
            // The sample of a time limit may lack the rows beyond a break.
            let cells = cells::Cells::new(sample, (at, factor), given, most, settings.options.time_limit.is_some())?;
            let mut steps = Steps::new(factor, cells, way.map(|way| way.1), sample, &sample.scores_of(&own));
            steps.is_idle = !of_terms.iter().any(|factors| factors.contains(&at));
            all.push(steps);
        }
        let mut pairs: Vec<[usize; 2]> = of_terms
            .iter()
            .flat_map(|own| {
                (0..own.len()).flat_map(move |second| (0..second).map(move |first| [own[first], own[second]]))
            })
            .collect();
        pairs.sort_unstable();
        pairs.dedup();

        let mut residuals = sample.scores.clone();
        all.iter().for_each(|steps| steps.add_effects(-1.0, &mut residuals));
        for (sweep, at) in (0..SWEEPS).flat_map(|sweep| (0..factors.len()).map(move |at| (sweep, at))) {
            work.check()?;
            let partners =
                pairs.iter().filter(|pair| sweep > 0 && pair.contains(&at)).map(|pair| &all[pair[0] + pair[1] - at]);
            let interactions: Vec<_> = partners.map(|partner| all[at].tabulate(partner, sample, &residuals)).collect();
            all[at].choose(most, sample, &interactions, &mut residuals);
        }
        let corrections = pairs::choose(work, sample, &all, &pairs)?;
        let singles = all.iter().filter_map(Steps::grouping).map(|grouping| Term::of_groupings(vec![grouping]));
        Ok(singles.chain(corrections).collect())
    }
}

/// In order, for each term of an additive model. One that has shrunk to nothing has none.
fn factors_of_terms(smooth: &Model, of_inputs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let Predictor::Additive { grid, additive } = &smooth.plan().predictor else { return Vec::new() };
    let of_lookup = |&lookup: &usize| {
        let lookup = &grid.lookups[lookup];
        let axes = [Some(lookup.inner), lookup.outer, grid.slices(lookup).0];
        axes.into_iter()
            .filter_map(|axis| smooth.encoder().encoding.input_on(grid, axis?))
            .flat_map(|input| &of_inputs[input])
    };
    let of_term = |(term, lookups): (&AdditiveTerm, &Vec<usize>)| {
        let factors = lookups.iter().filter(|_| term.has_effect()).flat_map(of_lookup).copied();
        BTreeSet::from_iter(factors).into_iter().collect()
    };
    additive.terms.iter().zip(&additive.lookups).map(of_term).collect()
}

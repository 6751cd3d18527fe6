//! The samples of a table that a fit with a time limit goes through.

use std::collections::HashSet;

use osculate_numerics::limits::default_memory_limit;
use osculate_numerics::random::{mix, uniform};

use super::Steps;
use crate::fit::Strata;
use crate::{Data, Dataset, Model, Options, Report, Result, Run, time_limit};

/// `fit` takes no notice of the limit.
pub(super) fn fit<S: Steps>(
    steps: &S,
    limit: f64,
    data: Data<'_>,
    run: Run<'_>,
    fit: impl Fn(&S, Data<'_>, Run<'_>) -> Result<(Model, Report)>,
) -> Result<(Model, Report)> {
    let options = steps.options();
    let classifies = steps.family()?.classifies() && !super::has_derived_target(steps);
    time_limit::within(limit, (data.rows(), data.rows()), run, |share, run| {
        if share == 1.0 {
            return fit(steps, data, run);
        }
        let mut draw = Draw {
            share,
            seed: mix(options.seed, 9),
            classes: classifies.then(HashSet::new),
            strata: Strata::new(steps.formula(), options)?,
            seen: 0,
            drawn: Vec::new(),
        };
        let room = options.memory_limit.unwrap_or_else(default_memory_limit);
        let (mut model, mut report) = data.with_sample(
            |batch| draw.of(batch),
            room,
            |sample, room| {
                fit(
                    &steps
                        .in_haste(sample.rows() as f64)
                        .with_options(Options { memory_limit: options.memory_limit.map(|_| room), ..options.clone() }),
                    sample,
                    run,
                )
            },
        )?;
        model.set_option("memory_limit", options.memory_limit.into());
        report.renumber(&draw.drawn);
        Ok((model, report))
    })
}

struct Draw {
    share: f64,
    seed: u64,
    /// Those that have a row so far. The first row of each is always drawn, so that the model has them all.
    classes: Option<HashSet<String>>,
    strata: Strata,
    seen: usize,
    drawn: Vec<usize>,
}

impl Draw {
    /// The rows of the next batch that are in the sample.
    fn of(&mut self, batch: &Dataset<'_>) -> Result<Vec<usize>> {
        let count = batch.table.rows();
        let of_rows = || (self.seen..self.seen + count).map(|row| uniform(self.seed, row as u64)).collect();
        let mut is_drawn: Vec<bool> = self
            .strata
            .draws(batch, self.seed)?
            .unwrap_or_else(of_rows)
            .iter()
            .map(|&draw| draw < self.share)
            .collect();
        if let Some(classes) = &mut self.classes {
            let (codes, labels) = batch.target.as_classes()?;
            let mut is_met = vec![false; labels.len()];
            for (row, &code) in codes.iter().enumerate() {
                let has_weight = batch.weights.as_ref().is_none_or(|weights| weights[row] > 0.0);
                if has_weight && !std::mem::replace(&mut is_met[code as usize], true) {
                    is_drawn[row] |= classes.insert(labels[code as usize].key());
                }
            }
        }
        let rows: Vec<usize> = (0..count).filter(|&row| is_drawn[row]).collect();
        self.drawn.extend(rows.iter().map(|row| self.seen + row));
        self.seen += count;
        Ok(rows)
    }
}

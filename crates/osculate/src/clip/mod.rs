//! The defence against outliers among the labels of a regression. One rule tells them from large labels that the
//! features explain. Their rows are then left out, or for a neuron all labels are cut at one level.

mod dominant;
mod labels;
pub(crate) mod neuron;
mod rule;
mod screen;

use std::time::Instant;

use labels::Labels;
use osculate_engine::settings::positive;
use serde::{Deserialize, Serialize};

use crate::fit::LabelEdit;
use crate::wording::counted;
use crate::{Data, Event, Model, Note, Options, Report, Result, Run};

/// What is done about wild labels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Clip {
    /// Wild labels are told from large ones that the features explain. A neuron with a given activation cuts them at
    /// one level, and any other model leaves their rows out.
    Auto,
    /// Nothing.
    Off,
    /// Labels beyond this size, of either sign, are cut to it.
    Value(f64),
}

/// Settings that the screen can fit, as often as it needs.
pub(crate) trait Refit {
    /// Fits the labels as they are.
    fn fit_unscreened(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)>;

    /// The same kind of model, by least squares with a penalty that is chosen, and with these options.
    fn pilot(&self, options: Options) -> Box<dyn Refit + '_>;
}

/// Runs several fits under one observer.
struct Fits<'r> {
    run: Run<'r>,
    passes: f64,
}

impl Fits<'_> {
    fn fit(&mut self, settings: &dyn Refit, data: Data<'_>) -> Result<(Model, Report)> {
        let Run { observer, warm_start, .. } = &mut self.run;
        let mut forward = observer.as_mut().map(|observer| move |event: Event<'_>| observer(event));
        let run =
            Run { observer: forward.as_mut().map(|forward| forward as _), warm_start: *warm_start, started: None };
        settings.fit_unscreened(data, run).inspect(|(_, report)| self.passes += report.passes)
    }

    fn fit_edited(&mut self, settings: &dyn Refit, data: Data<'_>, edit: &LabelEdit) -> Result<(Model, Report)> {
        edit.apply(data, |edited| self.fit(settings, edited))
    }
}

pub(crate) fn fit(
    settings: &dyn Refit,
    clip: Clip,
    options: &Options,
    data: Data<'_>,
    run: Run<'_>,
) -> Result<(Model, Report)> {
    let started = Instant::now();
    let mut fits = Fits { run, passes: 0.0 };
    let names = data.target_names();
    // For each target, the rows whose labels were cut or left out.
    let affected: Vec<Vec<usize>>;
    let (mut model, mut report) = match clip {
        Clip::Off => {
            let (model, mut report) = fits.fit(settings, data)?;
            if names.is_empty() {
                dominant::point_out(&Labels::new(data, options), &model, &mut report)?;
            }
            return Ok((model, report));
        }
        Clip::Value(level) => {
            positive("clip", level)?;
            let beyond = |labels: &Labels<'_>| Ok(labels.beyond(0.0, level)?.into_iter().map(|(row, _)| row).collect());
            affected = for_each_target(data, options, beyond)?;
            fits.fit_edited(settings, data, &LabelEdit::Winsorise(level))?
        }
        Clip::Auto => {
            let mut last_fit = None;
            affected = for_each_target(data, options, |labels| {
                let screened = screen::find_outliers(settings, labels, &mut fits)?;
                last_fit = screened.fit_without.filter(|_| names.is_empty());
                Ok(screened.outliers)
            })?;
            match last_fit {
                Some(fitted) => fitted,
                None => fits.fit_edited(settings, data, &LabelEdit::Drop(affected.clone()))?,
            }
        }
    };
    let noted = affected.iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    report.notes.extend(noted.map(|(index, rows)| note(clip, names.get(index), rows)));
    let mut rows = affected.concat();
    rows.sort_unstable();
    rows.dedup();
    if clip == Clip::Auto {
        model.remember_left_out(&rows);
    }
    report.clipped_rows = Some(rows);
    report.passes = fits.passes;
    report.seconds = started.elapsed().as_secs_f64();
    Ok((model, report))
}

fn for_each_target<T>(
    data: Data<'_>,
    options: &Options,
    mut look: impl FnMut(&Labels<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut look = |data: Data<'_>| look(&Labels::new(data, options));
    match data.target_names().len() {
        0 => Ok(vec![look(data)?]),
        count => (0..count).map(|index| LabelEdit::Select(index).apply(data, &mut look)).collect(),
    }
}

fn note(clip: Clip, target: Option<&String>, rows: &[usize]) -> Note {
    let labels = counted(rows.len(), "label") + &target.map_or(String::new(), |name| format!(" of '{name}'"));
    let action = match clip {
        Clip::Value(level) => format!("clip cut {labels} to a size of {level}: "),
        _ => format!("clip left out {labels} far beyond what the features explain: "),
    };
    Note::from(action).rows(rows)
}

//! A defence against wild labels that wraps the fit of any regression.

mod dominant;
mod labels;
mod screen;

use std::time::Instant;

use labels::Labels;
pub(crate) use labels::{level, typical_size};
use osculate_engine::loss::Link;
use osculate_engine::settings::positive;
use serde::{Deserialize, Serialize};

use crate::fit::Amendment;
use crate::{Data, Error, Event, Loss, Model, Options, Report, Result, Run};

/// The most rows that a note names.
const NAMED_ROWS: usize = 10;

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

/// Settings whose fit can be wrapped.
pub(crate) trait Regression: Sized {
    fn clipping(&self) -> (Clip, Loss, &Options);
    /// The same kind of model, by least squares with a penalty that is chosen, and with these options.
    fn as_pilot(&self, options: Options) -> Self;
    /// Fits the labels as they are.
    fn fit_plainly(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)>;
}

/// Runs several fits under one observer.
struct Fits<'r> {
    run: Run<'r>,
    passes: f64,
}

impl Fits<'_> {
    fn fit(&mut self, settings: &impl Regression, data: Data<'_>) -> Result<(Model, Report)> {
        let Run { observer, warm_start } = &mut self.run;
        let mut forward = observer.as_mut().map(|observer| move |event: Event<'_>| observer(event));
        let run = Run { observer: forward.as_mut().map(|forward| forward as _), warm_start: *warm_start };
        settings.fit_plainly(data, run).inspect(|(_, report)| self.passes += report.passes)
    }

    fn fit_amended(
        &mut self,
        settings: &impl Regression,
        data: Data<'_>,
        amendment: &Amendment,
    ) -> Result<(Model, Report)> {
        amendment.apply(data, |amended| self.fit(settings, amended))
    }
}

pub(crate) fn fit(settings: &impl Regression, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
    let (clip, loss, options) = settings.clipping();
    let obstacle = match data {
        _ if loss.classifies() || loss.typical().link() == Link::Logit => {
            Some("is for amounts, and not for classes or shares")
        }
        _ if data.has_many_targets() => Some("takes one target: fit each by itself"),
        Data::Cluster(_) => Some("needs the rows on this machine: compute the Dask collection first"),
        _ => None,
    };
    match (clip, obstacle) {
        (Clip::Off, Some(_)) => return settings.fit_plainly(data, run),
        (_, Some(obstacle)) => return Err(Error::setting("clip", obstacle)),
        _ => {}
    }
    let (labels, started, mut fits) = (Labels::new(data, options), Instant::now(), Fits { run, passes: 0.0 });
    let (model, mut report) = match clip {
        Clip::Off => {
            let (model, mut report) = fits.fit(settings, data)?;
            dominant::point_out(&labels, &model, &mut report)?;
            return Ok((model, report));
        }
        Clip::Value(level) => cut(settings, &labels, positive("clip", level)?, &mut fits)?,
        Clip::Auto => screen::fit(settings, &labels, &mut fits)?,
    };
    (report.passes, report.seconds) = (fits.passes, started.elapsed().as_secs_f64());
    Ok((model, report))
}

fn cut(settings: &impl Regression, labels: &Labels<'_>, level: f64, fits: &mut Fits<'_>) -> Result<(Model, Report)> {
    let rows: Vec<usize> = labels.beyond(0.0, level)?.into_iter().map(|row| row.0).collect();
    let (model, mut report) = fits.fit_amended(settings, labels.data, &Amendment::Cut(level))?;
    if !rows.is_empty() {
        report.notes.push(format!("clip cut {} to a size of {level}: {}", counted(rows.len()), row_list(&rows)));
    }
    report.clipped_rows = Some(rows);
    Ok((model, report))
}

fn counted(labels: usize) -> String {
    format!("{labels} label{}", if labels == 1 { "" } else { "s" })
}

/// How a note names rows, which the command line then restates as lines of its file.
pub fn row_list(rows: &[usize]) -> String {
    list_of_rows(rows, |row| format!("row {row}"))
}

/// The first few of `rows` by their names, and a count of the rest.
pub fn list_of_rows(rows: &[usize], name: impl FnMut(usize) -> String) -> String {
    let named = rows.iter().copied().take(NAMED_ROWS).map(name).collect::<Vec<_>>().join(", ");
    if rows.len() > NAMED_ROWS { format!("{named} and {} more", rows.len() - NAMED_ROWS) } else { named }
}

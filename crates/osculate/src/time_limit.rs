//! A fit within a time limit. Ever larger samples are fitted, each whole and with its own choices, and the last that
//! ends in time is kept. A fit that is stopped halfway has validated nothing, where that of a sample has.

use std::ops::ControlFlow;
use std::time::Instant;

use osculate_engine::settings::positive;

use crate::wording::grouped;
use crate::{Error, Event, Note, Report, Result, Run, Status};

/// The first sample is always fitted to its end, so that there is a model.
const FIRST_ROWS: f64 = 100.0;
/// Each sample is so many times the last, at the least and at the most. It is more than the middle number only if that
/// would be in time at the steepest power, since a larger sample may bring a dearer kind of work.
const LEAST_GROWTH: f64 = 1.4;
const SAFE_GROWTH: f64 = 2.5;
const MOST_GROWTH: f64 = 8.0;
/// A fit is planned to take this share of the time that is left.
const PLANNED: f64 = 0.8;
/// It is given up once it is late by this share of the limit, less the seconds that it may take to stop.
const GRACE: f64 = 0.1;
const STOPPING: f64 = 0.08;
/// Time is taken to grow with a power of the rows: the one last seen and a little more, within this range.
const STEEPER: f64 = 0.15;
const LEAST_POWER: f64 = 0.75;
const MOST_POWER: f64 = 2.0;
/// A sample of more than this share is not worth its copy.
const NEARLY_ALL: f64 = 0.75;

/// A fit that has ended.
#[derive(Clone, Copy)]
struct Timing {
    share: f64,
    seconds: f64,
}

/// `attempt` fits a share of so many `rows`, and all of them at a share of 1. `total` is what a report would count.
pub(crate) fn within<M>(
    limit: f64,
    (rows, total): (usize, usize),
    mut run: Run<'_>,
    mut attempt: impl FnMut(f64, Run<'_>) -> Result<(M, Report)>,
) -> Result<(M, Report)> {
    positive("time_limit", limit)?;
    let called = Instant::now();
    let started = run.started.unwrap_or(called);
    let left = || limit - started.elapsed().as_secs_f64();
    let mut best: Option<(M, Report)> = None;
    let mut timings = Vec::new();
    let mut share = FIRST_ROWS / rows.max(1) as f64;
    loop {
        share = if share > NEARLY_ALL { 1.0 } else { share };
        let mut is_late = false;
        let mut observer = |event: Event<'_>| {
            run.observer.as_mut().map_or(ControlFlow::Continue(()), |observer| observer(event))?;
            is_late = best.is_some() && left() < STOPPING - GRACE * limit;
            if is_late { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let began = Instant::now();
        match attempt(share, Run { observer: Some(&mut observer), warm_start: run.warm_start, started: None }) {
            Ok((model, report)) if share == 1.0 => {
                return Ok((model, Report { seconds: called.elapsed().as_secs_f64(), ..report }));
            }
            Ok(fitted) => {
                best = Some(fitted);
                timings.push(Timing { share, seconds: began.elapsed().as_secs_f64() });
                let Some(next) = next_share(&timings, left()) else { break };
                share = next;
            }
            Err(Error::Cancelled) if is_late => break,
            // A sample may lack what the settings need, such as a level. A true fault shows on all the rows too.
            Err(error) if share < 1.0 && error != Error::Cancelled => share *= MOST_GROWTH,
            Err(error) => return Err(error),
        }
    }
    let (model, mut report) = best.expect("only a fit with a model in hand runs out of time");
    let sample = format!(
        " ({limit} s), so the model is fitted to a sample of {} of the {} rows",
        grouped(report.rows),
        grouped(total)
    );
    report.warnings.extend(report.message.replace(Note::from("the fit reached ").setting("time_limit").then(sample)));
    report
        .warnings
        .iter_mut()
        .for_each(|warning| *warning = Note::from("in the sample, ").then(std::mem::take(warning)));
    Ok((
        model,
        Report { status: Status::TimeLimit, certified: false, seconds: called.elapsed().as_secs_f64(), ..report },
    ))
}

/// The largest share that so many seconds are likely to be enough for, unless that would gain too little.
fn next_share(timings: &[Timing], left: f64) -> Option<f64> {
    let last = timings.last()?;
    let power = match timings {
        [.., before, _] => (last.seconds / before.seconds).ln() / (last.share / before.share).ln() + STEEPER,
        _ => 1.0,
    };
    let affordable = |power: f64| (PLANNED * left.max(0.0) / last.seconds).powf(power.recip());
    if last.share * affordable(MOST_POWER) >= 1.0 {
        return Some(1.0);
    }
    let growth = affordable(power.clamp(LEAST_POWER, MOST_POWER)).min(affordable(MOST_POWER).max(SAFE_GROWTH));
    // Time that is left over may as well be spent on a fit that could still end.
    (left > last.seconds).then(|| last.share * growth.clamp(LEAST_GROWTH, MOST_GROWTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_sample_suits_the_time_that_is_left() {
        let timings = [Timing { share: 0.01, seconds: 0.1 }, Timing { share: 0.08, seconds: 0.8 }];
        let seconds = |left: f64| next_share(&timings, left).map(|share| 10.0 * share);
        assert!(seconds(4.0).is_some_and(|seconds| (1.5..4.0).contains(&seconds)));
        assert_eq!(seconds(0.5), None);
        assert_eq!(seconds(1e4), Some(10.0));
    }
}

//! A plain polynomial or regression spline as one curve, measured from the median of its column.

use super::{Painter, Picture, Series, Side};
use crate::export::Line;
use crate::model::Predictor;

const STEPS: usize = 80;

impl Painter<'_> {
    pub(super) fn polynomial(&self, term: usize) -> Option<Picture> {
        let model = self.model;
        let Predictor::Additive { grid, additive } = &model.plan().predictor else { return None };
        let (encoding, lookups) = (&model.encoder().encoding, &additive.lookups[term]);
        let input = &encoding.inputs[encoding.input_on(grid, grid.lookups[*lookups.first()?].inner)?];
        let traced = input.traced(STEPS)?;
        let ((_, at_median), steps) = traced.split_first()?;

        let series = |output: usize| {
            let line = |(_, features): &(f64, Vec<f64>)| {
                let nodes = lookups.iter().map(|&lookup| grid.lookups[lookup].start);
                let slopes = Vec::from_iter(nodes.zip(features.iter().zip(at_median).map(|(own, base)| own - base)));
                let part =
                    |&(node, slope): &(usize, f64)| slope * model.raw_coefficients()[node * model.outputs() + output];
                Line { points: slopes.iter().map(part).sum(), slopes, ..Line::default() }
            };
            let lines: Vec<Line> = steps.iter().map(line).collect();
            let intervals = self.fitted[output].intervals(&Vec::from_iter(&lines), self.widening);
            let point = |at: usize| {
                let [lower, upper] = intervals[at].unwrap_or([lines[at].points; 2]);
                [steps[at].0, lines[at].points, lower, upper]
            };
            Series { name: self.output_name(output), line: (0..=STEPS).map(point).collect(), ..Series::default() }
        };
        let (name, range) = (input.subject(), [steps[0].0, steps[STEPS].0]);
        let x =
            if encoding.is_date(&name) { Side::of_dates(name, range) } else { Side::of_numbers(name, range, false) };
        let has_others = lookups.len() > at_median.len();
        Some(Picture {
            x: x.across(false),
            series: (0..model.outputs()).map(series).collect(),
            notes: Vec::from_iter(has_others.then(|| "Missing cells and special codes are not drawn.".into())),
            ..Picture::default()
        })
    }
}

//! The terms of an additive model as pictures, laid out but not drawn. `plot()` and the report both draw these.

mod curve;
mod heat_map;
mod levels;
mod polynomial;
mod side;

use serde::Serialize;
pub use side::{Side, round_step};

use crate::distributions::critical_value;
use crate::export::{Line, Section, Tariff};
use crate::{Error, Link, Loss, Model, Result};

/// The bars take this share of the height, and the series leave the second free above them.
const BAR_SHARE: f64 = 0.2;
const GAP: f64 = 0.04;
/// An interval that is wider than most may widen the axis by this share of what the estimates span, at each end.
const WIDEST_INTERVAL: f64 = 0.5;
/// An axis spans at least this share of the spread of the scores, so that a faint term looks faint.
const LEAST_SPAN: f64 = 0.2;
/// The most series of one picture.
const MOST_SERIES: usize = 8;

/// All its numbers are in the units of its axes.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Picture {
    /// The name of its term, which may have several.
    pub term: String,
    /// What it shows.
    pub title: String,
    /// Across.
    pub x: Side,
    /// Upwards.
    pub y: Side,
    /// The value of no effect.
    pub neutral: f64,
    /// What the model says.
    pub series: Vec<Series>,
    /// Whether any of their points has an interval.
    pub has_intervals: bool,
    /// What the training rows say, once the other terms are allowed for.
    pub actual: Vec<[f64; 2]>,
    /// Those of them that are off the axis, at its lower and at its upper end.
    pub beyond: [Vec<[f64; 2]>; 2],
    /// The left, the right and the top of each bar. They rise from the foot of the picture.
    pub bars: Vec<[f64; 3]>,
    /// What those measure.
    pub bars_title: String,
    /// In place of series and bars.
    pub map: Option<HeatMap>,
    /// What a reader should also know.
    pub notes: Vec<String>,
}

/// Each point is a place, an estimate and the two ends of its interval, which are the estimate if there is none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Series {
    /// Empty if it is the only one.
    pub name: String,
    /// Points that are joined.
    pub line: Vec<[f64; 4]>,
    /// Points that stand alone.
    pub marks: Vec<[f64; 4]>,
    /// The places and estimates that the line is a running mean of, if it is one.
    pub specks: Vec<[f64; 2]>,
}

/// Cells of size 1, from the origin on.
#[derive(Clone, Debug, Serialize)]
pub struct HeatMap {
    /// A row at a time from the lowest, with none where there are next to no rows.
    pub values: Vec<Option<f64>>,
    /// The scale of the colours, whose middle is no effect.
    pub key: Side,
}

/// What all the pictures of a model share.
struct Painter<'m> {
    model: &'m Model,
    /// For each output, with the points as they were fitted, and from each term's base.
    fitted: Vec<Tariff<'m>>,
    rebased: Vec<Tariff<'m>>,
    /// How many standard errors an interval reaches, and how many times one of 95% that is.
    reach: f64,
    widening: f64,
    has_factors: bool,
}

impl Model {
    /// Those of an additive model's terms in turn, with intervals that cover with the chance `level`.
    #[doc(hidden)]
    pub fn pictures(&self, level: f64) -> Result<Vec<Picture>> {
        if !(0.0 < level && level < 1.0) {
            return Err(Error::setting("level", format!("must be above 0 and below 1, not {level}")));
        }
        if self.additive_terms().is_empty() {
            return Ok(Vec::new());
        }
        let fitted: Vec<Tariff<'_>> = (0..self.outputs()).map(|output| Tariff::new(self, output, None)).collect();
        let df = self.summary().and_then(|summary| summary.df_of_tests());
        let reach = critical_value(level, df);
        let painter = Painter {
            model: self,
            rebased: fitted.iter().cloned().map(Tariff::rebased).collect(),
            fitted,
            reach,
            widening: reach / critical_value(0.95, df),
            has_factors: self.plan().family().mean_function().has_factors(),
        };
        Ok((0..self.additive_terms().len()).flat_map(|term| painter.of_term(term)).collect())
    }
}

impl<'m> Painter<'m> {
    fn of_term(&self, term: usize) -> Vec<Picture> {
        let name = &self.model.additive_terms()[term].name;
        let mut pictures = match self.curve(term).or_else(|| self.polynomial(term)) {
            Some(curve) => self.for_each_target(curve),
            None if self.lines(term, 0).all(|line| line.conditions.len() > 1 && !line.is_per_unit()) => {
                self.heat_maps(term)
            }
            None => self.for_each_target(self.levels(term)),
        };
        for picture in &mut pictures {
            picture.term.clone_from(name);
            picture.title.insert_str(0, name);
            let mut points = picture.series.iter().flat_map(|series| series.line.iter().chain(&series.marks));
            picture.has_intervals = points.any(|&[_, _, lower, upper]| lower < upper);
        }
        pictures
    }

    /// Targets may have any units, so each gets an axis of its own.
    fn for_each_target(&self, picture: Picture) -> Vec<Picture> {
        let targets = self.model.target_names();
        let of_target = |(output, target): (usize, &&str)| {
            let own = picture.series.iter().skip(output).step_by(targets.len());
            let unnamed = |series: &Series| Series {
                name: series.name.strip_suffix(target).unwrap_or_default().trim().into(),
                ..series.clone()
            };
            self.finished(Picture {
                title: format!(", for {target}"),
                series: own.map(unnamed).collect(),
                ..picture.clone()
            })
        };
        if targets.len() > 1 {
            targets.iter().enumerate().map(of_target).collect()
        } else {
            vec![self.finished(picture)]
        }
    }

    fn sections<'t>(tariff: &'t Tariff<'m>, term: usize) -> impl Iterator<Item = &'t Section> + Clone {
        tariff.sections.iter().filter(move |section| section.term == term)
    }

    /// From the term's base.
    fn lines(&self, term: usize, output: usize) -> impl Iterator<Item = &Line> {
        Self::sections(&self.rebased[output], term).flat_map(|section| &section.lines)
    }

    /// That of a class or a target, or nothing if there is one output.
    fn output_name(&self, output: usize) -> String {
        match self.model.target_names().get(output) {
            Some(&name) => name.into(),
            None if self.model.outputs() > 1 => self.model.classes()[output].to_string(),
            None => String::new(),
        }
    }

    /// An axis for effects on the score.
    fn effects(&self, [low, high]: [f64; 2]) -> Side {
        let model = self.model;
        if !self.has_factors {
            let scale = model.score_scale();
            return Side::of_numbers(format!("effect on the {scale}"), [low, high], false);
        }
        let title = match (model.loss(), model.plan().family().link(), model.classes()) {
            (Loss::Cox, ..) => "hazard ratio".into(),
            (_, Some(Link::Log), _) => "relativity".into(),
            (_, _, [_, positive]) => format!("relative odds of {}", side::shortened(&positive.to_string())),
            _ => "relative odds".into(),
        };
        Side::of_numbers(title, [low, high].map(|end| self.shown(end)), true)
    }

    fn shown(&self, effect: f64) -> f64 {
        if self.has_factors { effect.clamp(-300.0, 300.0).exp() } else { effect }
    }

    fn least_span(&self) -> f64 {
        let spread = self.model.spread_of_scores();
        if spread.is_normal() { LEAST_SPAN * spread } else { 1.0 }
    }

    /// Gives a picture its vertical axis. Its heights come as effects on the score, and its bars' as exposures.
    fn finished(&self, mut picture: Picture) -> Picture {
        let size =
            |series: &Series| series.line.iter().chain(&series.marks).map(|point| point[1].abs()).fold(0.0, f64::max);
        if picture.series.len() > MOST_SERIES {
            picture.notes.push(format!("The {MOST_SERIES} largest of {} are drawn.", picture.series.len()));
            picture.series.sort_by(|a, b| size(b).total_cmp(&size(a)));
            picture.series.truncate(MOST_SERIES);
        }
        let points = || picture.series.iter().flat_map(|series| series.line.iter().chain(&series.marks));
        let specks = picture.series.iter().flat_map(|series| &series.specks).map(|speck| speck[1]);
        let [low, high] = ends(points().map(|point| point[1]).chain(specks).chain([0.0]));
        let mut widths = Vec::from_iter(points().map(|point| point[3] - point[1]));
        widths.sort_by(f64::total_cmp);
        let usual = widths.get(widths.len() * 3 / 4).copied().unwrap_or(0.0);
        let reach = (WIDEST_INTERVAL * (high - low).max(self.least_span())).max(usual);
        let others = points().flat_map(|point| [point[2], point[3]]).chain(picture.actual.iter().map(|point| point[1]));
        let [low, high] = ends(others.map(|value| value.clamp(low - reach, high + reach)).chain([low, high]));
        let spare = (self.least_span() - (high - low)).max(0.0) / 2.0 + GAP * (high - low);
        let [low, high] = [low - spare, high + spare];
        let foot = if picture.bars.is_empty() { low } else { low - (high - low) * BAR_SHARE / (1.0 - BAR_SHARE) };

        for point in picture.series.iter_mut().flat_map(|series| series.line.iter_mut().chain(&mut series.marks)) {
            point[1..].iter_mut().for_each(|value| *value = self.shown(value.clamp(foot, high)));
        }
        for speck in picture.series.iter_mut().flat_map(|series| &mut series.specks) {
            speck[1] = self.shown(speck[1]);
        }
        let margin = GAP * (high - low) / 2.0;
        for [place, height] in std::mem::take(&mut picture.actual) {
            match (low..=high).contains(&height) {
                true => picture.actual.push([place, self.shown(height)]),
                false => picture.beyond[usize::from(height > high)]
                    .push([place, self.shown(height.clamp(low + margin, high - margin))]),
            }
        }
        let tallest = picture.bars.iter().map(|bar| bar[2]).fold(f64::MIN_POSITIVE, f64::max);
        picture.bars.iter_mut().for_each(|bar| bar[2] = self.shown(foot + (low - foot) * bar[2] / tallest));
        let sides = &self.model.encoder().response;
        let has_offsets =
            sides.needs_offsets || sides.sides.offset.is_some() || !sides.sides.derived_offsets.is_empty();
        let has_exposure = sides.sides.exposure.is_some() || (has_offsets && self.model.has_log_link());
        picture.bars_title = if has_exposure { "exposure" } else { "share of the rows" }.into();
        picture.y = self.effects([low, high]);
        picture.y.range[0] = self.shown(foot);
        picture.y = picture.y.upwards();
        Picture { neutral: self.shown(0.0), ..picture }
    }
}

/// The least and the greatest.
fn ends(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

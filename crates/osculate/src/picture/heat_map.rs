//! A term of two variables as coloured cells, painted from its lines in the rating table.

use super::side::{LINES_UP, MOST_UPRIGHT, number};
use super::{HeatMap, Painter, Picture, Side};
use crate::encode::{Condition, ConditionKind};
use crate::export::Line;

/// A cell with less than this share of a cell's mean exposure is blank. One needs the second to set the colours.
const EMPTY: f64 = 0.005;
const THIN: f64 = 0.1;

/// The rows or the columns of a map: the bands of a number, and then its levels, codes and missing cells.
struct Strips {
    variable: String,
    /// Between the bands, with how each is written. A variable with no bands has `None`.
    edges: Option<Vec<(f64, String)>>,
    others: Vec<Condition>,
    /// Whether one more strip stands for the levels that no line names.
    has_rest: bool,
}

/// The values from which and up to which a band runs.
fn limits(band: &Condition) -> Option<[f64; 2]> {
    let after = f64::from(band.kind == ConditionKind::Whole);
    matches!(band.kind, ConditionKind::Band | ConditionKind::Whole)
        .then(|| [band.lower.unwrap_or(f64::NEG_INFINITY), band.upper.map_or(f64::INFINITY, |upper| upper + after)])
}

impl Strips {
    /// Of the conditions at some position, with no more than `most` that are no bands.
    fn new(lines: &[&Line], position: usize, (most, is_partition): (usize, bool)) -> Self {
        let conditions = || lines.iter().map(|line| &line.conditions[position]);
        let mut edges = Vec::new();
        for band in conditions() {
            let own = limits(band).into_iter().flatten().zip(band.written_ends()).filter(|edge| edge.0.is_finite());
            edges.extend(own.map(|(edge, text)| (edge, text.unwrap_or_else(|| number(edge)))));
        }
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        edges.dedup_by(|a, b| a.0 == b.0);
        let mut others = Vec::<(&Condition, f64)>::new();
        for line in lines.iter().filter(|line| limits(&line.conditions[position]).is_none()) {
            let own = &line.conditions[position];
            let exposure = line.exposure.unwrap_or(f64::from(own.kind != ConditionKind::Unseen));
            match others.iter_mut().find(|known| known.0 == own) {
                Some(known) => known.1 += exposure,
                None => others.push((own, exposure)),
            }
        }
        let mut heaviest: Vec<usize> = (0..others.len()).filter(|&at| others[at].1 > 0.0).collect();
        heaviest.sort_by(|&a, &b| others[b].1.total_cmp(&others[a].1));
        heaviest.truncate(most);
        heaviest.sort_unstable();
        let has_bands = conditions().any(|own| limits(own).is_some());
        Self {
            variable: lines[0].conditions[position].variable.clone(),
            edges: has_bands.then_some(edges),
            others: heaviest.into_iter().map(|at| others[at].0.clone()).collect(),
            has_rest: !has_bands && !is_partition,
        }
    }

    fn bands(&self) -> usize {
        self.edges.as_ref().map_or(0, |edges| edges.len() + 1)
    }

    fn len(&self) -> usize {
        (self.bands() + self.others.len() + usize::from(self.has_rest)).max(1)
    }

    fn covered_by(&self, condition: &Condition) -> Vec<usize> {
        let (Some([lower, upper]), Some(edges)) = (limits(condition), &self.edges) else {
            return self
                .others
                .iter()
                .position(|own| own == condition)
                .map(|at| self.bands() + at)
                .into_iter()
                .collect();
        };
        (edges.partition_point(|edge| edge.0 <= lower)..=edges.partition_point(|edge| edge.0 < upper)).collect()
    }

    fn side(&self) -> Side {
        let labels = self.others.iter().map(Condition::label).chain(self.has_rest.then(|| "others".into()));
        let mut ticks: Vec<(f64, String)> =
            labels.enumerate().map(|(at, label)| ((self.bands() + at) as f64 + 0.5, label)).collect();
        match self.edges.as_deref() {
            Some([]) => ticks.push((0.5, "any value".into())),
            Some([(_, edge)]) => ticks.extend([(0.5, format!("<{edge}")), (1.5, format!("≥{edge}"))]),
            edges => ticks.extend(edges.into_iter().flatten().zip(1..).map(|(edge, at)| (at.into(), edge.1.clone()))),
        }
        Side { title: self.variable.clone(), range: [0.0, self.len() as f64], ticks, ..Side::default() }
    }
}

impl Painter<'_> {
    /// Of each target, or of the class that the term moves most.
    pub(super) fn heat_maps(&self, term: usize) -> Vec<Picture> {
        let outputs = 0..self.rebased.len();
        if !self.model.target_names().is_empty() {
            return outputs.flat_map(|output| self.heat_maps_of(term, output)).collect();
        }
        let size = |&output: &usize| self.lines(term, output).map(|line| line.points.abs()).fold(0.0, f64::max);
        self.heat_maps_of(term, outputs.max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0))
    }

    /// A surface with a `by` has one for each level of that.
    fn heat_maps_of(&self, term: usize, output: usize) -> Vec<Picture> {
        let is_partition = !self.model.encoder().encoding.inputs.iter().any(|input| input.is_banded());
        let lines: Vec<&Line> = self.lines(term, output).collect();
        let mut slices = Vec::<&[Condition]>::new();
        for line in lines.iter().filter(|line| line.exposure != Some(0.0)) {
            let slice = &line.conditions[..line.conditions.len() - 2];
            slices.extend((!slices.contains(&slice)).then_some(slice));
        }
        let of_slice = |slice: &[Condition]| {
            let own = Vec::from_iter(lines.iter().copied().filter(|line| line.conditions.starts_with(slice)));
            let names = slice
                .iter()
                .map(Condition::label)
                .chain(Some(self.output_name(output)).filter(|name| !name.is_empty()));
            Picture { title: names.map(|name| format!(", for {name}")).collect(), ..self.heat_map(&own, is_partition) }
        };
        slices.into_iter().map(of_slice).collect()
    }

    fn heat_map(&self, lines: &[&Line], is_partition: bool) -> Picture {
        let last = lines[0].conditions.len() - 1;
        let down = Strips::new(lines, last - 1, (LINES_UP as usize - 1, is_partition));
        let across = Strips::new(lines, last, (MOST_UPRIGHT - 1, is_partition));
        let mut values = vec![0.0; down.len() * across.len()];
        let mut exposures = vec![None; values.len()];
        for line in lines {
            for row in down.covered_by(&line.conditions[last - 1]) {
                for cell in
                    across.covered_by(&line.conditions[last]).into_iter().map(|column| row * across.len() + column)
                {
                    values[cell] += line.points;
                    exposures[cell] = line.exposure.filter(|_| is_partition);
                }
            }
        }
        let typical = exposures.iter().flatten().sum::<f64>() / values.len() as f64;
        let has = |cell: usize, share: f64| exposures[cell].is_none_or(|exposure| exposure > share * typical);
        let sizes = (0..values.len()).filter(|&cell| has(cell, THIN)).map(|cell| values[cell].abs());
        let largest = sizes.fold(self.least_span() / 2.0, f64::max);
        let values: Vec<_> = (0..values.len())
            .map(|cell| has(cell, EMPTY).then(|| self.shown(values[cell].clamp(-largest, largest))))
            .collect();
        let mut picture = Picture {
            x: across.side().across(across.edges.is_none()),
            y: down.side().upwards(),
            neutral: self.shown(0.0),
            ..Picture::default()
        };
        picture.notes.extend(values.contains(&None).then(|| "Grey cells have next to no rows.".into()));
        picture.map = Some(HeatMap { values, key: self.effects([-largest, largest]).across(false) });
        picture
    }
}

//! A term of levels or bands, as an estimate and a bar for each.

use super::side::{MOST_UPRIGHT, shortened};
use super::{Painter, Picture, Series, Side};
use crate::encode::{Condition, ConditionKind};
use crate::export::Line;
use crate::wording::grouped;

/// A bar leaves this share of its slot free on each side.
pub(super) const MARGIN: f64 = 0.1;

fn label(line: &Line) -> String {
    let label = |condition: &Condition| match condition.kind {
        ConditionKind::PerUnit if condition.level.as_ref() == Some(&condition.variable) => "per unit".into(),
        _ => condition.label(),
    };
    shortened(&Vec::from_iter(line.conditions.iter().map(label)).join(", "))
}

impl Painter<'_> {
    pub(super) fn levels(&self, term: usize) -> Picture {
        let lines_of = |output: usize| {
            Vec::from_iter(Self::sections(&self.rebased[output], term).flat_map(|section| &section.lines))
        };
        let lines = lines_of(0);
        let has_rows =
            |line: &Line| line.exposure.map_or(line.kind() != ConditionKind::Unseen, |exposure| exposure > 0.0);
        let mut shown: Vec<usize> = (0..lines.len()).filter(|&at| has_rows(lines[at])).collect();
        let mut picture = Picture::default();
        if shown.len() > MOST_UPRIGHT {
            let size = |at: usize| lines[at].exposure.unwrap_or(lines[at].points.abs());
            picture.notes.push(format!("The {MOST_UPRIGHT} largest of {} lines are drawn.", grouped(shown.len())));
            shown.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
            shown.truncate(MOST_UPRIGHT);
            shown.sort_unstable();
        }
        let slots = || shown.iter().enumerate().map(|(slot, &at)| (slot as f64 + 0.5, lines[at]));
        for (output, tariff) in self.rebased.iter().enumerate() {
            let all = lines_of(output);
            let own = slots()
                .filter_map(|(place, line)| Some((place, *all.iter().find(|own| own.conditions == line.conditions)?)));
            let (places, own): (Vec<f64>, Vec<&Line>) = own.unzip();
            let mut series = Series { name: self.output_name(output), ..Series::default() };
            for ((place, line), ends) in places.into_iter().zip(&own).zip(tariff.intervals(&own, self.widening)) {
                let [lower, upper] = ends.unwrap_or([line.points; 2]);
                series.marks.push([place, line.points, lower, upper]);
                let is_band = line.kind() == ConditionKind::Band && !line.is_per_unit();
                series.line.extend(
                    [-0.5, 0.5]
                        .map(|by| [place + by, line.points, line.points, line.points])
                        .into_iter()
                        .filter(|_| is_band),
                );
            }
            picture.series.push(series);
        }
        if lines.iter().all(|line| !line.is_per_unit()) {
            picture.actual = slots().filter_map(|(place, line)| Some([place, line.points + line.departure?])).collect();
            let bar = |(place, line): (f64, &Line)| Some([place - 0.5 + MARGIN, place + 0.5 - MARGIN, line.exposure?]);
            picture.bars = slots().filter_map(bar).collect();
        }
        let variables =
            lines.first().into_iter().flat_map(|line| &line.conditions).map(|condition| &condition.variable[..]);
        let title = Vec::from_iter(variables).join(", ");
        Picture { x: Side::of_labels(title, slots().map(|slot| label(slot.1)).collect()).across(true), ..picture }
    }
}

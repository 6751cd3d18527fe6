//! A term of levels or bands, as an estimate and a bar for each.

use super::side::{MOST_UPRIGHT, shortened};
use super::{Painter, Picture, Series, Side};
use crate::encode::{Condition, ConditionKind};
use crate::export::Line;
use crate::wording::grouped;

/// A bar leaves this share of its slot free on each side.
pub(super) const MARGIN: f64 = 0.1;
/// Up to so many bands each have a label. More have ticks at their breaks.
const LABELLED_BANDS: usize = 2;

fn label(line: &Line) -> String {
    let label = |condition: &Condition| match condition.kind {
        ConditionKind::PerUnit if condition.level.as_ref() == Some(&condition.variable) => "per unit".into(),
        _ => condition.label(),
    };
    shortened(&Vec::from_iter(line.conditions.iter().map(label)).join(", "))
}

/// A tick at each finite end of some bands, which come with the middles of their slots.
fn breaks(steps: &[(f64, &Line)]) -> Vec<(f64, String)> {
    let mut ticks = Vec::new();
    for (place, line) in steps {
        let [lower, upper] = line.conditions[0].written_ends();
        ticks.extend([(place - 0.5, lower), (place + 0.5, upper)].into_iter().filter_map(|(at, end)| Some((at, end?))));
    }
    ticks.dedup_by(|next, kept| next.0 == kept.0);
    ticks
}

impl Painter<'_> {
    pub(super) fn levels(&self, term: usize) -> Picture {
        let lines_of = |output: usize| Vec::from_iter(self.lines(term, output));
        let lines = lines_of(0);
        let has_rows =
            |line: &Line| line.exposure.map_or(line.kind() != ConditionKind::Unseen, |exposure| exposure > 0.0);
        let mut shown: Vec<usize> = (0..lines.len()).filter(|&at| has_rows(lines[at])).collect();
        let mut picture = Picture::default();
        let is_step = |line: &Line| matches!(&line.conditions[..], [only] if only.edges().is_some());
        let has_steps = shown.first().is_some_and(|&first| is_step(lines[first]));
        if shown.len() > MOST_UPRIGHT && !has_steps {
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
        let mut x = Side::of_labels(title, slots().map(|slot| label(slot.1)).collect());
        let mut may_slant = true;
        if has_steps && slots().filter(|slot| is_step(slot.1)).count() > LABELLED_BANDS {
            let (steps, apart): (Vec<_>, Vec<_>) = slots().partition(|slot| is_step(slot.1));
            may_slant = apart.len() > 1 || steps.len() <= MOST_UPRIGHT;
            let of_apart = apart.into_iter().map(|(place, line)| (place, label(line)));
            x.ticks = of_apart.chain(breaks(&steps)).collect();
        }
        Picture { x: x.across(may_slant), ..picture }
    }
}

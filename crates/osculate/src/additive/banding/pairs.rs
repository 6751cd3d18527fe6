//! What pairs of factors add, as a few corrections. Each is one line of the tariff, for some neighbouring bands or one
//! level of each factor. They are chosen one at a time, and all the steps are fitted again after each.

use std::ops::Range;

use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::work::Work;

use super::sample::Sample;
use super::segments::{Sums, running};
use super::steps::Steps;
use crate::Result;
use crate::encode::Term;

/// Corrections fill a tariff up to so many lines, with its base and exposure. Their number stays in the range.
const LINES: usize = 150;
const CORRECTIONS: [usize; 2] = [10, 50];
/// A correction has at least this share of the exposure.
const LEAST_EXPOSURE: f64 = 0.002;
/// The best of very many candidates looks better than it is, so it must be worth this many lines.
const SURCHARGE: f64 = 2.0;
/// So many that promise more than they give end the search.
const MOST_REJECTED: usize = 10;
/// Of each diagonal entry, so that steps which repeat each other can be solved for.
const RIDGE: f64 = 1e-9;

#[derive(Clone, PartialEq)]
struct Correction {
    factors: [usize; 2],
    /// Of each factor.
    sides: [Range<usize>; 2],
}

/// Some sides of one factor that a line can name.
struct Span {
    sides: Range<usize>,
    /// The sign that a correction must have to keep the factor monotone, or 0.
    sign: f64,
}

fn spans(steps: &Steps<'_>) -> Vec<Span> {
    let bands = steps.bands();
    let span = |sides: Range<usize>| {
        let sign = match (steps.way, sides.start == 0, sides.end == bands) {
            (_, true, true) | (Some(_), false, false) => return None,
            (Some(way), is_lowest, _) => {
                if is_lowest {
                    -way
                } else {
                    way
                }
            }
            (None, ..) => 0.0,
        };
        Some(Span { sides, sign })
    };
    let runs = (1..=bands).flat_map(|end| (0..end).map(move |start| start..end)).filter_map(span);
    let singles = (bands..steps.sides().len()).filter(|_| steps.is_number() || steps.way.is_none());
    runs.chain(singles.map(|side| Span { sides: side..side + 1, sign: 0.0 })).collect()
}

/// The least squares of the smooth model's scores on the steps so far.
struct Regression<'s> {
    sample: &'s Sample,
    /// The features of each row.
    rows: Vec<Vec<u32>>,
    /// The lower triangle of their Gram matrix, a row at a time, and their products with the scores.
    gram: Vec<Vec<f64>>,
    products: Vec<f64>,
}

impl Regression<'_> {
    /// Adds some features, of which a row has at most one.
    fn add(&mut self, count: usize, feature: impl Fn(usize) -> Option<usize>) {
        let first = self.gram.len();
        self.gram.extend((first..first + count).map(|at| vec![0.0; at + 1]));
        self.products.resize(first + count, 0.0);
        for (row, own) in self.rows.iter_mut().enumerate() {
            let Some(at) = feature(row).map(|feature| first + feature) else { continue };
            own.push(at as u32);
            own.iter().for_each(|&other| self.gram[at][other as usize] += self.sample.curvatures[row]);
            self.products[at] += self.sample.curvatures[row] * self.sample.scores[row];
        }
    }

    fn remove_last(&mut self) {
        self.gram.pop();
        self.products.pop();
        self.rows.iter_mut().for_each(|own| _ = own.pop_if(|last| *last as usize == self.gram.len()));
    }

    /// With the deviance that they leave.
    fn residuals(&self, work: &Work<'_>) -> Result<(Vec<f64>, f64)> {
        let mut matrix = Lower::zeros(self.gram.len());
        for (row, entries) in self.gram.iter().enumerate() {
            entries.iter().enumerate().for_each(|(column, &entry)| matrix[(row, column)] = entry);
            matrix[(row, row)] += RIDGE * self.gram[0][0].min(entries[row] + RIDGE * self.gram[0][0]);
        }
        let mut coefficients = self.products.clone();
        match cholesky(work, &mut matrix, 0.0)? {
            true => matrix.solve_factored(&mut coefficients),
            false => coefficients.fill(0.0),
        }
        let fitted = |own: &Vec<u32>| own.iter().map(|&feature| coefficients[feature as usize]).sum::<f64>();
        let residuals: Vec<f64> =
            self.rows.iter().zip(&self.sample.scores).map(|(own, score)| score - fitted(own)).collect();
        let deviance = residuals
            .iter()
            .zip(&self.sample.curvatures)
            .map(|(residual, curvature)| curvature * residual * residual)
            .sum();
        Ok((residuals, deviance))
    }
}

/// A term for each correction that pays, with those of one pair together.
pub(super) fn choose(work: &Work<'_>, sample: &Sample, all: &[Steps<'_>], pairs: &[[usize; 2]]) -> Result<Vec<Term>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let mut regression =
        Regression { sample, rows: vec![Vec::new(); sample.len()], gram: Vec::new(), products: Vec::new() };
    regression.add(1, |_| Some(0));
    for steps in all {
        let count = steps.groups.iter().flatten().max().map_or(0, |last| last + 1);
        regression.add(count, |row| steps.groups[steps.cells.of_rows[row] as usize]);
    }
    let sides_of_rows = |steps: &Steps<'_>| {
        let sides = steps.side_of_cells();
        Vec::from_iter(steps.cells.of_rows.iter().map(|&cell| sides[cell as usize] as u16))
    };
    let sides: Vec<Vec<u16>> = all.iter().map(sides_of_rows).collect();

    let (mut residuals, mut deviance) = regression.residuals(work)?;
    let (mut chosen, mut tried) = (Vec::new(), Vec::new());
    let taken = 2 + all.iter().map(Steps::lines).sum::<usize>();
    while chosen.len() < LINES.saturating_sub(taken).clamp(CORRECTIONS[0], CORRECTIONS[1])
        && tried.len() < chosen.len() + MOST_REJECTED
    {
        let offers = work.each(pairs.chunks(pairs.len().div_ceil(work.threads)), |_, pairs| {
            Ok(Vec::from_iter(pairs.iter().filter_map(|&pair| best(sample, (all, &sides), pair, &residuals, &tried))))
        })?;
        let best = offers.into_iter().flatten().max_by(|a, b| a.0.total_cmp(&b.0));
        let price = SURCHARGE * sample.price(residuals.iter().copied());
        let Some((_, correction)) = best.filter(|best| best.0 > price) else { break };
        let holds =
            |row: usize| (0..2).all(|at| correction.sides[at].contains(&sides[correction.factors[at]][row].into()));
        regression.add(1, |row| holds(row).then_some(0));
        let (later, left) = regression.residuals(work)?;
        if deviance - left > price {
            (residuals, deviance) = (later, left);
            chosen.push(correction.clone());
        } else {
            regression.remove_last();
        }
        tried.push(correction);
    }
    chosen.sort_by_key(|own| (own.factors, own.sides[0].start, own.sides[1].start));
    let term = |correction: &Correction| {
        let grouping = |at: usize| {
            let steps = &all[correction.factors[at]];
            let sides = steps.side_of_cells();
            steps.grouped(|cell| correction.sides[at].contains(&sides[cell]).then_some(0))
        };
        Term::of_groupings(vec![grouping(0), grouping(1)])
    };
    Ok(chosen.iter().map(term).collect())
}

/// The correction of one pair that promises most, with the deviance that it would take away.
fn best(
    sample: &Sample,
    (all, sides): (&[Steps<'_>], &[Vec<u16>]),
    factors: [usize; 2],
    residuals: &[f64],
    tried: &[Correction],
) -> Option<(f64, Correction)> {
    let [height, width] = factors.map(|factor| all[factor].sides().len() + 1);
    let place = |row: usize| usize::from(sides[factors[0]][row]) * width + usize::from(sides[factors[1]][row]);
    let table = sample.tally(height * width, residuals, place);
    let columns = Vec::from_iter((0..width).map(|column| running(table[column..].iter().step_by(width).copied())));
    let everything = running(columns.iter().map(|column| column[height]));
    let total = everything[width];
    let across = spans(&all[factors[1]]);
    let mut best = None::<(f64, Correction)>;
    for down in spans(&all[factors[0]]) {
        let strip = running(columns.iter().map(|column| column[down.sides.end] - column[down.sides.start]));
        for across in &across {
            let within = |sums: &[Sums]| sums[across.sides.end] - sums[across.sides.start];
            let inside = within(&strip);
            let has_wrong_sign = [down.sign, across.sign].iter().any(|sign| sign * inside.total < 0.0);
            if has_wrong_sign || inside.rows < sample.fewest_rows || inside.exposure < LEAST_EXPOSURE * total.exposure {
                continue;
            }
            // Each factor's own steps can take up part of it. What is left is the contrast of four quarters.
            let [beside, above] = [strip[width] - inside, within(&everything) - inside];
            let quarters = [inside, beside, above, total - inside - beside - above];
            if quarters.iter().any(|quarter| quarter.rows < sample.fewest_rows) {
                continue;
            }
            let contrast = quarters.iter().map(|quarter| quarter.curvature.recip()).sum::<f64>();
            // Of corrections that come to the same, the one with fewest rows is the plainest to read.
            let gain = inside.total.powi(2) * contrast * (1.0 - 0.01 * inside.exposure / total.exposure);
            let correction = Correction { factors, sides: [down.sides.clone(), across.sides.clone()] };
            if gain > best.as_ref().map_or(0.0, |best| best.0) && !tried.contains(&correction) {
                best = Some((gain, correction));
            }
        }
    }
    best
}

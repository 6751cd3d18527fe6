//! Errors beside categories of very many levels. Each other column has the levels regressed out of it by conjugate
//! gradients, and what is left has the same inverse Hessian as in the whole model (Frisch, Waugh and Lovell).

use std::ops::Range;

use faer::Mat;
use osculate_engine::objective::{ByRows, Matrices, Request, RowObjective};
use osculate_engine::pass::{Links, Weighting};
use osculate_engine::precondition::Linearisation;
use osculate_numerics::linalg::{ConjugateGradients, Lower, pivoted_cholesky, usable};
use osculate_numerics::simd::vector::{dot, scale};
use osculate_numerics::work::Work;

use super::posterior::Posterior;
use super::table::Group;
use crate::{Error, Result};

/// Up to this many coefficients, every level gets its error.
pub(super) const MOST_DENSE: usize = 2000;
/// Beyond that, categories of more levels than this are absorbed.
const MANY_LEVELS: usize = 100;
/// Conjugate gradients stop when a residual has this share of its column's energy. The Hessian's error is of that
/// order.
const SOLVED: f64 = 1e-22;
const MOST_ITERATIONS: usize = 10_000;
/// A column of which the levels leave less than the first share, or the other columns less than the second of the
/// rest, is collinear with them. A part in that below the third share is there by rounding.
const ABSORBED: f64 = 1e-13;
const REPRODUCED: f64 = 1e-9;
const STRAY: f64 = 1e-5;
/// For each column that is kept: its step, residual, direction and image, and two copies of the last two in a pass.
const VECTORS: f64 = 10.0;

/// The features of each category that should be absorbed. There are none unless that makes the model small.
pub(super) fn large_categories(groups: &[Group], objective: &RowObjective<'_>) -> Vec<Range<usize>> {
    let large = groups.iter().filter(|group| group.is_category && group.members.len() > MANY_LEVELS);
    let ranges: Vec<_> = large.map(|group| group.members[0].1..group.members[0].1 + group.members.len()).collect();
    let layout = objective.layout;
    let levels = ranges.iter().map(Range::len).sum::<usize>();
    let pays = layout.outputs == 1 && layout.len() > MOST_DENSE && layout.len() - levels <= MOST_DENSE;
    if pays && objective.family.thresholds().is_none() && !objective.family.has_risk_sets() {
        ranges
    } else {
        Vec::new()
    }
}

impl Posterior {
    /// Of all the coefficients but those of the `categories`, and the `spare`.
    pub fn absorbing(
        linearisation: &Linearisation<'_, '_>,
        objective: &RowObjective<'_>,
        weighting: Weighting,
        categories: &[Range<usize>],
        spare: &[usize],
    ) -> Result<Self> {
        let Linearisation { work, point, .. } = *linearisation;
        let layout = objective.layout;
        let size = layout.len();

        let is_level = |column: &usize| categories.iter().any(|category| category.contains(column));
        let kept: Vec<usize> =
            (0..size).filter(|column| !is_level(column) && spare.binary_search(column).is_err()).collect();
        let what = || format!("the errors of {} coefficients beside {} levels", kept.len(), size - kept.len());
        let _vectors = work.memory.reserve(8.0 * VECTORS * (size * kept.len()) as f64, what)?;
        let request = Request { weighting, ..Request::exact() };
        let gram = Matrices { request, at: point.coefficients.clone(), ..Matrices::plain(Default::default()) };
        let multiply = |steps: &[Vec<f64>]| Ok(objective.gram_products(work, &gram, steps)?.images);
        let indicator = |chosen: &Range<usize>| (0..size).map(|at| f64::from(chosen.contains(&at))).collect::<Vec<_>>();

        // No row has two levels of a category, so its block of the Hessian is diagonal.
        let mut inverses = vec![0.0; size];
        for (category, image) in categories.iter().zip(multiply(&categories.iter().map(indicator).collect::<Vec<_>>())?)
        {
            category.clone().for_each(|level| inverses[level] = usable(image[level]).recip());
        }
        spare.iter().for_each(|&column| inverses[column] = 0.0);
        let steps: Vec<Vec<f64>> = kept.iter().map(|&column| indicator(&(column..column + 1))).collect();
        let images = if kept.is_empty() { Vec::new() } else { multiply(&steps)? };
        let energies: Vec<f64> = kept.iter().zip(&images).map(|(&column, image)| image[column]).collect();
        let enough: Vec<f64> = energies.iter().map(|energy| SOLVED * energy).collect();
        let steps = regress_out(work, steps, images, &inverses, &enough, &multiply)?;

        let images = if kept.is_empty() { Vec::new() } else { multiply(&steps)? };
        let mut hessian = Lower::zeros(kept.len());
        let is_left: Vec<bool> =
            (0..kept.len()).map(|at| dot(&steps[at], &images[at]) > ABSORBED * energies[at]).collect();
        for (row, column) in (0..kept.len()).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            hessian[(row, column)] =
                if is_left[row] && is_left[column] { dot(&steps[row], &images[column]) } else { 0.0 };
        }
        let mut factor = hessian.clone();
        let order = pivoted_cholesky(work, &mut factor, REPRODUCED)?;
        let mut collinear = Vec::new();
        for dropped in (0..kept.len()).filter(|at| !order.contains(at)) {
            let mut parts: Vec<f64> = order.iter().map(|&at| hessian.mirrored(at, dropped)).collect();
            factor.solve_factored(&mut parts);
            let matters = |(at, part): &(&usize, f64)| {
                part.abs() * hessian[(**at, **at)].sqrt() > STRAY * hessian[(dropped, dropped)].sqrt()
            };
            collinear.extend(order.iter().zip(parts).filter(matters).map(|(&at, _)| kept[at]).chain([kept[dropped]]));
        }
        // With the levels, the intercept of the user's columns takes part in any such combination.
        collinear.extend((layout.intercept && !collinear.is_empty()).then_some(layout.features));
        collinear.sort_unstable();
        collinear.dedup();

        let inverse = factor.inverse(work)?;
        let upper = Mat::from_fn(
            order.len(),
            order.len(),
            |row, column| if row <= column { inverse[(column, row)] } else { 0.0 },
        );
        let centred = Mat::from_fn(size, order.len(), |row, column| steps[order[column]][row]) * upper;
        let mut rank = size - kept.len() - spare.len() + order.len();
        let free = |levels: &Range<usize>| levels.start + usize::from(spare.contains(&levels.start))..levels.end;
        for other in &categories[1..] {
            let islands = objective.sweep(work, &objective.view, &Links([&categories[0], other].map(free)))?.islands();
            rank -= islands.saturating_sub(1);
        }
        let columns = (0..layout.features as u32).collect();
        let mut posterior = Self { columns, steps: centred, rank, collinear, own_leverages: inverses };
        posterior.steps =
            posterior.measured_from(layout, objective.profile.center.iter().map(|center| -center).enumerate());
        Ok(posterior)
    }
}

/// Adds to each step the move of the levels that leaves its image nothing there. `inverses` is zero elsewhere. A step
/// is done when the energy of its residual is small `enough`.
pub(crate) fn regress_out(
    work: &Work<'_>,
    steps: Vec<Vec<f64>>,
    images: Vec<Vec<f64>>,
    inverses: &[f64],
    enough: &[f64],
    multiply: &impl Fn(&[Vec<f64>]) -> Result<Vec<Vec<f64>>>,
) -> Result<Vec<Vec<f64>>> {
    let begin = |(step, mut image): (Vec<f64>, Vec<f64>)| {
        scale(&mut image, -1.0);
        ConjugateGradients::resumed(step, image)
    };
    let precondition =
        |vector: &mut [f64]| vector.iter_mut().zip(inverses).for_each(|(entry, inverse)| *entry *= inverse);
    let mut solvers: Vec<_> = steps.into_iter().zip(images).map(begin).collect();
    let mut open: Vec<usize> = (0..solvers.len()).collect();
    for _ in 0..MOST_ITERATIONS {
        open.iter().for_each(|&at| solvers[at].aim(work, &precondition));
        open.retain(|&at| solvers[at].energy() > enough[at]);
        if open.is_empty() {
            return Ok(solvers.into_iter().map(|solver| solver.solution).collect());
        }
        let searches: Vec<_> = open.iter().map(|&at| solvers[at].search().to_vec()).collect();
        let mut images = multiply(&searches)?.into_iter();
        open.retain(|&at| images.next().is_some_and(|image| solvers[at].advance(work, &image)));
    }
    Err(Error::data("the levels of the large categories share too few rows for standard errors to be found"))
}

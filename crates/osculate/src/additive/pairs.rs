//! Looks for the pairs of columns whose joint effect pays, by what a grid of shrunk cells makes of the residuals.

use std::collections::HashSet;

use osculate_engine::design::Axis;
use osculate_engine::objective::BlockHessian;
use osculate_engine::pass::PairResiduals;
use osculate_numerics::simd::vector::dot;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::reml::{Patience, RemlState};
use super::smooth_term::{Role, SmoothTerm};
use crate::Result;
use crate::encode::TermSpec;

const CELLS: usize = PairResiduals::CELLS;
/// The most columns that are tried with each other, for one output. They are those that explain most alone.
const MOST_CANDIDATES: usize = 64;

/// Unless the user gives a number, there are at most this many pairs for each column.
const PAIRS_A_COLUMN: usize = 4;
/// A pair is clear if it promises this much log-likelihood, and more where many are tried. Noise alone reaches it about
/// once in a hundred tries.
const CLEAR_GAIN: f64 = 3.0;
/// Where this share of the pairs are clear, the others are likely to be real too, and any promise will do.
const COMMON: f64 = 0.3;
/// A pair with fewer degrees of freedom than this is dropped.
const LEAST_EDF: f64 = 0.3;
/// A pair moves to the next grid once it uses this share of its coefficients.
const CROWDED: f64 = 0.25;

/// How hard a search tries.
pub(super) struct Effort {
    /// For one output, unless the user gives a number.
    most_pairs: usize,
    /// Each looks at what the pairs before have left.
    rounds: usize,
    /// The points along each side of a pair. A rule is a cliff in the log-odds, which needs a fine grid although it
    /// takes few degrees of freedom.
    grids: &'static [usize],
    grids_of_odds: &'static [usize],
    /// Of the tuning after each round.
    patience: Patience,
}

impl Effort {
    pub const THOROUGH: Self = Self {
        most_pairs: 60,
        rounds: 3,
        grids: &[16, 32, 48],
        grids_of_odds: &[24, 32, 48],
        patience: Patience { least_gain: 0.3, most_rounds: 6 },
    };

    /// Beside a kernel, which finds the fine detail.
    pub const QUICK: Self = Self {
        most_pairs: 24,
        rounds: 2,
        grids: &[QUICK_GRID],
        grids_of_odds: &[QUICK_GRID],
        patience: Patience { least_gain: 1.0, most_rounds: 3 },
    };
}

const QUICK_GRID: usize = 16;

/// A pair in the model, and which of the grids it is on.
struct FoundPair {
    inputs: [usize; 2],
    grid: usize,
}

/// Adds pairs to a tuned model: as many as pay, or up to `wanted`. Returns the inputs of each.
pub(super) fn search(
    fit: &mut Fit<'_, '_>,
    reml: &mut RemlState,
    bases: &mut BasisBuilder<'_>,
    wanted: Option<usize>,
    effort: &Effort,
) -> Result<Vec<[usize; 2]>> {
    let outputs = fit.outputs();
    let written = fit.smooths.len();
    let grids = if fit.family().classifies() && outputs == 1 { effort.grids_of_odds } else { effort.grids };
    let (candidates, mut tried) = candidates(fit, reml, bases);
    let most = wanted.unwrap_or((PAIRS_A_COLUMN * candidates.len()).min(effort.most_pairs / outputs.isqrt()));
    let mut found: Vec<FoundPair> = Vec::new();
    for round in 0..=effort.rounds {
        let of_smooth = |at: usize| fit.coefficients_of(at);
        let mut smooths = fit.smooths[..written].to_vec();
        let mut coefficients: Vec<f64> = (1..written).flat_map(of_smooth).copied().collect();
        let mut has_changed = false;
        for (at, mut pair) in (written..).zip(std::mem::take(&mut found)) {
            let smooth = &fit.smooths[at];
            let edf = reml.edfs[at];
            let is_crowded = edf > CROWDED * (grids[pair.grid].pow(2) * (outputs - 1).max(1)) as f64;
            let finer =
                grids.get(pair.grid + 1).filter(|_| is_crowded).map(|&points| bases.found_surface(pair.inputs, points));
            if let Some(finer) = finer.filter(|finer| finer.len() > smooth.len()) {
                pair.grid += 1;
                has_changed = true;
                add(finer, outputs, &mut smooths, &mut coefficients);
            } else if edf >= LEAST_EDF {
                smooths.push(smooth.clone());
                coefficients.extend(of_smooth(at));
            } else {
                continue;
            }
            found.push(pair);
        }
        let room = if round < effort.rounds { (most - found.len()).div_ceil(effort.rounds - round) } else { 0 };
        for inputs in promising(fit, bases, &candidates, &tried, (found.len(), room))? {
            add(bases.found_surface(inputs, grids[0]), outputs, &mut smooths, &mut coefficients);
            tried.insert(inputs);
            found.push(FoundPair { inputs, grid: 0 });
            has_changed = true;
        }
        if has_changed || smooths.len() < fit.smooths.len() {
            coefficients.extend(of_smooth(0));
            fit.set_smooths(&bases.axes, smooths, coefficients)?;
        }
        if !has_changed {
            break;
        }
        reml.run(fit, effort.patience)?;
    }
    Ok(found.iter().map(|pair| pair.inputs).collect())
}

/// Adds the pairs that quick searches have found on other rows.
pub(super) fn adopt(
    fit: &mut Fit<'_, '_>,
    reml: &mut RemlState,
    bases: &mut BasisBuilder<'_>,
    pairs: &[[usize; 2]],
) -> Result<()> {
    let mut smooths = fit.smooths.clone();
    let mut coefficients = fit.coefficients().to_vec();
    let intercepts = coefficients.split_off(coefficients.len() - fit.outputs());
    for &inputs in pairs {
        add(bases.found_surface(inputs, QUICK_GRID), fit.outputs(), &mut smooths, &mut coefficients);
    }
    coefficients.extend(intercepts);
    fit.set_smooths(&bases.axes, smooths, coefficients)?;
    reml.run(fit, Effort::QUICK.patience)
}

/// The cycles of a date are on trial as pairs are, and leave the model if they do not pay.
pub(super) fn drop_idle_cycles(fit: &mut Fit<'_, '_>, reml: &mut RemlState, bases: &BasisBuilder<'_>) -> Result<()> {
    let is_cycle = |own: &String| {
        bases
            .encoding
            .specs()
            .iter()
            .any(|spec| matches!(spec, TermSpec::Smooth { name, is_optional: true, .. } if name == own))
    };
    let hessian = fit.hessian()?;
    let pays = |&at: &usize| !is_cycle(&fit.smooths[at].name) || fitted_gain(fit, &hessian, at) > CLEAR_GAIN;
    let kept: Vec<usize> = (0..fit.smooths.len()).filter(pays).collect();
    if kept.len() == fit.smooths.len() {
        return Ok(());
    }
    let coefficients = kept[1..].iter().chain(&kept[..1]).flat_map(|&at| fit.coefficients_of(at)).copied().collect();
    reml.edfs = kept.iter().map(|&at| reml.edfs[at]).collect();
    fit.set_smooths(&bases.axes, kept.iter().map(|&at| fit.smooths[at].clone()).collect(), coefficients)
}

/// The log-likelihood that would be lost without a smooth, were nothing fitted again.
fn fitted_gain(fit: &Fit<'_, '_>, hessian: &BlockHessian, smooth: usize) -> f64 {
    let Some(block) = hessian.blocks.iter().find(|block| block.lookups.contains(&smooth)) else { return 0.0 };
    let span = fit.basis.span(smooth);
    let energy = |output: usize| {
        let mut own = block.take(fit.coefficients(), output);
        own.iter_mut()
            .zip(&block.features)
            .filter(|(_, feature)| !span.contains(feature))
            .for_each(|(other, _)| *other = 0.0);
        dot(&own, &block.times(output, &own))
    };
    0.5 * (0..fit.outputs()).map(energy).sum::<f64>() / fit.alpha()
}

fn add(smooth: SmoothTerm, outputs: usize, smooths: &mut Vec<SmoothTerm>, coefficients: &mut Vec<f64>) {
    coefficients.resize(coefficients.len() + smooth.len() * outputs, 0.0);
    smooths.push(smooth);
}

/// The inputs that have a smooth of their own, in order, and the pairs that the formula has already.
fn candidates(fit: &Fit<'_, '_>, reml: &RemlState, bases: &BasisBuilder<'_>) -> (Vec<usize>, HashSet<[usize; 2]>) {
    let (mut inputs, mut written) = (Vec::new(), HashSet::new());
    for spec in bases.encoding.specs() {
        let TermSpec::Smooth { margins, by: None, .. } = spec else { continue };
        match margins[..] {
            [(first, _), (second, _)] => _ = written.insert([first.min(second), first.max(second)]),
            _ => inputs.push(margins[0].0),
        }
    }
    // A pair for each class of a text would be too many.
    inputs.retain(|&input| {
        bases.encoding.inputs[input].text_score().is_none() || bases.encoding.scored_texts[0].outputs == 1
    });
    // A surface pools levels by their weight, which loses their order.
    inputs.retain(|&input| !bases.is_monotone(input) || bases.encoding.inputs[input].position().is_some());
    let edf = |input: usize| {
        let is_own = |smooth: &SmoothTerm| {
            smooth.role == Role::Smooth
                && smooth.basis.outer_axis.is_none()
                && smooth.basis.inner_axis == bases.axis(input)
        };
        fit.smooths.iter().position(is_own).map_or(0.0, |at| reml.edfs[at])
    };
    inputs.sort_by(|&a, &b| edf(b).total_cmp(&edf(a)));
    inputs.truncate(MOST_CANDIDATES / fit.outputs().isqrt().isqrt());
    inputs.sort_unstable();
    inputs.dedup();
    (inputs, written)
}

/// The best `count` of the pairs not yet tried, if they promise enough. The model has `kept` already.
fn promising(
    fit: &Fit<'_, '_>,
    bases: &BasisBuilder<'_>,
    inputs: &[usize],
    tried: &HashSet<[usize; 2]>,
    (kept, count): (usize, usize),
) -> Result<Vec<[usize; 2]>> {
    let all = (0..inputs.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let pairs: Vec<_> = all.filter(|&(first, second)| !tried.contains(&[inputs[first], inputs[second]])).collect();
    if pairs.is_empty() || count == 0 {
        return Ok(Vec::new());
    }
    let marginals = inputs.iter().map(|&input| (bases.axis(input), cells(bases, bases.axis(input)))).collect();
    let pass = PairResiduals {
        at: fit.problem.objective.scored(fit.work, fit.coefficients(), fit.state.damping)?,
        marginals,
        pairs,
    };
    let _memory =
        fit.work.memory.reserve(osculate_engine::pass::Pass::bytes(&pass) as f64, || "the search for pairs".into())?;
    let sums = fit.sweep(&pass)?;
    let gains = sums.chunks_exact(fit.outputs() * CELLS * CELLS).map(|squares| gain(squares, fit.dispersion));
    let mut ranked: Vec<_> = gains.zip(&pass.pairs).collect();
    let all = (inputs.len() * (inputs.len() - 1) / 2) as f64;
    let clear_gain = CLEAR_GAIN.max(all.ln());
    let clear = kept + ranked.iter().filter(|pair| pair.0 > clear_gain).count();
    ranked.retain(|pair| pair.0 > clear_gain * (1.0 - clear.saturating_sub(1) as f64 / (COMMON * all)).max(0.0));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(ranked.iter().take(count).map(|(_, (first, second))| [inputs[*first], inputs[*second]]).collect())
}

/// The cell of each node, spread so that halving the grid keeps apart as many as it can.
fn cells(bases: &BasisBuilder<'_>, axis: usize) -> Vec<u8> {
    match bases.axes[axis] {
        Axis::LinearBSpline { points, apart, .. } => {
            let spare = (2 * apart).min(CELLS / 2);
            let room = CELLS - spare;
            (0..points)
                .map(|point| ((2 * point + 1) * room / (2 * points)) as u8)
                .chain((0..apart).map(|node| (CELLS - 1 - 2 * node % spare) as u8))
                .collect()
        }
        _ => bases.ranks(axis, CELLS).iter().map(|&rank| (rank as u8).reverse_bits() >> (8 - CELLS.ilog2())).collect(),
    }
}

/// The marginal log-likelihood that independent effects in the cells would gain, on the best grid and variance.
fn gain(squares: &[(f64, f64)], dispersion: f64) -> f64 {
    let mut cells = squares.to_vec();
    let mut side = CELLS;
    let mut best = 0.0f64;
    while side >= 2 {
        let filled: Vec<(f64, f64)> =
            cells.iter().filter(|cell| cell.1 > 0.0).map(|cell| (cell.0.powi(2) / dispersion, cell.1)).collect();
        let total =
            |of: &dyn Fn(f64, f64) -> f64| filled.iter().map(|&(signal, curvature)| of(signal, curvature)).sum::<f64>();
        // The variance by the method of moments, which is the best one if the cells are alike.
        let prior = total(&|signal, curvature| signal - curvature) / total(&|_, curvature| curvature * curvature);
        if prior > 0.0 {
            best = best.max(
                0.5 * total(&|signal, curvature| {
                    prior * signal / (1.0 + prior * curvature) - (prior * curvature).ln_1p()
                }),
            );
        }
        let mut halved = vec![(0.0, 0.0); cells.len() / 4];
        for (at, cell) in cells.iter().enumerate() {
            let sum = &mut halved[at / side / 2 * (side / 2) + at % side / 2];
            *sum = (sum.0 + cell.0, sum.1 + cell.1);
        }
        cells = halved;
        side /= 2;
    }
    best
}

//! One battery that every loss passes.

use osculate_engine::link::{Link, sigmoid};
use osculate_engine::loss::*;
use osculate_numerics::testing::{assert_close, noise};

const THRESHOLDS: [f64; 3] = [-1.0, 0.2, 2.0];

fn families() -> Vec<Family> {
    let tweedie = [1.0, 1.3, 2.0].map(|power| Family::Tweedie { power });
    let plain = [
        Family::Logistic,
        Family::Softmax { classes: 4 },
        Family::Squared,
        Family::LogCosh { scale: 0.7 },
        Family::Poisson,
        Family::Gamma,
        Family::Binomial,
        Family::Linked(Linked { link: Link::Probit, is_share: true }),
        Family::Linked(Linked { link: Link::Cloglog, is_share: true }),
        Family::NegativeBinomial { theta: 0.6, estimated: false },
        Family::Quantile { quantile: 0.2, smoothing: 0.8 },
        Family::Ordinal { thresholds: THRESHOLDS.to_vec().try_into().unwrap() },
    ];
    let surrogates = Activation::NAMES
        .iter()
        .map(|name| Family::Surrogate(Surrogate { activation: name.parse().unwrap(), clip: 3.0 }));
    let curve = vec![(-1.0, -3.0), (-0.3, -3.0), (0.4, 1.0), (2.0, 3.5)].try_into().unwrap();
    let learned = Learned { curve, labels: Labels { clip: 3.0, outlier: 3.5 }, is_surrogate: true };
    let surrogates = surrogates.chain([Family::Learned(learned)]);
    plain.into_iter().chain(tweedie).chain(surrogates).collect()
}

fn targets(family: Family, rows: usize) -> Vec<f64> {
    let target = |x: f64| match family {
        Family::Logistic | Family::Softmax { .. } => (x.abs() * family.outputs().max(2) as f64).floor(),
        Family::Ordinal { .. } => (4.0 * x.abs()).floor(),
        Family::Binomial | Family::Linked(_) => (x + 0.5).clamp(0.0, 1.0),
        _ if family.with(|loss| loss.refuse(0.0)).is_some() => (2.0 * x).exp(),
        _ if family.has_log_link() => (4.0 * x).max(0.0),
        _ => 4.0 * x,
    };
    noise(1, rows).into_iter().map(target).collect()
}

fn terms(family: Family, targets: &[f64], scores: &[f64]) -> Derivatives {
    let mut terms = Derivatives::default();
    family.terms(targets, scores, &mut terms);
    terms
}

/// Each row's value, and its first two derivatives along `direction`, a step `length` away from `scores`.
fn along(family: Family, targets: &[f64], scores: &[f64], direction: &[f64], length: f64) -> [Vec<f64>; 3] {
    let at = terms(
        family,
        targets,
        &scores.iter().zip(direction).map(|(score, by)| score + length * by).collect::<Vec<_>>(),
    );
    let mut centred = direction.to_vec();
    at.centre(&mut centred);
    let by_row = |term: &dyn Fn(usize) -> f64| {
        (0..targets.len()).map(|row| (row..scores.len()).step_by(targets.len()).map(term).sum()).collect()
    };
    [
        at.value.clone(),
        by_row(&|index| at.slope[index] * direction[index]),
        by_row(&|index| at.stiffness()[index] * centred[index].powi(2)),
    ]
}

#[test]
fn values_follow_the_documented_formulas() {
    for family in families().into_iter().filter(|family| family.activation().is_none()) {
        let (targets, scores) =
            (targets(family, 37), noise(2, 37 * family.outputs()).iter().map(|x| 3.0 * x).collect::<Vec<_>>());
        let formula = |(row, &y): (usize, &f64)| {
            let (t, y_ln_y) = (scores[row], if y > 0.0 { y * y.ln() } else { 0.0 });
            match family {
                Family::Logistic => (1.0 + t.exp()).ln() - y * t,
                Family::Softmax { .. } => {
                    scores[row..].iter().step_by(37).map(|t| t.exp()).sum::<f64>().ln() - scores[y as usize * 37 + row]
                }
                Family::LogCosh { scale } => scale * scale * ((y - t) / scale).cosh().ln(),
                Family::Poisson => t.exp() - y * t,
                Family::Binomial => (1.0 + t.exp()).ln() - y * t,
                Family::Linked(Linked { link: Link::Cloglog, .. }) => {
                    (1.0 - y) * t.exp() - y * (-(-t.exp()).exp_m1()).ln()
                }
                Family::Linked(_) => {
                    let normal_cdf = |t: f64| 0.5 * libm::erfc(-t / 2f64.sqrt());
                    -y * normal_cdf(t).ln() - (1.0 - y) * normal_cdf(-t).ln()
                }
                Family::NegativeBinomial { theta, .. } => {
                    let orders = libm::lgamma(y + theta) - libm::lgamma(theta) - libm::lgamma(y + 1.0);
                    (y + theta) * (theta + t.exp()).ln() - y * t - theta * theta.ln() - orders
                }
                Family::Quantile { quantile: q, smoothing: h } => {
                    h * ((1.0 + ((t - y) / h).exp()).ln() + q * q.ln() + (1.0 - q) * (1.0 - q).ln()) - q * (t - y)
                }
                Family::Ordinal { .. } => {
                    let up_to = |class: usize| THRESHOLDS.get(class).map_or(1.0, |threshold| sigmoid(threshold - t));
                    -(up_to(y as usize) - if y > 0.0 { up_to(y as usize - 1) } else { 0.0 }).ln()
                }
                Family::Gamma => t + y * (-t).exp(),
                Family::Tweedie { power: 1.0 } => y_ln_y - y * t - y + t.exp(),
                Family::Tweedie { power: 2.0 } => t - y.ln() + y * (-t).exp() - 1.0,
                Family::Tweedie { power: p } => {
                    y.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - y * ((1.0 - p) * t).exp() / (1.0 - p)
                        + ((2.0 - p) * t).exp() / (2.0 - p)
                }
                _ => (t - y).powi(2) / 2.0,
            }
        };
        let values = terms(family, &targets, &scores).value.into_iter().zip(&targets);
        let values: Vec<f64> =
            values.map(|(value, &target)| value + family.with(|loss| loss.saturated(target))).collect();
        assert_close(&values, &targets.iter().enumerate().map(formula).collect::<Vec<_>>(), 1e-13);
    }
}

#[test]
fn derivatives_match_differences_and_curvature_changes_slowly() {
    const STEP: f64 = 1e-5;
    for family in families() {
        let (targets, direction) = (targets(family, 37), noise(3, 37 * family.outputs()));
        let scores: Vec<f64> = noise(2, direction.len()).iter().map(|x| 5.0 * x).collect();
        let [before, here, after] =
            [-STEP, 0.0, STEP].map(|length| along(family, &targets, &scores, &direction, length));
        let rate = |order: usize| {
            after[order].iter().zip(&before[order]).map(|(a, b)| (a - b) / (2.0 * STEP)).collect::<Vec<_>>()
        };
        assert_close(&rate(0), &here[1], 1e-7);
        assert_close(&rate(1), &here[2], 1e-7);
        // No entry of the direction exceeds 1.
        let limit = family.concordance().unwrap_or(f64::MAX);
        assert!(
            rate(2).iter().zip(&here[2]).all(|(third, second)| third.abs() <= limit * second * 1.0001 + 1e-9),
            "{family:?}"
        );
    }
}

#[test]
fn no_score_beats_the_saturated_loss_and_extreme_ones_stay_sane() {
    for family in families() {
        let targets = targets(family, 37);
        for size in [1e-9, 1.0, 40.0, 600.0, 1e6, 1e100] {
            let found =
                terms(family, &targets, &noise(4, 37 * family.outputs()).iter().map(|x| size * x).collect::<Vec<_>>());
            let least = |target: f64| family.with(|loss| if loss.is_excess() { 0.0 } else { loss.saturated(target) });
            assert!(
                found.value.iter().zip(&targets).all(|(value, &target)| *value >= least(target) - 1e-12),
                "{family:?} at {size}"
            );
            assert!(
                found.curvature.iter().all(|&curvature| curvature >= 0.0)
                    && !found.slope.iter().any(|slope| slope.is_nan())
            );
            assert!(family.has_log_link() || found.value.iter().all(|value| value.is_finite()));
        }
    }
}

#[test]
fn tiny_losses_keep_their_digits() {
    let value = |family, target: f64, scores: &[f64]| terms(family, &[target], scores).value[0];
    let found = [
        value(Family::Logistic, 1.0, &[50.0]) / (-50f64).exp(),
        value(Family::Softmax { classes: 2 }, 0.0, &[50.0, 0.0]) / (-50f64).exp(),
        value(Family::LogCosh { scale: 1.0 }, 0.0, &[1e-10]) / 5e-21,
        value(Family::Poisson, 1.0, &[1e-13]) / 5e-27,
    ];
    assert_close(&found, &[1.0; 4], 1e-12);
}

#[test]
fn slopes_of_one_row_are_those_of_a_block() {
    let mut terms = Derivatives::default();
    for family in [Family::Logistic, Family::Squared, Family::LogCosh { scale: 0.3 }, Family::Softmax { classes: 3 }] {
        for (target, score) in [(0.0, -800.0), (1.0, -0.4), (0.0, 2.0), (1.0, 30.0), (0.0, 800.0)] {
            let mut scores = [score, 0.5, -1.0][..family.outputs()].to_vec();
            family.terms(&[target], &scores, &mut terms);
            family.with(|loss| loss.differentiate(target, &mut scores, &mut Derivatives::default()));
            assert!(scores.iter().zip(&terms.slope).all(|(a, b)| (a - b).abs() < 1e-14), "{family:?} at {score}");
            assert!(terms.curvature[0] <= family.with(|loss| loss.curvature_bound()).unwrap());
        }
    }
}

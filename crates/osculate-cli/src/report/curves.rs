//! Curves that compare predictions with outcomes.

use super::chart::Points;

const GROUPS: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Outcome {
    pub predicted: f64,
    /// For a class, 1 or 0.
    pub actual: f64,
    pub weight: f64,
}

fn sorted(outcomes: &[Outcome]) -> Vec<Outcome> {
    let mut sorted = outcomes.to_vec();
    sorted.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    sorted
}

/// The false and true positive rates as the threshold falls.
pub fn roc(outcomes: &[Outcome]) -> Points {
    let (mut points, mut negatives, mut positives) = (vec![(0.0, 0.0)], 0.0, 0.0);
    for tied in sorted(outcomes).chunk_by(|a, b| a.predicted == b.predicted).rev() {
        negatives += tied.iter().map(|row| row.weight * (1.0 - row.actual)).sum::<f64>();
        positives += tied.iter().map(|row| row.weight * row.actual).sum::<f64>();
        points.push((negatives, positives));
    }
    points.into_iter().map(|(x, y)| (x / negatives, y / positives)).collect()
}

/// The mean prediction and mean outcome in each tenth of the weight. Tied predictions stay together.
pub fn calibration(outcomes: &[Outcome]) -> Points {
    let total: f64 = outcomes.iter().map(|row| row.weight).sum();
    let (mut sums, mut before) = ([[0.0; 3]; GROUPS as usize], 0.0);
    for tied in sorted(outcomes).chunk_by(|a, b| a.predicted == b.predicted) {
        let [weight, predicted, actual] = &mut sums[(GROUPS * before / total).min(GROUPS - 1.0) as usize];
        for row in tied {
            *weight += row.weight;
            *predicted += row.weight * row.predicted;
            *actual += row.weight * row.actual;
            before += row.weight;
        }
    }
    sums.iter()
        .filter(|sum| sum[0] > 0.0)
        .map(|[weight, predicted, actual]| (predicted / weight, actual / weight))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(rows: &[(f64, f64)]) -> Vec<Outcome> {
        rows.iter().map(|&(predicted, actual)| Outcome { predicted, actual, weight: 1.0 }).collect()
    }

    #[test]
    fn roc_matches_the_example_of_scikit_learn() {
        let curve = roc(&outcomes(&[(0.1, 0.0), (0.4, 0.0), (0.35, 1.0), (0.8, 1.0)]));
        assert_eq!(curve, [(0.0, 0.0), (0.0, 0.5), (0.5, 0.5), (0.5, 1.0), (1.0, 1.0)]);
    }

    #[test]
    fn calibration_keeps_ties_together() {
        let curve = calibration(&outcomes(&[(0.25, 0.0), (0.75, 1.0), (0.25, 1.0), (0.75, 1.0)]));
        assert_eq!(curve, [(0.25, 0.5), (0.75, 1.0)]);
    }
}

//! Curves that compare predictions with outcomes.

use osculate::internal::Outcome;

use super::chart::Points;

fn sorted(outcomes: &[Outcome]) -> Vec<Outcome> {
    let mut sorted = outcomes.to_vec();
    sorted.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    sorted
}

/// The false and true positive rates as the threshold falls.
pub fn roc(outcomes: &[Outcome]) -> Points {
    let mut points = vec![(0.0, 0.0)];
    let mut negatives = 0.0;
    let mut positives = 0.0;
    for tied in sorted(outcomes).chunk_by(|a, b| a.predicted == b.predicted).rev() {
        negatives += tied.iter().map(|row| row.weight * (1.0 - row.actual)).sum::<f64>();
        positives += tied.iter().map(|row| row.weight * row.actual).sum::<f64>();
        points.push((negatives, positives));
    }
    points.into_iter().map(|(x, y)| (x / negatives, y / positives)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(rows: &[(f64, f64)]) -> Vec<Outcome> {
        rows.iter()
            .map(|&(predicted, actual)| Outcome { predicted, actual, weight: 1.0, ..Outcome::default() })
            .collect()
    }

    #[test]
    fn roc_matches_the_example_of_scikit_learn() {
        let curve = roc(&outcomes(&[(0.1, 0.0), (0.4, 0.0), (0.35, 1.0), (0.8, 1.0)]));
        assert_eq!(curve, [(0.0, 0.0), (0.0, 0.5), (0.5, 0.5), (0.5, 1.0), (1.0, 1.0)]);
    }
}

//! The recursions against an enumeration of every labelling.

use super::*;
use crate::random::uniform;

#[test]
fn a_small_chain_matches_enumeration() {
    let (tokens, labels, mut data) = (4, 4usize, Sequences::new());
    for (token, label) in ["a", "c", "b", "d"].into_iter().enumerate() {
        // Enough uses to be stored as a full row.
        (0..4).for_each(|copy| data.add_attribute("busy", uniform(1, (4 * token + copy) as u64) - 0.4).unwrap());
        data.add_attribute(["even", "odd"][token % 2], 1.0).unwrap();
        data.end_token();
        data.add_label(label);
    }
    data.end_sequence().unwrap();
    let (work, settings) = (Work::serial(), CrfSettings { all_possible_transitions: true, ..CrfSettings::default() });
    let features = Features::find(&work, &data, &settings).unwrap();
    let size = features.len();
    let random = |seed| (0..size as u64).map(|index| 4.0 * uniform(seed, index) - 2.0).collect::<Vec<_>>();
    let (weights, direction) = (random(2), random(3));
    let counts = |path: &[usize]| {
        let mut counts = vec![0.0; size];
        for (token, &label) in path.iter().enumerate() {
            for (attribute, value) in data.entries(token) {
                let places = features.of(attribute).filter(|&place| features.state_labels[place] as usize == label);
                places.for_each(|place| counts[place] += value);
            }
        }
        path.windows(2).for_each(|pair| counts[features.state_labels.len() + pair[0] * labels + pair[1]] += 1.0);
        counts
    };
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
    let paths: Vec<Vec<usize>> =
        (0..labels.pow(4)).map(|code| (0..4).map(|token| code / labels.pow(token) % labels).collect()).collect();
    let mass = |path: &[usize]| dot(&counts(path), &weights).exp();
    let partition: f64 = paths.iter().map(|path| mass(path)).sum();
    let mean = |of: &dyn Fn(&[usize]) -> f64| paths.iter().map(|path| mass(path) * of(path)).sum::<f64>() / partition;
    let close = |found: f64, expected: f64| assert!((found - expected).abs() < 1e-11, "{found} is not {expected}");

    let objective = objective::ChainObjective::new(&work, &data, &features, 2.0).unwrap();
    let (point, gold) = (objective.evaluate(&work, weights.clone()).unwrap(), [0, 2, 1, 3]);
    close(point.loss, (partition / mass(&gold)).ln());
    let product = objective.hessian_product(&work, &point, 0.0, &direction).unwrap();
    let along = mean(&|path| dot(&counts(path), &direction));
    for (index, &product) in product.iter().enumerate() {
        close(point.gradient[index], mean(&|path| counts(path)[index]) - counts(&gold)[index]);
        close(product, mean(&|path| counts(path)[index] * (dot(&counts(path), &direction) - along)));
    }
    let bytes = CrfModel::new(&data, &features, &weights, settings).to_bytes().unwrap();
    let model = CrfModel::from_bytes(&bytes).unwrap();
    let marginals = &model.marginals(&data).unwrap()[0];
    assert_eq!(marginals.len(), tokens * labels);
    for (place, &marginal) in marginals.iter().enumerate() {
        close(marginal, mean(&|path| f64::from(path[place / labels] == place % labels)));
    }
    assert_eq!(Some(&model.tag(&data).unwrap()[0]), paths.iter().max_by(|a, b| mass(a).total_cmp(&mass(b))));
}

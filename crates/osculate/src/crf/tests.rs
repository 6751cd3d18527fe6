//! The recursions and the fit, against an enumeration of every labelling.

use osculate_numerics::random::uniform;

use super::*;

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

/// Every labelling of one sequence, and how often it uses each weight.
struct Enumeration {
    paths: Vec<Vec<usize>>,
    counts: Vec<Vec<f64>>,
    /// The place of the sequence's own labels among the paths.
    gold: usize,
}

impl Enumeration {
    fn new(data: &Sequences, features: &Features, sequence: usize) -> Self {
        let tokens = data.tokens_of(sequence);
        let labels = features.labels();
        let length = tokens.len() as u32;
        let path = |code: usize| (0..length).map(|place| code / labels.pow(place) % labels).collect();
        let paths: Vec<Vec<usize>> = (0..labels.pow(length)).map(path).collect();
        let count = |path: &Vec<usize>| {
            let mut counts = vec![0.0; features.len()];
            for (token, &label) in tokens.clone().zip(path) {
                for (attribute, value) in data.entries(token) {
                    let places = features.of(attribute).filter(|&place| features.state_labels[place] as usize == label);
                    places.for_each(|place| counts[place] += value);
                }
            }
            for pair in path.windows(2) {
                if let Ok(place) = features.transitions.binary_search(&(pair[0] * labels + pair[1])) {
                    counts[features.state_labels.len() + place] += 1.0;
                }
            }
            counts
        };
        let is_gold =
            |path: &Vec<usize>| path.iter().map(|&label| &features.label_names[label]).eq(data.labels(sequence));
        Self { counts: paths.iter().map(count).collect(), gold: paths.iter().position(is_gold).unwrap(), paths }
    }

    /// The probability of each path.
    fn chances(&self, weights: &[f64]) -> Vec<f64> {
        let scores: Vec<f64> = self.counts.iter().map(|counts| dot(counts, weights)).collect();
        let highest = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - highest).exp()).sum();
        scores.iter().map(|score| (score - highest).exp() / total).collect()
    }

    /// Checks the marginals and the best path of a model of the first sequence, read back from its bytes.
    fn check_model(&self, data: &Sequences, features: &Features, weights: &[f64]) -> CrfModel {
        let bytes = CrfModel::new(data, features, weights, CrfSettings::default()).to_bytes().unwrap();
        let model = CrfModel::from_bytes(&bytes).unwrap();
        let chances = self.chances(weights);
        let labels = features.labels();
        let marginals = &model.predict_marginals(data).unwrap()[0];
        assert_eq!(marginals.len(), self.paths[0].len() * labels);
        for (place, &marginal) in marginals.iter().enumerate() {
            let expected = mean(&chances, |path| f64::from(self.paths[path][place / labels] == place % labels));
            assert_close(marginal, expected, 1e-11);
        }
        let tags = model.predict(data).unwrap().remove(0);
        let tagged = self.paths.iter().position(|path| *path == tags).unwrap();
        assert_close(chances[tagged], chances.iter().copied().fold(0.0, f64::max), 1e-11);
        model
    }
}

fn mean(chances: &[f64], of: impl Fn(usize) -> f64) -> f64 {
    chances.iter().enumerate().map(|(path, chance)| chance * of(path)).sum()
}

/// The summed negative log-likelihood and its gradient.
fn enumerated_loss(sequences: &[Enumeration], weights: &[f64]) -> (f64, Vec<f64>) {
    let mut loss = 0.0;
    let mut gradient = vec![0.0; weights.len()];
    for sequence in sequences {
        let chances = sequence.chances(weights);
        let Enumeration { counts, gold, .. } = sequence;
        loss -= chances[*gold].ln();
        for (index, slope) in gradient.iter_mut().enumerate() {
            *slope += mean(&chances, |path| counts[path][index]) - counts[*gold][index];
        }
    }
    (loss, gradient)
}

fn features_of(data: &Sequences, all_possible: bool) -> Features {
    Features::find(&Work::serial(), data, &with_all_pairs(all_possible)).unwrap()
}

fn with_all_pairs(all_possible: bool) -> CrfSettings {
    CrfSettings { all_possible_states: all_possible, all_possible_transitions: all_possible, ..CrfSettings::default() }
}

#[test]
fn a_small_chain_matches_enumeration() {
    let mut data = Sequences::new();
    for (token, label) in ["a", "c", "b", "d"].into_iter().enumerate() {
        // Enough uses to be stored as a full row.
        (0..4).for_each(|copy| data.add_attribute("busy", uniform(1, (4 * token + copy) as u64) - 0.4).unwrap());
        data.add_attribute(["even", "odd"][token % 2], 1.0).unwrap();
        data.end_token();
        data.add_label(label);
    }
    data.end_sequence().unwrap();
    let work = Work::serial();
    let settings = CrfSettings { all_possible_transitions: true, ..CrfSettings::default() };
    let features = Features::find(&work, &data, &settings).unwrap();
    let random = |seed| (0..features.len() as u64).map(|index| 4.0 * uniform(seed, index) - 2.0).collect::<Vec<_>>();
    let weights = random(2);
    let direction = random(3);
    let chain = Enumeration::new(&data, &features, 0);
    let (loss, gradient) = enumerated_loss(std::slice::from_ref(&chain), &weights);
    let chances = chain.chances(&weights);

    let objective = ChainObjective::new(&work, &data, &features, (2.0, false)).unwrap();
    let point = objective.evaluate(&work, weights.clone()).unwrap();
    assert_close(point.loss, loss, 1e-11);
    let product = objective.hessian_product(&work, &point, 0.0, &direction).unwrap();
    let along = |path: usize| dot(&chain.counts[path], &direction);
    let mean_along = mean(&chances, along);
    for (index, &product) in product.iter().enumerate() {
        assert_close(point.gradient[index], gradient[index], 1e-11);
        assert_close(product, mean(&chances, |path| chain.counts[path][index] * (along(path) - mean_along)), 1e-11);
    }
    chain.check_model(&data, &features, &weights);
}

/// A sequence whose tokens each have an attribute of their own, then enough single tokens to name every label.
fn chain_of(tokens: usize, labels: usize) -> Sequences {
    let mut data = Sequences::new();
    let attributes: Vec<[String; 1]> = (0..tokens).map(|token| [format!("token{token}")]).collect();
    data.push(&attributes, &vec!["0"; tokens]).unwrap();
    (1..labels).for_each(|label| data.push(&[["token0"]], &[&label.to_string()]).unwrap());
    data
}

#[test]
fn marginals_match_enumeration_however_far_apart_the_transitions() {
    // The counts of labels leave a vector part empty, fill it, and spill into the next.
    for (tokens, labels) in [(1, 3), (7, 2), (5, 3), (3, 8), (3, 9)] {
        let data = chain_of(tokens, labels);
        let features = features_of(&data, true);
        let chain = Enumeration::new(&data, &features, 0);
        for (jump, scaled) in [(120.0, true), (130.0, false), (2000.0, false)] {
            for seed in 0..10 {
                // Whole jumps often cancel, so that several paths share the probability.
                let weight = |index: u64| {
                    let reach = if (index as usize) < features.state_labels.len() { 4.0 } else { 1.0 };
                    jump * (((2.0 * reach + 1.0) * uniform(seed, index)).floor() - reach) + uniform(seed + 10, index)
                };
                let mut weights: Vec<f64> = (0..features.len() as u64).map(weight).collect();
                weights[features.len() - 2..].copy_from_slice(&[-jump, jump]);
                assert_eq!(chain.check_model(&data, &features, &weights).transitions.are_moderate(), scaled);
            }
        }
    }
}

#[test]
fn a_path_that_underflows_at_first_can_still_win() {
    let data = chain_of(2, 2);
    // A change of label is all but forbidden. Staying at 0 scores 1000, and staying at 1 scores 1001.
    let weights = [1000.0, 0.0, 0.0, 1001.0, 0.0, -5000.0, -5000.0, 0.0];
    let model = CrfModel::new(&data, &features_of(&data, true), &weights, CrfSettings::default());
    let marginals = model.predict_marginals(&data).unwrap().remove(0);
    let first = 1.0 / (1.0 + std::f64::consts::E);
    for (found, expected) in marginals.into_iter().zip([first, 1.0 - first, first, 1.0 - first]) {
        assert_close(found, expected, 1e-12);
    }
    assert_eq!(model.predict(&data).unwrap()[0], [1, 1]);
}

/// Short sequences with an attribute that hints at the label, its exact twin, a number and some noise.
fn corpus() -> Sequences {
    let mut data = Sequences::new();
    let mut draws = (0..).map(|index| uniform(4, index));
    let mut below = |count: usize| (count as f64 * draws.next().unwrap()) as usize;
    for _ in 0..20 {
        let mut label = below(3);
        for _ in 0..=below(3) {
            label = (label + below(4).min(1)) % 3;
            let hint = if below(4) == 0 { below(3) } else { label };
            for name in [format!("hint{hint}"), format!("twin{hint}"), format!("noise{}", below(4))] {
                data.add_attribute(&name, 1.0).unwrap();
            }
            data.add_attribute("size", 0.5 * (below(5) + label) as f64 - 1.5).unwrap();
            data.end_token();
            data.add_label(["a", "b", "c"][label]);
        }
        data.end_sequence().unwrap();
    }
    data
}

/// A fit of the corpus, with its weights laid out as in `Features`.
fn fitted(settings: &CrfSettings) -> (Vec<f64>, Report) {
    let data = corpus();
    let (model, report) = settings.fit(&data).unwrap();
    let features = features_of(&data, settings.all_possible_states);
    let find = |listed: &[(&str, &str, f64)], first: &str, label: usize| {
        listed
            .iter()
            .find(|entry| entry.0 == first && entry.1 == features.label_names[label])
            .map_or(0.0, |entry| entry.2)
    };
    let states: Vec<_> = model.state_features().collect();
    let transitions: Vec<_> = model.transition_features().collect();
    let mut weights = Vec::new();
    for (attribute, name) in data.attribute_names.names().enumerate() {
        weights.extend(features.of(attribute).map(|place| find(&states, name, features.state_labels[place] as usize)));
    }
    weights
        .extend(features.transitions.iter().map(|pair| find(&transitions, &features.label_names[pair / 3], pair % 3)));
    assert_eq!(states.len() + transitions.len(), weights.iter().filter(|&&weight| weight != 0.0).count());
    (weights, report)
}

fn enumerated_corpus(all_possible: bool) -> Vec<Enumeration> {
    let data = corpus();
    let features = features_of(&data, all_possible);
    (0..data.len()).map(|sequence| Enumeration::new(&data, &features, sequence)).collect()
}

/// The objective, after checking that zero is among its subgradients.
fn checked_minimum(settings: &CrfSettings, weights: &[f64]) -> f64 {
    let CrfSettings { c1, c2, .. } = *settings;
    let (loss, gradient) = enumerated_loss(&enumerated_corpus(settings.all_possible_states), weights);
    for (&weight, slope) in weights.iter().zip(gradient) {
        if weight == 0.0 {
            assert!(slope.abs() <= c1 + 1e-5, "a weight with the slope {slope} was left at 0 by c1 = {c1}");
        } else {
            assert_close(slope + 2.0 * c2 * weight, -c1 * weight.signum(), 1e-5);
        }
    }
    loss + weights.iter().map(|weight| c1 * weight.abs() + c2 * weight * weight).sum::<f64>()
}

#[test]
fn an_l1_fit_meets_the_optimality_conditions() {
    for all_possible in [false, true] {
        for (c1, c2) in [(0.05, 0.0), (0.5, 0.0), (0.1, 1e-3), (1.0, 0.5)] {
            let settings = CrfSettings { c1, c2, tol: Some(1e-13), ..with_all_pairs(all_possible) };
            let (weights, report) = fitted(&settings);
            assert_eq!(report.status, Status::Converged, "{settings:?}");
            assert_close(report.objective, checked_minimum(&settings, &weights), 1e-10);
            assert!(weights.contains(&0.0) && weights.iter().any(|&weight| weight != 0.0));
        }
    }
}

#[test]
fn the_gap_of_an_l1_fit_is_a_bound_wherever_it_stops() {
    for (c1, c2) in [(0.5, 0.0), (0.1, 0.1), (1.0, 0.5)] {
        let settings = CrfSettings { c1, c2, tol: Some(1e-13), ..with_all_pairs(true) };
        let least = checked_minimum(&settings, &fitted(&settings).0);
        for (tol, max_iter) in [(0.1, 200), (1e-3, 200), (1e-5, 200), (1e-13, 1), (1e-13, 2)] {
            let report = fitted(&CrfSettings { tol: Some(tol), max_iter: Some(max_iter), ..settings.clone() }).1;
            assert!(report.certified && report.objective - least <= report.gap + 1e-12, "{c1} {c2} {tol}: {report:?}");
        }
    }
}

#[test]
fn weights_appear_once_c1_is_below_the_steepest_slope() {
    let sequences = enumerated_corpus(false);
    let (null, slopes) = enumerated_loss(&sequences, &vec![0.0; sequences[0].counts[0].len()]);
    let steepest = slopes.iter().fold(0.0, |steepest, slope| slope.abs().max(steepest));
    for c2 in [0.0, 1.0] {
        let (weights, report) = fitted(&CrfSettings { c1: 1.01 * steepest, c2, ..CrfSettings::default() });
        assert!(report.status == Status::Converged && weights.iter().all(|&weight| weight == 0.0), "{report:?}");
        assert_close(report.objective, null, 1e-11);
        let (weights, report) = fitted(&CrfSettings { c1: 0.99 * steepest, c2, ..CrfSettings::default() });
        assert!(report.objective < null && weights.iter().any(|&weight| weight != 0.0), "{report:?}");
    }
}

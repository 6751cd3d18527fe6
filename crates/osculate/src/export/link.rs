//! From the scores of a graph to what `predict` gives.

use osculate_engine::loss::{LEAK, MeanFunction};

use super::ExportSettings;
use crate::graph::Relation::Below;
use crate::graph::{Binary, Curve, Graph, Id, Node, Unary};
use crate::model::Scoring;
use crate::{Activation, Link, Model, Result};

pub(super) enum Answer {
    /// Each with the name of its column.
    Means(Vec<(String, Id)>),
    /// The position of the predicted class, and of each class beside its probability.
    Classes { class: Id, probabilities: Vec<(usize, Id)> },
}

impl Answer {
    pub fn roots(&self) -> Vec<Id> {
        match self {
            Self::Means(means) => means.iter().map(|mean| mean.1).collect(),
            Self::Classes { class, probabilities } => probabilities.iter().map(|each| each.1).chain([*class]).collect(),
        }
    }

    fn of_classes(class: Id, probabilities: Vec<Id>) -> Self {
        Self::Classes { class, probabilities: probabilities.into_iter().enumerate().collect() }
    }
}

impl Model {
    pub(super) fn exported(&self, settings: &ExportSettings) -> Result<(Graph, Answer)> {
        let Scoring { mut graph, scores, exposure } = self.scoring(&settings.missing_values)?;
        let plan = self.plan();
        let family = &self.encoder().response.family;
        let mut answer = match (family.probability_link(), family.ordering()) {
            (_, Some((thresholds, link))) => ordinal(&mut graph, scores[0], thresholds.as_slice(), link),
            (Some(link), _) if family.classifies() => {
                let cut = graph.constant(plan.cut());
                let class = graph.holds((cut, Below, scores[0]));
                Answer::of_classes(class, link.write_probabilities(&mut graph, scores[0]).into())
            }
            _ if family.classifies() => softmax(&mut graph, scores),
            _ => {
                let mean = |score: Id| {
                    let mean = self.mean_in(&mut graph, score);
                    exposure.map_or(mean, |exposure| graph.times(mean, exposure))
                };
                let targets = self.target_names();
                let names = targets.iter().map(|name| format!("prediction_{name}")).chain(["prediction".into()]);
                Answer::Means(names.zip(scores.into_iter().map(mean)).collect())
            }
        };
        if let Answer::Classes { probabilities, .. } = &mut answer {
            probabilities.sort_by_key(|each| settings.class_places.get(each.0));
        }
        Ok((graph, answer))
    }

    fn mean_in(&self, graph: &mut Graph, score: Id) -> Id {
        match self.plan().family().mean_function() {
            MeanFunction::Link(link) => link.function().write_mean(graph, score),
            MeanFunction::Activation(activation) => activate(graph, activation, &self.activation_knots(), score),
            MeanFunction::Softmax | MeanFunction::Cumulative(_) => score,
        }
    }
}

/// Each chance is a difference, which is taken in the smaller tail to keep its digits.
fn ordinal(graph: &mut Graph, score: Id, thresholds: &[f64], link: Link) -> Answer {
    let tails = |&threshold: &f64| {
        let room = graph.line(threshold, -1.0, score);
        link.of_probability().write_probabilities(graph, room)
    };
    let tails: Vec<[Id; 2]> = thresholds.iter().map(tails).collect();
    let between = |ends: &[[Id; 2]]| {
        let ([above, beneath], [beyond, below]) = (ends[0], ends[1]);
        let of_lower_tail = graph.combine(below, Binary::Subtract, beneath);
        let of_upper_tail = graph.combine(above, Binary::Subtract, beyond);
        graph.choose((below, Below, above), of_lower_tail, of_upper_tail)
    };
    let inner: Vec<Id> = tails.windows(2).map(between).collect();
    let probabilities = [&[tails[0][1]], &inner[..], &[tails[tails.len() - 1][0]]].concat();
    let top = graph.add(Node::Greatest(probabilities.clone()));
    Answer::of_classes(graph.add(Node::Find(probabilities.clone(), top)), probabilities)
}

fn softmax(graph: &mut Graph, scores: Vec<Id>) -> Answer {
    let top = graph.add(Node::Greatest(scores.clone()));
    let odds = |&score: &Id| {
        let gap = graph.combine(score, Binary::Subtract, top);
        graph.apply(Unary::Exp, gap)
    };
    let odds: Vec<Id> = scores.iter().map(odds).collect();
    let total = graph.sum(0.0, odds.iter().map(|&odds| (1.0, odds)));
    let probabilities = odds.into_iter().map(|odds| graph.combine(odds, Binary::Divide, total)).collect();
    // A score that gives a column no weight does not go missing with it, but the total does.
    let best = graph.add(Node::Find(scores, top));
    let missing = graph.missing();
    Answer::of_classes(graph.if_missing(total, missing, best), probabilities)
}

/// Only a learned activation has `points`.
fn activate(graph: &mut Graph, activation: Activation, points: &[(f64, f64)], score: Id) -> Id {
    let zero = graph.constant(0.0);
    let below_zero = match activation {
        Activation::Relu => zero,
        Activation::LeakyRelu => graph.line(0.0, LEAK, score),
        Activation::Elu => {
            let negative = graph.least(score, zero);
            let power = graph.apply(Unary::Exp, negative);
            graph.line(-1.0, 1.0, power)
        }

        Activation::Softplus => return graph.softplus(score),
        Activation::Gelu => {
            let share = graph.normal_cdf(score);
            return graph.times(score, share);
        }
        Activation::Swish => {
            let [_, share] = graph.sigmoids(score);
            return graph.times(score, share);
        }
        _ => {
            let (knots, values): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
            let slope = |at: usize| (values[at + 1] - values[at]) / (knots[at + 1] - knots[at]);
            return graph.add(Node::Curve(score, Curve::through(&knots, &values, [0, knots.len() - 2].map(slope))));
        }
    };
    graph.choose((score, Below, zero), below_zero, score)
}

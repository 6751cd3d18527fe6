//! From the inputs of an encoding to axes, and from the specifications of its terms to smooths.

use std::borrow::Cow;

use osculate_engine::design::{Axis, Grid, LookupTable, View};
use osculate_engine::pass::NodeWeights;
use osculate_numerics::work::Work;

use super::marginal::{MarginalBasis, MarginalBuilder};
use super::monotone::Orders;
use super::observations::Observations;
use super::smooth_term::{Role, SmoothTerm};
use super::tails::Support;
use crate::encode::{Encoding, TermSpec};
use crate::fit::Prepared;
use crate::formula::Spline;
use crate::{Error, Result};

/// Along a marginal basis of a surface, a category keeps this many levels apart, and pools the rarest.
const MOST_MARGINAL_LEVELS: usize = 32;
/// The most nodes of a term that is not just levels. Its curvature takes their square.
const MOST_NODES: usize = 6000;
/// On a fine grid, a curve has so many steps from knot to knot, and a surface up to so many points along a side.
const FINE_STEPS: usize = 4;
const FINE_POINTS: usize = 48;

pub(super) struct BasisBuilder<'a> {
    pub encoding: &'a Encoding,
    pub axes: Vec<Axis>,
    /// For each input, an axis for each number or set of levels in it.
    pub input_axes: Vec<Vec<usize>>,
    /// For each of those axes, the weight and the number of the rows at each node.
    node_weights: Vec<Vec<(f64, f64)>>,
    observations: Observations,
    pub orders: Orders,
    /// Of the columns whose thin tails have been levelled.
    pub supports: Vec<Support>,
    /// Whether written smooths get more nodes, for precise data.
    pub is_fine: bool,
}

impl<'a> BasisBuilder<'a> {
    pub fn new(
        work: &Work<'_>,
        prepared: &'a Prepared<'_>,
        has_intercept: bool,
        observations: Observations,
    ) -> Result<Self> {
        let encoding = &prepared.encoder.encoding;
        let mut axes = vec![Axis::Constant];
        let mut input_axes = Vec::new();
        let is_plain =
            |input| encoding.specs().iter().any(|spec| matches!(spec, TermSpec::Plain(own) if *own == input));
        for (input, (term, (dense, sparse))) in encoding.inputs.iter().zip(encoding.starts()).enumerate() {
            let first = axes.len();
            if let Some(position) = term.position() {
                axes.push(Axis::LinearBSpline {
                    feature: dense,
                    points: position.knots.len().max(2),
                    stretch: 1.0,
                    apart: position.apart().len(),
                    inset: 0.0,
                });
            } else {
                // Centred, a column that is far from zero keeps its digits.
                let shift = |feature: usize| {
                    if has_intercept && is_plain(input) { prepared.moments.mean[feature] } else { 0.0 }
                };
                axes.extend(
                    (dense..dense + term.basis().shape().widths.0)
                        .map(|feature| Axis::Slope { feature, shift: shift(feature) }),
                );
                let levels = |own: Vec<usize>| Axis::Levels {
                    features: own.iter().map(|feature| (sparse + feature) as u32).collect(),
                };
                axes.extend(term.indicator_sets().into_iter().map(levels));
            }
            input_axes.push((first..axes.len()).collect());
        }
        let mut end = 0;
        let lookup = |(inner, axis): (usize, &Axis)| {
            end += axis.nodes();
            LookupTable { outer: None, inner, start: end - axis.nodes() }
        };
        let grid = Grid::new(axes.clone(), axes.iter().enumerate().map(lookup).collect());
        let sums = prepared.source.sweep(work, &View::default(), &NodeWeights { grid: Cow::Borrowed(&grid) })?.0;
        work.add_passes(1.0);
        let node_weights = grid
            .lookups
            .iter()
            .map(|lookup| grid.span(lookup).map(|node| (sums[2 * node], sums[2 * node + 1])).collect());
        Ok(Self {
            encoding,
            axes,
            input_axes,
            node_weights: node_weights.collect(),
            observations,
            orders: Orders::default(),
            supports: Vec::new(),
            is_fine: false,
        })
    }

    pub fn axis(&self, input: usize) -> usize {
        self.input_axes[input][0]
    }

    /// The weight of the rows at each node of one of the inputs' own axes.
    pub fn weights(&self, axis: usize) -> Option<Vec<f64>> {
        Some(self.node_weights.get(axis)?.iter().map(|node_weight| node_weight.0).collect())
    }

    pub fn is_slope(&self, input: usize) -> bool {
        self.input_axes[input].first().is_some_and(|&axis| matches!(self.axes[axis], Axis::Slope { .. }))
    }

    pub fn is_monotone(&self, input: usize) -> bool {
        self.orders.inputs.contains_key(&input)
    }

    /// The intercept, the plain terms, and then the others.
    pub fn smooths(&mut self, has_intercept: bool) -> Result<Vec<SmoothTerm>> {
        let intercept = MarginalBasis::identity(vec![has_intercept.into()]);
        let mut smooths = vec![SmoothTerm::new("intercept", Role::Plain, None, (0, intercept))];
        for spec in self.encoding.specs() {
            let whole = |name: &str, role: Role, input: usize| {
                let marginal = |&axis: &usize| (axis, MarginalBasis::identity(vec![1.0; self.axes[axis].nodes()]));
                self.input_axes[input]
                    .iter()
                    .map(marginal)
                    .map(|marginal| SmoothTerm::new(name, role, None, marginal))
                    .collect::<Vec<_>>()
            };
            match spec {
                &TermSpec::Plain(input) => {
                    smooths.extend(whole(&self.encoding.inputs[input].name(), Role::Plain, input))
                }
                TermSpec::Shrunk { name, input, sp } => {
                    smooths.extend(whole(name, Role::Smooth, *input).into_iter().map(|smooth| smooth.with_sp(*sp)))
                }
                // Only the pilot that comes before its score meets text so.
                TermSpec::Text(_) => {}
                TermSpec::Smooth { name, margins, by, holds_margins, is_of_levels, sp, .. } => {
                    let smooth = match (&margins[..], by) {
                        (&[first, second], by) => self.written_surface(name, [first, second], *by, *holds_margins),
                        (_, &Some(by)) if *is_of_levels => self.curves_of_levels(name, margins[0], by),
                        (_, by) => self.curve(name, margins[0], *by),
                    };
                    if smooth.basis.nodes() > MOST_NODES
                        && (smooth.basis.inner.functions.is_some() || smooth.basis.outer_axis.is_some())
                    {
                        let problem = format!(
                            "has the term {name}, whose {} nodes are more than {MOST_NODES}: pool some levels, or lower k",
                            smooth.basis.nodes()
                        );
                        return Err(Error::setting("formula", problem));
                    }
                    smooths.push(smooth.with_sp(*sp));
                }
            }
        }
        Ok(smooths)
    }

    fn curve(&mut self, name: &str, (input, spline): (usize, Spline), by: Option<usize>) -> SmoothTerm {
        let (axis, marginal) = match self.encoding.inputs[input].position() {
            Some(position) => {
                let knots = position.knots.len().max(2);
                // The knot beyond a column of times must stay the last node.
                let is_timed = self.node_weights[self.axis(input)][knots - 1].0 == 0.0 && !position.cyclic;
                let is_fine = self.is_fine && spline != Spline::Automatic && !position.has_every_value && !is_timed;
                self.spline(input, spline, if is_fine { FINE_STEPS * (knots - 1) + 1 } else { knots })
            }
            // A level of one observation cannot be told from its noise.
            None => {
                let has_several = |&(weight, rows): &(f64, f64)| self.observations.count(rows, weight) > 1.0;
                let counts = self.node_weights[self.axis(input)].iter().map(|level| {
                    f64::from(spline != Spline::Automatic || self.is_monotone(input) || has_several(level))
                });
                (self.axis(input), MarginalBasis::identity(counts.collect()))
            }
        };
        match by {
            None => {
                let kinds = if spline == Spline::Automatic { marginal.kinds.clone() } else { Vec::new() };
                let mut smooth = SmoothTerm::new(name, Role::Smooth, None, (axis, marginal));
                smooth.kinds = kinds;
                smooth.has_codes = self.encoding.inputs[input].position().is_some_and(|own| !own.codes.is_empty());
                smooth
            }
            Some(by) => {
                let copies = (self.axis(by), MarginalBasis::copies(self.axes[self.axis(by)].nodes()));
                SmoothTerm::new(
                    name,
                    Role::Smooth,
                    Some(copies),
                    (axis, if self.is_slope(by) { marginal.with_constant() } else { marginal }),
                )
            }
        }
    }

    /// A curve for each level, with its own height. All share their strengths.
    fn curves_of_levels(&mut self, name: &str, (input, spline): (usize, Spline), by: usize) -> SmoothTerm {
        let points = if let Spline::Cubic { size } = spline { 2 * size + 1 } else { FINE_POINTS };
        let (axis, marginal) = self.spline(input, spline, self.at_most(input, points));
        let levels = MarginalBasis::identity(vec![1.0; self.axes[self.axis(by)].nodes()]);
        SmoothTerm::new(name, Role::Smooth, Some((self.axis(by), levels)), (axis, marginal.with_constant()))
    }

    fn written_surface(
        &mut self,
        name: &str,
        margins: [(usize, Spline); 2],
        by: Option<usize>,
        holds_margins: bool,
    ) -> SmoothTerm {
        let marginals = margins.map(|(input, spline)| match spline {
            _ if self.encoding.inputs[input].position().is_none() => self.pooled(input, MOST_MARGINAL_LEVELS),
            Spline::Cubic { size } | Spline::Cyclic { size, .. } => self.spline(
                input,
                spline,
                self.at_most(input, (2 * size + 1).max(if self.is_fine { FINE_POINTS } else { 0 })),
            ),
            Spline::Automatic | Spline::Shrunk => self.spline(input, Spline::Shrunk, 2),
        });
        let mut smooth =
            self.surface((name, Role::Smooth), margins.map(|margin| margin.0), marginals, by, holds_margins);
        // A thin plate, beside the products of the two splines.
        smooth.components.push(smooth.by_roughness(|across, down| (across + down).powi(-2)));
        smooth
    }

    /// A pair that the fit has found, on at most so many points each way.
    pub fn found_surface(&mut self, inputs: [usize; 2], points: usize) -> SmoothTerm {
        let marginals = inputs.map(|input| match self.encoding.inputs[input].position() {
            Some(position) if position.cyclic => {
                self.spline(input, Spline::Cyclic { size: points / 2, period: None }, self.at_most(input, points + 1))
            }
            Some(_) => {
                let (axis, curves) = self.curves(input, self.at_most(input, points));
                (axis, curves.line_and_cosines().finish())
            }
            None => self.pooled(input, points),
        });
        let name = inputs.map(|input| self.encoding.inputs[input].name()).join(":");
        let mut smooth = self.surface((&name, Role::Found), inputs, marginals, None, false);
        // A smooth sheet, a Brownian one whose steps follow the axes, and a rough one with no grain.
        let components: [fn(f64, f64) -> f64; 3] =
            [|a, b| (a * b).powi(-2), |a, b| (a * b).recip(), |a, b| (a + b).powf(-1.5)];
        smooth.components = components.map(|component| smooth.by_roughness(component)).into();
        smooth
    }

    /// A surface that sums to zero along one variable can be monotone in the other only by being flat, so such a
    /// surface holds the monotone variable's own effect too.
    fn surface(
        &mut self,
        (name, role): (&str, Role),
        inputs: [usize; 2],
        marginals: [(usize, MarginalBasis); 2],
        by: Option<usize>,
        holds_margins: bool,
    ) -> SmoothTerm {
        let completed = |(axis, marginal): (usize, MarginalBasis), other: usize| {
            (axis, if holds_margins || self.is_monotone(other) { marginal.with_constant() } else { marginal })
        };
        let [first, second] = marginals;
        let first = completed(first, inputs[1]);
        let second = completed(second, inputs[0]);
        let (mut outer, inner) = if self.axes[second.0].interpolates() { (first, second) } else { (second, first) };
        if let Some(by) = by.map(|input| self.axis(input)) {
            outer = (self.add(Axis::times(&self.axes, outer.0, by)), outer.1.for_each_of(self.axes[by].nodes()));
        }
        let repeats_margin = inputs.iter().any(|&input| self.is_monotone(input));
        let mut smooth = SmoothTerm::new(name, role, Some(outer), inner);
        smooth.repeats_margin = repeats_margin;
        smooth
    }

    /// So many points, but no more than the input has knots.
    fn at_most(&self, input: usize, points: usize) -> usize {
        self.encoding.inputs[input].position().map_or(points, |position| position.knots.len().max(2).min(points))
    }

    fn spline(&mut self, input: usize, spline: Spline, points: usize) -> (usize, MarginalBasis) {
        let (axis, curves) = self.curves(input, points);
        let curves = match spline {
            Spline::Automatic => curves.automatic(),
            Spline::Cubic { size } => curves.spline(size - 2),
            Spline::Cyclic { size, .. } => curves.fourier(size - 1),
            Spline::Shrunk => curves.line(),
        };
        (axis, curves.finish())
    }

    /// An axis of so many points, evenly spread over the input's knots.
    fn curves(&mut self, input: usize, points: usize) -> (usize, MarginalBuilder) {
        let own = self.axis(input);
        let position = self.encoding.inputs[input].position();
        let (&Axis::LinearBSpline { feature, points: knots, apart, .. }, Some(position)) = (&self.axes[own], position)
        else {
            unreachable!("only a position has curves");
        };

        let stretch = (points - 1) as f64 / (knots - 1) as f64;
        let mut node_weights = vec![0.0; points];
        for (knot, node_weight) in self.node_weights[own][..knots].iter().enumerate() {
            let node = ((knot as f64 * stretch) as usize).min(points - 2);
            let share = knot as f64 * stretch - node as f64;
            (node_weights[node], node_weights[node + 1]) =
                (node_weights[node] + (1.0 - share) * node_weight.0, node_weights[node + 1] + share * node_weight.0);
        }
        node_weights.extend(self.node_weights[own][knots..].iter().map(|node_weight| node_weight.0));
        let values = (0..points).map(|point| position.value(point as f64 / stretch)).collect();
        (
            self.add(Axis::LinearBSpline { feature, points, stretch, apart, inset: 0.0 }),
            MarginalBuilder::new(values, node_weights),
        )
    }

    /// Each level's rank by weight, with the lightest sharing the last of `most` ranks.
    pub fn ranks(&self, axis: usize, most: usize) -> Vec<u32> {
        let node_weights = &self.node_weights[axis];
        let mut order: Vec<usize> = (0..node_weights.len()).collect();
        let mut ranks = vec![0; node_weights.len()];
        order.sort_by(|&a, &b| node_weights[b].0.total_cmp(&node_weights[a].0));
        order.iter().enumerate().for_each(|(rank, &level)| ranks[level] = rank.min(most - 1) as u32);
        ranks
    }

    fn pooled(&mut self, input: usize, count: usize) -> (usize, MarginalBasis) {
        let of = self.axis(input);
        let weights = self.weights(of).unwrap_or_default();
        if weights.len() <= count {
            return (of, MarginalBasis::contrasts(&weights));
        }
        let nodes = self.ranks(of, count);
        let mut node_weights = vec![0.0; count];
        nodes.iter().zip(&weights).for_each(|(&node, weight)| node_weights[node as usize] += weight);
        (self.add(Axis::Pooled { of, nodes, count }), MarginalBasis::contrasts(&node_weights))
    }

    fn add(&mut self, axis: Axis) -> usize {
        self.axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
            self.axes.push(axis);
            self.axes.len() - 1
        })
    }
}

//! The functions of one variable that a term draws on, by their values at the nodes of an axis.
//!
//! Each set is one in which the penalty is diagonal, so that a coefficient has a prior variance of its own.

use std::f64::consts::{PI, TAU};

use osculate_engine::design::Margin;
use osculate_numerics::simd::vector::{dot, orthonormalise, scale, sum};

/// Rounds of subspace iteration. The eigenvalues fall with the fourth power, and cosines are a good start.
const SHARPENINGS: usize = 6;
/// Rounding hides an eigenvalue below this share of the largest.
const FAINTEST: f64 = 1e-14;
/// An automatic smooth has this many curves in the column's own units, beside its cosines over the knots.
const AUTOMATIC_THIN_PLATE: usize = 8;
/// The bulk of the points leaves out one in so many at each end. A gap of so many times its width is far.
const TAIL_PARTS: usize = 10;
const FAR_GAP: f64 = 2.0;
/// A `by` factor of up to so many levels has strengths for each. Those of a larger one share them.
const MOST_OWN_STRENGTHS: usize = 24;

#[derive(Clone, Debug, Default)]
pub(super) struct MarginalBasis {
    pub nodes: usize,
    /// One function after another. `None` for a function at each node.
    pub functions: Option<Vec<f64>>,
    /// The square of each function's frequency, which is 1 for the plainest.
    pub roughness: Vec<f64>,
    /// Components of prior variance over the functions, each with a strength of its own. Short ones end in zeros.
    pub components: Vec<Vec<f64>>,
    /// What each of them stands for.
    pub kinds: Vec<Kind>,
}

/// What a variance component of one variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Levels,
    Line,
    Spline,
    /// Over the knots, however far apart they are.
    Curve,
    RandomWalk,
    Spikes,
    /// Missing cells and special codes.
    Apart,
}

/// A marginal basis of a numeric axis in the making.
pub(super) struct MarginalBuilder {
    points: usize,
    /// The value at each point, unless they are all one.
    values: Vec<f64>,
    /// The weight of the rows at each point, then at each node that stands apart.
    node_weights: Vec<f64>,
    marginal: MarginalBasis,
}

impl MarginalBasis {
    pub fn len(&self) -> usize {
        self.roughness.len()
    }

    pub fn margin(&self) -> Margin {
        Margin { nodes: self.nodes, functions: self.functions.as_deref().map(Into::into) }
    }

    /// A coefficient for each node, with this prior variance.
    pub fn identity(component: Vec<f64>) -> Self {
        Self {
            nodes: component.len(),
            functions: None,
            roughness: vec![1.0; component.len()],
            components: vec![component],
            kinds: vec![Kind::Levels],
        }
    }

    /// A copy of the other marginal basis for each level.
    pub fn copies(levels: usize) -> Self {
        let own = |level: usize| (0..=level).map(|at| f64::from(at == level)).collect();
        let marginal = Self::identity(vec![1.0; levels]);
        if levels <= MOST_OWN_STRENGTHS {
            Self { components: (0..levels).map(own).collect(), kinds: vec![Kind::Levels; levels], ..marginal }
        } else {
            marginal
        }
    }

    /// The departure of each level from their mean.
    pub fn contrasts(node_weights: &[f64]) -> Self {
        let mut marginal = Self::identity(vec![1.0; node_weights.len()]);
        let total = sum(node_weights);
        let departure =
            |level: usize| (0..node_weights.len()).map(move |at| f64::from(at == level) - node_weights[level] / total);
        marginal.functions = Some((0..node_weights.len()).flat_map(departure).collect());
        marginal
    }

    /// A copy of it for each of so many levels, whose nodes follow one another.
    pub fn for_each_of(self, levels: usize) -> Self {
        let Self { nodes, functions, roughness, components, kinds } = self;
        let placed = |level: usize, own: &[f64], size: usize| {
            [vec![0.0; level * size], own.to_vec(), vec![0.0; (levels - level) * size - own.len()]].concat()
        };
        let copies = |all: Vec<f64>| {
            (0..levels)
                .flat_map(|level| all.chunks_exact(nodes).flat_map(move |function| placed(level, function, nodes)))
                .collect()
        };
        let of_level = |level: usize| components.iter().map(move |component| (level, component));
        let components = (0..levels)
            .flat_map(of_level)
            .map(|(level, component)| placed(level, component, roughness.len()))
            .collect();
        Self {
            nodes: levels * nodes,
            functions: functions.map(copies),
            roughness: roughness.repeat(levels),
            components,
            kinds: kinds.repeat(levels),
        }
    }

    /// Adds the function 1, by which a surface holds the other variable's own effect.
    pub fn with_constant(mut self) -> Self {
        if self.functions.is_some() {
            self.extend([(vec![1.0; self.nodes], 1.0)]);
            self.weigh_last(Kind::Levels, &[1.0]);
        }
        self
    }

    fn extend(&mut self, functions: impl IntoIterator<Item = (Vec<f64>, f64)>) {
        for (function, roughness) in functions {
            self.functions.get_or_insert_default().extend(function);
            self.roughness.push(roughness);
        }
    }

    /// Adds a variance component over the last functions.
    fn weigh_last(&mut self, kind: Kind, variances: &[f64]) {
        if !variances.is_empty() {
            self.kinds.push(kind);
            self.components.push([&vec![0.0; self.len() - variances.len()], variances].concat());
        }
    }
}

impl MarginalBuilder {
    pub fn new(values: Vec<f64>, node_weights: Vec<f64>) -> Self {
        let marginal =
            MarginalBasis { nodes: node_weights.len(), functions: Some(Vec::new()), ..MarginalBasis::default() };
        let low = values[0] / 2.0;
        let high = values[values.len() - 1] / 2.0;
        let is_varied = high > low;
        Self {
            points: values.len(),
            values: values.iter().filter(|_| is_varied).map(|value| (value / 2.0 - low) / (high - low)).collect(),
            node_weights,
            marginal,
        }
    }

    /// Adds functions of the points, each less its mean and 0 for a missing cell.
    fn add(&mut self, functions: impl IntoIterator<Item = (Vec<f64>, f64)>) {
        let node_weights = &self.node_weights[..self.values.len()];
        self.marginal.extend(functions.into_iter().map(|(mut function, roughness)| {
            let mean = dot(&function, node_weights) / sum(node_weights).max(f64::MIN_POSITIVE);
            function.iter_mut().for_each(|value| *value -= mean);
            function.resize(self.node_weights.len(), 0.0);
            (function, roughness)
        }));
    }

    /// The straight line, with a spread near that of a cosine.
    pub fn line(mut self) -> Self {
        if !self.values.is_empty() {
            let mut line = self.null_space().swap_remove(1);
            scale(&mut line, (self.values.len() as f64 / 2.0).sqrt());
            self.add([(line, 1.0)]);
            self.marginal.weigh_last(Kind::Line, &[1.0]);
        }
        self
    }

    /// The line, and `count` curves beside it. Far values are first drawn in, or all the curves would be spent on the
    /// gaps before them.
    pub fn spline(self, count: usize) -> Self {
        let mut builder = self.line();
        let Some(values) = with_gaps_narrowed(&builder.values) else { return builder.thin_plate(count) };
        builder.values = values;
        builder.line().thin_plate(count.saturating_sub(1))
    }

    /// The `count` curves that the integral of the squared second derivative penalises least.
    fn thin_plate(mut self, count: usize) -> Self {
        let points = self.values.len();
        let count = count.min(self.values.len().saturating_sub(2));
        if count == 0 {
            return self;
        }
        let cubes: Vec<f64> =
            self.values.iter().flat_map(|a| self.values.iter().map(move |b| (a - b).abs().powi(3))).collect();
        let apply =
            |function: &Vec<f64>| cubes.chunks_exact(points).map(|row| dot(row, function)).collect::<Vec<f64>>();
        let mut basis = self.null_space();
        let mut thin_plate = (2..count + 2).map(|frequency| self.cosine(frequency)).collect::<Vec<_>>();
        for _ in 0..SHARPENINGS {
            basis.truncate(2);
            thin_plate.into_iter().for_each(|eigenfunction| orthonormalise(eigenfunction, &mut basis));
            thin_plate = basis[2..].iter().map(apply).collect();
        }
        let mut variances: Vec<f64> =
            basis[2..].iter().zip(&thin_plate).map(|(eigenfunction, image)| dot(eigenfunction, image)).collect();
        let largest = variances.iter().fold(f64::MIN_POSITIVE, |largest, &variance| largest.max(variance));
        variances.iter_mut().for_each(|variance| *variance = (*variance / largest).max(FAINTEST));
        basis.iter_mut().for_each(|eigenfunction| scale(eigenfunction, (points as f64 / 2.0).sqrt()));
        self.add(
            basis.drain(2..).zip(2..).map(|(eigenfunction, frequency)| (eigenfunction, f64::from(frequency).powi(2))),
        );
        self.marginal.weigh_last(Kind::Spline, &variances);
        self
    }

    /// Every cosine over the points. Its variance components are those of a smooth curve, a random walk and separate
    /// spikes.
    pub fn cosines(mut self) -> Self {
        let frequencies = 1..self.values.len();
        let cosines: Vec<_> =
            frequencies.clone().map(|frequency| (self.cosine(frequency), frequency.pow(2) as f64)).collect();
        self.add(cosines);
        for (kind, power) in [(Kind::Curve, -4), (Kind::RandomWalk, -2), (Kind::Spikes, 0)] {
            self.marginal.weigh_last(
                kind,
                &frequencies.clone().map(|frequency| (frequency as f64).powi(power)).collect::<Vec<_>>(),
            );
        }
        self
    }

    pub fn automatic(self) -> Self {
        if self.values.len() > 2 { self.spline(AUTOMATIC_THIN_PLATE).cosines() } else { self.line() }
    }

    pub fn line_and_cosines(self) -> Self {
        if self.values.len() > 2 { self.line().cosines() } else { self.line() }
    }

    /// Sines and cosines, on points that span one period.
    pub fn fourier(mut self, count: usize) -> Self {
        let frequency = |index: usize| (index / 2 + 1) as f64;
        let cosine = |index: usize| {
            let phase = if index.is_multiple_of(2) { 0.0 } else { PI / 2.0 };
            // The last point is the first again, to the bit.
            let values = self.values.iter().map(|value| (TAU * frequency(index) * value.fract() - phase).cos());
            (values.collect(), frequency(index).powi(2))
        };
        let count = count.next_multiple_of(2);
        self.add((0..count).map(cosine).collect::<Vec<_>>());
        self.marginal.weigh_last(Kind::Spline, &(0..count).map(|index| frequency(index).powi(-4)).collect::<Vec<_>>());
        self
    }

    /// With an effect for each node that stands apart: that of missing cells, and those of special codes.
    pub fn finish(mut self) -> MarginalBasis {
        let nodes = self.node_weights.len();
        for own in self.points..nodes {
            let share = self.node_weights[own] / sum(&self.node_weights);
            self.marginal.extend([((0..nodes).map(|node| f64::from(node == own) - share).collect(), 1.0)]);
        }
        self.marginal.weigh_last(Kind::Apart, &vec![1.0; nodes - self.points]);
        self.marginal
    }

    fn cosine(&self, frequency: usize) -> Vec<f64> {
        let points = self.values.len();
        (0..points).map(|point| (PI * frequency as f64 * (point as f64 + 0.5) / points as f64).cos()).collect()
    }

    /// The constant and the line, orthonormal.
    fn null_space(&self) -> Vec<Vec<f64>> {
        let mut basis = Vec::new();
        [vec![1.0; self.values.len()], self.values.clone()]
            .into_iter()
            .for_each(|function| orthonormalise(function, &mut basis));
        basis
    }
}

/// Values from 0 to 1 with their wide gaps narrowed, if any gap is far wider than the bulk of them.
fn with_gaps_narrowed(values: &[f64]) -> Option<Vec<f64>> {
    let tail = values.len() / TAIL_PARTS;
    let bulk = values.iter().nth_back(tail)? - values[tail];
    if !(bulk > 0.0) || values.windows(2).all(|pair| pair[1] - pair[0] <= FAR_GAP * bulk) {
        return None;
    }
    let mut narrowed = vec![0.0];
    for pair in values.windows(2) {
        let gap = (pair[1] - pair[0]) / bulk;
        narrowed.push(narrowed[narrowed.len() - 1] + gap.ln_1p().ln_1p());
    }
    let range = narrowed[narrowed.len() - 1];
    scale(&mut narrowed, range.recip());
    Some(narrowed)
}

//! The variables of a row-by-row solver, laid out so that a step costs only as much as the row has entries.
//!
//! Every such solver steps against a drift, which all rows share, plus a multiple of the row drawn.

use osculate_numerics::simd::vector::add_scaled_with;
use osculate_numerics::simd::*;

use super::examples::{Example, Examples};
use super::lazy::Stepper;
use super::space::{Evaluated, Space};
use crate::design::Layout;

/// All that is kept about a sparse column's variable or an intercept, side by side to share a cache line.
#[derive(Clone, Copy, Default)]
struct Variable {
    value: f64,
    drift: f64,
    anchor: f64,
    /// Of the values after each step.
    sum: f64,
    /// The steps that `value` and `sum` account for.
    steps: usize,
}

impl Variable {
    #[inline(always)]
    fn catch_up(&mut self, stepper: &Stepper, now: usize) {
        let (value, sum) = stepper.repeated(self.value, self.drift, now - self.steps);
        (self.value, self.sum, self.steps) = (value, self.sum + sum, now);
    }
}

/// The same for the dense columns of one output, as vectors.
#[derive(Clone)]
struct Dense {
    value: Vec<f64>,
    drift: Vec<f64>,
    anchor: Vec<f64>,
    sum: Vec<f64>,
}

pub(super) struct Iterate {
    layout: Layout,
    dense_width: usize,
    /// The intercept's feature, or 0 if there is none.
    constant: f64,
    dense: Vec<Dense>,
    /// The dense columns that the ridge leaves alone.
    free: Vec<u32>,
    sparse: Vec<Variable>,
    intercepts: Vec<Variable>,
    summing: bool,
    pub anchored: bool,
    /// Steps since every variable was last up to date.
    pub steps: usize,
}

/// Mutable views of a variable's value, drift, anchor and sum.
type Fields<'a> = [&'a mut f64; 4];

impl Iterate {
    pub fn new(space: &Space<'_, '_>, examples: &Examples<'_>, start: &[f64]) -> Self {
        let layout = space.layout;
        let dense_width = examples.rows.features.dense_width;
        let [value, drift, anchor, sum] = [(); 4].map(|()| vec![0.0; examples.stride]);
        let mut iterate = Self {
            layout,
            dense_width,
            constant: if layout.intercept { space.constant } else { 0.0 },
            dense: vec![Dense { value, drift, anchor, sum }; layout.outputs],
            free: space.free.clone(),
            sparse: vec![Variable::default(); (layout.features - dense_width) * layout.outputs],
            intercepts: vec![Variable::default(); layout.outputs],
            summing: false,
            anchored: false,
            steps: 0,
        };
        iterate.move_to(start);
        iterate
    }

    /// Visits every variable with its index in the layout.
    fn for_each(&mut self, mut visit: impl FnMut(usize, Fields<'_>)) {
        let outputs = self.layout.outputs;
        for (output, Dense { value, drift, anchor, sum }) in self.dense.iter_mut().enumerate() {
            for at in 0..self.dense_width {
                visit(at * outputs + output, [&mut value[at], &mut drift[at], &mut anchor[at], &mut sum[at]]);
            }
        }
        let others = self.sparse.iter_mut().chain(&mut self.intercepts);
        for (index, Variable { value, drift, anchor, sum, .. }) in
            (self.dense_width * outputs..self.layout.len()).zip(others)
        {
            visit(index, [value, drift, anchor, sum]);
        }
    }

    pub fn move_to(&mut self, variables: &[f64]) {
        self.for_each(|index, [value, ..]| *value = variables[index]);
    }

    /// From now on rows are also scored at `snapshot`, and its gradient is the drift.
    pub fn anchor_at(&mut self, snapshot: &Evaluated) {
        self.anchored = true;
        self.for_each(|index, [_, drift, anchor, _]| {
            (*drift, *anchor) = (snapshot.gradient[index], snapshot.variables[index])
        });
    }

    pub fn values(&mut self) -> Vec<f64> {
        let mut values = vec![0.0; self.layout.len()];
        self.for_each(|index, [value, ..]| values[index] = *value);
        values
    }

    pub fn keep_sums(&mut self) {
        self.summing = true;
    }

    /// The sum of the iterates since this was last called. Needs `keep_sums`.
    pub fn take_sums(&mut self) -> Vec<f64> {
        let mut sums = vec![0.0; self.layout.len()];
        self.for_each(|index, [.., sum]| sums[index] = std::mem::take(sum));
        sums
    }

    /// Makes all the moves that were put off.
    pub fn settle(&mut self, stepper: &Stepper) {
        for variable in &mut self.sparse {
            variable.catch_up(stepper, self.steps);
            variable.steps = 0;
        }
        self.steps = 0;
    }

    /// A row's score at the iterate and at the anchor.
    #[inline(always)]
    pub fn scores<S: Simd>(&mut self, simd: S, stepper: &Stepper, example: &Example, output: usize) -> (f64, f64) {
        let (dense, intercept) = (&self.dense[output], &self.intercepts[output]);
        let mut score = self.constant * intercept.value;
        let mut anchored = self.constant * intercept.anchor;
        if self.dense_width > 0 {
            score += padded_dot(simd, &example.dense, &dense.value);
            if self.anchored {
                anchored += padded_dot(simd, &example.dense, &dense.anchor);
            }
        }
        let sparse = &mut self.sparse[..];
        let outputs = self.layout.outputs;
        let now = self.steps;
        for &(column, feature) in &example.sparse {
            let variable = &mut sparse[column * outputs + output];
            variable.catch_up(stepper, now);
            score += feature * variable.value;
            anchored += feature * variable.anchor;
        }
        (score, anchored)
    }

    /// Steps against the drift plus `push` times the row just scored, then adds `change` times it to the drift.
    #[inline(always)]
    pub fn step<S: Simd>(&mut self, simd: S, stepper: &Stepper, example: &Example, output: usize, pulls: (f64, f64)) {
        let (push, change) = pulls;
        let dense = &mut self.dense[output];
        let lanes = S::f64s::LEN;
        let vectors = dense.value.chunks_exact_mut(lanes).zip(dense.drift.chunks_exact_mut(lanes));
        for ((value, drift), features) in vectors.zip(example.dense.chunks_exact(lanes)) {
            let (features, old_drift) = (load(simd, features), load(simd, drift));
            let moved = features.mul_add(push, old_drift).mul_add(-stepper.step, load(simd, value));
            ((moved - moved.max(-stepper.threshold).min(stepper.threshold)) * stepper.decay).store_slice(value);
            features.mul_add(change, old_drift).store_slice(drift);
        }
        for &column in &self.free {
            dense.value[column as usize] /= stepper.decay;
        }
        if self.summing {
            add_scaled_with(simd, &mut dense.sum, 1.0, &dense.value);
        }
        let sparse = &mut self.sparse[..];
        let outputs = self.layout.outputs;
        for &(column, feature) in &example.sparse {
            let variable = &mut sparse[column * outputs + output];
            variable.value = stepper.once(variable.value, variable.drift + push * feature);
            variable.drift += change * feature;
            variable.sum += variable.value;
            variable.steps += 1;
        }
        let intercept = &mut self.intercepts[output];
        intercept.value -= stepper.step * (intercept.drift + push * self.constant);
        intercept.drift += change * self.constant;
        intercept.sum += intercept.value;
    }
}

/// For whole vectors only. Rows are often too short for the general product, which takes four at a time.
#[inline(always)]
fn padded_dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut sums = [S::f64s::splat(simd, 0.0); 2];
    for (left, right) in left.chunks_exact(S::f64s::LEN).zip(right.chunks_exact(S::f64s::LEN)) {
        sums = [sums[1], load(simd, left).mul_add(load(simd, right), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}

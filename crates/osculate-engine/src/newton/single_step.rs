//! Steps one at a time, for a caller that changes the problem between them: as it tunes the penalty, or lowers a
//! barrier.

use super::{Accuracy, LEAST_DAMPING, Newton, Progress, StepInfo, relaxed};
use crate::objective::{Curvature, Point};
use crate::penalty::Penalty;
use crate::{Result, Step};

/// What carries over from one solver to the next.
#[derive(Clone, Default)]
pub struct State {
    /// Without any penalty. It has no gradient if it is yet to be evaluated.
    pub point: Point,
    pub damping: f64,
    pub history: Vec<Step>,
}

impl State {
    pub fn at(coefficients: Vec<f64>) -> Self {
        Self { point: Point { coefficients, ..Point::default() }, ..Self::default() }
    }

    pub fn is_evaluated(&self) -> bool {
        !self.point.gradient.is_empty()
    }
}

/// The longest share of a step that may be taken.
pub type Limit<'a> = &'a dyn Fn(&[f64]) -> f64;

pub struct SingleStep {
    pub direction: Vec<f64>,
    /// The gain of the whole step on the quadratic model.
    pub promised: f64,
    /// The share of it that was taken, or 0.
    pub length: f64,
}

impl Newton<'_, '_> {
    /// Goes on from where another solver of the same objective stood.
    pub fn resume(&mut self, state: State) -> Result<()> {
        let is_evaluated = state.is_evaluated();
        let State { point, damping, history } = state;
        self.damping = damping;
        self.history = history;
        self.cold = false;
        self.point =
            if is_evaluated { self.penalised(point) } else { self.evaluate_with_hessian(point.coefficients, damping)? };
        Ok(())
    }

    pub fn suspend(mut self) -> State {
        self.set_penalty(Penalty::none(self.penalty.layout()));
        if let Some(Curvature::Blocks(hessian)) = self.curvature {
            self.point.hessian = Some(hessian);
        }
        State { point: self.point, damping: self.damping, history: self.history }
    }

    /// Takes one step under a smooth penalty. With a `limit`, the objective is about to change, and so nothing is
    /// measured for the next.
    pub fn single_step(&mut self, accuracy: Accuracy, limit: Option<Limit<'_>>) -> Result<SingleStep> {
        self.progress = Progress { estimate: f64::INFINITY, at_target: true, ..Progress::default() };

        let factored = self.precondition()?;
        let direction = self.newton_direction(&factored, accuracy)?.0;
        let slope = self.work.dot(&direction, &self.point.gradient).min(0.0);
        self.progress.estimate = -0.5 * slope;
        let is_steady = self.is_curvature_steady(false, -0.5 * slope);
        self.damping = Some(relaxed(self.damping)).filter(|&damping| damping >= LEAST_DAMPING).unwrap_or(0.0);
        self.progress.next_hessian = (!is_steady && limit.is_none()).then_some(self.damping);
        let longest = limit.map_or(1.0, |limit| limit(&direction));
        let found = self.backtrack(|share| (self.moved(&direction, share * longest), -share * longest * slope))?;
        let mut info = StepInfo { decrement: (-slope).sqrt(), ..StepInfo::default() };
        self.conclude_search(&mut info, found, -slope);
        // The caller reads the curvature before the next step, so any cut calls for full damping at once.
        if info.length < 1.0 && info.iterations > 0 {
            info.cut = true;
            self.damping = 1.0;
        }
        self.review_curvature(is_steady, info);
        self.factored = Some(factored);
        self.record(info)?;

        Ok(SingleStep { direction, promised: -0.5 * slope, length: info.length * longest })
    }
}

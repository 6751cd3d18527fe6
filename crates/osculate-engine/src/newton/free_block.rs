//! The unknowns that no penalty holds: intercepts, free features and any parameters of the loss. A dual point must
//! leave them no slope at all, which one more step in them alone provides.

use faer::{ColRef, Mat};
use osculate_numerics::linalg::Lower;

use crate::Result;
use crate::design::Layout;
use crate::objective::{Matrices, Request, Rounding};
use crate::pass::NuisanceSums;
use crate::penalty::Penalty;
use crate::precondition::{Border, Cholesky, Linearisation, Resolution};

/// More free coefficients than this make their Hessian too dear.
const MOST_COEFFICIENTS: usize = 2000;

pub(super) struct FreeBlock {
    /// With the intercept last.
    features: Vec<usize>,
    outputs: usize,
    /// Steps that are orthonormal under its Hessian. There is a row for each coefficient, and then each parameter.
    root: Mat<f64>,
}

/// The step of the free block that takes its slopes to zero.
pub(super) struct Correction {
    /// At least its length in the Hessian's norm, with the rounding of the slopes.
    pub length: f64,
    /// The most that it moves any score, and any parameter.
    pub largest_move: f64,
    pub largest_parameter_move: f64,
}

impl FreeBlock {
    /// On the rows of `request`. It is `None` if the Hessian is too large, or lacks digits.
    pub fn measure(linearisation: &Linearisation<'_, '_>, request: &Request) -> Result<Option<Self>> {
        let Linearisation { work, objective, point, penalty } = *linearisation;
        let columns = penalty.free_features();
        let layout = Layout { features: columns.len(), ..objective.layout() };
        if layout.len() == 0 {
            return Ok(Some(Self { features: Vec::new(), outputs: layout.outputs, root: Mat::new() }));
        }
        if layout.len() > MOST_COEFFICIENTS
            || (!columns.is_empty() && Cholesky::inverse_bytes(layout) > work.memory.free())
        {
            return Ok(None);
        }
        let needs_rows = layout.len() > 1 || !columns.is_empty() || request.share < 1.0;
        let Some(rows) = objective.by_rows().filter(|_| needs_rows) else {
            return Self::of_intercepts(linearisation, &Lower { size: 1, values: point.curvature.clone() });
        };
        let gram = rows.gram(work, point, Request { columns: Some(columns.clone()), ..request.clone() })?;
        if columns.is_empty() {
            return Self::of_intercepts(linearisation, &gram.matrices[0]);
        }
        Self::new(linearisation, &columns, &linearisation.factor(&gram)?)
    }

    /// From the intercepts' corner of a Hessian, which centring the features leaves as it is.
    pub fn of_intercepts(linearisation: &Linearisation<'_, '_>, hessian: &Lower) -> Result<Option<Self>> {
        let layout = Layout { features: 0, ..linearisation.objective.layout() };
        let corner = hessian.reordered(&(hessian.size - layout.len()..hessian.size).collect::<Vec<_>>());
        Self::new(
            linearisation,
            &[],
            &Cholesky::new(linearisation.work, &Matrices::plain(corner), &Penalty::none(layout))?,
        )
    }

    fn new(linearisation: &Linearisation<'_, '_>, columns: &[u32], hessian: &Cholesky) -> Result<Option<Self>> {
        let layout = linearisation.objective.layout();
        let root = hessian.inverse(linearisation.work)?;
        let is_sound = if columns.is_empty() { hessian.resolution != Resolution::Jittered } else { root.is_sound() };
        let features = columns.iter().map(|&column| column as usize).chain(layout.intercept.then_some(layout.features));
        Ok(is_sound.then(|| Self { features: features.collect(), outputs: layout.outputs, root: root.to_matrix() }))
    }

    /// The same with the parameters of a loss of one score, if the Hessian of both is definite.
    pub fn with_parameters(self, linearisation: &Linearisation<'_, '_>, shape: &NuisanceSums) -> Result<Option<Self>> {
        let count = shape.slopes.len();
        let cross =
            self.features.iter().flat_map(|feature| &shape.cross[feature * count..][..count]).copied().collect();
        let own = NuisanceSums { cross, slopes: shape.slopes.clone(), hessian: shape.hessian.clone(), saturated: 0.0 };
        let border = Border::of_root(linearisation.work, self.root.as_ref(), &own)?;
        Ok(border.is_definite.then(|| Self { root: border.beside(self.root.as_ref()), ..self }))
    }

    fn coefficients(&self) -> impl Iterator<Item = usize> + '_ {
        self.features.iter().flat_map(|feature| feature * self.outputs..(feature + 1) * self.outputs)
    }

    /// The slopes of all the coefficients and of any parameters, in the block's orthonormal steps.
    fn whitened(&self, slopes: &[f64], of_parameters: &[f64]) -> faer::Col<f64> {
        let own: Vec<f64> =
            self.coefficients().map(|index| slopes[index]).chain(of_parameters.iter().copied()).collect();
        self.root.transpose() * ColRef::from_slice(&own)
    }

    /// Adds the correction of these slopes to a step of the coefficients and of any parameters.
    pub fn correct(&self, (slopes, of_parameters): (&[f64], &[f64]), step: &mut [f64], moves: &mut [f64]) {
        let correction = &self.root * self.whitened(slopes, of_parameters);
        let mut parts = correction.iter();
        self.coefficients().zip(&mut parts).for_each(|(index, part)| step[index] -= part);
        moves.iter_mut().zip(parts).for_each(|(by, part)| *by -= part);
    }

    /// Bounds on that correction.
    pub fn correction(&self, (slopes, of_parameters): (&[f64], &[f64]), rounding: &Rounding) -> Correction {
        let mut length = self.whitened(slopes, of_parameters).norm_l2();
        // How far a unit step can move a score, and a parameter.
        let (mut of_score, mut of_parameter) = (0.0, 0.0);
        for (place, &feature) in self.features.iter().enumerate() {
            let reach = self.root.subrows(place * self.outputs, self.outputs).norm_l2();
            length += reach * rounding.of_gradient(feature);
            of_score += reach * rounding.largest.get(feature).unwrap_or(&1.0);
        }
        for row in self.root.row_iter().skip(self.features.len() * self.outputs) {
            length += row.norm_l2() * rounding.of_gradient(rounding.largest.len());
            of_parameter = row.norm_l2().max(of_parameter);
        }
        Correction { length, largest_move: length * of_score, largest_parameter_move: length * of_parameter }
    }
}

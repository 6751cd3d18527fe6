//! One Gram matrix for all the classes of a softmax, which each has in proportion to its own curvature. Classes of like
//! curvature share a factor too.

use osculate_numerics::budget::Reserved;
use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::{scale, sum};
use osculate_numerics::work::Work;

use super::cholesky::{Centring, Resolution, jittered_factor, pivot_floor};
use super::penalised;
use crate::Result;
use crate::objective::Matrices;
use crate::penalty::Penalty;

/// The curvatures of classes that share a factor differ by no more than this, unless there would be too many factors.
const ALIKE: f64 = 4.0;
const MOST_FACTORS: usize = 4;

pub struct SharedFactors {
    /// Each with its classes.
    factors: Vec<(Lower, Vec<usize>)>,
    centring: Centring,
    pub(super) resolution: Resolution,
    /// For the factors after the first.
    _memory: Option<Reserved>,
}

/// The classes in at most so many sets, by their curvature.
fn alike(curvature: &[f64], most: usize) -> Vec<Vec<usize>> {
    let top = curvature.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut sets = vec![Vec::new(); most];
    for (class, own) in curvature.iter().enumerate() {
        sets[((top / own).log(ALIKE) as usize).min(most - 1)].push(class);
    }
    sets.retain(|set| !set.is_empty());
    sets
}

impl SharedFactors {
    pub(super) fn new(work: &Work<'_>, gram: &Matrices, penalty: &Penalty) -> Result<Self> {
        let matrix = &gram.matrices[0];
        let wanted = alike(&gram.curvature, MOST_FACTORS).len();
        let memory = work.memory.try_reserve((8 * (wanted - 1) * matrix.values.len()) as f64);
        let mean = sum(&gram.curvature) / gram.curvature.len() as f64;
        let mut found = Self {
            factors: Vec::new(),
            centring: Centring::new(gram, penalty),
            resolution: Resolution::Direct,
            _memory: None,
        };
        for classes in alike(&gram.curvature, if memory.is_some() { MOST_FACTORS } else { 1 }) {
            let share = classes.iter().map(|&class| gram.curvature[class]).sum::<f64>() / classes.len() as f64 / mean;
            let build = || {
                let mut own = matrix.clone();
                scale(&mut own.values, if share.is_normal() { share } else { 1.0 });
                penalised(own, penalty)
            };
            let (factor, is_jittered) = jittered_factor(work, build, pivot_floor(gram))?;
            if is_jittered {
                found.resolution = Resolution::Jittered;
            }
            found.factors.push((factor, classes));
        }
        Ok(Self { _memory: memory, ..found })
    }

    pub(super) fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        let outputs = self.centring.layout.outputs;
        self.centring.around(vector, |vector| {
            for (factor, classes) in &self.factors {
                let rows = vector.chunks_exact(outputs);
                let mut own: Vec<f64> = rows.flat_map(|row| classes.iter().map(|&class| row[class])).collect();
                factor.solve_factored_side_by_side(work, &mut own);
                for (row, solved) in vector.chunks_exact_mut(outputs).zip(own.chunks_exact(classes.len())) {
                    classes.iter().zip(solved).for_each(|(&class, &entry)| row[class] = entry);
                }
            }
        });
    }
}

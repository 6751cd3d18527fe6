//! Which smooths have their curvature measured together.

use osculate_engine::design::HessianBlock;

use super::smooth_term::{Role, SmoothTerm};

/// The most nodes whose curvature is held in one matrix, for one output. Its table is then 50 MB.
const MOST_JOINT_NODES: usize = 2500;
/// A lookup table of more levels than this keeps only its diagonal, and is never factored.
pub(super) const MOST_JOINT_LEVELS: usize = 400;

/// Smooths are joined as far as memory allows. Most found pairs are nearly orthogonal to the rest, and stand alone.
pub(super) fn hessian_blocks(smooths: &[SmoothTerm], outputs: usize) -> Vec<HessianBlock> {
    let mut joint = Vec::<HessianBlock>::new();
    let mut alone = Vec::new();
    let mut joint_nodes = 0;
    for (at, smooth) in smooths.iter().enumerate().filter(|(_, smooth)| smooth.len() > 0) {
        let nodes = smooth.basis.nodes();
        let is_diagonal = smooth.basis.is_identity() && nodes > MOST_JOINT_LEVELS;
        let block = HessianBlock { lookups: vec![at], is_diagonal };
        if is_diagonal || (smooth.role == Role::Found && !smooth.repeats_margin) {
            alone.push(block);
        } else if let Some(last) =
            joint.last_mut().filter(|_| joint_nodes + nodes <= MOST_JOINT_NODES / outputs.isqrt())
        {
            last.lookups.push(at);
            joint_nodes += nodes;
        } else {
            joint.push(block);
            joint_nodes = nodes;
        }
    }
    [joint, alone].concat()
}

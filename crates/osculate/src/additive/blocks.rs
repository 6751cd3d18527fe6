//! Which pieces have their curvature measured together.

use osculate_engine::design::HessianBlock;

use super::piece::{Piece, Role};

/// The most nodes whose curvature is held in one matrix, for one output. Its table is then 50 MB.
const MOST_JOINT_NODES: usize = 2500;
/// A tile of more levels than this keeps only its diagonal, and is never factored.
const MOST_JOINT_LEVELS: usize = 400;

/// Pieces are joined as far as memory allows. Most found pairs are nearly orthogonal to the rest, and stand alone.
pub(super) fn hessian_blocks(pieces: &[Piece], outputs: usize) -> Vec<HessianBlock> {
    let (mut joint, mut alone) = (Vec::<HessianBlock>::new(), Vec::new());
    let mut joint_nodes = 0;
    for (at, piece) in pieces.iter().enumerate().filter(|(_, piece)| piece.len() > 0) {
        let nodes = piece.basis.nodes();
        let is_diagonal = piece.basis.is_identity() && nodes > MOST_JOINT_LEVELS;
        let block = HessianBlock { tiles: vec![at], is_diagonal };
        if is_diagonal || (piece.role == Role::Found && !piece.repeats_margin) {
            alone.push(block);
        } else if let Some(last) =
            joint.last_mut().filter(|_| joint_nodes + nodes <= MOST_JOINT_NODES / outputs.isqrt())
        {
            last.tiles.push(at);
            joint_nodes += nodes;
        } else {
            joint.push(block);
            joint_nodes = nodes;
        }
    }
    [joint, alone].concat()
}

//! What every proof of a gap starts from.

use crate::precondition::Linearisation;

pub struct Certifier<'a, 'w> {
    pub linearisation: Linearisation<'a, 'w>,
    /// A Newton step from the point, if one is known. It is read where no whole Hessian gives a better one: with an L1
    /// penalty, and on a grid.
    pub step: &'a [f64],
}

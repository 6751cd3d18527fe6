//! Faster ways to the optimum of one kind of problem each. A subsolver decides for itself whether it suits, and only
//! moves the solver. The Newton loop still judges the ending, on the objective itself.

mod columnwise;
mod kept_gram;
mod likely_classes;
mod span;
pub(super) mod stored_hessian;

use super::{Approach, Newton, Subsolver};

/// In the order in which they are tried.
pub(super) fn all<'a>() -> Vec<Box<dyn Subsolver<'a> + 'a>> {
    vec![
        Box::<span::InSpan<'a>>::default(),
        Box::new(stored_hessian::StoredHessian),
        Box::<kept_gram::KeptGram>::default(),
        Box::<columnwise::ByColumns<'a>>::default(),
        Box::new(likely_classes::LikelyClasses),
    ]
}

/// The steps that a subsolver may take. The usual ones can finish from any point.
fn steps_allowed(newton: &Newton<'_, '_>) -> usize {
    newton.control.max_steps.saturating_sub(newton.history.len()) / 2
}

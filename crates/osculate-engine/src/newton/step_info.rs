//! What one Newton step did.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StepInfo {
    pub decrement: f64,
    pub iterations: usize,
    /// Whether the line search had to cut a direction short, and to what share of it.
    pub cut: bool,
    pub length: f64,
}

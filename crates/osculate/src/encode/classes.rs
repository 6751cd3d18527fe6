//! The classes of a target, while their order and weights are being settled.

use super::target::class_key;
use crate::{Error, Label, Result};

/// The most classes of a softmax.
pub const MAX_CLASSES: usize = 100_000;

pub(super) fn check_class_count(count: usize) -> Result<()> {
    if count <= MAX_CLASSES {
        return Ok(());
    }
    Err(Error::data(format!("the target has more than {MAX_CLASSES} classes: is it a number or an identifier?"))
        .in_target())
}

pub(super) struct Class {
    pub label: Label,
    pub weight: f64,
    pub rows: usize,
}

pub(super) fn position(classes: &[Class], wanted: &Label) -> Option<usize> {
    let written = classes.iter().position(|class| class.label.to_string() == wanted.to_string());
    written.or_else(|| classes.iter().position(|class| class_key(&class.label) == class_key(wanted)))
}

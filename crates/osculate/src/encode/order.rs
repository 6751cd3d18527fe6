//! The order of the classes of an ordinal model.

use osculate_engine::loss::{Family, MOST_ORDERED_CLASSES};

use super::classes::{Class, position};
use crate::data::compare_levels;
use crate::wording::listing;
use crate::{Error, Label, Options, Result};

/// Puts the classes in the order that was given, or else that the formula implies. With neither, numbers go by value
/// even if they are spelt as text.
pub(super) fn put_in_order(classes: &mut Vec<Class>, options: &Options, implied: &[Label]) -> Result<()> {
    if options.positive.is_some() {
        return Err(Error::setting("positive", "has no effect with the ordinal loss"));
    }
    if !options.fit_intercept {
        return Err(Error::setting(
            "fit_intercept",
            "must be on for the ordinal loss, whose thresholds are its intercepts",
        ));
    }
    if classes.len() > MOST_ORDERED_CLASSES {
        let problem = format!(
            "the target has {} classes, and the ordinal loss takes at most {MOST_ORDERED_CLASSES}",
            classes.len()
        );
        return Err(Error::data(problem));
    }
    let order = if options.order.is_empty() { implied } else { &options.order };
    if order.is_empty() {
        if classes.iter().any(|class| class.label.key().parse::<f64>().is_err()) {
            let names = listing(classes.iter().map(|class| class.label.to_string()));
            return Err(Error::setting(
                "order",
                format!("must be given, lowest first, since the classes {names} are words"),
            ));
        }
        classes.sort_by(|a, b| compare_levels(&a.label.key(), &b.label.key()));
        return Ok(());
    }
    let mut rest = std::mem::take(classes);
    for label in order {
        if position(classes, label).is_some() {
            return Err(Error::setting("order", format!("has the class '{label}' twice")));
        }
        // A fold may lack a class. A misspelt one leaves its class out, which is refused below.
        classes.extend(position(&rest, label).map(|at| rest.remove(at)));
    }
    match rest.is_empty() {
        true => Ok(()),
        false => {
            let names = listing(rest.iter().map(|class| class.label.to_string()));
            Err(Error::setting("order", format!("must have every class of the target, and lacks {names}")))
        }
    }
}

/// The loss whose thresholds are the best for a score of zero. `factors` is empty, or multiplies the classes' weights.
pub(super) fn null_family(family: Family, classes: &[Class], factors: &[f64]) -> Result<Family> {
    let weights = classes.iter().enumerate().map(|(at, class)| class.weight * factors.get(at).unwrap_or(&1.0));

    let problem = || Error::data("some class has too little weight beside the others to be given a threshold");
    family.with_class_weights(&weights.collect::<Vec<_>>()).ok_or_else(problem)
}

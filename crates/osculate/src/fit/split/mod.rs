//! The only thing that holds rows out. Each row has a number from 0 to 1, which it shares with the rest of its group,
//! its time or its copies, and a part is the rows whose numbers lie in some range.

mod holdout;
mod raw_rows;
mod strata;

pub use holdout::{Holdout, Side};
use osculate_engine::design::{Fold, FoldOrder, View};
use osculate_engine::objective::RowObjective;
use osculate_engine::solve::Problem;
use osculate_numerics::random::mix;
use osculate_numerics::work::Work;
pub use strata::Strata;

use super::prepared::Prepared;
use crate::data::KeyCodes;
use crate::{Error, Result};

/// A class with fewer rows than this is never held out. Where every part takes a turn it needs only the second number,
/// as a model that is judged without it would gain by denying it.
const RARE: usize = 10;
const RARE_IN_TURNS: usize = 4;
/// Strata of fewer rows than this are held out whole, as a part of one would have next to no risk sets.
const SMALL_STRATUM: usize = 50;
/// More held-out rows than this would tell no more.
const MOST_HELD: f64 = 2e5;

/// Training rows, and the rows held out of them.
pub(crate) struct Part<'a> {
    pub training: RowObjective<'a>,
    pub held: RowObjective<'a>,
}

pub(crate) struct Splitter {
    order: FoldOrder,
    /// Whether only the latest rows may be held out.
    is_timed: bool,
    /// For each class, whether it is too rare to give up a row.
    spared: Vec<bool>,
}

impl Splitter {
    /// The rows make this many parts, unless they are very many.
    pub const PARTS: u32 = 5;

    /// `has_copies` keeps together the rows that have equal features, unless groups or times say what belongs together.
    pub fn new(keys: &KeyCodes, class_rows: &[usize], has_copies: bool) -> Self {
        let by_rows = if has_copies { FoldOrder::Features } else { FoldOrder::Rows };
        Self {
            order: if keys.has_positions() { FoldOrder::Keys } else { by_rows },
            is_timed: keys.is_timed,
            spared: class_rows.iter().map(|&rows| rows < RARE).collect(),
        }
    }

    /// Every part of a problem that can be held out.
    pub fn all_parts<'a>(work: &Work<'_>, problem: &Problem<'a>, prepared: &Prepared<'_>) -> Result<Vec<Part<'a>>> {
        let has_copies = prepared.repeats(work, &problem.objective)?.has_copies();
        Self::in_turns(prepared, has_copies).parts(work, problem, Self::PARTS)
    }

    /// Folds that leave out each row once, however many the rows are, and whatever their times.
    pub fn turns(prepared: &Prepared<'_>, has_copies: bool, seed: u64) -> Vec<Fold> {
        let splitter = Self::in_turns(prepared, has_copies);
        (0..Self::PARTS).map(|index| splitter.fold(seed, index, f64::from(Self::PARTS).recip())).collect()
    }

    fn in_turns(prepared: &Prepared<'_>, has_copies: bool) -> Self {
        let spared = prepared.class_rows.iter().map(|&rows| rows < RARE_IN_TURNS).collect();
        Self { spared, ..Self::new(&prepared.keys, &[], has_copies) }
    }

    /// The rows outside one of the parts, which each have this share.
    fn fold(&self, seed: u64, index: u32, share: f64) -> Fold {
        Fold {
            seed: mix(seed, 4),
            from: f64::from(index) * share,
            to: f64::from(index + 1) * share,
            spared: self.spared.clone(),
            order: self.order,
            held: false,
        }
    }

    /// Whether these rows say enough about the target to be fitted.
    pub fn can_train(rows: &RowObjective<'_>) -> bool {
        rows.sums.rows > 1 && (rows.sums.targets[0] != 0.0 || !rows.family.has_log_link())
    }

    /// A view of about this share of the rows that a fold leaves out.
    pub fn sample_of(fold: &Fold, share: f64) -> View {
        let to = fold.from + share.min(1.0) * (fold.to - fold.from);
        View { fold: Some(Fold { to, held: true, spared: Vec::new(), ..fold.clone() }), ..View::default() }
    }

    /// Whether a row can be held out by itself.
    pub fn has_independent_rows(&self) -> bool {
        self.order == FoldOrder::Rows
    }

    /// The first `count` parts, less any that leaves too little to train on.
    pub fn parts<'a>(&self, work: &Work<'_>, problem: &Problem<'a>, count: u32) -> Result<Vec<Part<'a>>> {
        let objective = &problem.objective;
        let share = (MOST_HELD / objective.sums.rows as f64).min(f64::from(Self::PARTS).recip());
        let has_small_strata = objective
            .risks()
            .is_some_and(|risks| risks.sets.strata > 1 && objective.sums.rows < SMALL_STRATUM * risks.sets.strata);
        let order = if has_small_strata && self.order != FoldOrder::Keys { FoldOrder::Strata } else { self.order };
        let mut parts = Vec::new();
        for index in 0..if self.is_timed { 1 } else { count } {
            let fold = |held| Fold { held, order, ..self.fold(problem.control.seed, index, share) };
            parts.push(Part {
                training: objective.with_fold(work, fold(false))?,
                held: objective.with_fold(work, fold(true))?,
            });
        }
        parts.retain(|Part { training, held }| held.sums.rows > 0 && Self::can_train(training));
        if parts.is_empty() && self.order == FoldOrder::Keys {
            let problem = "cannot be held out, as the rows on one side say too little about the target";
            return Err(Error::setting(if self.is_timed { "times" } else { "groups" }, problem));
        }
        Ok(parts)
    }

    /// A view of about this share of the rows, each drawn by itself, to stand for them all.
    pub fn sample(seed: u64, share: f64) -> View {
        let fold = Fold { seed, from: 0.0, to: share, spared: Vec::new(), order: FoldOrder::Rows, held: true };
        View { fold: Some(fold), ..View::default() }
    }

    /// Which of two halves a row is in, for two fits that each judge the other's rows. It goes by the row's position if
    /// it has a group or a time, and else by a `draw` of its own.
    pub fn half(position: Option<f32>, draw: u64) -> usize {
        // Alternate tenths, so that each half loses alike to a part that is held out.
        position.map_or(draw, |position| (position * (2 * Self::PARTS) as f32) as u64) as usize % 2
    }
}

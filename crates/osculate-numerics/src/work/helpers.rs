//! Whole jobs side by side, for those that cannot keep the threads busy one at a time.
//!
//! Each *helper* is a `Work` with its own share of the threads and of the memory, and its own count of passes. So
//! nothing that it decides depends on how far the others have got.

use super::{Event, Work};
use crate::{Error, Result};

/// With less memory than this, a helper might do its job in a slower way than the whole would.
const LEAST_BYTES: f64 = 1e9;

impl Work<'_> {
    /// Gives `body` a helper for each of `count` jobs. Where no two can run at once, or one outgrows its share of the
    /// memory, `body` gets this work itself as its only helper.
    pub fn with_helpers<T>(&self, count: usize, mut body: impl FnMut(&[Work<'_>]) -> Result<T>) -> Result<T> {
        if self.jobs_at_once(count) > 1 {
            let lead = |event: Event<'_>| self.notify(event);
            let helper = |index: usize| Work {
                memory: self.memory.share(count),
                lead: Some(&lead),
                started: self.started,
                ..Work::new(Some((self.threads + index) / count), Some(0), None)
            };
            let helpers: Vec<Work<'_>> = (0..count).map(helper).collect();
            let result = body(&helpers);
            helpers.iter().for_each(|helper| self.add_passes(helper.passes()));
            if !matches!(result, Err(Error::Memory(_))) {
                return result;
            }
        }
        body(std::slice::from_ref(self))
    }

    fn jobs_at_once(&self, count: usize) -> usize {
        count.min(self.threads).min((self.memory.free() / LEAST_BYTES) as usize).max(1)
    }

    /// The result of `job` for each of `0..count`. They run side by side if that `pays`, and if each has room.
    pub fn side_by_side<T: Send>(
        &self,
        count: usize,
        pays: bool,
        job: impl Fn(&Work<'_>, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let shares: Vec<Vec<T>> = self.with_helpers(if pays { self.jobs_at_once(count) } else { 1 }, |helpers| {
            self.each(helpers, |part, helper| part.share(count).map(|index| job(helper, index)).collect())
        })?;
        Ok(shares.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;

    const AMPLE: Option<u64> = Some(8_000_000_000);

    #[test]
    fn helpers_share_the_threads_and_their_passes_add_up() {
        let work = Work::new(Some(5), AMPLE, None);
        let job = |helper: &Work<'_>, index| {
            helper.add_passes(1.0);
            Ok((index, helper.threads))
        };
        assert_eq!(work.side_by_side(2, true, job).unwrap(), [(0, 2), (1, 3)]);
        assert_eq!(work.passes(), 2.0);
    }

    #[test]
    fn jobs_that_outgrow_their_shares_run_in_turn() {
        let work = Work::new(Some(2), AMPLE, None);
        let job = |helper: &Work<'_>, _| helper.memory.reserve(5e9, String::new).map(|_| helper.threads);
        assert_eq!(work.side_by_side(2, true, job).unwrap(), [2, 2]);
    }

    #[test]
    fn the_observer_hears_of_every_job() {
        let mut heard = String::new();
        let mut observer = |event: Event<'_>| {
            heard += if let Event::Stage(name) = event { name } else { "" };
            ControlFlow::Continue(())
        };
        let job = |helper: &Work<'_>, index: usize| helper.notify(Event::Stage(&index.to_string()));
        Work::new(Some(2), AMPLE, Some(&mut observer)).side_by_side(4, true, job).unwrap();
        assert_eq!(heard, "0123");
    }

    #[test]
    fn the_observer_cancels_a_helper_on_another_thread() {
        let mut observer = |_: Event<'_>| ControlFlow::Break(());
        let work = Work::new(Some(2), AMPLE, Some(&mut observer));
        let endless = |helper: &Work<'_>, index| (0..u64::MAX * index as u64).try_for_each(|_| helper.check());
        assert!(matches!(work.side_by_side(2, true, endless), Err(Error::Cancelled)));
    }
}

//! What one fit or prediction may use: threads, memory and the observer.

mod helpers;
mod observer;

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use observer::Relay;
pub use observer::{Event, Observer};
use send_wrapper::SendWrapper;

use crate::budget::Budget;
use crate::limits::{default_memory_limit, default_threads};
use crate::{Error, Result, Step, StepValues};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Shorter vectors are not worth waking a thread for.
const PARALLEL_LENGTH: usize = 1 << 16;

/// Is shown each iterate, as the objective has it, with the passes so far. It can cancel like an observer.
pub type Spectator<'a> = &'a mut dyn FnMut(&[f64], f64) -> ControlFlow<()>;

type Lead<'a> = &'a (dyn Fn(Event<'_>) -> Result<()> + Sync);

pub struct Work<'a> {
    pub threads: usize,
    pub memory: Budget,
    /// Our own pool: the global one hangs in a forked child.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    observer: Option<Relay<'a>>,
    /// Sees only what happens on the thread that started the work.
    spectator: Option<SendWrapper<RefCell<Spectator<'a>>>>,
    /// For a helper: tells the work that it helps.
    lead: Option<Lead<'a>>,
    cancelled: AtomicBool,
    started: Instant,
    /// In nanoseconds from the start.
    polled: AtomicU64,
    passes: Mutex<f64>,
}

/// One thread's share of a job.
pub struct Part<'a> {
    pub index: usize,
    pub count: usize,
    check: &'a dyn Fn() -> Result<()>,
}

impl Part<'_> {
    /// Fails once the work is cancelled. Cheap enough to call between blocks.
    pub fn check(&self) -> Result<()> {
        (self.check)()
    }

    /// This part's stretch of `0..length`.
    pub fn share(&self, length: usize) -> Range<usize> {
        length * self.index / self.count..length * (self.index + 1) / self.count
    }
}

impl<'a> Work<'a> {
    pub fn new(threads: Option<usize>, memory_limit: Option<u64>, observer: Option<Observer<'a>>) -> Self {
        Self {
            threads: threads.unwrap_or_else(default_threads).clamp(1, 1024),
            memory: Budget::new(memory_limit.unwrap_or_else(default_memory_limit)),
            pool: OnceLock::new(),
            observer: observer.map(Relay::new),
            spectator: None,
            lead: None,
            cancelled: AtomicBool::new(false),
            started: Instant::now(),
            polled: AtomicU64::new(0),
            passes: Mutex::new(0.0),
        }
    }

    pub fn serial() -> Self {
        Self::new(Some(1), Some(u64::MAX), None)
    }

    pub fn with_spectator(self, spectator: Spectator<'a>) -> Self {
        Self { spectator: Some(SendWrapper::new(RefCell::new(spectator))), ..self }
    }

    /// Shows an iterate to the spectator, if there is one.
    pub fn show(&self, coefficients: &[f64]) {
        let spectator = self.spectator.as_ref().filter(|spectator| spectator.valid());
        if spectator.is_some_and(|spectator| spectator.borrow_mut()(coefficients, self.passes()).is_break()) {
            self.cancelled.store(true, Ordering::Relaxed);
        }
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn passes(&self) -> f64 {
        *self.passes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_passes(&self, passes: f64) {
        *self.passes.lock().unwrap_or_else(PoisonError::into_inner) += passes;
    }

    pub fn notify(&self, event: Event<'_>) -> Result<()> {
        let is_refused = self.observer.as_ref().is_some_and(|observer| observer.tell(event).is_break());
        if is_refused || self.lead.is_some_and(|lead| lead(event).is_err()) {
            self.cancelled.store(true, Ordering::Relaxed);
        }
        stop_if(&self.cancelled)
    }

    /// A row of the history, of which the observer hears if it is `observed`.
    pub fn record(&self, values: StepValues, observed: bool) -> Result<Step> {
        let StepValues { alpha, objective, gap, decrement } = values;
        let step = Step { alpha, objective, gap, decrement, passes: self.passes(), seconds: self.seconds() };
        self.notify(if observed { Event::Step(&step) } else { Event::Tick })?;
        Ok(step)
    }

    /// Asks the observer, now and then, whether to go on.
    pub fn check(&self) -> Result<()> {
        let now = self.started.elapsed();
        if now < Duration::from_nanos(self.polled.load(Ordering::Relaxed)) + POLL_INTERVAL {
            return stop_if(&self.cancelled);
        }
        self.polled.store(now.as_nanos() as u64, Ordering::Relaxed);
        self.notify(Event::Tick)
    }

    /// Threads worth using for a job of about `cycles`.
    pub fn parts_for(&self, cycles: f64) -> usize {
        ((cycles / 3e5) as usize).clamp(1, self.threads)
    }

    /// Runs `job` on each item, a thread each, and returns the results in order. The caller takes the first item.
    pub fn each<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        job: impl Fn(&Part<'_>, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run_parts(slots.len(), &|part| {
            let mut slot = slots[part.index].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(|item| job(part, item));
            matches!(slot.1, Some(Ok(_)))
        });
        let mut results = Vec::with_capacity(slots.len());
        for slot in slots {
            results.extend(slot.into_inner().unwrap_or_else(PoisonError::into_inner).1.transpose()?);
        }
        Ok(results)
    }

    /// Not generic, so that it is compiled once. `job` says whether it succeeded.
    fn run_parts(&self, count: usize, job: &(dyn Fn(&Part<'_>) -> bool + Sync)) {
        let run_here = |index| job(&Part { index, count, check: &|| self.check() });
        let Some(pool) = (count > 1 && self.threads > 1).then(|| self.pool()).flatten() else {
            (0..count).all(run_here);
            return;
        };
        let cancelled = &self.cancelled;
        pool.in_place_scope(|scope| {
            // Nothing is sent: the channel closes once every part has let go of it.
            let (sender, receiver) = mpsc::channel::<()>();
            for index in 1..count {
                let sender = sender.clone();
                scope.spawn(move |_| {
                    job(&Part { index, count, check: &|| stop_if(cancelled) });
                    drop(sender);
                });
            }
            drop(sender);
            run_here(0);
            let waiting = Instant::now();
            // Sleeping costs more than a short job does, so spin first.
            let patience = || if waiting.elapsed().as_micros() < 300 { Duration::ZERO } else { POLL_INTERVAL };
            while receiver.recv_timeout(patience()) == Err(mpsc::RecvTimeoutError::Timeout) {
                drop(self.check());
            }
        });
        if self.observer.as_ref().is_some_and(|observer| observer.catch_up().is_break()) {
            cancelled.store(true, Ordering::Relaxed);
        }
    }

    /// Runs `job` as `parts` parts. The split is fixed, so the same thread count gives the same bits.
    pub fn split<T: Send>(&self, parts: usize, job: impl Fn(&Part<'_>) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.each(0..parts.max(1), |part, _| job(part))
    }

    /// Adds up `job` over stretches of `count` items, each `unit` numbers of a long vector.
    pub fn sum(&self, count: usize, unit: usize, job: impl Fn(Range<usize>) -> f64 + Sync) -> f64 {
        if count * unit < PARALLEL_LENGTH {
            return job(0..count);
        }
        self.split(self.threads, |part| Ok(job(part.share(count)))).iter().flatten().sum()
    }

    /// How long the stretches are, a multiple of `unit`, in which threads share a vector.
    pub fn stretch(&self, length: usize, unit: usize) -> usize {
        length.div_ceil(if length < PARALLEL_LENGTH { 1 } else { self.threads }).max(1).next_multiple_of(unit)
    }

    /// Lets `job` rewrite stretches of a long vector, each a multiple of `unit` long, and collects what it returns.
    pub fn map_stretches<R: Send>(
        &self,
        vector: &mut [f64],
        unit: usize,
        job: impl Fn(Range<usize>, &mut [f64]) -> R + Sync,
    ) -> Vec<R> {
        let size = self.stretch(vector.len(), unit);
        let run =
            |part: &Part<'_>, chunk: &mut [f64]| Ok(job(part.index * size..part.index * size + chunk.len(), chunk));
        self.each(vector.chunks_mut(size), run).unwrap_or_default()
    }

    /// As `map_stretches`, adding up what `job` returns.
    pub fn update(&self, vector: &mut [f64], unit: usize, job: impl Fn(Range<usize>, &mut [f64]) -> f64 + Sync) -> f64 {
        if vector.len() < PARALLEL_LENGTH {
            return job(0..vector.len(), vector);
        }
        self.map_stretches(vector, unit, job).iter().sum()
    }

    /// A long vector of `value`. Fresh memory is slow to touch for the first time, so the threads share that.
    pub fn filled<T: Copy + Send + Sync>(&self, value: T, length: usize) -> Vec<T> {
        let mut vector = Vec::with_capacity(length);
        let stretches = vector.spare_capacity_mut().chunks_mut(self.stretch(length, 1));
        drop(self.each(stretches, |_, slots| {
            slots
                .iter_mut()
                .step_by(4096 / size_of::<T>())
                .for_each(|slot| _ = std::hint::black_box(slot.write(value)));
            Ok(())
        }));
        vector.resize(length, value);
        vector
    }

    pub fn dot(&self, left: &[f64], right: &[f64]) -> f64 {
        self.sum(left.len(), 1, |stretch| crate::simd::vector::dot(&left[stretch.clone()], &right[stretch]))
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        // Where the system gives us no threads, the caller does all the parts.
        self.pool.get_or_init(|| rayon::ThreadPoolBuilder::new().num_threads(self.threads - 1).build().ok()).as_ref()
    }
}

fn stop_if(cancelled: &AtomicBool) -> Result<()> {
    if cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
}

//! The observer, which is only ever called on the thread that started the work.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use send_wrapper::SendWrapper;

use crate::Step;

/// What an observer is told. It is always called on the thread that started the work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Work goes on. Sent many times a second, so that it can be cancelled.
    Tick,
    /// A Newton step or an epoch has ended.
    Step(&'a Step),
    /// A fit of several stages has begun the one that this names.
    Stage(&'a str),
}

/// Watches a fit. Returning `ControlFlow::Break` ends it with [`crate::Error::Cancelled`].
pub type Observer<'a> = &'a mut dyn FnMut(Event<'_>) -> ControlFlow<()>;

enum Kept {
    Step(Step),
    Stage(String),
}

/// Tells an observer what happens on its own thread at once, and keeps the rest for later.
pub(super) struct Relay<'a> {
    observer: SendWrapper<RefCell<Observer<'a>>>,
    /// Each with its thread.
    kept: Mutex<Vec<(Option<usize>, Kept)>>,
}

impl<'a> Relay<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        Self { observer: SendWrapper::new(RefCell::new(observer)), kept: Mutex::default() }
    }

    pub fn tell(&self, event: Event<'_>) -> ControlFlow<()> {
        let kept = match event {
            _ if self.observer.valid() => return self.observer.borrow_mut()(event),
            Event::Tick => return ControlFlow::Continue(()),
            Event::Step(step) => Kept::Step(step.clone()),
            Event::Stage(name) => Kept::Stage(name.into()),
        };
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).push((rayon::current_thread_index(), kept));
        ControlFlow::Continue(())
    }

    /// Tells what was kept, a thread at a time, so that the steps of one job stay together.
    pub fn catch_up(&self) -> ControlFlow<()> {
        let mut kept = std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        kept.sort_by_key(|(thread, _)| *thread);
        kept.iter().try_for_each(|(_, kept)| match kept {
            Kept::Step(step) => self.tell(Event::Step(step)),
            Kept::Stage(name) => self.tell(Event::Stage(name)),
        })
    }
}

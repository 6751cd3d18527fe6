//! Ctrl-C.

use std::sync::{Mutex, PoisonError};

use crate::{Console, Error};

static SAVING: Mutex<()> = Mutex::new(());

/// Ends the process at once, even in a blocked read. That is safe because temporary files have no name.
pub fn watch(console: Console) {
    // This fails only if an earlier command in this process has set the handler.
    _ = ctrlc::set_handler(move || {
        let _saving = SAVING.lock();
        console.clear();
        console.error(&Error::Cancelled.to_string());
        std::process::exit(Error::Cancelled.exit_status().into());
    });
}

/// Holds Ctrl-C back while a file is put in place, the one moment at which its draft has a name.
pub fn deferred<T>(save: impl FnOnce() -> T) -> T {
    let _saving = SAVING.lock().unwrap_or_else(PoisonError::into_inner);
    save()
}

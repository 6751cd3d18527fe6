//! The `osculate` command, as a library so that the Python package can offer it too.
//!
//! [`run`] is its whole interface.

#[doc(hidden)]
pub mod allocator;
mod commands;
mod console;
mod data;
mod diagnosis;
mod flags;
mod interrupt;
mod memory;
mod reasons;
mod report;
mod saved;
mod scoring;
mod trial;
mod wording;

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};

use clap::Parser;
use commands::Cli;
use console::Console;
use osculate_io::{Error, Result};

/// Runs a command line, whose first argument is the program's name, and returns its exit status.
///
/// It takes over Ctrl-C, which from then on ends the process with status 130.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let mut cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(usage) => {
            _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let console = Console::new(cli.quiet, cli.verbose);
    interrupt::watch(console.clone());
    let outcome = without_panics(|| cli.command.run(&console));
    console.clear();
    outcome.unwrap_or_else(|error| {
        if error != Error::ClosedPipe {
            console.error(&error.to_string());
        }
        error.exit_status()
    })
}

/// The readers turn a library's panic on a damaged file into an error, but only a hook can keep it from printing.
fn without_panics(work: impl FnOnce() -> Result<u8>) -> Result<u8> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(hook);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Error::System(format!("a bug in Osculate stopped the command: {}", text.unwrap_or("no details"))))
    })
}

//! Results on standard output; progress, notes and errors on standard error.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use osculate::{Event, Report};

use crate::wording::figure;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Console {
    quiet: bool,
    verbose: bool,
    spinner: ProgressBar,
    remarks: Arc<Mutex<Vec<String>>>,
}

impl Console {
    pub fn new(quiet: bool, verbose: bool) -> Self {
        let spinner = match ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}") {
            Ok(style) if !quiet && io::stderr().is_terminal() => ProgressBar::new_spinner().with_style(style),
            _ => ProgressBar::hidden(),
        };
        Self { quiet, verbose, spinner, remarks: Arc::default() }
    }

    /// Says what is going on, on a terminal only.
    pub fn progress(&self, message: String) {
        if !self.spinner.is_hidden() {
            if self.spinner.message().is_empty() {
                self.spinner.enable_steady_tick(Duration::from_millis(120));
            }
            self.spinner.set_message(printable(&message));
        }
    }

    /// An observer of a fit, which shows each step.
    pub fn observer(&self) -> impl FnMut(Event<'_>) -> ControlFlow<()> {
        let mut stage = String::new();
        let mut steps = 0;
        move |event| {
            if let Event::Stage(name) = event {
                stage = format!("{name}, ");
                steps = 0;
                if self.verbose {
                    self.to_stderr(name);
                }
                self.progress(name.to_owned());
            }
            if let Event::Step(step) = event {
                steps += 1;
                let alpha = figure(step.alpha);
                let objective = step.objective;
                let gap = step.gap;
                let passes = step.passes;
                let line =
                    format!("step {steps}: alpha {alpha}, objective {objective:.8}, gap {gap:.1e}, {passes:.1} passes");
                if self.verbose {
                    self.to_stderr(&line);
                }
                self.progress(format!("{stage}{line}"));
            }
            ControlFlow::Continue(())
        }
    }

    /// Ends the progress display for good.
    pub fn clear(&self) {
        self.spinner.finish_and_clear();
    }

    /// Announces a decision.
    pub fn note(&self, text: &str) {
        self.remark(format!("note: {text}"), !self.quiet);
    }

    /// Passes on all that a fit has to say.
    pub fn announce(&self, report: &Report) {
        report.notes.iter().for_each(|note| self.note(&note.to_string()));
        report.warnings.iter().chain(&report.message).for_each(|warning| self.warn(&warning.to_string()));
    }

    pub fn warn(&self, text: &str) {
        self.remark(format!("warning: {text}"), true);
    }

    pub fn error(&self, text: &str) {
        self.to_stderr(&format!("error: {text}"));
    }

    /// The notes and warnings so far, even those that `--quiet` hid.
    pub fn remarks(&self) -> Vec<String> {
        self.remarks.lock().map(|remarks| remarks.clone()).unwrap_or_default()
    }

    /// Prints a result. A reader that has gone away does not change how the command ends.
    pub fn print(&self, text: &str) -> Result<()> {
        self.clear();
        let mut out = io::stdout().lock();
        match writeln!(out, "{}", printable(text)).and_then(|()| out.flush()).map_err(Error::from) {
            Err(Error::ClosedPipe) => Ok(()),
            outcome => outcome,
        }
    }

    fn remark(&self, line: String, shown: bool) {
        if shown {
            self.to_stderr(&line);
        }
        _ = self.remarks.lock().map(|mut remarks| remarks.push(line));
    }

    fn to_stderr(&self, line: &str) {
        self.spinner.suspend(|| _ = writeln!(io::stderr(), "{}", printable(line)));
    }
}

/// Names from a file must not be able to steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_ascii_control() && letter != '\n', " ")
}

//! Which flags were typed, so that those with no effect can be refused.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::{Error, Result};

/// It must be a command's first field, because each later field takes its values out of the matches.
pub struct Given(Vec<(String, Vec<OsString>)>);

impl Given {
    /// Refuses any flag of the command `C` that is not at its default and that `is_idle` picks by its long name.
    pub fn refuse<C: Args>(&self, is_idle: impl Fn(&str) -> bool, when: &str) -> Result<()> {
        for flag in C::augment_args(Command::new("osculate")).get_arguments() {
            let Some((_, values)) = self.0.iter().find(|(id, _)| flag.get_id() == id.as_str()) else { continue };
            let defaults = flag.get_default_values().iter().map(|value| value.as_os_str());
            let is_default = !values.is_empty() && defaults.eq(values.iter().map(OsString::as_os_str));
            if let Some(name) = flag.get_long().filter(|name| !is_default && is_idle(name)) {
                return Err(Error::input(format!("--{name} has no effect {when}")));
            }
        }
        Ok(())
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(|id| id.as_str());
        let typed = ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine));
        let values = |id| matches.get_raw(id).into_iter().flatten().map(OsString::from).collect();
        Ok(Self(typed.map(|id| (id.into(), values(id))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

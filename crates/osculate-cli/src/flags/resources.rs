//! What a command may use of the machine.

use std::path::PathBuf;

use clap::Args;
use osculate::internal::{default_memory_limit, default_threads};

use super::values;
use crate::memory::Memory;

#[derive(Args, Clone)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Threads to use [default: OMP_NUM_THREADS, else every core]
    #[arg(long, value_name = "N", value_parser = values::threads, alias = "n-jobs")]
    threads: Option<usize>,
    /// A bound on the whole process, such as 2GB [default: half of the memory]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory_limit: Option<u64>,
    /// Where training rows go that do not fit in memory [default: the system's]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
}

impl ResourceFlags {
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(default_threads)
    }

    pub fn memory(&self) -> Memory {
        Memory::new(self.memory_limit.unwrap_or_else(default_memory_limit))
    }
}

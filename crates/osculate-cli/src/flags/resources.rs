//! What a command may use of the machine.

use std::path::{Path, PathBuf};

use clap::Args;
use osculate::Model;
use osculate::internal::{default_memory_limit, default_threads};
use osculate_io::model_file_bytes;

use super::values;
use crate::Result;
use crate::allocator::Thrift;
use crate::memory::Memory;
use crate::saved::Saved;

#[derive(Args, Clone)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Threads to use [default: OMP_NUM_THREADS, else every core]
    #[arg(long, value_name = "N", value_parser = values::threads, alias = "n-jobs")]
    threads: Option<usize>,
    /// A bound on the whole process, such as 2GB [default: half of the memory]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory_limit: Option<u64>,
    /// Where temporary files go [default: the system's]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
    /// What the models that a command loads leave of the limit.
    #[arg(skip)]
    beside_models: Option<Memory>,
}

impl ResourceFlags {
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(default_threads)
    }

    pub fn memory(&self) -> Memory {
        self.beside_models.unwrap_or_else(|| Memory::new(self.memory_limit.unwrap_or_else(default_memory_limit)))
    }

    pub fn thrift(&self) -> Option<Thrift> {
        Thrift::under(self.memory_limit.unwrap_or_else(default_memory_limit))
    }

    /// Sets aside what loading a model takes, before it is loaded.
    pub fn make_room_for(&mut self, model: &Path) -> Result<()> {
        self.beside_models = Some(self.memory().beside_model(model_file_bytes(model)?)?);
        Ok(())
    }

    /// A model of tables that keeps to these limits. `purpose` is what needs it.
    pub fn load_table(&mut self, path: &Path, purpose: &str) -> Result<Model> {
        self.make_room_for(path)?;
        let mut model = Saved::load_table(path, purpose)?;
        model.set_threads(Some(self.threads()));
        Ok(model)
    }
}

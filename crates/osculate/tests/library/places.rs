//! Stand-ins for a disk and for a cluster.

use std::cell::RefCell;
use std::sync::Mutex;

use osculate::internal::{Cluster, Shard, Store};
use osculate::{Dataset, Result};

#[derive(Default)]
pub struct Shelf(Mutex<Vec<Vec<u8>>>);

impl Store for Shelf {
    fn append(&self, bytes: &[u8]) -> Result<usize> {
        let mut shelf = self.0.lock().unwrap();
        shelf.push(bytes.to_vec());
        Ok(shelf.len() - 1)
    }

    fn read(&self, index: usize, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clone_from(&self.0.lock().unwrap()[index]);
        Ok(())
    }
}

/// Workers that each have one part of the rows, and are reached only by bytes.
pub struct Workers {
    parts: Vec<Dataset<'static>>,
    shards: RefCell<Vec<Shard>>,
}

impl Workers {
    pub fn new(parts: Vec<Dataset<'static>>) -> Self {
        Self { parts, shards: RefCell::default() }
    }
}

impl Cluster for Workers {
    fn ask(&self, request: &[u8]) -> Result<Vec<u8>> {
        let shards = self.shards.borrow();
        let answers: Vec<_> = match Shard::is_survey(request)? {
            true => self.parts.iter().zip(0..).map(|(part, index)| Shard::survey(part, request, index)).collect(),
            false => shards.iter().map(|shard| shard.answer(request, 1)).collect(),
        };
        answers.into_iter().reduce(|left, right| Shard::combine(request, &left?, &right?)).unwrap()
    }

    fn encode(&self, encoder: &[u8], _: bool) -> Result<()> {
        let shards = self.parts.iter().zip(0..).map(|(part, index)| Shard::new(part, encoder, index));
        *self.shards.borrow_mut() = shards.collect::<Result<_>>()?;
        Ok(())
    }
}

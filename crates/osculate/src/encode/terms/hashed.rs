//! A category whose levels are hashed, into one block of features that all such terms share.

use super::meaning::hashed_key;
use super::{Basis, Batch, ColumnRole, TermLayout, categories};
use crate::data::canonical_level;
use crate::encode::batch::Indicator;
use crate::{Column, Result};

/// Part of the model format.
const HASH_SEED: u64 = 0x6f73_6375_6c61_7465;

pub(super) struct Hashed {
    pub by_meaning: bool,
}

/// The first bits of the FNV-1a of the column's name, a zero byte and the level, through the SplitMix64 finaliser.
pub(crate) fn hashed_feature(name: &str, level: &str, bits: u32) -> u32 {
    let bytes = name.bytes().chain([0]).chain(level.bytes());
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (osculate_numerics::random::mix(HASH_SEED, bytes.fold(0xcbf2_9ce4_8422_2325, step)) >> (64 - bits)) as u32
}

impl Basis for Hashed {
    fn shape(&self) -> TermLayout {
        // Its indicators are sorted in a copy that has values.
        TermLayout { role: ColumnRole::Category, widths: (0, 0), row_bytes: 16, is_identity: false }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        Box::new(std::iter::empty())
    }

    fn is_sound(&self, columns: usize, hashed: bool) -> bool {
        (1..=2).contains(&columns) && hashed
    }

    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let (codes, levels) = categories(columns, batch.missing)?;
        let name = names.join(":");
        let bits = batch.hash_bits.expect("only hashing leaves a category no levels");
        let keys =
            levels.iter().map(|level| if self.by_meaning { hashed_key(level) } else { canonical_level(level).into() });
        let features = keys.map(|key| hashed_feature(&name, &key, bits)).collect();
        batch.indicators.push(Indicator { codes, features, values: None });
        Ok(())
    }
}

//! The worker's side of a cluster, and the requests that reach it. The transport is the caller's.

use osculate_engine::design::{Question, Rows, Source};
use osculate_engine::pass::{self, Merge, Pass};
use osculate_engine::wire::{pack, unpack};
use osculate_numerics::work::Work;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::overview::Overview;
use crate::encode::{Plan, Prose, RowEncoder, Survey};
use crate::{Dataset, Error, Result};

pub(super) const SURVEY: &str = "survey";
pub(super) const PROSE: &str = "prose";
pub(super) const OVERVIEW: &str = "overview";

/// Rows of different shards are numbered this far apart.
const SHARD_ROWS: u64 = 1 << 40;

/// Calls `$body` with `$type` as the pass that `$name` names.
macro_rules! with_pass {
    ($name:expr, $type:ident => $body:expr) => {
        with_pass!($name, $type => $body;
            Census, Describe, Diagonal, DualStep, Gather, Gradient, Gram, GramProducts, GridGradient, NodeWeights,
            HessianProduct, Influence, LeaveOneOut, Likelihood, Links, ManyResiduals, NearKink, Nesting, Outcomes,
            PairResiduals, Reach, Recession, RowCurvatures, RowLeverages, Segments, NuisanceDerivatives, SquaredRadius, Targets, TermMoments,
            Tallies, CountTimes, RiskChanges, RiskFeatures, RiskRanges, RiskReach, RiskTotals
        )
    };
    ($name:expr, $type:ident => $body:expr; $($pass:ident),+) => {
        match $name {
            $(name if name == pass::$pass::NAME => {
                use pass::$pass as $type;
                $body
            })+
            name => Err(Error::System(format!("a worker was asked for '{name}': does it run another release of Osculate?"))),
        }
    };
}

fn name_of(request: &[u8]) -> Result<String> {
    unpack(request)
}

/// Some rows, encoded.
pub struct Shard(Rows<'static>);

impl Shard {
    /// Encodes the `index`-th part of the data, with the bytes that `Cluster::encode` was given.
    pub fn new(data: &Dataset<'_>, encoder: &[u8], index: u64) -> Result<Self> {
        let mut rows = Rows { first: index * SHARD_ROWS, ..Rows::default() };
        if data.table.rows() > 0 {
            rows.append(
                &unpack::<RowEncoder>(encoder)?
                    .rows(&Work::serial(), data, 0, true)
                    .map_err(|error| in_part(error, index))?,
            );
        }
        Ok(Self(rows))
    }

    /// Whether a request is for `survey`. Only its start is needed.
    pub fn is_survey(request: &[u8]) -> Result<bool> {
        Ok([SURVEY, OVERVIEW, PROSE].contains(&name_of(request)?.as_str()))
    }

    /// Answers a request that comes before encoding.
    pub fn survey(data: &Dataset<'_>, request: &[u8], index: u64) -> Result<Vec<u8>> {
        if name_of(request)? == PROSE {
            return pack(&Result::<_>::Ok(Prose::of(&data.table)));
        }
        if name_of(request)? == OVERVIEW {
            let mut overview = Overview::default();
            overview.add(data);
            return pack(&Result::<_>::Ok(overview));
        }
        let (_, plan): (String, Plan) = unpack(request)?;
        pack(&plan.survey(&Work::serial(), data).map_err(|error| in_part(error, index)))
    }

    /// Answers a request that comes after.
    pub fn answer(&self, request: &[u8], threads: usize) -> Result<Vec<u8>> {
        fn run<P: Pass + DeserializeOwned>(rows: &Rows<'_>, request: &[u8], work: &Work<'_>) -> Result<Vec<u8>> {
            let (_, Question { target, view, pass }): (String, Question<'_, P>) = unpack(request)?;
            let rows = target.map_or_else(|| rows.slice(0..rows.len()), |index| rows.for_target(index));
            pack(&Source::Memory(rows).sweep(work, &view, &pass))
        }
        with_pass!(name_of(request)?, P => run::<P>(&self.0, request, &Work::new(Some(threads), None, None)))
    }

    /// Joins two answers to `request`, of which only the start is needed.
    pub fn combine(request: &[u8], left: &[u8], right: &[u8]) -> Result<Vec<u8>> {
        fn join<T: Serialize + DeserializeOwned>(
            left: &[u8],
            right: &[u8],
            merge: fn(&mut T, T) -> Result<()>,
        ) -> Result<Vec<u8>> {
            let (left, right) = (unpack::<Result<T>>(left)?, unpack::<Result<T>>(right)?);
            pack(&left.and_then(|mut left| merge(&mut left, right?).map(|()| left)))
        }
        fn totals<P: Pass>(left: &[u8], right: &[u8]) -> Result<Vec<u8>> {
            join::<(P::Total, usize)>(left, right, |left, right| {
                left.merge(right);
                Ok(())
            })
        }
        match name_of(request)? {
            name if name == SURVEY => join(left, right, Survey::absorb),
            name if name == OVERVIEW => join(left, right, |left: &mut Overview, right| {
                left.absorb(right);
                Ok(())
            }),
            name if name == PROSE => join(left, right, |left: &mut Prose, right| {
                left.absorb(right);
                Ok(())
            }),
            name => with_pass!(name, P => totals::<P>(left, right)),
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// For moving it to another worker.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pack(&self.0)
    }

    /// The reverse of `to_bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        unpack(bytes).map(Self)
    }
}

fn in_part(error: Error, index: u64) -> Error {
    error.followed_by(format!(" (in partition {index})"))
}

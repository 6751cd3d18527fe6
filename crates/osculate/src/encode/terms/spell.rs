//! Finds a category's level in a graph. The ways to write each level are tried on the encoder itself, so that a graph
//! takes two spellings for one level only where prediction does.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::{Basis, Batch, Category, JOINER, MISSING_LEVEL, display_level};
use crate::data::{Dictionary, MISSING, canonical_level, duration_level, level_as_number, level_key, parse_duration};
use crate::encode::batch::NO_FEATURE;
use crate::graph::{Graph, Id, Node, Spellings};
use crate::{Column, ColumnRole, Error, Missing, Result, Values};

const MISSING_WORDS: [&str; 11] = ["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"];
const TRUTHS: [[&str; 4]; 2] = [["0", "false", "False", "FALSE"], ["1", "true", "True", "TRUE"]];

/// Where the cells of a category come from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Text(usize),
    Numbers(Id),
    Dates(Id),
}

/// How a database or a frame may write a level.
pub(super) fn spellings(level: &str) -> Vec<String> {
    if level == MISSING_LEVEL {
        return MISSING_WORDS.map(String::from).into();
    }
    let key = level_key(level);
    let plain = &*key;
    let truths = TRUTHS.into_iter().filter(|words| words.contains(&plain)).flatten();
    let mut all: Vec<String> = [level, level.trim(), canonical_level(level.trim()), plain]
        .into_iter()
        .chain(truths)
        .map(String::from)
        .collect();
    all.extend([plain.nfc().collect(), plain.nfd().collect()]);
    all.extend(widened(plain));
    if let Some(clock) = parse_duration(plain).map(duration_level) {
        let without_seconds = clock.strip_suffix(":00").unwrap_or(&clock);
        all.extend(
            [&clock, without_seconds]
                .into_iter()
                .flat_map(|way| [way, way.strip_prefix('0').unwrap_or(way)])
                .map(String::from),
        );
    }
    // A decimal comma or point, and a time after a T.
    all.extend([(',', "."), ('.', ","), (' ', "T")].map(|(old, new)| plain.replacen(old, new, 1)));
    let with_point = plain.replacen(',', ".", 1);
    if with_point != plain && with_point.parse::<f64>().is_ok() {
        all.extend(spellings(&with_point));
    }
    if plain.parse::<i128>().is_ok() {
        all.extend([".0", ".00"].map(|zeros| format!("{plain}{zeros}")));
    } else if days(plain).is_some() {
        all.extend([" 00:00:00", "T00:00:00"].map(|midnight| format!("{plain}{midnight}")));
    }
    all
}

/// The further texts that mark a missing cell.
pub(super) fn marks(graph: &Graph) -> impl Iterator<Item = String> {
    let is_same = |way: &str, word: &str| canonical_level(way) == canonical_level(word);
    graph.missing_values.iter().flat_map(move |word| spellings(word).into_iter().filter(move |way| is_same(way, word)))
}

/// A fraction as it is written once it has been stored in single precision: in full, and to SQLite's 15 digits.
fn widened(level: &str) -> impl Iterator<Item = String> {
    let full = level.parse::<f32>().ok().filter(|value| value.fract() != 0.0).map(f64::from);
    let rounded = full.and_then(|value| format!("{value:.14e}").parse().ok());
    full.into_iter().chain(rounded).map(|value| value.to_string())
}

fn days(text: &str) -> Option<f64> {
    text.parse().ok().map(|date: chrono::NaiveDate| date.to_epoch_days().into())
}

impl Origin {
    pub fn of_column(graph: &mut Graph, name: &str) -> Result<Self> {
        let input = graph.input(name)?;
        Ok(match graph.inputs[input].role {
            ColumnRole::Category => Self::Text(input),
            ColumnRole::Date => Self::Dates(graph.number(input)?),
            _ => Self::Numbers(graph.number(input)?),
        })
    }

    pub fn number(self, level: &str) -> f64 {
        let date = || days(level).filter(|_| matches!(self, Self::Dates(_)));
        level_as_number(level).or_else(date).unwrap_or(f64::NAN)
    }

    pub fn column<'c>(self, cells: impl Iterator<Item = &'c str>) -> Column<'static> {
        let values = match self {
            Self::Numbers(_) => Values::Numbers(cells.map(|cell| self.number(cell)).collect()),
            Self::Dates(_) => Values::Dates(cells.map(|cell| self.number(cell)).collect()),
            Self::Text(_) => {
                let mut dictionary = Dictionary::default();
                let codes =
                    cells.map(|cell| if cell == MISSING_LEVEL { MISSING } else { dictionary.code(cell) }).collect();
                Values::Categories { codes, levels: dictionary.levels, declared: false }
            }
        };
        Column::new("", values)
    }
}

impl Category {
    /// The position of the level that the encoder finds for each row of cells.
    fn recognise(&self, origins: &[Origin], rows: &[Vec<&str>]) -> Result<Vec<Option<usize>>> {
        let column = |(side, origin): (usize, &Origin)| origin.column(rows.iter().map(|row| row[side]));
        let columns: Vec<_> = origins.iter().enumerate().map(column).collect();
        let mut whole = self.clone();
        whole.reference = None;
        whole.has_unseen = false;
        whole.groups.clear();
        let mut batch = Batch { missing: Missing::Fill, ..Batch::default() };
        whole.encode(&vec![String::new(); columns.len()], &columns.iter().collect::<Vec<_>>(), &mut batch)?;
        let found = &batch.indicators[0];
        let features = found.codes.iter().map(|&code| found.features[code as usize]);
        Ok(features.map(|feature| (feature != NO_FEATURE).then_some(feature as usize)).collect())
    }

    /// The position of a row's level, or the number of levels if training lacked it.
    pub(super) fn code_in(&self, graph: &mut Graph, origins: &[Origin], missing: Missing) -> Result<Id> {
        let levels: Vec<Vec<&str>> =
            self.levels.iter().map(|level| level.splitn(origins.len(), JOINER).collect()).collect();
        if levels.iter().any(|parts| parts.len() != origins.len()) {
            return Err(Error::Model("a level of a cross does not have a part for each column".into()));
        }
        let mut cell = graph.constant(0.0);
        let mut keys = vec![0.0; levels.len()];
        for side in 0..origins.len() {
            // Each distinct part gets a code, and keeps the first level that has it.
            let (mut codes, mut witnesses) = (HashMap::new(), Vec::new());
            let mut code_of = |(level, parts): (usize, &Vec<&'_ str>)| {
                *codes.entry(parts[side].to_owned()).or_insert_with(|| {
                    witnesses.push(level);
                    witnesses.len() - 1
                })
            };
            let own: Vec<usize> = levels.iter().enumerate().map(&mut code_of).collect();
            let code = self.part_in(graph, (origins, side), (&levels, &witnesses), missing)?;
            if origins.len() == 1 {
                return Ok(code);
            }
            let base = witnesses.len() as f64 + 1.0;
            cell = graph.sum(0.0, [(base, cell), (1.0, code)]);
            keys.iter_mut().zip(own).for_each(|(key, code)| *key = *key * base + code as f64);
        }
        let mut keys: Vec<(f64, f64)> = keys.into_iter().zip((0..).map(f64::from)).collect();
        keys.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(graph.add(Node::Match { of: cell, keys, other: levels.len() as f64 }))
    }

    /// The code of one side's part, given the level that stands for each.
    fn part_in(
        &self,
        graph: &mut Graph,
        (origins, side): (&[Origin], usize),
        (levels, witnesses): (&[Vec<&str>], &[usize]),
        missing: Missing,
    ) -> Result<Id> {
        let part = |code: usize| levels[witnesses[code]][side];
        let unseen = witnesses.len() as f64;
        let of_missing =
            (0..witnesses.len()).find(|&code| part(code) == MISSING_LEVEL).map_or(unseen, |code| code as f64);
        let of_missing = if missing == Missing::Error { f64::NAN } else { of_missing };
        let ways = |code: usize| match origins[side] {
            Origin::Text(_) => spellings(part(code)),
            _ => {
                [part(code).into(), level_key(part(code)).into_owned()].into_iter().chain(widened(part(code))).collect()
            }
        };
        let tried: Vec<(String, usize)> =
            (0..witnesses.len()).flat_map(|code| ways(code).into_iter().map(move |way| (way, code))).collect();
        let in_level = |(way, code): &'_ (String, usize)| (way.clone(), witnesses[*code]);
        let cells: Vec<(String, usize)> = tried.iter().map(in_level).collect();
        let mut rows: Vec<Vec<&str>> = cells.iter().map(|cell| levels[cell.1].clone()).collect();
        rows.iter_mut().zip(&cells).for_each(|(row, cell)| row[side] = &cell.0);
        let found = self.recognise(origins, &rows)?;
        let confirmed = tried.into_iter().zip(found).filter(|((_, code), found)| *found == Some(witnesses[*code]));
        let mut known: BTreeMap<String, f64> = confirmed.map(|((way, code), _)| (way, code as f64)).collect();
        let is_known = |text: &str, code: usize| part(code) == MISSING_LEVEL || known.get(text) == Some(&(code as f64));
        let number = match origins[side] {
            Origin::Text(input) => {
                let trims = (0..witnesses.len()).all(|code| is_known(part(code).trim(), code));
                known.extend(marks(graph).map(|word| (word, of_missing)));
                let text = graph.add(Node::Text { input, trims });
                let known = known.into_iter().collect();
                return Ok(graph.add(Node::Level(text, Box::new(Spellings { known, missing: of_missing, unseen }))));
            }
            Origin::Numbers(number) | Origin::Dates(number) => number,
        };
        if let Some(code) = (0..witnesses.len()).find(|&code| !is_known(part(code), code)) {
            return Err(Error::Model(format!(
                "no number in an export would match the level '{}'",
                display_level(part(code))
            )));
        }
        let keys = known.iter().map(|(level, &code)| (origins[side].number(level), code));
        let mut keys: Vec<(f64, f64)> = keys.filter(|key| !key.0.is_nan()).collect();
        keys.sort_by(|a, b| a.0.total_cmp(&b.0));
        keys.dedup_by_key(|key| key.0);
        let code = graph.add(Node::Match { of: number, keys, other: unseen });
        let of_missing = graph.constant(of_missing);
        Ok(graph.if_missing(code, of_missing, code))
    }
}

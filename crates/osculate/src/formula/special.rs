//! Special codes, such as 999 for "never". A variable sets them apart from the other cells of its column, before any
//! arithmetic is done.

use super::{Formula, Lookup, Operation, Reading, Variable};
use crate::data::find_column;
use crate::{Column, Error, Missing, Result, Values};

/// The most codes of one column.
const MOST_CODES: usize = 100;
/// The bits of a quiet NaN that no arithmetic gives. A derived cell that was a code has these plus the code's position,
/// so whatever skips missing cells skips it too.
const MARK: u64 = 0x7ff8_c0de_0000_0000;

/// The position of the code that a derived cell was, among so many.
pub(crate) fn code_of(cell: f64, count: usize) -> Option<usize> {
    usize::try_from(cell.to_bits().wrapping_sub(MARK)).ok().filter(|&position| position < count)
}

/// The codes of each column, in order and under the table's own name for it.
pub(crate) struct SpecialCodes(Vec<(String, Vec<f64>)>);

impl SpecialCodes {
    pub fn new(given: &[(String, Vec<f64>)], columns: &[String]) -> Result<Self> {
        let mut all = Vec::<(String, Vec<f64>)>::new();
        for (name, codes) in given {
            let position = find_column(columns, name);
            let name =
                &columns[position.map_err(|error| Error::setting("special", format!("has a mistake: {error}")))?];
            let earlier = all.iter().position(|known| known.0 == *name).map(|at| all.remove(at).1);
            let mut codes: Vec<f64> = codes.iter().map(|code| code + 0.0).chain(earlier.unwrap_or_default()).collect();
            codes.sort_by(f64::total_cmp);
            codes.dedup();
            if codes.len() > MOST_CODES || !codes.iter().all(|code| code.is_finite()) {
                let problem = format!("takes up to {MOST_CODES} finite numbers for '{name}'");
                return Err(Error::setting("special", problem));
            }
            all.push((name.clone(), codes));
        }
        all.retain(|column| !column.1.is_empty());
        Ok(Self(all))
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|column| &column.0)
    }

    /// Gives a variable those of the column whose numbers it reads.
    pub fn mark(&self, variable: &mut Variable) -> Result<()> {
        let reads = |column: &&(String, Vec<f64>)| variable.value.0.contains(&Operation::Column(column.0.clone()));
        let Some((name, codes)) = self.0.iter().find(reads).filter(|_| variable.reading != Reading::Levels) else {
            return Ok(());
        };
        if variable.value.columns().any(|other| other != name) {
            let problem = format!("cannot hold for '{name}': {} mixes it with another column", variable.name);
            return Err(Error::setting("special", problem));
        }
        variable.codes.clone_from(codes);
        Ok(())
    }
}

impl Formula {
    pub fn with_codes(mut self, codes: &SpecialCodes) -> Result<Self> {
        self.products.iter_mut().flatten().try_for_each(|variable| codes.mark(variable))?;
        for smooth in &mut self.smooths {
            let margins = smooth.margins.iter_mut().map(|margin| &mut margin.variable);
            margins.chain(&mut smooth.by).try_for_each(|variable| codes.mark(variable))?;
        }
        Ok(self)
    }
}

impl Variable {
    /// The column that has its codes.
    pub fn coded_column(&self) -> &str {
        self.value.columns().next().unwrap_or_default()
    }

    /// Among bands, each code is one more level. Among numbers it is a mark, which `code_of` reads.
    pub(super) fn derive_with_codes<'a>(&self, find: Lookup<'_, 'a>, missing: Missing) -> Result<Column<'a>> {
        let column = find(self.coded_column())?;
        let cells = column.as_numbers()?;
        let position = |cell: &f64| self.codes.iter().position(|code| code == cell);
        let masked: Vec<f64> = cells.iter().map(|cell| position(cell).map_or(*cell, |_| f64::NAN)).collect();
        let masked = Column::numbers(&column.name, masked).in_notation(column.notation);
        let derived = Self { codes: Vec::new(), ..self.clone() }.derive(&|_| Ok(&masked), missing)?;
        let values = match &derived.values {
            Values::Categories { codes, levels, declared } => {
                let code = |(cell, &band): (&f64, &u32)| position(cell).map_or(band, |at| (levels.len() + at) as u32);
                Values::Categories {
                    codes: cells.iter().zip(codes.iter()).map(code).collect(),
                    levels: levels.iter().cloned().chain(self.codes.iter().map(f64::to_string)).collect(),
                    declared: *declared,
                }
            }
            Values::Numbers(values) | Values::Dates(values) => {
                let mark =
                    |(cell, &value): (&f64, &f64)| position(cell).map_or(value, |at| f64::from_bits(MARK + at as u64));
                let marked = cells.iter().zip(values.iter()).map(mark).collect();
                let is_date = self.value.as_column().is_some() && matches!(column.values, Values::Dates(_));
                if is_date { Values::Dates(marked) } else { Values::Numbers(marked) }
            }
        };
        Ok(Column::new(&self.name, values).in_notation(derived.notation))
    }
}

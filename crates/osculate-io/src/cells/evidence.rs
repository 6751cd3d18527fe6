//! Deciding how to read a column from a sample of its cells.

use osculate::internal::parse_duration;

use super::number::{self, Marks};
use super::{Reading, date, is_dot, is_missing};
use crate::cells::Kind;
use crate::error::quoted;
use crate::{DateOrder, Description, ReadOptions, Result};

/// Whether the text is a number, a truth value or a date, under any convention.
pub(crate) fn is_value(text: &str) -> bool {
    let mut evidence = Evidence::default();
    evidence.add_present(text, 0);
    evidence.words == 0
}

/// Cells that have two possible readings, and those that show which one is meant.
#[derive(Clone, Default)]
struct Votes {
    cells: usize,
    only: [usize; 2],
    first: Option<(usize, String)>,
    first_ambiguous: Option<(usize, String)>,
}

impl Votes {
    /// False if neither reading works.
    fn add(&mut self, readings: [Option<f64>; 2], text: &str, line: usize) -> bool {
        match readings {
            [None, None] => return false,
            [Some(_), None] => self.only[0] += 1,
            [None, Some(_)] => self.only[1] += 1,
            [one, other] if one != other => _ = self.first_ambiguous.get_or_insert_with(|| (line, text.into())),
            _ => {}
        }
        self.first.get_or_insert_with(|| (line, text.into()));
        self.cells += 1;
        true
    }

    fn winner<T: Copy>(&self, choices: [T; 2]) -> Option<T> {
        (self.only != [0, 0]).then(|| choices[usize::from(self.only[1] > self.only[0])])
    }
}

/// What holds for a column that does not itself show its decimal mark or date order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conventions {
    pub marks: Option<Marks>,
    pub order: Option<DateOrder>,
    /// Semicolons separate the fields, so 1.234 may well be a thousand and more.
    pub doubt_points: bool,
    /// A sheet stores numbers, whose point we wrote ourselves.
    pub has_true_numbers: bool,
}

impl Conventions {
    /// Takes over whatever the columns agree on.
    pub fn learn(&mut self, columns: &[Evidence]) {
        fn agreed<T: PartialEq + Copy>(mut choices: impl Iterator<Item = T>) -> Option<T> {
            choices.next().filter(|first| choices.all(|other| other == *first))
        }
        let clean = || columns.iter().filter(|column| column.words == 0);
        self.marks = agreed(clean().filter_map(Evidence::marks)).or(self.marks);
        self.order = agreed(clean().filter_map(Evidence::order)).or(self.order);
    }

    /// The conventions of each column: those of the training file, unless some column shows that this file has others.
    pub fn for_each(
        self,
        names: &[&String],
        columns: &[Evidence],
        earlier: &Description,
        same_kind: bool,
    ) -> Vec<Self> {
        fn clash<T: PartialEq>(own: Option<T>, remembered: Option<T>) -> bool {
            own.zip(remembered).is_some_and(|(own, remembered)| own != remembered)
        }
        let marks = |name: &str| earlier.decimal_of(name).map(Marks::with_decimal);
        let pairs = || names.iter().zip(columns);
        // A file with another separator is from another program, which may well have another decimal mark.
        let same_marks = same_kind && !pairs().any(|(name, column)| clash(column.marks(), marks(name)));
        let same_order = !pairs().any(|(name, column)| clash(column.order(), earlier.date_order_of(name)));
        let own = |name: &&String| Self {
            marks: marks(name).filter(|_| same_marks).or(self.marks),
            order: earlier.date_order_of(name).filter(|_| same_order).or(self.order),
            doubt_points: self.doubt_points || (marks(name) == Some(Marks::Comma) && !self.has_true_numbers),
            ..self
        };
        names.iter().map(own).collect()
    }
}

/// What the cells of one column look like.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    numbers: Votes,
    dates: Votes,
    booleans: usize,
    words: usize,
    /// The first few distinct words, with their lines.
    distinct_words: Vec<(usize, String)>,
    zero_padded: Option<String>,
    with_symbol: Option<String>,
    has_dots: bool,
    durations: usize,
    /// The fewest and the most digits of a number.
    widths: Option<(usize, usize)>,
    /// Whether some number is more than digits, and so is no code.
    has_amounts: bool,
    has_empty_cells: bool,
    has_na: bool,
    /// Whether some word has two capital letters, like `EU`.
    has_short_codes: bool,
    /// Or a few, like `EMEA`.
    has_capitals: bool,
}

const FEW_WORDS: usize = 2;

impl Evidence {
    pub fn add(&mut self, text: &str, line: usize, missing_words: &[String]) {
        if is_missing(text, missing_words) {
            self.has_empty_cells |= text.is_empty();
            self.has_na |= text == "NA" && !missing_words.iter().any(|word| word == text);
        } else if is_dot(text) {
            self.has_dots = true;
        } else {
            self.add_present(text, line);
        }
    }

    /// Whether `NA` marks a missing number or date here, and so presumably throughout the file.
    pub fn has_na_among_values(&self) -> bool {
        self.has_na && self.kind() != Kind::Categories
    }

    /// Whether `NA` stands among codes like itself, so that it could be Namibia or North America.
    pub fn has_na_among_codes(&self) -> bool {
        self.has_na && self.has_short_codes
    }

    /// The same, beside longer codes too.
    pub fn has_na_among_capitals(&self) -> bool {
        self.has_na && self.has_capitals
    }

    /// Whether the cells are digits of which some start with a zero, as postal codes do.
    pub fn are_codes(&self) -> bool {
        self.zero_padded.is_some() && !self.has_amounts && self.kind() == Kind::Numbers
    }

    /// Whether the cells are digits beside some such as `15A`, which shows that they are no amounts.
    pub fn are_lettered_codes(&self) -> bool {
        let is_code = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && word.contains(|letter: char| letter.is_ascii_digit())
        };
        self.kind() == Kind::Numbers && !self.has_amounts && self.distinct_words.iter().any(|(_, word)| is_code(word))
    }

    /// Whether the numbers are not padded to one width, so that `01` may differ from `1`.
    pub fn is_ragged(&self) -> bool {
        self.widths.is_some_and(|(fewest, most)| fewest < most)
    }

    pub fn has_words(&self) -> bool {
        self.words > 0
    }

    pub fn has_empty_cells(&self) -> bool {
        self.has_empty_cells
    }

    fn add_present(&mut self, text: &str, line: usize) {
        let numbers = [Marks::Point, Marks::Comma].map(|marks| number::parse(text, Some(marks)));
        let dates = || [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date::parse(text, Some(order)));
        if self.numbers.add(numbers, text, line) {
            let (fewest, most) = self.widths.unwrap_or((usize::MAX, 0));
            self.widths = Some((fewest.min(text.len()), most.max(text.len())));
            self.has_amounts |= !text.bytes().all(|byte| byte.is_ascii_digit());
            if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) {
                self.zero_padded.get_or_insert_with(|| text.into());
            } else if text.contains(['%', '$', '€', '£', '¥', '₹', '(']) {
                self.with_symbol.get_or_insert_with(|| text.into());
            }
        } else if parse_duration(text).is_some() {
            self.durations += 1;
        } else if number::boolean(text).is_some() {
            self.booleans += 1;
        } else if !self.dates.add(dates(), text, line) {
            self.words += 1;
            self.has_short_codes |= matches!(text.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z']);
            self.has_capitals |= text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase());
            if self.distinct_words.len() <= FEW_WORDS && self.distinct_words.iter().all(|(_, word)| word != text) {
                self.distinct_words.push((line, text.into()));
            }
        }
    }

    fn cells(&self) -> usize {
        self.numbers.cells + self.durations + self.dates.cells + self.booleans + self.words
    }

    fn marks(&self) -> Option<Marks> {
        self.numbers.winner([Marks::Point, Marks::Comma])
    }

    fn order(&self) -> Option<DateOrder> {
        self.dates.winner([DateOrder::DayFirst, DateOrder::MonthFirst])
    }

    /// A column is numbers or dates in spite of a few words, which are then refused where they stand.
    pub fn kind(&self) -> Kind {
        let mostly = |count: usize| {
            let few_words = self.distinct_words.len() <= FEW_WORDS && count + self.words == self.cells();
            5 * count >= 4 * self.cells() || (few_words && count > self.words)
        };
        // Beside `1 year`, `7 days` is the name of a category, and so is `16:10` beside `4:3`.
        let has_names =
            self.distinct_words.iter().any(|(_, word)| word.starts_with(|first: char| first.is_ascii_digit()));
        let amounts = self.numbers.cells + self.durations;
        if self.durations > 0 && mostly(amounts) && !has_names {
            if 5 * self.durations > amounts { Kind::Durations } else { Kind::Numbers }
        } else if mostly(self.numbers.cells) || self.numbers.cells + self.booleans == self.cells() {
            Kind::Numbers
        } else if mostly(self.dates.cells) {
            Kind::Dates
        } else {
            Kind::Categories
        }
    }

    /// Whether cells further down could change the decision.
    pub fn wants_more(&self, forced: Option<Kind>, conventions: Conventions, options: &ReadOptions) -> bool {
        forced != Some(Kind::Categories) && (self.cells() == 0 || self.decide(forced, conventions, options).is_err())
    }

    pub fn decide(&self, forced: Option<Kind>, conventions: Conventions, options: &ReadOptions) -> Result<Reading> {
        let (reading, doubt) = match forced.unwrap_or_else(|| self.kind()) {
            Kind::Categories => return Ok(Reading::Categories),
            Kind::Durations => return Ok(Reading::Durations),
            Kind::Numbers => {
                let given = options.decimal.map(Marks::with_decimal);
                let doubt = self.numbers.first_ambiguous.as_ref();
                let doubt = doubt.filter(|(_, text)| conventions.doubt_points || text.contains(','));
                (Reading::Numbers(given.or(self.marks()).or(conventions.marks)), doubt)
            }
            Kind::Dates => {
                let order = options.date_order.or(self.order()).or(conventions.order);
                (Reading::Dates(order), self.dates.first_ambiguous.as_ref())
            }
        };
        match (reading, doubt) {
            (Reading::Numbers(None) | Reading::Dates(None), Some((line, text))) => {
                Err(reading.refusal(text).on_line(*line))
            }
            _ => Ok(reading),
        }
    }

    /// What the user should know about the decision, worded to follow the names of columns.
    pub fn remark(&self, reading: Reading) -> Option<String> {
        Some(match reading {
            Reading::Dates(_) if self.order().is_none() && self.dates.first_ambiguous.is_none() => return None,
            Reading::Dates(Some(DateOrder::DayFirst)) => "dates start with the day (--date-order)".into(),
            Reading::Dates(_) => "dates start with the month (--date-order)".into(),
            Reading::Durations => "times and durations count in days".into(),
            Reading::Numbers(_) if self.booleans > 0 => "true and false count as 1 and 0".into(),
            Reading::Numbers(_) if self.with_symbol.is_some() => {
                "currency signs were dropped, 5% was read as 0.05 and (5) as -5".into()
            }
            Reading::Numbers(Some(Marks::Comma))
                if self.marks().is_some() || self.numbers.first_ambiguous.is_some() =>
            {
                "numbers have a decimal comma (--decimal)".into()
            }
            Reading::Numbers(_) => match &self.numbers.first_ambiguous {
                Some((_, text)) if text.contains(',') => "commas in numbers are thousands marks (--decimal)".into(),
                _ if self.has_dots => "a dot marks a missing cell".into(),
                _ => return None,
            },
            Reading::Categories if self.are_codes() => {
                "read as categories, as some values start with a zero; give --numeric if they are amounts".into()
            }
            // Many different words are no marks of missing cells.
            Reading::Categories if self.distinct_words.len() > FEW_WORDS && 5 * self.words >= 4 * self.cells() => {
                return None;
            }
            Reading::Categories => {
                let (line, word) = self.distinct_words.first()?;
                let value = &self.numbers.first.as_ref().or(self.dates.first.as_ref())?.1;
                format!(
                    "read as categories, as it mixes values such as {} with {} words such as {} on line {line}; \
                     give --missing-values if those mark missing cells",
                    quoted(value),
                    self.words,
                    quoted(word)
                )
            }
        })
    }
}

//! Numbers as people write them.

/// The marks of a written number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Marks {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Marks {
    pub fn with_decimal(mark: char) -> Self {
        if mark == ',' { Self::Comma } else { Self::Point }
    }

    pub fn decimal(self) -> char {
        if self == Self::Comma { ',' } else { '.' }
    }
}

/// With no `marks` known, a point is decimal and a comma is refused, as it could mean either.
#[inline]
pub(crate) fn parse(text: &str, marks: Option<Marks>) -> Option<f64> {
    if (marks != Some(Marks::Comma) || !text.contains('.'))
        && let Ok(value) = fast_float2::parse(text)
    {
        return Some(value);
    }
    if marks.is_none() && text.contains(',') { None } else { parse_formatted(text, marks.unwrap_or(Marks::Point)) }
}

pub(crate) fn boolean(text: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)).map(|value| value as f64)
}

/// A number with thousands marks, a currency or percent sign, or an accountant's brackets.
fn parse_formatted(text: &str, marks: Marks) -> Option<f64> {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let text = without_currency(bracketed.unwrap_or(text));
    // SAP writes the minus last. With no decimals, 2- is more likely a grade.
    let minus =
        text.strip_prefix(['-', '\u{2212}']).or(text.strip_suffix('-').filter(|rest| rest.contains(['.', ','])));
    let text = without_currency(minus.or(text.strip_prefix('+')).unwrap_or(text));
    let percent = text.strip_suffix('%').map(str::trim_end);
    let text = percent.unwrap_or(text);
    let (decimal, thousands) = if marks == Marks::Point { ('.', ',') } else { (',', '.') };
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (whole, rest) = text.split_at(text.find([decimal, 'e', 'E']).unwrap_or(text.len()));
    let mut plain = String::with_capacity(text.len() + 3);
    match whole.chars().find(|letter| !letter.is_ascii_digit()) {
        None => plain.push_str(whole),
        Some(mark) if (mark == thousands || " '\u{2019}\u{a0}\u{202f}".contains(mark)) && grouped(whole, mark) => {
            plain.extend(whole.split(mark));
        }
        Some(_) => return None,
    }
    if rest.contains(thousands) {
        return None;
    }
    plain.extend(rest.chars().map(|letter| if letter == decimal { '.' } else { letter }));
    // Moving the point, unlike dividing, gives 12.3% the same bits as 0.123.
    plain.push_str(if percent.is_some() { "e-2" } else { "" });
    let value: f64 = fast_float2::parse(plain).ok()?;
    Some(if minus.is_some() || bracketed.is_some() { -value } else { value })
}

pub(crate) const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

fn without_currency(text: &str) -> &str {
    text.trim_matches(|letter| CURRENCIES.contains(&letter) || [' ', '\u{a0}'].contains(&letter))
}

/// Groups of three, or the Indian 12,34,567.
fn grouped(whole: &str, mark: char) -> bool {
    let sizes: Vec<usize> = whole.split(mark).map(str::len).collect();
    let [first, middle @ .., 3] = &sizes[..] else { return false };
    let regular = |size: usize| (1..=size).contains(first) && middle.iter().all(|&other| other == size);
    !whole.starts_with('0') && (regular(3) || (mark == ',' && regular(2)))
}

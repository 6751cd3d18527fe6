//! Counts and lists as they stand in a sentence, for every crate of Osculate.

const LISTED_ITEMS: usize = 10;

/// Such as 1,234,567.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Such as "1 row" or "2 rows".
pub fn counted(count: usize, thing: &str) -> String {
    format!("{} {thing}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The first few items, and a count of the rest.
pub fn listed(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(LISTED_ITEMS).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more)),
    }
}

/// The same with each name in quotes.
pub(crate) fn listing<S: AsRef<str>>(names: impl Iterator<Item = S>) -> String {
    listed(names.map(|name| format!("'{}'", name.as_ref())))
}

/// The start of a cell, which may be of any length.
pub fn shortened(text: &str) -> String {
    const MOST_LETTERS: usize = 60;
    text.char_indices().nth(MOST_LETTERS).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

//! A self-contained HTML page of cards. Text becomes [`Html`] only through [`escape`].

use super::tables::{Facts, Grid};

/// Markup, in which any text has been escaped.
#[derive(Default)]
pub struct Html(pub(super) String);

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub struct Page {
    title: String,
    verdict: String,
    cards: String,
}

impl Page {
    /// `verdict` is the one sentence under the title, shown as good or bad news.
    pub fn new(title: &str, verdict: &str, is_good: bool) -> Self {
        let verdict = format!("<p class=\"{}\">{}</p>", if is_good { "good" } else { "bad" }, escape(verdict));
        Self { title: escape(title), verdict, cards: String::new() }
    }

    /// Cards stand side by side where the screen has room.
    pub fn card(&mut self, heading: &str, parts: impl IntoIterator<Item = Html>) {
        self.add("", heading, parts.into_iter().collect());
    }

    pub fn wide_card(&mut self, heading: &str, parts: impl IntoIterator<Item = Html>) {
        self.add(" class=\"wide\"", heading, parts.into_iter().collect());
    }

    fn add(&mut self, class: &str, heading: &str, Html(body): Html) {
        self.cards += &format!("<section{class}><h2>{}</h2>{body}</section>\n", escape(heading));
    }

    pub fn finish(self) -> String {
        let Self { title, verdict, cards } = self;
        let style = include_str!("page.css");
        let release = osculate::VERSION;
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1>{title}</h1>{verdict}</header>
<main>
{cards}</main>
<footer>Osculate {release}</footer>
</body>
</html>
"#
        )
    }
}

pub fn caption(text: &str) -> Html {
    Html(format!("<p class=\"caption\">{}</p>", escape(text)))
}

pub fn list(items: &[String]) -> Html {
    Html(format!("<ul>{}</ul>", items.iter().map(|item| format!("<li>{}</li>", escape(item))).collect::<String>()))
}

pub fn facts(facts: &Facts) -> Html {
    let entries: String =
        facts.iter().map(|(name, value)| format!("<dt>{name}</dt><dd>{}</dd>", escape(value))).collect();
    Html(format!("<dl>{entries}</dl>"))
}

pub fn table(grid: &Grid) -> Html {
    let row = |cells: &[String], headings: usize| {
        let cell = |(at, text): (usize, &String)| {
            let tag = if at < headings { "th" } else { "td" };
            format!("<{tag}>{}</{tag}>", escape(text))
        };
        format!("<tr>{}</tr>", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let Some((titles, rows)) = grid.split_first() else { return Html::default() };
    let head = row(titles, titles.len());
    let body = rows.iter().map(|cells| row(cells, 1)).collect::<String>();
    Html(format!(
        "<div class=\"scroll\" tabindex=\"0\"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
    ))
}

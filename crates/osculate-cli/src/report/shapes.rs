//! The terms of an additive model, as cards of a page.

use osculate::{AdditiveTerm, Model};

use super::page::{self, Page, caption};
use super::picture;
use crate::wording::brief;

const DRAWN_TERMS: usize = 24;

pub fn add_shapes(page: &mut Page, model: &Model) {
    let mut terms: Vec<&AdditiveTerm> = model.additive_terms().iter().collect();
    terms.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let row = |term: &&AdditiveTerm| vec![term.name.clone(), brief(term.importance), format!("{:.1}", term.edf)];
    let titles = ["term", "importance", "degrees of freedom"].map(String::from).to_vec();
    let grid = [titles].into_iter().chain(terms.iter().map(row)).collect();
    let mut about = format!("Importance is the standard deviation of what a term adds to the {}.", model.score_scale());
    let count = terms.len();
    terms.retain(|term| term.has_effect());
    terms.truncate(DRAWN_TERMS);
    if terms.len() < count {
        about += &format!(" Only the {} that matter most are drawn.", terms.len());
    }
    about +=
        " In the pictures, the actual figures are those of the training rows, once the other terms are allowed for.";
    page.card("Terms", [page::table(&grid), caption(&about)]);

    let pictures = model.pictures(0.95).unwrap_or_default();
    for picture in terms.iter().flat_map(|term| pictures.iter().filter(|picture| picture.term == term.name)) {
        let notes = (!picture.notes.is_empty()).then(|| caption(&picture.notes.join(" ")));
        page.card(&picture.title, [picture::draw(picture)].into_iter().chain(notes));
    }
}

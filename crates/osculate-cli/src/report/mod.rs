//! Results as text, as JSON and as a page.

pub mod chart;
pub mod crf;
mod curves;
pub mod fit_page;
pub mod json;
pub mod page;
pub mod race;
mod sample;
pub mod tables;
pub mod text;

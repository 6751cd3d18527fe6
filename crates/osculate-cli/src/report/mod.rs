//! Results as text, as JSON and as a page.

pub mod chart;
mod curves;
pub mod fit_page;
pub mod json;
pub mod page;
mod sample;
pub mod tables;
pub mod text;

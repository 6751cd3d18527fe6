//! Results as text, as JSON and as a page.

pub mod chart;
pub mod crf;
mod curves;
pub mod folds;
pub mod json;
mod judging;
pub mod model_page;
pub mod page;
mod picture;
pub mod race;
pub mod sample;
mod shapes;
mod survival;
pub mod tables;
pub mod targets;
pub mod text;

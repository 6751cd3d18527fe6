//! Results as text, as JSON and as a page.

pub mod json;
pub mod tables;
pub mod text;

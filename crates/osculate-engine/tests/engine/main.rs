//! The engine through its own interface, so that the library is compiled once. `scripts/test` runs these at each level
//! of vector code.

#![allow(clippy::neg_cmp_op_on_partial_ord)]

mod designs;
mod grid;
mod losses;
mod newton;
mod support;

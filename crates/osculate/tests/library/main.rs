//! Tests of the library through its interface. They share one program, which is linked once.

mod api;
mod capabilities;
mod first_order;
mod places;

//! From a path to text: decompressing, decoding and cutting at line ends.

mod chunks;
mod lines;
mod stream;

pub(crate) use chunks::{Chunks, Workers, as_text, numbered_lines, quoted_length};
pub use lines::TextLines;
pub use stream::RememberedEncoding;
pub(crate) use stream::Stream;

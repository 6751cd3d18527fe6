//! Groups of flags that several commands share.

mod model;
mod reading;
mod resources;
mod values;

pub use model::{CenterChoice, ModelFlags, NEURON};
pub use reading::ReadFlags;
pub use resources::ResourceFlags;
pub use values::{choice, fraction};

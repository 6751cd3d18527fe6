//! One number for each column, by which a selector of features can rank those of a linear or an additive model.

use std::collections::BTreeMap;

use super::{Model, Predictor};

impl Model {
    /// For a linear model, the largest coefficient that reads each column. For an additive one, the largest importance.
    #[doc(hidden)]
    pub fn column_sizes(&self) -> BTreeMap<String, f64> {
        let encoding = &self.encoder().encoding;
        let mut of_inputs = vec![0.0f64; encoding.inputs.len()];
        match &self.plan.predictor {
            Predictor::Linear if encoding.hash_bits.is_none() && !encoding.is_bare_matrix() => {
                for (input, values) in self
                    .encoder()
                    .encoding
                    .owners()
                    .into_iter()
                    .zip(self.plan.coefficients.chunks_exact(self.outputs()))
                {
                    of_inputs[input] = of_inputs[input].max(values.iter().map(|value| value.abs()).sum());
                }
            }
            Predictor::Additive { grid, additive } => {
                for (term, lookups) in additive.terms.iter().zip(&additive.lookups) {
                    let axes = lookups
                        .iter()
                        .flat_map(|&at| grid.lookups[at].outer.into_iter().chain([grid.lookups[at].inner]));
                    for input in axes.filter_map(|axis| encoding.input_on(grid, axis)) {
                        of_inputs[input] = of_inputs[input].max(term.importance);
                    }
                }
            }
            _ => return BTreeMap::new(),
        }
        let mut sizes = BTreeMap::<String, f64>::new();
        for (term, size) in encoding.inputs.iter().zip(of_inputs) {
            for column in &term.columns {
                sizes.entry(column.clone()).and_modify(|own| *own = own.max(size)).or_insert(size);
            }
        }
        sizes
    }
}

//! Some of the features, and how coefficients go to them and back.

use super::Layout;

#[derive(serde::Serialize)]
pub(crate) struct Selection {
    /// In order.
    pub columns: Vec<u32>,
    pub full: Layout,
}

impl Selection {
    pub fn layout(&self) -> Layout {
        Layout { features: self.columns.len(), ..self.full }
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        let intercept = self.full.intercept.then_some(self.full.features);
        let (columns, outputs) =
            (self.columns.iter().map(|&column| column as usize).chain(intercept), self.full.outputs);
        columns.flat_map(move |column| column * outputs..(column + 1) * outputs)
    }

    pub fn pick(&self, coefficients: &[f64]) -> Vec<f64> {
        self.places().map(|place| coefficients[place]).collect()
    }

    /// The other features get zeros.
    pub fn expand(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.full.len()];
        self.places().zip(coefficients).for_each(|(place, &value)| all[place] = value);
        all
    }
}

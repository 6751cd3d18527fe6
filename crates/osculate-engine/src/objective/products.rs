//! X X', from which the curvature of far fewer rows than columns is made.

use osculate_numerics::linalg::Lower;
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Features;
use crate::penalty::Penalty;

/// The rows, and their products with each other in the metric of the penalty. Neither changes during a fit.
#[derive(Debug)]
pub struct RowProducts {
    pub features: Features<'static>,
    /// 1 / scale^2 for each feature.
    pub metric: Vec<f64>,
    pub products: Lower,
}

impl RowProducts {
    pub fn new(work: &Work<'_>, features: Features<'static>, penalty: &Penalty) -> Result<Self> {
        const BATCH: usize = 256;
        let rows = features.rows;
        let width = features.width();
        let metric: Vec<f64> = (0..width).map(|feature| penalty.unit(feature).powi(2)).collect();
        let columns = features.transposed();
        let parts = work.split(work.parts_for((rows * features.entries()) as f64 / 20.0), |part| {
            let mut products = Lower::zeros(rows);
            let mut batch = Vec::new();
            let mut entries = Vec::new();
            for feature in (part.index..width).step_by(part.count) {
                entries.clear();
                entries.extend(columns.row(feature).map(|(row, value)| (row, value * metric[feature].sqrt())));
                if 8 * entries.len() < rows {
                    products.scatter(&entries, 1.0);
                    continue;
                }
                let start = batch.len();
                batch.resize(start + rows, 0.0);
                entries.iter().for_each(|&(row, value)| batch[start + row] = value);
                if batch.len() == BATCH * rows {
                    part.check()?;
                    products.add_outer_products(&batch);
                    batch.clear();
                }
            }
            products.add_outer_products(&batch);
            Ok(products)
        })?;
        let mut products = Lower::zeros(rows);
        parts.iter().for_each(|part| products.add(part));
        Ok(Self { features, metric, products })
    }
}

//! A kernel machine's scores, in double precision.

use osculate_numerics::simd::tile::{Pairing, Profile};

use super::builder::Builder;
use crate::graph::Machine;

impl Builder {
    /// A column for each output, given a matrix of the rows' coordinates.
    pub(super) fn machine(&mut self, machine: &Machine, rows: &str) -> String {
        let (factor, pairing, profile) = machine.function.recipe();
        let values = match profile {
            Profile::Power { constant: 0.0, degree: 1 } => self.inner_products(machine, rows, factor * factor),
            Profile::Power { constant, degree } => {
                let products = self.inner_products(machine, rows, factor * factor);
                let base = self.with_scalar("Add", &products, constant);
                self.with_scalar("Pow", &base, degree.into())
            }
            Profile::Exponential => {
                let (sums, halvings) = if pairing == Pairing::SquaredDifference {
                    (self.squared_distances(machine, rows), factor * factor)
                } else {
                    (self.manhattan_distances(machine, rows), factor)
                };
                let exponents = self.with_scalar("Mul", &sums, -halvings * std::f64::consts::LN_2);
                self.op("Exp", &[&exponents])
            }
            Profile::Matern { linear, quadratic } => self.matern(machine, rows, factor, [linear, quadratic]),
        };
        self.product(&values, machine.weights.clone(), machine.outputs)
    }

    fn inner_products(&mut self, machine: &Machine, rows: &str, factor: f64) -> String {
        let width = machine.coordinates.len();
        let by_column = (0..width).flat_map(|column| machine.centers[column..].iter().step_by(width));
        self.product(rows, by_column.map(|entry| factor * entry).collect(), machine.centers.len() / width)
    }

    /// Coordinates are centred, so that the expanded square keeps its digits.
    fn squared_distances(&mut self, machine: &Machine, rows: &str) -> String {
        let lengths =
            machine.centers.chunks(machine.coordinates.len()).map(|center| center.iter().map(|x| x * x).sum());
        let lengths = self.vector(lengths.collect());
        let squares = self.op("Mul", &[rows, rows]);
        let own = self.on_second_axis("ReduceSum", &squares);
        let products = self.inner_products(machine, rows, -2.0);
        let partial = self.op("Add", &[&products, &lengths]);
        let rounded = self.op("Add", &[&partial, &own]);
        self.op("Abs", &[&rounded])
    }

    /// A coordinate at a time, since all at once would take the memory of rows by centres by coordinates.
    fn manhattan_distances(&mut self, machine: &Machine, rows: &str) -> String {
        let width = machine.coordinates.len();
        (0..width).fold(self.scalar(0.0), |sum, column| {
            let centers = self.vector(machine.centers[column..].iter().step_by(width).copied().collect());
            let own = self.columns(rows, [column]);
            let gaps = self.op("Sub", &[&own, &centers]);
            let sizes = self.op("Abs", &[&gaps]);
            self.op("Add", &[&sum, &sizes])
        })
    }

    /// (1 + linear r + quadratic r^2) exp(-r), where r is the distance times `rate`.
    fn matern(&mut self, machine: &Machine, rows: &str, rate: f64, [linear, quadratic]: [f64; 2]) -> String {
        let squares = self.squared_distances(machine, rows);
        let distances = self.op("Sqrt", &[&squares]);
        let exponents = self.with_scalar("Mul", &distances, -rate);
        let decay = self.op("Exp", &[&exponents]);
        let first = self.with_scalar("Mul", &distances, linear * rate);
        let second = self.with_scalar("Mul", &squares, quadratic * rate * rate);
        let rise = self.op("Add", &[&first, &second]);
        let polynomial = self.with_scalar("Add", &rise, 1.0);
        self.op("Mul", &[&polynomial, &decay])
    }
}

//! Features that enter or leave a model together (Yuan and Lin, "Model selection and estimation in regression with
//! grouped variables").

use osculate_numerics::simd::vector::largest_magnitude;

use super::Penalty;

#[derive(Debug, PartialEq)]
pub(super) struct Groups {
    /// The features, a group at a time and rising within each.
    members: Vec<u32>,
    /// For each feature: where its group begins among those, and where it ends.
    spans: Vec<[u32; 2]>,
    /// For each feature: the root of the number of coefficients in its group.
    pub roots: Vec<f64>,
}

impl Groups {
    /// Features of one label are a group.
    pub fn new(labels: &[usize], outputs: usize) -> Self {
        let mut members: Vec<u32> = (0..labels.len() as u32).collect();
        members.sort_by_key(|&feature| labels[feature as usize]);
        let mut spans = vec![[0; 2]; labels.len()];
        let mut start = 0;
        for group in members.chunk_by(|&a, &b| labels[a as usize] == labels[b as usize]) {
            let end = start + group.len() as u32;
            group.iter().for_each(|&feature| spans[feature as usize] = [start, end]);
            start = end;
        }
        let roots = spans.iter().map(|[start, end]| (f64::from(end - start) * outputs as f64).sqrt()).collect();
        Self { members, spans, roots }
    }

    /// What is left of a group pays as the whole did.
    pub fn restricted(&self, columns: &[u32]) -> Self {
        let labels: Vec<usize> = columns.iter().map(|&column| self.spans[column as usize][0] as usize).collect();
        Self { roots: columns.iter().map(|&column| self.roots[column as usize]).collect(), ..Self::new(&labels, 1) }
    }

    fn of(&self, feature: u32) -> &[u32] {
        let [start, end] = self.spans[feature as usize];
        &self.members[start as usize..end as usize]
    }

    pub fn all(&self) -> impl Iterator<Item = &[u32]> {
        let next = |start: usize| self.members.get(start).map(|&feature| (start, self.of(feature)));
        std::iter::successors(next(0), move |(start, group)| next(start + group.len())).map(|found| found.1)
    }
}

impl Penalty {
    /// Features of one label then share an L1 term: the length of all their coefficients, times the root of their
    /// number.
    pub fn with_groups(self, labels: &[usize]) -> Self {
        Self { groups: Some(Groups::new(labels, self.layout.outputs).into()), ..self }
    }

    /// Whether there is an L1 term, and it is of groups.
    pub fn is_grouped(&self) -> bool {
        self.groups.is_some() && self.has_l1()
    }

    /// The features that enter or leave with this one, which is among them.
    pub fn group_of<'a>(&'a self, feature: &'a u32) -> &'a [u32] {
        self.groups.as_ref().map_or(std::slice::from_ref(feature), |groups| groups.of(*feature))
    }

    /// The positions of a group's coefficients.
    pub fn coefficients_of<'a>(&self, group: &'a [u32]) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let outputs = self.layout.outputs;
        group.iter().flat_map(move |&feature| feature as usize * outputs..(feature as usize + 1) * outputs)
    }

    /// Shows `visit` each group, or else each feature alone, with whether it is in use, and the size of its slopes over
    /// that of its L1 term. One at zero wants to leave it if that is above 1.
    pub fn for_each_group(&self, coefficients: &[f64], gradient: &[f64], mut visit: impl FnMut(&[u32], bool, f64)) {
        let outputs = self.layout.outputs;
        let Some(groups) = &self.groups else {
            let size_in = |values: &[f64], feature: usize| match outputs {
                1 => values[feature].abs(),
                _ => largest_magnitude(&values[feature * outputs..][..outputs]),
            };
            for feature in 0..self.layout.features {
                visit(
                    &[feature as u32],
                    size_in(coefficients, feature) != 0.0,
                    size_in(gradient, feature) / self.weights_of(feature).1,
                );
            }
            return;
        };
        for group in groups.all() {
            let is_in_use = self.coefficients_of(group).any(|index| coefficients[index] != 0.0);
            visit(group, is_in_use, self.length(group, |index, lasso| gradient[index] / lasso));
        }
    }

    /// The length of a vector that has an entry for each coefficient of a group, given its position and its L1 weight.
    pub(super) fn length(&self, group: &[u32], entry: impl Fn(usize, f64) -> f64) -> f64 {
        let outputs = self.layout.outputs;
        let mut squares = 0.0;
        for &feature in group {
            let (first, lasso) = (feature as usize * outputs, self.weights_of(feature as usize).1);
            (first..first + outputs).for_each(|index| squares += entry(index, lasso).powi(2));
        }
        squares.sqrt()
    }
}

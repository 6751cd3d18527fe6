//! A level that training lacked stands for the mixture of the levels that it had. An encoding can give such levels
//! features of their own, each of which is a mixture of the features that were fitted.

use super::{Basis, Category, Coding, Term, Treatment};
use crate::encode::Encoding;

/// Some features, nodes or rows, each with its weight.
pub(crate) type Mixture = Vec<(usize, f64)>;

fn unchanged(count: usize) -> Vec<Mixture> {
    (0..count).map(|at| vec![(at, 1.0)]).collect()
}

/// A mixture for each pair of them, with the first changing fastest. Those mix `stride` things.
pub(crate) fn crossed(first: &[Mixture], stride: usize, second: &[Mixture]) -> Vec<Mixture> {
    let both = |left: &Mixture, right: &Mixture| {
        let with =
            |&(row, tall): &(usize, f64)| left.iter().map(move |(column, wide)| (row * stride + column, tall * wide));
        right.iter().flat_map(with).collect()
    };
    second.iter().flat_map(|right| first.iter().map(move |left| both(left, right))).collect()
}

impl Category {
    fn add_unseen(&mut self) -> Vec<Mixture> {
        if !self.groups.is_empty() {
            return unchanged(self.shape().widths.1);
        }
        let mean: Mixture =
            self.features().zip(&self.shares).filter_map(|(feature, &share)| Some((feature?, share))).collect();
        let mut mixtures = unchanged(self.features().flatten().count());
        self.has_unseen = !mean.is_empty();
        mixtures.extend(self.has_unseen.then_some(mean));
        mixtures
    }
}

impl Term {
    /// Returns each of its new sparse features as a mixture of the old.
    fn add_unseen(&mut self) -> Vec<Mixture> {
        let width = self.basis().shape().widths.1;
        let is_sparse = width > 0;
        match &mut self.treatment {
            Treatment::Category(category) if is_sparse => category.add_unseen(),
            Treatment::Product(product) if is_sparse => {
                let mut mixtures = unchanged(1);
                let mut stride = 1;
                for factor in &mut product.factors {
                    let width = factor.coding.width();
                    let own = if let Coding::Category(category) = &mut factor.coding {
                        category.add_unseen()
                    } else {
                        unchanged(width)
                    };
                    mixtures = crossed(&mixtures, stride, &own);
                    stride *= width;
                }
                mixtures
            }
            _ => unchanged(width),
        }
    }
}

impl Encoding {
    /// With features for unseen levels, and each of its sparse features as a mixture of those of this one. `None` if
    /// it would have no more of them.
    pub fn with_unseen(&self) -> Option<(Self, Vec<Mixture>)> {
        if self.hash_bits.is_some() || self.widths().1 == 0 {
            return None;
        }
        let mut encoding = self.clone();
        let mut mixtures = Vec::new();
        for (term, (_, start)) in encoding.inputs.iter_mut().zip(self.starts()) {
            mixtures.extend(
                term.add_unseen()
                    .into_iter()
                    .map(|own| own.iter().map(|&(at, share)| (start + at, share)).collect::<Mixture>()),
            );
        }
        (mixtures.len() > self.widths().1).then_some((encoding, mixtures))
    }
}

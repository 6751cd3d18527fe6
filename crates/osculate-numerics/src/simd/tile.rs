//! Kernel tiles: every row of a block against every centre, then a function of the result.

use std::f64::consts::LOG2_E;

use super::*;

/// Rows in a register tile. With 4 vectors on AVX-512 and 2 elsewhere, the sums fill three quarters of the registers.
pub const ROWS: usize = 6;
/// A layer loads the centres anew for each row, which makes it about as dear as so many shared coordinates.
const LAYER_COST: usize = 2;

/// What is summed over the coordinates of a row and a centre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairing {
    Product,
    SquaredDifference,
    AbsoluteDifference,
}

impl Pairing {
    /// What one coordinate adds to the sum.
    #[inline]
    pub fn term(self, value: f64, other: f64) -> f64 {
        match self {
            Self::Product => value * other,
            Self::SquaredDifference => (value - other).powi(2),
            Self::AbsoluteDifference => (value - other).abs(),
        }
    }
}

/// The kernel as a function of that sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profile {
    /// 2^-s
    Exponential,
    /// (1 + linear r + quadratic r^2) e^-r, with r = sqrt(s).
    Matern { linear: f64, quadratic: f64 },
    /// (s + constant)^degree
    Power { constant: f64, degree: u32 },
}

/// A profile that is known when the code is compiled.
trait Finish: Copy {
    fn of<S: Simd, T: Real>(self, sums: T::Native<S>) -> T::Native<S>;
}

#[derive(Clone, Copy)]
struct Plain;

impl Finish for Plain {
    #[inline(always)]
    fn of<S: Simd, T: Real>(self, sums: T::Native<S>) -> T::Native<S> {
        sums
    }
}

#[derive(Clone, Copy)]
struct Halvings;

impl Finish for Halvings {
    #[inline(always)]
    fn of<S: Simd, T: Real>(self, sums: T::Native<S>) -> T::Native<S> {
        T::halvings::<S>(sums)
    }
}

#[derive(Clone, Copy)]
struct Matern {
    linear: f64,
    quadratic: f64,
}

impl Finish for Matern {
    #[inline(always)]
    fn of<S: Simd, T: Real>(self, sums: T::Native<S>) -> T::Native<S> {
        let distance = sums.max(T::of(0.0)).sqrt().min(T::of(300.0));
        let factor = distance.mul_add(T::of(self.quadratic), T::of(self.linear)).mul_add(distance, T::of(1.0));
        factor * T::halvings::<S>(distance * T::of(LOG2_E))
    }
}

/// Centres in panels that a register tile reads in order, each led by the amounts its sums start from.
pub struct Panels<T> {
    storage: Vec<T>,
    /// Where the panels start: on a cache line, so that no load straddles two.
    offset: usize,
    pub count: usize,
    pub width: usize,
}

/// Rows in groups of `ROWS`, coordinate-major, each group led by the amounts its sums start from.
#[derive(Default)]
pub struct Points<T> {
    values: Vec<T>,
    /// Which row of a panel each `ROWS` values go with.
    coordinates: Vec<u32>,
    /// Layers of entries in which each row has a coordinate of its own, as with the levels of one category.
    layers: Vec<[(u32, T); ROWS]>,
    /// Where each group ends in `coordinates` and in `layers`.
    ends: Vec<(usize, usize)>,
}

impl<T: Real> Points<T> {
    pub fn clear(&mut self) {
        self.values.clear();
        self.coordinates.clear();
        self.layers.clear();
        self.ends.clear();
    }

    /// Adds a group. A product skips the coordinates that are zero throughout it, and lays those that are zero in
    /// some rows into layers, if that makes far fewer of them.
    pub fn push(&mut self, group: &[T], pairing: Pairing) {
        let zero = T::of(0.0);
        let lines = || (0..).zip(group.as_chunks::<ROWS>().0);
        let filled = |coordinate: u32, values: &[T; ROWS]| match coordinate > 0 && pairing == Pairing::Product {
            true => values.iter().filter(|&&value| value != zero).count(),
            false => ROWS,
        };
        let is_partial = |&(coordinate, values): &(u32, &[T; ROWS])| (1..ROWS).contains(&filled(coordinate, values));
        let (mut partial, mut depths) = (0, [0; ROWS]);
        for (_, values) in lines().filter(is_partial) {
            partial += 1;
            (0..ROWS).for_each(|row| depths[row] += usize::from(values[row] != zero));
        }
        let layers = depths.into_iter().max().filter(|deepest| LAYER_COST * deepest <= partial).unwrap_or(0);
        let mut next = [self.layers.len(); ROWS];
        self.layers.resize(self.layers.len() + layers, [(0, zero); ROWS]);
        for (coordinate, values) in lines().filter(|&(coordinate, values)| filled(coordinate, values) > 0) {
            if layers == 0 || !is_partial(&(coordinate, values)) {
                self.values.extend_from_slice(values);
                self.coordinates.push(coordinate);
                continue;
            }
            for row in (0..ROWS).filter(|&row| values[row] != zero) {
                self.layers[next[row]][row] = (coordinate, values[row]);
                next[row] += 1;
            }
        }
        self.ends.push((self.coordinates.len(), self.layers.len()));
    }
}

#[inline(always)]
pub(super) fn vectors<S: Simd>(_: S) -> usize {
    if S::f64s::LEN == 8 { 4 } else { 2 }
}

#[inline(always)]
pub(super) fn panel_size<S: Simd, T: Real>(simd: S) -> usize {
    vectors(simd) * T::Native::<S>::LEN
}

impl<T: Real> Panels<T> {
    pub fn new(centres: &[f64], width: usize, starts: &[f64]) -> Self {
        let count = starts.len();
        let size = vectorised!(simd => panel_size::<_, T>(simd));
        let mut storage = vec![T::of(0.0); count.next_multiple_of(size) * (width + 1) + 16];
        let offset = storage.as_ptr().align_offset(64).min(16);
        for (index, &start) in starts.iter().enumerate() {
            let first = offset + index / size * size * (width + 1) + index % size;
            for (coordinate, &value) in std::iter::once(&start).chain(&centres[index * width..][..width]).enumerate() {
                storage[first + coordinate * size] = T::of(value);
            }
        }
        Self { storage, offset, count, width }
    }

    /// Fills `out` with a row of `count` kernel values for each point.
    pub fn tile(&self, pairing: Pairing, profile: Profile, points: &Points<T>, out: &mut [T]) {
        // The commonest kernels are finished while their sums are in registers.
        match (pairing, profile) {
            (Pairing::Product, Profile::Exponential) => {
                vectorised!(simd => self.pair::<_, 0>(simd, Halvings, points, out))
            }
            (Pairing::SquaredDifference, Profile::Matern { linear, quadratic }) => {
                vectorised!(simd => self.pair::<_, 1>(simd, Matern { linear, quadratic }, points, out))
            }
            _ => {
                match pairing {
                    Pairing::Product => vectorised!(simd => self.pair::<_, 0>(simd, Plain, points, out)),
                    Pairing::SquaredDifference => vectorised!(simd => self.pair::<_, 1>(simd, Plain, points, out)),
                    Pairing::AbsoluteDifference => vectorised!(simd => self.pair::<_, 2>(simd, Plain, points, out)),
                }
                apply(profile, out);
            }
        }
    }

    #[inline(always)]
    fn pair<S: Simd, const PAIRING: u8>(&self, simd: S, finish: impl Finish, points: &Points<T>, out: &mut [T]) {
        let lanes = T::Native::<S>::LEN;
        let size = panel_size::<S, T>(simd);
        let depth = self.width + 1;
        let zero = T::Native::<S>::splat(simd, T::of(0.0));
        let mut edge = [T::of(0.0); ROWS * 64];
        let panels = self.storage[self.offset..].chunks_exact(size * depth);
        for (first, panel) in (0..self.count).step_by(size).zip(panels) {
            let (mut start, mut first_layer) = (0, 0);
            for (turn, (&(end, last_layer), out)) in
                points.ends.iter().zip(out.chunks_mut(ROWS * self.count)).enumerate()
            {
                let group = &points.values[ROWS * start..ROWS * end];
                let coordinates = &points.coordinates[start + 1..end];
                let layers = &points.layers[first_layer..last_layer];
                (start, first_layer) = (end, last_layer);
                let mut sums = [[zero; 4]; ROWS];
                for slot in 0..vectors(simd) {
                    let start = T::Native::<S>::from_slice(simd, &panel[slot * lanes..][..lanes]);
                    for row in 0..ROWS {
                        sums[row][slot] = start + group[row];
                    }
                }
                for (&coordinate, point) in coordinates.iter().zip(group[ROWS..].chunks_exact(ROWS)) {
                    let centres = &panel[coordinate as usize * size..][..size];
                    // Between them, the groups bring in the next panel.
                    prefetch_near(centres, size * depth + turn % vectors(simd) * lanes);
                    let mut loaded = [zero; 4];
                    for slot in 0..vectors(simd) {
                        loaded[slot] = T::Native::<S>::from_slice(simd, &centres[slot * lanes..][..lanes]);
                    }
                    for row in 0..ROWS {
                        let value = T::Native::<S>::splat(simd, point[row]);
                        for slot in 0..vectors(simd) {
                            let sum = sums[row][slot];
                            let gap = loaded[slot] - value;
                            sums[row][slot] = match PAIRING {
                                0 => loaded[slot].mul_add(value, sum),
                                1 => gap.mul_add(gap, sum),
                                _ => sum + gap.abs(),
                            };
                        }
                    }
                }
                for layer in layers.iter().filter(|_| PAIRING == 0) {
                    for row in 0..ROWS {
                        let (coordinate, value) = layer[row];
                        let centres = &panel[coordinate as usize * size..][..size];
                        for slot in 0..vectors(simd) {
                            prefetch_near(centres, size * depth + slot * lanes);
                            let loaded = T::Native::<S>::from_slice(simd, &centres[slot * lanes..][..lanes]);
                            sums[row][slot] = loaded.mul_add(value, sums[row][slot]);
                        }
                    }
                }
                let whole = first + size <= self.count && out.len() == ROWS * self.count;
                let (target, stride) = if whole { (&mut out[first..], self.count) } else { (&mut edge[..], size) };
                for row in 0..ROWS {
                    let target = &mut target[row * stride..][..size];
                    for slot in 0..vectors(simd) {
                        finish.of::<S, T>(sums[row][slot]).store_slice(&mut target[slot * lanes..][..lanes]);
                    }
                }
                if !whole {
                    let kept = size.min(self.count - first);
                    for (edge, out) in edge.chunks_exact(size).zip(out.chunks_exact_mut(self.count)) {
                        out[first..first + kept].copy_from_slice(&edge[..kept]);
                    }
                }
            }
        }
    }
}

/// Turns sums into kernel values.
pub fn apply<T: Real>(profile: Profile, sums: &mut [T]) {
    vectorised!(simd => apply_with(simd, profile, sums));
}

#[inline(always)]
fn apply_with<S: Simd, T: Real>(simd: S, profile: Profile, sums: &mut [T]) {
    let lanes = T::Native::<S>::LEN;
    let (body, rest) = sums.split_at_mut(sums.len() / lanes * lanes);
    let mut padded = [T::of(0.0); 16];
    padded[..rest.len()].copy_from_slice(rest);
    for stretch in [body, &mut padded[..lanes]] {
        let vectors = stretch.chunks_exact_mut(lanes);
        match profile {
            Profile::Exponential => {
                for values in vectors {
                    T::halvings::<S>(T::Native::<S>::from_slice(simd, values)).store_slice(values);
                }
            }
            Profile::Matern { linear, quadratic } => {
                for values in vectors {
                    Matern { linear, quadratic }
                        .of::<S, T>(T::Native::<S>::from_slice(simd, values))
                        .store_slice(values);
                }
            }
            Profile::Power { constant, degree } => {
                for values in vectors {
                    let base = T::Native::<S>::from_slice(simd, values) + T::of(constant);
                    let mut power = T::Native::<S>::splat(simd, T::of(1.0));
                    for _ in 0..degree {
                        power *= base;
                    }
                    power.store_slice(values);
                }
            }
        }
    }
    rest.copy_from_slice(&padded[..rest.len()]);
}

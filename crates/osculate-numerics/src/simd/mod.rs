//! Vector code, chosen at run time. Each routine has a naive twin in `tests`.

pub mod chain;
pub mod dense;

pub mod math;
pub mod product;
pub mod several;
pub mod sparse;
#[cfg(test)]
mod tests;
pub mod tile;
pub mod vector;

use std::sync::OnceLock;

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch};

use crate::matrix::Floats;

/// Runs an expression with `simd` bound to the best instruction set. What it calls must be `#[inline(always)]`.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        $crate::simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// The same without a copy for SSE4.2, which few processors would use and every build would pay for.
#[cfg(all(not(test), target_arch = "x86_64"))]
#[macro_export]
macro_rules! vectorised {
    (@with $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        $crate::simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
    ($simd:pat => $body:expr) => {
        match $crate::simd::level() {
            $crate::simd::Level::Avx512(token) => $crate::simd::vectorised!(@with token, $simd => $body),
            $crate::simd::Level::Avx2(token) => $crate::simd::vectorised!(@with token, $simd => $body),
            level => $crate::simd::vectorised!(@with level.as_sse2().expect("every x86-64 has SSE2"), $simd => $body),
        }
    };
}
pub use vectorised;

pub fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = tests::FORCED.get() {
        return level;
    }
    static BEST: OnceLock<Level> = OnceLock::new();
    *BEST.get_or_init(|| {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        match std::env::var("OSCULATE_SIMD").as_deref() {
            Ok("avx2") => return best.as_avx2().map_or(best, Level::Avx2),
            Ok("sse2") => return Level::baseline(),
            _ => {}
        }
        best
    })
}

/// Single or double precision.
pub trait Real: SimdFloatElement + faer::traits::RealField + Into<f64> + Send + Sync + 'static {
    fn of(value: f64) -> Self;
    fn floats(values: &[Self]) -> Floats<'_>;
    /// 2^-x, for x that is not large and negative.
    fn halvings<S: Simd>(x: Self::Native<S>) -> Self::Native<S>;
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    fn floats(values: &[Self]) -> Floats<'_> {
        values.into()
    }

    #[inline(always)]
    fn halvings<S: Simd>(x: S::f32s) -> S::f32s {
        math::halvings_single::<S>(x)
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    fn floats(values: &[Self]) -> Floats<'_> {
        values.into()
    }

    #[inline(always)]
    fn halvings<S: Simd>(x: S::f64s) -> S::f64s {
        math::halvings_double::<S>(x)
    }
}

/// The first vector's worth of `values`, in double precision.
#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T]) -> S::f64s {
    let values = &values[..S::f64s::LEN];
    S::f64s::from_fn(
        simd,
        #[inline(always)]
        |lane| values[lane].into(),
    )
}

/// As `load`, padding a short slice with `padding`.
#[inline(always)]
pub fn load_padded<S: Simd>(simd: S, values: &[f64], padding: f64) -> S::f64s {
    if values.len() >= S::f64s::LEN {
        return load(simd, values);
    }
    let mut padded = [padding; 8];
    padded[..values.len()].copy_from_slice(values);
    load(simd, &padded)
}

/// Stores as many lanes as fit.
#[inline(always)]
pub fn store<S: Simd>(vector: S::f64s, out: &mut [f64]) {
    if out.len() >= S::f64s::LEN {
        vector.store_slice(&mut out[..S::f64s::LEN]);
    } else {
        let mut lanes = [0.0; 8];
        vector.store_slice(&mut lanes[..S::f64s::LEN]);
        out.copy_from_slice(&lanes[..out.len()]);
    }
}

/// Starts loading the element `index` places after the start of `values`, which may lie beyond its end.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    hint::<T, false>(values, index);
}

/// The same, all the way into the first-level cache.
#[inline(always)]
pub fn prefetch_near<T>(values: &[T], index: usize) {
    hint::<T, true>(values, index);
}

#[inline(always)]
#[allow(unsafe_code, unused_unsafe, unused_variables)]
fn hint<T, const NEAR: bool>(values: &[T], index: usize) {
    // SAFETY: a prefetch is a hint that never faults, whatever the address, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let address = values.as_ptr().wrapping_add(index).cast();
        if NEAR { _mm_prefetch::<_MM_HINT_T0>(address) } else { _mm_prefetch::<_MM_HINT_T1>(address) }
    }
}

/// Starts loading a stretch at a place that the hardware cannot guess. After a few lines, it follows by itself.
#[inline(always)]
pub fn prefetch_start<T>(values: &[T], stretch: std::ops::Range<usize>) {
    stretch.step_by(64 / size_of::<T>()).take(16).for_each(|index| prefetch(values, index));
}

/// A buffer of `length` that starts on a cache line.
pub fn aligned<T: Real>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    buffer.resize(buffer.len().max(length + 16), T::of(0.0));
    let offset = buffer.as_ptr().align_offset(64).min(16);
    &mut buffer[offset..offset + length]
}

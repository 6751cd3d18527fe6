//! Elementary functions on vectors, good to a few units in the last place.

use std::f64::consts::{LOG2_E, SQRT_2};

use super::*;

/// ln 2 in two parts, the first short enough to multiply by an exponent exactly.
const LN2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this leaves the nearest whole number in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// `exp_tail` holds up to here.
pub const TAIL_RANGE: f64 = 0.35;

/// e^x - 1 - x by its Taylor series.
#[inline(always)]
pub fn exp_tail<S: Simd>(x: S::f64s) -> S::f64s {
    const COEFFICIENTS: [f64; 12] = {
        let mut table = [0.5; 12];
        let mut index = 1;
        while index < 12 {
            table[index] = table[index - 1] / (index + 2) as f64;
            index += 1;
        }
        table
    };
    // Even and odd terms make two short chains in place of one long one.
    let square = x * x;
    let mut even = S::f64s::splat(x.token(), COEFFICIENTS[10]);
    let mut odd = S::f64s::splat(x.token(), COEFFICIENTS[11]);
    for index in [8, 6, 4, 2, 0] {
        even = even.mul_add(square, COEFFICIENTS[index]);
        odd = odd.mul_add(square, COEFFICIENTS[index + 1]);
    }
    odd.mul_add(x, even) * square
}

/// e^x. It is 0 below -700, short of the slow subnormal range, and infinite above 709.
#[inline(always)]
pub fn exp<S: Simd>(x: S::f64s) -> S::f64s {
    let simd = x.token();
    let inside = x.max(-700.0).min(709.0);
    let shifted = inside.mul_add(LOG2_E, ROUNDER);
    let power = shifted - ROUNDER;
    let rest = power.mul_add(-LN2_LOW, power.mul_add(-LN2_HIGH, inside));
    let mantissa = exp_tail::<S>(rest) + rest + 1.0;
    let value = S::f64s::from_bits(mantissa.to_bits() + (shifted.to_bits() << 52));
    let value = x.simd_lt(-700.0).select(S::f64s::splat(simd, 0.0), value);
    x.simd_le(709.0).select(value, x + f64::INFINITY)
}

/// ln x, for positive normal x.
#[inline(always)]
pub fn ln<S: Simd>(x: S::f64s) -> S::f64s {
    // The bias puts the mantissa between sqrt(1/2) and sqrt(2).
    let low = (SQRT_2 / 2.0).to_bits();
    let biased = x.to_bits() + (1f64.to_bits() - low);
    let power = S::f64s::from_bits((biased >> 52) | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = S::f64s::from_bits((biased & ((1 << 52) - 1)) + low);
    // ln m = 2 atanh((m - 1) / (m + 1))
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let mut series = S::f64s::splat(x.token(), 2.0 / 21.0);
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(square, 2.0 / odd);
    }
    power.mul_add(LN2_HIGH, power.mul_add(LN2_LOW, series * ratio))
}

/// ln(1 + x), for x >= 0, given 1 / (1 + x).
#[inline(always)]
pub fn ln_1p<S: Simd>(x: S::f64s, reciprocal: S::f64s) -> S::f64s {
    let sum = x + 1.0;
    (x - (sum - 1.0)).mul_add(reciprocal, ln::<S>(sum))
}

/// 2^-x. The floor at 2^-400 keeps products clear of slow subnormal numbers.
#[inline(always)]
pub fn halvings_double<S: Simd>(x: S::f64s) -> S::f64s {
    /// They interpolate (2^-r - 1) / r at Chebyshev's points of [-1/2, 1/2].
    #[allow(clippy::approx_constant)]
    const COEFFICIENTS: [f64; 10] = [
        -0.6931471805599462,
        0.24022650695910075,
        -0.05550410866465167,
        0.009618129107618665,
        -0.0013333558200794592,
        0.00015403530424776529,
        -1.5252672924850737e-05,
        1.3215451633221434e-06,
        -1.0205905413765595e-07,
        7.070977866508138e-09,
    ];
    let x = x.min(400.0);
    let shifted = x + ROUNDER;
    let rest = x - (shifted - ROUNDER);
    let mut quotient = S::f64s::splat(x.token(), COEFFICIENTS[9]);
    for index in (0..9).rev() {
        quotient = quotient.mul_add(rest, COEFFICIENTS[index]);
    }
    S::f64s::from_bits(quotient.mul_add(rest, 1.0).to_bits() - (shifted.to_bits() << 52))
}

/// 2^-x in single precision. The floor at 2^-60 keeps products clear of slow subnormal numbers.
#[inline(always)]
pub fn halvings_single<S: Simd>(x: S::f32s) -> S::f32s {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = x.token().level().as_avx512().filter(|_| S::f32s::LEN == 16) {
        let result = halvings_avx512(avx512, fearless_simd::f32x16::from_slice(avx512, x.as_slice()).into());
        return S::f32s::from_slice(x.token(), fearless_simd::f32x16::simd_from(avx512, result).as_slice());
    }
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let x = x.min(60.0);
    let shifted = x + ROUNDER;
    let rest = x - (shifted - ROUNDER);
    // A near-minimax fit on [-1/2, 1/2], with a relative error of 1e-7.
    let mut mantissa = S::f32s::splat(x.token(), -0.0013264727);
    #[allow(clippy::approx_constant)]
    for coefficient in [0.009671513, -0.055507336, 0.24022242, -0.693147, 1.0] {
        mantissa = mantissa.mul_add(rest, coefficient);
    }
    S::f32s::from_bits(mantissa.to_bits() - (shifted.to_bits() << 23))
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// The same in 8 instructions for 11: AVX-512 can split off a fraction, and scale by a power of two.
    #[inline(always)]
    fn halvings_avx512(avx512: Avx512, x: std::arch::x86_64::__m512) -> std::arch::x86_64::__m512 {
        use std::arch::x86_64::*;
        const NEGATED_MINIMUM: i32 = 0b1100;
        const QUIET_FLOOR: i32 = 0b1001;
        let power = _mm512_range_ps::<NEGATED_MINIMUM>(x, _mm512_set1_ps(60.0));
        let fraction = _mm512_reduce_ps::<QUIET_FLOOR>(power);
        // A minimax fit on [0, 1], with a relative error of 1e-7.
        let mut mantissa = _mm512_set1_ps(0.0018671305);
        for coefficient in [0.009017029, 0.055799913, 0.24016444, 0.6931513, 1.0] {
            mantissa = _mm512_fmadd_ps(mantissa, fraction, _mm512_set1_ps(coefficient));
        }
        _mm512_scalef_ps(mantissa, power)
    }
);

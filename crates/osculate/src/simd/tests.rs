thread_local! { pub(super) static FORCED: std::cell::Cell<Option<fearless_simd::Level>> = const { std::cell::Cell::new(None) }; }

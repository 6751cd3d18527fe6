//! The threads and memory that a fit gets by default, and sizes as text.

use std::sync::OnceLock;

use crate::{Error, Result};

/// `OMP_NUM_THREADS` if it is set, else every core that the process may use.
pub fn default_threads() -> usize {
    let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.split(',').next()?.trim().parse().ok());
    asked.filter(|&threads| threads > 0).unwrap_or_else(all_threads)
}

/// Every core that the process may use.
pub fn all_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Half of the machine's or container's memory.
pub fn default_memory_limit() -> u64 {
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        match system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) {
            0 => u64::MAX,
            total => total / 2,
        }
    })
}

/// Bytes from text such as "2GB", "512 MiB" or "1e9".
pub fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = lower[number.len()..].trim_end_matches('b');
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix);
    let bytes = power.zip(number.trim().parse::<f64>().ok()).map(|(power, count)| count * base.powi(power as i32));
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or_else(|| {
        Error::setting("memory_limit", format!("must be a positive size such as 500MB or 2GB, not '{text}'"))
    })
}

pub(crate) fn format_size(bytes: f64) -> String {
    let power = (bytes.max(1.0).log10() / 3.0).min(4.0) as usize;
    format!("{:.1} {}", bytes / 1000f64.powi(power as i32), ["bytes", "kB", "MB", "GB", "TB"][power])
}

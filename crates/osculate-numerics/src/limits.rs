//! The threads and memory that a fit gets by default, and sizes as text.

use std::fs::read_to_string;
use std::path::Path;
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
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        let machine = Some(system.total_memory()).filter(|&total| total > 0);
        let container = cgroup_limit(&groups, Path::new("/sys/fs/cgroup"));
        machine.into_iter().chain(container).min().map_or(u64::MAX, |total| total / 2)
    })
}

/// The least memory limit of the `groups` that a process is in and of their parents, which bind it too.
///
/// A container may see its own group as the root of the `mount`, so folders that do not exist are passed over.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            // Version 2 has one tree for all controllers, and version 1 a tree for each.
            "" => (mount.to_path_buf(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| read_to_string(root.join(group).join(file)).ok()?.trim().parse::<u64>().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_line).min()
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

pub fn format_size(bytes: f64) -> String {
    let power = (bytes.max(1.0).log10() / 3.0).min(4.0) as usize;
    format!("{:.1} {}", bytes / 1000f64.powi(power as i32), ["bytes", "kB", "MB", "GB", "TB"][power])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::cgroup_limit;

    #[test]
    fn the_least_limit_of_a_cgroup_and_its_parents_counts() {
        let mount = std::env::temp_dir().join(format!("osculate-cgroups-{}", std::process::id()));
        for (file, limit) in [
            ("memory.max", "9000"),
            ("jobs/memory.max", "5000"),
            ("jobs/free/memory.max", "max"),
            ("jobs/tight/memory.max", "3000"),
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/batch/memory.limit_in_bytes", "4000"),
            ("memory/batch/task/memory.limit_in_bytes", "7000"),
        ] {
            let file = mount.join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{limit}\n")).unwrap();
        }
        for (groups, expected) in [
            ("0::/jobs/tight\n", Some(3000)),
            ("0::/jobs/free\n", Some(5000)),
            ("0::/\n", Some(9000)),
            ("0::/seen/from/the/host\n", Some(9000)),
            ("5:cpu:/jobs/tight\n4:hugetlb,memory:/batch/task\n0::/\n", Some(4000)),
            ("5:cpu:/jobs/tight\n", None),
            ("", None),
        ] {
            assert_eq!(cgroup_limit(groups, &mount), expected, "{groups}");
        }
        fs::remove_dir_all(mount).unwrap();
    }
}

//! Reads the memory limit (cgroups) and the resident memory of the process from Linux. On other
//! systems both are unknown.

use std::path::Path;

/// The tightest limit of the control groups around this process, or else the machine's memory.
pub fn available_memory() -> Option<usize> {
    let groups = read("/proc/self/cgroup");
    let limits = group_limits(&groups, Path::new("/sys/fs/cgroup"));
    limits.chain(labelled(&read("/proc/meminfo"), "MemTotal:")).min()
}

/// A container may see its own group as the root, whatever its path, and that is an ancestor too.
fn group_limits(groups: &str, mount: &Path) -> impl Iterator<Item = usize> {
    let hierarchies =
        groups.lines().filter_map(move |line| match line.split_once(':')?.1.split_once(":/")? {
            ("", path) => Some((mount.to_owned(), path, "memory.max")),
            ("memory", path) => Some((mount.join("memory"), path, "memory.limit_in_bytes")),
            _ => None,
        });
    hierarchies.flat_map(|(root, path, file)| {
        let groups = Path::new(path).ancestors();
        groups.filter_map(move |group| read(root.join(group).join(file)).trim().parse().ok())
    })
}

/// The memory of this process that the kernel cannot take back, unlike pages of files.
pub(crate) fn anonymous_memory() -> Option<usize> {
    labelled(&read("/proc/self/status"), "RssAnon:")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The bytes on a line such as `RssAnon: 12 kB`.
fn labelled(text: &str, label: &str) -> Option<usize> {
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    line.split_whitespace().next()?.parse::<usize>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_found_in_both_versions_of_control_groups_and_in_ancestors() {
        let mount = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("pod/container/memory.max", "max\n"),
            ("pod/memory.max", "700\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
        ] {
            let path = mount.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limits = |groups| group_limits(groups, mount.path()).collect::<Vec<_>>();
        assert_eq!(limits("0::/pod/container\n"), [700]);
        assert_eq!(limits("3:cpu:/pod\n2:memory:/hidden/from/the/container\n"), [500]);
    }
}

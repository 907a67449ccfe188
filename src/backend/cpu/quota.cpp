#include "backend/cpu/quota.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace lamina::cpu {
namespace {

Index quota_of(const std::filesystem::path& group) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::max<Index>(quota / period, 1) : 0;
}

/// From lines such as "0::/a/b" in version 2, and "4:cpu,cpuacct:/a/b" in version 1.
std::filesystem::path own_group(const std::filesystem::path& list, bool version_1) {
  std::ifstream lines(list);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    if (controllers.contains(version_1 ? ",cpu," : ",,")) return line.substr(second + 1);
  }
  return {};
}

}  // namespace

Index cpu_quota(const std::filesystem::path& root) {
  Index tightest = 0;
  for (const bool version_1 : {false, true}) {
    // A container may see its own group as the top, under a path that still names the host's.
    std::filesystem::path group = root / (version_1 ? "sys/fs/cgroup/cpu" : "sys/fs/cgroup");
    const auto obey = [&] {
      const Index quota = quota_of(group);
      if (quota > 0 && (tightest == 0 || quota < tightest)) tightest = quota;
    };
    obey();
    for (const auto& name : own_group(root / "proc/self/cgroup", version_1).relative_path()) {
      group /= name;
      obey();
    }
  }
  return tightest;
}

}  // namespace lamina::cpu

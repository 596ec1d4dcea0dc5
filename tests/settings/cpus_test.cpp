#include "cpus.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

#include "support/temp_directory.h"

namespace troupe {
namespace {

TEST(UsableCpus, IsTheAffinityWhereThereAreNoCgroups) { EXPECT_EQ(UsableCpus(64, TempDirectory().Path()), 64); }

TEST(UsableCpus, RoundsAVersion2QuotaUpAndNeverPassesTheAffinity) {
  const TempDirectory root;
  root.Write("proc/self/cgroup", "0::/\n");
  root.Write("sys/fs/cgroup/cpu.max", "250000 100000\n");
  EXPECT_EQ(UsableCpus(64, root.Path()), 3);
  EXPECT_EQ(UsableCpus(2, root.Path()), 2);
  root.Write("sys/fs/cgroup/cpu.max", "1000 100000\n");
  EXPECT_EQ(UsableCpus(64, root.Path()), 1);
}

TEST(UsableCpus, ObeysTheTightestAncestor) {
  const TempDirectory root;
  root.Write("proc/self/cgroup", "0::/pods/pod:1/game\n");
  root.Write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  root.Write("sys/fs/cgroup/pods/pod:1/cpu.max", "400000 100000\n");
  root.Write("sys/fs/cgroup/pods/pod:1/game/cpu.max", "max 100000\n");
  EXPECT_EQ(UsableCpus(64, root.Path()), 4);
}

TEST(UsableCpus, FindsAVersion1QuotaFromInsideAContainer) {
  const TempDirectory root;
  root.Write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(UsableCpus(64, root.Path()), 2);
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(UsableCpus(64, root.Path()), 64);
}

TEST(UsableCpus, FollowsTheRealAffinity) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(UsableCpus(), 1);
  }).join();
}

}  // namespace
}  // namespace troupe

#include "id_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <utility>

namespace troupe::kernel {
namespace {

TEST(IdTable, FindsWhatIsLiveWhereItWasPutAndNothingElse) {
  std::mt19937 random(1);
  IdTable<int> table;
  std::map<uint32_t, int*> model;
  uint32_t last = 0;
  for (int step = 0; step < 40'000; ++step) {
    const bool filling = step / 2000 % 3 == 0;
    if (random() % 4 < (filling ? 3U : 1U)) {
      const uint32_t id = table.NextId();
      ASSERT_GT(id, std::exchange(last, id));
      model[id] = &table.Add(id);
    } else if (!model.empty()) {
      table.Remove(model.extract(model.lower_bound(random() % (model.rbegin()->first + 1))).key());
    }
    const uint32_t probe = last - (random() % 3000);
    ASSERT_EQ(table.Find(probe), model.contains(probe) ? model[probe] : nullptr);
  }
}

}  // namespace
}  // namespace troupe::kernel

// Prints the traces of a fixed range of seeds.
#include <cstdint>
#include <iostream>

#include "random_flows.h"

int main() {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    std::cout << "seed " << seed << '\n' << troupe::RunRandomFlows(seed).trace;
  }
}

// The sentences and tables that the terminal and the page share.
#pragma once

#include <string>
#include <vector>

#include "report.h"

namespace troupe::loadtest {

// "12,345".
std::string Grouped(uint64_t count);
// Three significant digits, and no exponent: "0.0421", "4.20", "1,234".
std::string Figure(double value);
// "4.20 ms".
std::string InMilliseconds(Duration duration);

// Each cell is printable text. The first row is the head; the first column holds names, and the last may.
struct Table {
  std::string id;
  std::string title;
  std::vector<std::vector<std::string>> rows;
  bool ends_in_text = false;
};

// The tables that have something in them.
std::vector<Table> Tables(const Outcome& outcome);

// What was run.
std::string Headline(const Report& report);
// How the generator fared.
std::string GeneratorLine(const Generator& generator);
// What a search found. Empty if there was none.
std::string CapacityLine(const Outcome& outcome);

}  // namespace troupe::loadtest

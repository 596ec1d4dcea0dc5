#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::loadtest {

// `text`, safe inside an element or a quoted attribute.
std::string EscapeHtml(std::string_view text);

struct Line {
  std::string name;
  std::string color;                          // A class of the page's style sheet.
  std::vector<std::optional<double>> values;  // One for each interval; empty where there was no sample.
};

struct Chart {
  std::string title;
  std::vector<Line> lines;
  bool logarithmic = false;
  double least_top = 1;  // A linear axis reaches at least this.
  int sixths = 3;        // Of the page's width.
};

// A <figure> with a legend and an inline SVG. Hovering over an interval shows its values.
std::string Draw(const Chart& chart, double interval_seconds);

}  // namespace troupe::loadtest

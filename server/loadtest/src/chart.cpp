#include "chart.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>

#include "log/line.h"
#include "wording.h"

namespace troupe::loadtest {
namespace {

constexpr double kLeft = 36;
constexpr double kTop = 10;
constexpr double kBottom = 140;

// On a full-size page, one unit is then one pixel.
int Width(const Chart& chart) { return (chart.sixths * 189) - 42; }
double Right(const Chart& chart) { return Width(chart) - 14; }

// The least of 1, 2 or 5 times a power of ten that covers `range` in `steps`.
double RoundStep(double range, int steps) {
  const double power = std::pow(10, std::floor(std::log10(range / steps)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * steps >= range) return factor * power;
  }
  return 10 * power;
}

std::string Short(double value) {
  if (value >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return value >= 1e3 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

// The vertical axis.
class Axis {
 public:
  explicit Axis(const Chart& chart) : logarithmic_(chart.logarithmic) {
    std::vector<double> values;
    for (const Line& line : chart.lines) {
      for (const std::optional<double>& value : line.values) {
        if (value) values.push_back(Scaled(*value));
      }
    }
    if (!logarithmic_ || values.empty()) values.insert(values.end(), {0, chart.least_top});
    const auto [least, most] = std::ranges::minmax(values);
    step_ = logarithmic_ ? 1 : RoundStep(most, 5);
    low_ = std::floor(least / step_) * step_;
    steps_ = std::max(1, static_cast<int>(std::ceil((most - low_) / step_)));
  }

  double Y(double value) const { return YOfStep((Scaled(value) - low_) / step_); }

  std::string Grid(double right) const {
    std::string svg;
    for (int i = 0; i <= steps_; ++i) {
      const double value = low_ + (i * step_);
      svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text class="y" x="{3}" y="{1:.1f}">{4}</text>)",
                         kLeft, YOfStep(i), right, kLeft - 6, Short(logarithmic_ ? std::pow(10, value) : value));
    }
    return svg;
  }

 private:
  double Scaled(double value) const { return logarithmic_ ? std::log10(std::max(value, 1e-3)) : value; }
  double YOfStep(double step) const { return kBottom - ((kBottom - kTop) * step / steps_); }

  bool logarithmic_;
  double low_;
  double step_;
  int steps_;
};

std::string TimeLabels(const Chart& chart, double seconds) {
  std::string svg;
  const double step = RoundStep(seconds, chart.sixths * 3);
  for (int i = 0; i * step <= seconds * 1.0001; ++i) {
    svg += fmt::format(R"(<text class="x" x="{:.1f}" y="{}">{:g}s</text>)",
                       kLeft + ((Right(chart) - kLeft) * i * step / seconds), kBottom + 17, i * step);
  }
  return svg;
}

// A gap breaks the line. The "h0" makes a lone point show as a dot.
std::string Path(const Line& line, const Axis& axis, double width) {
  std::string data;
  for (size_t i = 0; i < line.values.size(); ++i) {
    if (!line.values[i]) continue;
    const bool joined = i > 0 && line.values[i - 1];
    data += fmt::format("{}{:.1f} {:.1f}{}", joined ? "L" : "M", kLeft + ((static_cast<double>(i) + 0.5) * width),
                        axis.Y(*line.values[i]), joined ? "" : "h0");
  }
  return fmt::format(R"(<path class="line {}" d="{}"/>)", line.color, data);
}

std::string Hover(const Chart& chart, size_t point, double width, double interval_seconds) {
  std::string text = fmt::format("{:g} s", static_cast<double>(point) * interval_seconds);
  for (const Line& line : chart.lines) {
    if (line.values[point]) text += fmt::format("\n{}: {}", EscapeHtml(line.name), Figure(*line.values[point]));
  }
  return fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}</title></rect>)",
                     kLeft + (static_cast<double>(point) * width), kTop, width, kBottom - kTop, text);
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return boost::property_tree::xml_parser::encode_char_entities(detail::Printable(text));
}

std::string Draw(const Chart& chart, double interval_seconds) {
  const size_t points = chart.lines.front().values.size();
  const double width = (Right(chart) - kLeft) / static_cast<double>(points);
  const Axis axis(chart);
  std::string legend;
  std::string svg = axis.Grid(Right(chart)) + TimeLabels(chart, interval_seconds * static_cast<double>(points));
  for (const Line& line : chart.lines) {
    if (chart.lines.size() > 1)
      legend += fmt::format(R"(<span class="{}">{}</span>)", line.color, EscapeHtml(line.name));
    svg += Path(line, axis, width);
  }
  for (size_t point = 0; point < points; ++point) svg += Hover(chart, point, width, interval_seconds);
  return fmt::format(R"(<figure class="w{3}"><figcaption><b>{0}</b>{1}</figcaption>)"
                     R"(<svg viewBox="0 0 {4} {5}" role="img" aria-label="{0}">{2}</svg></figure>)",
                     EscapeHtml(chart.title), legend, svg, chart.sixths, Width(chart), kBottom + 22);
}

}  // namespace troupe::loadtest

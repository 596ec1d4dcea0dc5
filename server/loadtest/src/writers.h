// An Outcome as text, JSON and HTML.
#pragma once

#include <string>
#include <string_view>

#include "report.h"

namespace troupe::loadtest {

std::string ToText(const Outcome& outcome);
std::string ToJson(const Outcome& outcome);
// One page with no script and no outside asset.
std::string ToHtml(const Outcome& outcome);

// Reads what ToJson wrote. Throws a std::exception for anything else.
Report ReportFromJson(std::string_view text);

}  // namespace troupe::loadtest

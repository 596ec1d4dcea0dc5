#pragma once

#include <string_view>

namespace troupe::admin {

// The files in dashboard/.
extern const std::string_view kDashboardHtml;
extern const std::string_view kDashboardCss;
extern const std::string_view kDashboardJs;

}  // namespace troupe::admin

#include "route_table.h"

#include <algorithm>

namespace troupe::http {
namespace {

bool IsParameter(const std::string& segment) { return segment.starts_with('{') && segment.ends_with('}'); }

bool Fits(const std::string& pattern, const std::string& segment) {
  return IsParameter(pattern) ? !segment.empty() : pattern == segment;
}

bool SameShape(const std::string& a, const std::string& b) { return a == b || (IsParameter(a) && IsParameter(b)); }

bool MoreLiteral(const RouteEntry& a, const RouteEntry& b) {
  return std::ranges::lexicographical_compare(a.segments, b.segments, {}, IsParameter, IsParameter);
}

}  // namespace

RouteEntry RouteEntry::Parse(std::string_view route) {
  const std::string_view method = route.substr(0, route.find(' '));
  const std::string_view path = route.substr(std::min(route.size(), method.size() + 1));
  const auto capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto sound = [](const std::string& part) { return IsParameter(part) || part.find_first_of("{}") == part.npos; };
  std::optional<Target> target = Target::Parse(path);
  if (method.empty() || !std::ranges::all_of(method, capital) || !target || path.find_first_of(" ?") != path.npos ||
      !std::ranges::all_of(target->segments, sound)) {
    throw StartupError("'" + std::string(route) + "' is not a route like 'GET /players/{id}'");
  }
  if (method == "HEAD") throw StartupError("'" + std::string(route) + "' is not needed: a GET route serves HEAD");
  return {std::string(route), std::string(method), std::move(target->segments)};
}

void RouteTable::Add(RouteEntry route) {
  const std::scoped_lock lock(mutex_);
  for (const auto& other : routes_) {
    if (other->method == route.method && std::ranges::equal(other->segments, route.segments, SameShape)) {
      throw StartupError("the route '" + route.name + "' is taken by the Scene '" + other->scene->name + "'");
    }
  }
  routes_.push_back(std::make_shared<RouteEntry>(std::move(route)));
}

void RouteTable::Remove(const Endpoint& endpoint) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(routes_, [&](const auto& route) { return route->endpoint == &endpoint; });
}

RouteTable::Match RouteTable::Find(std::string_view method, const Target& target) const {
  const std::scoped_lock lock(mutex_);
  Match match;
  for (const auto& route : routes_) {
    if (!std::ranges::equal(route->segments, target.segments, Fits)) continue;
    if (route->method != method) {
      match.other_methods += (match.other_methods.empty() ? "" : ", ") + route->method;
    } else if (!match.route || MoreLiteral(*route, *match.route)) {
      match.route = route;
    }
  }
  for (size_t i = 0; match.route && i < target.segments.size(); ++i) {
    const std::string& pattern = match.route->segments[i];
    if (IsParameter(pattern)) match.parameters.emplace_back(pattern.substr(1, pattern.size() - 2), target.segments[i]);
  }
  match.parameters.insert(match.parameters.end(), target.query.begin(), target.query.end());
  return match;
}

std::string RouteTable::AnyGuarded() const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(routes_, HttpAccess::kToken, &RouteEntry::access);
  return found != routes_.end() ? (*found)->name : "";
}

}  // namespace troupe::http

#include "route_table.h"

#include <algorithm>

namespace troupe::http {
namespace {

constexpr const char* kParameter = "{}";

bool IsParameter(const std::string& segment) { return segment.starts_with('{') && segment.ends_with('}'); }

std::vector<std::string> ShapeOf(std::vector<std::string> segments) {
  std::ranges::replace_if(segments, IsParameter, kParameter);
  return segments;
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
  auto& alike = routes_[ShapeOf(route.segments)];
  for (const auto& other : alike) {
    if (other->method == route.method) {
      throw StartupError("the route '" + route.name + "' is taken by the Scene '" + other->scene->name + "'");
    }
  }
  alike.push_back(std::make_shared<RouteEntry>(std::move(route)));
}

void RouteTable::Remove(const Endpoint& endpoint) {
  const std::scoped_lock lock(mutex_);
  const auto alike = routes_.find(ShapeOf(RouteEntry::Parse(endpoint.name).segments));
  if (alike == routes_.end()) return;
  std::erase_if(alike->second, [&](const auto& route) { return route->endpoint == &endpoint; });
  if (alike->second.empty()) routes_.erase(alike);
}

// Tries the shapes that begin with `start`, a literal segment before a parameter, until one has the method.
void RouteTable::Search(std::string_view method, const Target& target, Shape& start, Match& match) const {
  const auto first = routes_.lower_bound(start);
  if (first == routes_.end() || std::ranges::mismatch(start, first->first).in1 != start.end()) return;
  if (start.size() == target.segments.size()) {
    if (first->first.size() != start.size()) return;
    for (const auto& route : first->second) {
      if (route->method == method) match.route = route;
      match.other_methods += (match.other_methods.empty() ? "" : ", ") + route->method;
    }
    return;
  }
  const std::string& segment = target.segments[start.size()];
  start.push_back(segment);
  if (segment != kParameter) Search(method, target, start, match);
  start.back() = kParameter;
  if (!match.route && !segment.empty()) Search(method, target, start, match);
  start.pop_back();
}

RouteTable::Match RouteTable::Find(std::string_view method, const Target& target) const {
  const std::scoped_lock lock(mutex_);
  Match match;
  Shape start;
  Search(method, target, start, match);
  for (size_t i = 0; match.route && i < target.segments.size(); ++i) {
    const std::string& pattern = match.route->segments[i];
    if (IsParameter(pattern)) match.parameters.emplace_back(pattern.substr(1, pattern.size() - 2), target.segments[i]);
  }
  match.parameters.insert(match.parameters.end(), target.query.begin(), target.query.end());
  return match;
}

std::string RouteTable::AnyGuarded() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [shape, alike] : routes_) {
    const auto found = std::ranges::find(alike, HttpAccess::kToken, &RouteEntry::access);
    if (found != alike.end()) return (*found)->name;
  }
  return "";
}

}  // namespace troupe::http

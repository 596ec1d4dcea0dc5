#pragma once

#include <troupe/http/routes.h>

#include <map>
#include <mutex>
#include <optional>

#include "mailbox.h"
#include "syntax.h"

namespace troupe::http {

// What runs a route. Its Scene owns it, and only that thread may touch it.
struct Endpoint {
  std::string name;
  Handler handler;
  kernel::HandlerStats& stats;
};

struct RouteEntry {
  // Throws StartupError.
  static RouteEntry Parse(std::string_view route);

  std::string name;
  std::string method;
  std::vector<std::string> segments;
  HttpAccess access = HttpAccess::kToken;
  std::shared_ptr<kernel::Mailbox> scene;
  Endpoint* endpoint = nullptr;
};

// A Server's routes. Any thread.
class RouteTable {
 public:
  struct Match {
    std::shared_ptr<const RouteEntry> route;
    HttpFields parameters;
    std::string other_methods;  // With no route, those that the path has, as in an Allow header.
  };

  // Throws StartupError if a route has the same method and shape.
  void Add(RouteEntry route);
  void Remove(const Endpoint& endpoint);
  // Of two routes that fit, the one that has a literal segment first wins.
  Match Find(std::string_view method, const Target& target) const;
  // The name of a route that needs the token, or empty.
  std::string AnyGuarded() const;

 private:
  using Shape = std::vector<std::string>;  // A path's segments, with "{}" for each parameter.

  void Search(std::string_view method, const Target& target, Shape& start, Match& match) const;

  mutable std::mutex mutex_;
  std::map<Shape, std::vector<std::shared_ptr<const RouteEntry>>> routes_;
};

}  // namespace troupe::http

#pragma once

#include <troupe/http/routes.h>
#include <troupe/server/settings.h>

#include <optional>

namespace troupe::http {

// Decides who may use a listener.
struct Guard {
  // Adds a secret setting, with the rule that a token must meet.
  static Setting& AddTokenSetting(Settings& settings, std::string key, std::string& token, std::string help);

  // The answer to a request that may not go on.
  std::optional<HttpResponse> Refusal(const HttpRequest& request, HttpAccess access) const;
  // Whether anyone at all can reach what needs the token.
  bool AdmitsAnyone() const { return loopback || !token.empty(); }

  std::string token;
  bool loopback = false;
  // Also takes the token as a Basic password. A browser then adds it by itself, so this is for pages that only read.
  bool browser_login = false;
};

}  // namespace troupe::http

#include "guard.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>

namespace troupe::http {
namespace {

// A browser says where a request comes from, and no page can change what it says.
bool IsFromAnotherOrigin(const HttpRequest& request) {
  const std::string_view site = request.Header("Sec-Fetch-Site");
  if (!site.empty()) return site != "same-origin" && site != "none";
  const std::string_view origin = request.Header("Origin");
  const std::string host(request.Header("Host"));
  return !origin.empty() && !boost::iequals(origin, "http://" + host) && !boost::iequals(origin, "https://" + host);
}

// A page whose name has been pointed at 127.0.0.1 is its own origin, but its name is still in Host. Only a client
// that is no browser sends none.
bool NamesLoopback(std::string_view host) {
  if (host.empty() || host == "[::1]" || host.starts_with("[::1]:")) return true;
  const std::string name(host.substr(0, host.find(':')));
  in_addr address{};
  return boost::iequals(name, "localhost") ||
         (inet_pton(AF_INET, name.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET);
}

bool CameThroughProxy(const HttpRequest& request) {
  constexpr std::array kMarks = {"Forwarded",         "Via",      "X-Forwarded-For", "X-Forwarded-Host",
                                 "X-Forwarded-Proto", "X-Real-IP"};
  return std::ranges::any_of(kMarks, [&](const char* name) { return !request.Header(name).empty(); });
}

std::string BasicPassword(std::string_view encoded) {
  std::string text(encoded.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                                   reinterpret_cast<const unsigned char*>(encoded.data()), encoded.size());
  text.resize(std::max<ptrdiff_t>(0, size - std::ranges::count(encoded, '=')));  // The size counts the padding.
  const size_t colon = text.find(':');
  return colon != text.npos ? text.substr(colon + 1) : "";
}

std::string OfferedToken(std::string_view authorization, bool basic_too) {
  const std::string_view value = authorization.substr(authorization.rfind(' ') + 1);
  if (boost::istarts_with(authorization, "Bearer ")) return std::string(value);
  return basic_too && boost::istarts_with(authorization, "Basic ") ? BasicPassword(value) : "";
}

}  // namespace

Setting& Guard::AddTokenSetting(Settings& settings, std::string key, std::string& token, std::string help) {
  const auto sound = [&token] {
    const auto visible = [](unsigned char c) { return c > ' ' && c < 0x7f; };
    return token.empty() || (token.size() >= 16 && std::ranges::all_of(token, visible));
  };
  return settings.Add(std::move(key), token, std::move(help))
      .Secret()
      .Require(sound, "be at least 16 ASCII characters, with no spaces");
}

std::optional<HttpResponse> Guard::Refusal(const HttpRequest& request, HttpAccess access) const {
  if (IsFromAnotherOrigin(request)) {
    return HttpResponse::Text(403, "requests from other sites are refused: enter the address yourself\n");
  }
  if (loopback && token.empty()) {
    if (access == HttpAccess::kToken && CameThroughProxy(request)) {
      return HttpResponse::Text(403,
                                "a request that comes through a proxy needs a token, and the server has none set\n");
    }
    if (NamesLoopback(request.Header("Host"))) return std::nullopt;
    return HttpResponse::Text(403, "with no token set, the Host must be localhost or a loopback address\n");
  }
  if (access == HttpAccess::kOpen) return std::nullopt;
  if (token.empty()) return HttpResponse::Text(403, "this needs a token, and the server has none set\n");
  if (SecretsEqual(OfferedToken(request.Header("Authorization"), browser_login), token)) return std::nullopt;
  HttpResponse refusal = HttpResponse::Text(401, "send the token as Authorization: Bearer TOKEN\n");
  refusal.headers.emplace_back("WWW-Authenticate", browser_login ? R"(Basic realm="Troupe")" : "Bearer");
  return refusal;
}

}  // namespace troupe::http

#include "catalog.h"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "scene_core.h"

namespace troupe::rooms {
namespace {

constexpr size_t kMostFilters = 4;  // A room is indexed under every subset of them.
constexpr size_t kNameBytes = 32;
constexpr size_t kValueBytes = 128;
constexpr size_t kIdLength = 12;
constexpr size_t kCodeLength = 10;

void Require(bool holds, std::string_view name, std::string_view rule) {
  if (!holds) throw FlowMisuse(fmt::format("cannot define '{}': {}", name, rule));
}

RpcError Invalid(std::string message) { return RpcError(Code::kInvalidArgument, std::move(message)); }

// A client's text goes back into an error only if it is harmless.
std::string Quoted(const std::string& name) { return IsName(name) ? "'" + name + "'" : "with that name"; }

std::string Spell(uint64_t bits, size_t length) {
  constexpr std::string_view kAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
  std::string text;
  for (; text.size() < length; bits /= kAlphabet.size()) text += kAlphabet[bits % kAlphabet.size()];
  return text;
}

constexpr std::string_view kNameRule = "a name is 1 to 32 letters, digits, '_', '-' or '.'";

}  // namespace

bool IsName(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !name.empty() && name.size() <= kNameBytes && name.find_first_not_of(kAllowed) == std::string_view::npos;
}

std::string AsText(std::string text) { return DecodeStatus(EncodeStatus({Code::kOk, std::move(text)})).message; }

bool IsValue(const std::string& value) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  return value.size() <= kValueBytes && std::ranges::none_of(value, is_control) && AsText(value) == value;
}

Type& Catalog::AddType(Type type) {
  Require(!types.contains(type.name), type.name, "another room type has that name");
  Check(type);
  Type& added = types[type.name];
  return added = std::move(type);
}

void Catalog::Check(const Type& type) {
  const auto& [name, options, kind] = type;
  Require(IsName(name), name, kNameRule);
  Require(options.seats > 0, name, "it needs a seat");
  Require(options.tick_rate == 0 || (options.tick_rate >= 0.001 && options.tick_rate <= kHostFrameRate), name,
          "tick_rate must be 0, or from 0.001 to 120");
  Require(kind.tick == nullptr || options.tick_rate > 0, name, "it has OnTick, so give it a tick_rate");
  Require(options.linger.count() >= 0 && (!options.grace || options.grace->count() >= 0), name, "a time is negative");
  Require(options.filters.size() <= kMostFilters, name, "it can have four filters at most");
  for (const auto& [filter, values] : options.filters) {
    Require(IsName(filter), filter, kNameRule);
    Require(std::ranges::all_of(values, IsValue), filter, "a value is one line of at most 128 bytes");
  }
}

void Catalog::AddQueue(std::string name, QueueOptions options) {
  Require(IsName(name), name, kNameRule);
  Require(!queues.contains(name), name, "another queue has that name");
  Require(types.contains(options.room_type), name, "define its room_type first");
  Require(options.rule && options.largest_party > 0, name, "it needs a rule, and a largest_party of 1 or more");
  Require(options.interval.count() > 0 && options.longest_wait.count() > 0, name, "its times must be positive");
  if (const auto* rule = options.rule.target<RatingRule>()) {
    const size_t players = rule->teams * rule->team_size;
    Require(players > 0 && players <= types.at(options.room_type).options.seats, name, "its teams must fit the room");
    Require(options.largest_party <= rule->team_size, name, "its largest_party must fit a team");
  }
  queues.emplace(std::move(name), std::move(options));
}

const Type& Catalog::TypeNamed(const std::string& name) const {
  const auto found = types.find(name);
  if (found == types.end()) throw Invalid("there is no room type " + Quoted(name));
  return found->second;
}

const QueueOptions& Catalog::QueueNamed(const std::string& name) const {
  const auto found = queues.find(name);
  if (found == queues.end()) throw Invalid("there is no queue " + Quoted(name));
  return found->second;
}

void Catalog::CheckOptions(const std::string& options) const {
  if (options.size() > config.options_bytes) {
    throw Invalid(fmt::format("the options have {} bytes, and the limit is {}", options.size(), config.options_bytes));
  }
}

void Catalog::CheckFilters(const Type& type, const PropertyMap& filters) {
  if (filters.size() > kMostFilters) throw Invalid("there are too many filters");
  for (const auto& [name, value] : Properties(filters.begin(), filters.end())) {
    const auto allowed = type.options.filters.find(name);
    if (allowed == type.options.filters.end())
      throw Invalid(fmt::format("'{}' has no filter {}", type.name, Quoted(name)));
    const auto& values = allowed->second;
    if (values.empty() ? !IsValue(value) : std::ranges::find(values, value) == values.end()) {
      throw Invalid(fmt::format("the filter '{}' cannot have that value", name));
    }
  }
}

std::string KeyOf(std::string name, const Properties& filters) {
  for (const auto& [filter, value] : filters) name.append("\n").append(filter).append("=").append(value);
  return name;
}

std::string RandomId(Scene& scene) { return Spell(scene.Random(), kIdLength); }
std::string RandomCode(Scene& scene) { return Spell(scene.Random(), kCodeLength); }

std::string ReadCode(std::string typed) {
  if (typed.empty() || typed.size() > kIdLength) throw Invalid("an id or code has 1 to 12 characters");
  for (char& letter : typed) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return typed;
}

std::string NetworkOf(const std::string& remote) {
  std::string host = remote.substr(0, remote.rfind(':'));
  if (!host.starts_with('[')) return host;
  in6_addr address{};
  if (inet_pton(AF_INET6, host.substr(1, host.find_first_of("%]") - 1).c_str(), &address) != 1) return host;
  const uint8_t* bytes = address.s6_addr;
  if (IN6_IS_ADDR_V4MAPPED(&address)) return fmt::format("{}", fmt::join(bytes + 12, bytes + 16, "."));
  return fmt::format("{:02x}", fmt::join(bytes, bytes + 8, ""));
}

size_t ListBytes(Scene& scene) { return scene.Core().limits.frame_bytes / 2; }

}  // namespace troupe::rooms

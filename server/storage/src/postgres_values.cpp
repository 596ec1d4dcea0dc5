#include "postgres_values.h"

#include <spdlog/fmt/fmt.h>

#include <charconv>
#include <memory>
#include <string_view>

namespace troupe::storage {
namespace {

enum Type : Oid {
  kInferred = 0,
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kFloat4 = 700,
  kFloat8 = 701
};

template <class T>
T Number(std::string_view text) {
  T number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

SqlValue Cell(const PGresult* answer, int row, int column) {
  if (PQgetisnull(answer, row, column) != 0) return {};
  const char* text = PQgetvalue(answer, row, column);
  const Oid type = PQftype(answer, column);
  if (type == kBool) return *text == 't';
  if (type == kInt2 || type == kInt4 || type == kInt8) return Number<int64_t>(text);
  if (type == kFloat4 || type == kFloat8) return Number<double>(text);
  if (type != kBytea) return text;
  size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return Blob{{reinterpret_cast<const char*>(bytes.get()), size}};
}

}  // namespace

SqlResult Rows(PGresult* answer) {
  SqlResult result;
  for (int row = 0; row < PQntuples(answer); ++row) {
    SqlRow& cells = result.rows.emplace_back();
    for (int column = 0; column < PQnfields(answer); ++column) cells.push_back(Cell(answer, row, column));
  }
  if (!std::string_view(PQcmdStatus(answer)).starts_with("SELECT"))
    result.changed = Number<int64_t>(PQcmdTuples(answer));
  return result;
}

Arguments::Arguments(const std::vector<SqlValue>& parameters) : count(static_cast<int>(parameters.size())) {
  numbers_.reserve(parameters.size());
  for (const SqlValue& parameter : parameters) {
    if (const auto* integer = std::get_if<int64_t>(&parameter.Get())) {
      Add(kInt8, &numbers_.emplace_back(fmt::to_string(*integer)));
    } else if (const auto* real = std::get_if<double>(&parameter.Get())) {
      Add(kFloat8, &numbers_.emplace_back(fmt::to_string(*real)));
    } else {
      Add(std::holds_alternative<Blob>(parameter.Get()) ? kBytea : kInferred,
          parameter.IsNull() ? nullptr : &parameter.String());
    }
  }
}

void Arguments::Add(Oid type, const std::string* value) {
  types.push_back(type);
  values.push_back(value != nullptr ? value->c_str() : nullptr);
  lengths.push_back(value != nullptr ? static_cast<int>(value->size()) : 0);
  binary.push_back(type == kBytea ? 1 : 0);
}

}  // namespace troupe::storage

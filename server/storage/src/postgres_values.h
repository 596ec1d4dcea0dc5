// Values as libpq takes and gives them.
#pragma once

#include <libpq-fe.h>
#include <troupe/storage/sql.h>

#include <string>
#include <vector>

namespace troupe::storage {

// A statement's parameters. It borrows their strings.
struct Arguments {
  explicit Arguments(const std::vector<SqlValue>& parameters);

  int count;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> binary;

 private:
  void Add(Oid type, const std::string* value);

  std::vector<std::string> numbers_;
};

SqlResult Rows(PGresult* answer);

}  // namespace troupe::storage

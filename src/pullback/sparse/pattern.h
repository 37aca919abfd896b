// The positions at which a sparse matrix stores a value.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "pullback/core/lazy.h"
#include "pullback/graph/array.h"

namespace pullback::sparse {

class Pattern;
using PatternPtr = std::shared_ptr<const Pattern>;

// Entries are numbered row by row, with the columns of a row in order and none twice.
class Pattern {
 public:
  using Numbers = std::vector<std::int64_t>;

  struct Merged {
    PatternPtr pattern;
    Numbers entries;  // For each position that was given.
  };

  // Row i has the entries from starts[i] to before starts[i + 1].
  Pattern(std::int64_t width, Numbers starts, Numbers columns);

  // The positions must be in range. They may be in any order, and repeat.
  static Merged of(std::int64_t height, std::int64_t width, std::span<const std::int64_t> rows,
                   std::span<const std::int64_t> columns);

  [[nodiscard]] std::int64_t size() const { return std::ssize(columns); }
  [[nodiscard]] std::span<const std::int64_t> row(std::int64_t i) const {
    return {columns.data() + starts[i], columns.data() + starts[i + 1]};
  }
  // The entry at a position, or -1.
  [[nodiscard]] std::int64_t find(std::int64_t row, std::int64_t column) const;
  // The row of each entry.
  [[nodiscard]] Numbers rows() const;
  // The same and the columns, as int64 vectors.
  [[nodiscard]] const Array& row_array() const;
  [[nodiscard]] const Array& column_array() const;

  [[nodiscard]] const Merged& transposed() const;
  // Of a square pattern: the union with its transpose and the diagonal.
  [[nodiscard]] const Merged& symmetrised() const;

  bool operator==(const Pattern& other) const {
    return width == other.width && starts == other.starts && columns == other.columns;
  }

  const std::int64_t height;
  const std::int64_t width;
  const Numbers starts;
  const Numbers columns;
  // No two objects have the same one, so it can stand for the pattern in a key.
  const std::int64_t serial;

 private:
  pullback::detail::Lazy<Array> row_array_;
  pullback::detail::Lazy<Array> column_array_;
  pullback::detail::Lazy<Merged> transposed_;
  pullback::detail::Lazy<Merged> symmetrised_;
};

}  // namespace pullback::sparse

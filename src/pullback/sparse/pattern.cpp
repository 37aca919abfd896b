#include "pullback/sparse/pattern.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/ops/shape/create.h"

namespace pullback::sparse {
namespace {

std::atomic<std::int64_t> patterns_made = 0;

}  // namespace

Pattern::Pattern(std::int64_t width, Numbers starts, Numbers columns)
    : height(std::ssize(starts) - 1),
      width(width),
      starts(std::move(starts)),
      columns(std::move(columns)),
      serial(++patterns_made) {}

Pattern::Merged Pattern::of(std::int64_t height, std::int64_t width,
                            std::span<const std::int64_t> rows,
                            std::span<const std::int64_t> columns) {
  Numbers ends(height + 1);
  for (const std::int64_t row : rows) {
    ++ends[row + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::pair<std::int64_t, std::int64_t>> by_row(rows.size());  // Column, and place.
  for (std::size_t k = 0; k < rows.size(); ++k) {
    by_row[ends[rows[k]]++] = {columns[k], k};
  }
  Numbers starts{0};
  Numbers distinct;
  Numbers entries(rows.size());
  for (std::int64_t row = 0, next = 0; row < height; ++row) {
    std::sort(by_row.begin() + next, by_row.begin() + ends[row]);
    for (; next < ends[row]; ++next) {
      if (std::ssize(distinct) == starts.back() || distinct.back() != by_row[next].first) {
        distinct.push_back(by_row[next].first);
      }
      entries[by_row[next].second] = std::ssize(distinct) - 1;
    }
    starts.push_back(std::ssize(distinct));
  }
  return {std::make_shared<Pattern>(width, std::move(starts), std::move(distinct)),
          std::move(entries)};
}

std::int64_t Pattern::find(std::int64_t row, std::int64_t column) const {
  const auto end = columns.begin() + starts[row + 1];
  const auto found = std::lower_bound(columns.begin() + starts[row], end, column);
  return found != end && *found == column ? found - columns.begin() : -1;
}

Pattern::Numbers Pattern::rows() const {
  Numbers rows(columns.size());
  for (std::int64_t row = 0; row < height; ++row) {
    std::fill(rows.begin() + starts[row], rows.begin() + starts[row + 1], row);
  }
  return rows;
}

const Array& Pattern::row_array() const {
  return row_array_.get([this] { return index_array(rows()); });
}

const Array& Pattern::column_array() const {
  return column_array_.get([this] { return index_array(columns); });
}

const Pattern::Merged& Pattern::transposed() const {
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the two sides change places.
  return transposed_.get([this] { return of(width, height, columns, rows()); });
}

const Pattern::Merged& Pattern::symmetrised() const {
  return symmetrised_.get([this] {
    using pullback::detail::joined;
    const Numbers own = rows();
    Numbers diagonal(height);
    std::iota(diagonal.begin(), diagonal.end(), 0);
    Merged merged =
        of(height, width, joined(own, columns, diagonal), joined(columns, own, diagonal));
    merged.entries.resize(columns.size());
    merged.entries.shrink_to_fit();
    return merged;
  });
}

}  // namespace pullback::sparse

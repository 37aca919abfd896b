// Sets of indices that are only ever united. Each is named by a number, so that a broadcast of a
// large set copies nothing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pullback::detail {

class IndexSets {
 public:
  // 0 is the empty set, and i + 1 holds i alone.
  using Id = std::int64_t;

  explicit IndexSets(std::int64_t universe);

  Id unite(Id a, Id b) {
    const Id both[] = {a, b};
    return a == 0 || a == b ? b : b == 0 ? a : unite(both);
  }
  Id unite(std::span<const Id> ids);

  // In no order. They last until the next call of any method.
  std::span<const std::int32_t> members(Id id);

 private:
  // A union of large sets is put off: it lists its parts in place of its members.
  struct Set {
    std::int64_t first = 0;
    std::int32_t count = 0;
    bool is_put_off = false;
  };

  [[nodiscard]] Set set_of(Id id) const;
  // Adds the members of a set that is not put off to `found_`, unless they have this round's mark.
  void collect(const Set& set);

  const std::int64_t universe_;
  std::vector<Set> sets_;  // Those after the singles.
  std::vector<std::int32_t> numbers_;
  std::vector<Id> parts_;
  // By id: the last round that met a set, or the member of a single.
  std::vector<std::int64_t> set_marks_;
  std::vector<std::int64_t> member_marks_;
  std::int64_t round_ = 0;
  std::vector<Id> waiting_;
  std::vector<std::int32_t> found_;
};

}  // namespace pullback::detail

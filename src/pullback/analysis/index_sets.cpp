#include "pullback/analysis/index_sets.h"

#include <numeric>
#include <utility>

namespace pullback::detail {
namespace {

// Parts that are larger than this on average are not merged at once. So no union costs more than a
// constant for each part, as adding a sum over all the inputs to each of them otherwise would.
constexpr std::int64_t largest_merged = 32;

}  // namespace

IndexSets::IndexSets(std::int64_t universe)
    : universe_(universe), numbers_(universe), set_marks_(universe + 1), member_marks_(universe) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
}

IndexSets::Set IndexSets::set_of(Id id) const {
  return id > universe_ ? sets_[id - universe_ - 1] : id > 0 ? Set{id - 1, 1} : Set{};
}

void IndexSets::collect(const Set& set) {
  for (std::int64_t i = set.first; i < set.first + set.count; ++i) {
    if (std::exchange(member_marks_[numbers_[i]], round_) != round_) {
      found_.push_back(numbers_[i]);
    }
  }
}

IndexSets::Id IndexSets::unite(std::span<const Id> ids) {
  ++round_;
  waiting_.clear();
  std::int64_t total = 0;
  bool is_put_off = false;
  for (const Id id : ids) {
    if (id != 0 && std::exchange(set_marks_[id], round_) != round_) {
      waiting_.push_back(id);
      total += set_of(id).count;
      is_put_off = is_put_off || set_of(id).is_put_off;
    }
  }
  if (waiting_.size() < 2) {
    return waiting_.empty() ? 0 : waiting_[0];
  }
  if (is_put_off || total > largest_merged * std::ssize(waiting_)) {
    sets_.push_back({std::ssize(parts_), static_cast<std::int32_t>(waiting_.size()), true});
    parts_.insert(parts_.end(), waiting_.begin(), waiting_.end());
  } else {
    found_.clear();
    for (const Id id : waiting_) {
      collect(set_of(id));
    }
    for (const Id id : waiting_) {
      if (set_of(id).count == std::ssize(found_)) {
        return id;
      }
    }
    sets_.push_back({std::ssize(numbers_), static_cast<std::int32_t>(found_.size())});
    numbers_.insert(numbers_.end(), found_.begin(), found_.end());
  }
  set_marks_.push_back(0);
  return universe_ + std::ssize(sets_);
}

std::span<const std::int32_t> IndexSets::members(Id id) {
  ++round_;
  found_.clear();
  for (waiting_ = {id}; !waiting_.empty() && std::ssize(found_) < universe_;) {
    const Set set = set_of(waiting_.back());
    waiting_.pop_back();
    if (!set.is_put_off) {
      collect(set);
      continue;
    }
    for (std::int64_t i = set.first; i < set.first + set.count; ++i) {
      if (std::exchange(set_marks_[parts_[i]], round_) != round_) {
        waiting_.push_back(parts_[i]);
      }
    }
  }
  return found_;
}

}  // namespace pullback::detail

#include "pullback/transforms/equal_values.h"

#include <algorithm>
#include <functional>

#include "pullback/graph/op_key.h"
#include "pullback/transforms/merger.h"

namespace pullback::detail {
namespace {

constexpr int deepest = 8;

}  // namespace

Array EqualValues::first_like(const Array& x, int depth) {
  if (const auto found = answers_.find(&output_of(x)); found != answers_.end()) {
    return found->second.second;
  }
  const Node& node = *x.node();
  if (depth == deepest || !x.is_traced() || node.op == nullptr || !node.op->traits().mergeable) {
    return x;
  }
  Made own{x, {}};
  std::size_t hash = std::hash<std::string_view>()(node.op->name());
  for (const Array& input : node.inputs) {
    hash = 31 * hash + value_hash(own.inputs.emplace_back(first_like(input, depth + 1)));
  }
  const auto [begin, end] = made_.equal_range(hash);
  const auto same = std::find_if(begin, end, [&](const auto& entry) {
    const Made& other = entry.second;
    return other.value.output() == x.output() && have_one_key(*other.value.node()->op, *node.op) &&
           std::ranges::equal(other.inputs, own.inputs, [](const Array& a, const Array& b) {
             return a.is_traced() || b.is_traced() ? a.is(b) : is_same_value(a, b);
           });
  });
  Array first = same != end ? same->second.value : x;
  if (same == end) {
    made_.emplace(hash, std::move(own));
  }
  answers_.try_emplace(&output_of(x), x, first);
  return first;
}

}  // namespace pullback::detail

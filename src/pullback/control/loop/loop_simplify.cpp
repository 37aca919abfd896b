#include "pullback/control/loop/loop_simplify.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/merger.h"
#include "pullback/transforms/prune.h"

namespace pullback::detail {
namespace {

// A list of arrays, sorted into classes of equal ones.
class Classes {
 public:
  Classes() = default;

  // With `within`, arrays that are in different classes there stay apart.
  explicit Classes(const Arrays& arrays, const Classes* within = nullptr) {
    std::unordered_map<std::size_t, std::vector<std::size_t>> firsts;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      std::vector<std::size_t>& alike = firsts[value_hash(arrays[i])];
      const auto same = std::ranges::find_if(alike, [&](std::size_t j) {
        return (within == nullptr || within->of(i) == within->of(j)) &&
               is_same_value(arrays[i], arrays[j]);
      });
      is_first_.push_back(same == alike.end());
      numbers_.push_back(same == alike.end() ? count_++ : numbers_[*same]);
      if (is_first_.back()) {
        alike.push_back(i);
      }
    }
  }

  // Classes are numbered in the order in which they first appear.
  [[nodiscard]] std::size_t of(std::size_t place) const { return numbers_[place]; }
  [[nodiscard]] std::size_t count() const { return count_; }

  // One entry for each class, from one for each place, and back.
  [[nodiscard]] Arrays distinct(const Arrays& all) const { return chosen(all, is_first_); }
  [[nodiscard]] Arrays all(const Arrays& distinct) const {
    Arrays arrays;
    for (const std::size_t number : numbers_) {
      arrays.push_back(distinct[number]);
    }
    return arrays;
  }

  // Whether the classes before `place`, or those from it on, are all among the others.
  [[nodiscard]] bool is_one_side_within_other(std::size_t place) const {
    Flags sides[] = {Flags(count_), Flags(count_)};
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      sides[i < place ? 0 : 1][numbers_[i]] = true;
    }
    return place > 0 && place < numbers_.size() &&
           (count_set(sides[0]) == count_ || count_set(sides[1]) == count_);
  }

 private:
  std::vector<std::size_t> numbers_;
  Flags is_first_;
  std::size_t count_ = 0;
};

}  // namespace

LoopNeeds::LoopNeeds(const Graph& step, const LoopLayout& layout, const Flags& needed)
    : results_(part(needed, 0, layout.carries + layout.ys + layout.sums)) {
  results_.resize(step.outputs.size(), true);  // Whether a while loop goes on.
  Flags carried = part(results_, 0, layout.carries);
  do {
    std::copy(carried.begin(), carried.end(), results_.begin());
    operands_ = among(live_values(step, results_), part(step.inputs, 1));
  } while (include(carried, operands_));
  std::copy(carried.begin(), carried.end(), operands_.begin());
}

Arrays prune_loop(const Loop& loop, const LoopNeeds& needs, LoopMaker make) {
  const Flags& results = needs.results();
  if (count_set(results) == results.size() && count_set(needs.operands()) == loop.operands.size()) {
    return {};
  }
  const auto [carries, xs, ys, sums] = loop.layout;
  const Flags carried = part(results, 0, carries);
  const Flags read = part(needs.operands(), carries, xs);
  const LoopLayout layout{count_set(carried), count_set(read),
                          count_set(part(results, carries, ys)),
                          count_set(part(results, carries + ys, sums))};
  const auto step = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
    const Arrays inputs = loop.step_inputs(number, spread(carry, carried), spread(rows, read));
    return layout.split(replay_needed(loop.graph, results, inputs));
  };
  const Arrays init = chosen(loop.init(), carried);
  const Arrays rows = chosen(loop.xs(), read);
  return spread(make(init, rows, stage_step(loop.name, init, rows, step)).flat(), results);
}

bool has_equal_captures(const Loop& loop) {
  Arrays traced = loop.captures();
  std::erase_if(traced, [](const Array& x) { return !x.is_traced(); });
  return Classes(traced).count() < traced.size();
}

// Arrays of the carry that start equal are taken to stay so, until a step shows otherwise.
Arrays join_steps(const Loop& first, const Loop& second, LoopMaker make) {
  const std::size_t carries = first.layout.carries;
  const Arrays starts = joined(first.init(), second.init());
  const Arrays all_xs = joined(first.xs(), second.xs());
  const Classes same_rows(all_xs);
  const Arrays xs = same_rows.distinct(all_xs);
  Classes same_carry(starts);
  Classes still_same;
  Classes same_ys;
  const auto step = [&](const Array& number, const Arrays& own_carry, const Arrays& own_rows) {
    const Arrays carry = same_carry.all(own_carry);
    const Arrays rows = same_rows.all(own_rows);
    Merger merger;
    const auto run = [&](const Loop& loop, std::size_t first_carry, std::size_t first_row) {
      const Arrays inputs = loop.step_inputs(number, part(carry, first_carry, loop.layout.carries),
                                             part(rows, first_row, loop.layout.xs));
      return loop.layout.split(merger.replay(loop.graph, inputs));
    };
    const LoopValues a = run(first, 0, 0);
    const LoopValues b = run(second, carries, first.layout.xs);
    const Arrays next = joined(a.carry, b.carry);
    const Arrays ys = joined(a.ys, b.ys);
    still_same = Classes(next, &same_carry);
    same_ys = Classes(ys);
    return LoopValues{same_carry.distinct(next), same_ys.distinct(ys), joined(a.sums, b.sums),
                      a.control};
  };
  for (; same_carry.is_one_side_within_other(carries); same_carry = still_same) {
    const Arrays init = same_carry.distinct(starts);
    StagedStep staged = stage_step(first.name, init, xs, step);
    if (still_same.count() == same_carry.count()) {
      const LoopValues both = make(init, xs, std::move(staged));
      const Arrays carry = same_carry.all(both.carry);
      const Arrays ys = same_ys.all(both.ys);
      const auto [ys_first, sums_first] = std::pair(first.layout.ys, first.layout.sums);
      return joined(part(carry, 0, carries), part(ys, 0, ys_first), part(both.sums, 0, sums_first),
                    both.control.defined() ? Arrays{both.control} : Arrays(), part(carry, carries),
                    part(ys, ys_first), part(both.sums, sums_first));
    }
  }
  return {};
}

}  // namespace pullback::detail

#include "pullback/transforms/join_loops.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/transforms/nested.h"

namespace pullback::detail {
namespace {

// These bound the search for each loop, so that a graph of many loops takes linear time.
constexpr std::size_t most_candidates = 4;
constexpr std::size_t most_moved = 256;

// A later loop, and the instructions that it needs from between the two, in their order.
struct Follower {
  int loop = 0;
  std::set<int> moved;
};

class Joiner {
 public:
  explicit Joiner(const Graph& graph) : graph_(graph) {}

  // False if no loop may follow another.
  bool plan() {
    // By kind of loop, trip and input: the loops so far that have them.
    std::map<std::pair<std::string, ValueIds>, std::map<ValueId, std::vector<int>>> readers;
    std::map<ValueId, int> counters;  // The loops that count their steps, by that count.
    for (int i = 0; i < std::ssize(graph_.instructions); ++i) {
      const Instruction& step = graph_.instructions[i];
      const auto* loop = nested_as<Joinable>(*step.op);
      if (loop == nullptr) {
        continue;
      }
      if (loop->counts_steps()) {
        counters[step.outputs.back()] = i;
        continue;
      }
      // Joined to a while loop, long stacks are made by running it again.
      if (const auto counter = counters.find(step.inputs[loop->trip_inputs() - 1]);
          counter != counters.end() && !prints(counter->second)) {
        offer(i, {counter->second});
      }
      auto& alike = readers[{text(step.op->name(), step.op->attributes()),
                             part(step.inputs, 0, loop->trip_inputs())}];
      const std::set<ValueId> operands(step.inputs.begin() + loop->trip_inputs(),
                                       step.inputs.end());
      // The rarest operand tells best which loop this one repeats.
      const std::vector<int>* rarest = nullptr;
      for (const ValueId id : operands) {
        const std::vector<int>& own = alike[id];
        rarest = !own.empty() && (rarest == nullptr || own.size() < rarest->size()) ? &own : rarest;
      }
      if (rarest != nullptr) {
        offer(i, part(*rarest, rarest->size() - std::min(rarest->size(), most_candidates)));
      }
      for (const ValueId id : operands) {
        alike[id].push_back(i);
      }
    }
    return !followers_.empty();
  }

  Arrays rewrite(const Arrays& inputs) {
    values_.resize(graph_.types.size());
    done_.resize(graph_.instructions.size());
    store(graph_.inputs, inputs);
    for (const Constant& constant : graph_.constants) {
      values_[constant.id] = constant.value;
    }
    for (int i = 0; i < std::ssize(graph_.instructions); ++i) {
      if (const auto found = followers_.find(i); found != followers_.end()) {
        for (const Follower& follower : found->second) {
          try_to_join(i, follower);
        }
      }
      apply(i);
    }
    return read(graph_.outputs);
  }

  [[nodiscard]] bool has_joined() const { return has_joined_; }

 private:
  [[nodiscard]] bool prints(int i) const { return graph_.instructions[i].op->traits().visible; }

  void offer(int loop, const std::vector<int>& leaders) {
    if (prints(loop)) {
      return;
    }
    if (makers_.empty()) {
      makers_ = makers_of(graph_);
    }
    for (const int leader : leaders) {
      if (Follower follower{loop, {}}; can_move(follower, leader)) {
        followers_[leader].push_back(std::move(follower));
      }
    }
  }

  // Whether the follower's inputs can be had before the leader runs. Checks keep their places.
  bool can_move(Follower& follower, int leader) const {
    const Instruction& loop = graph_.instructions[follower.loop];
    for (ValueIds pending = part(loop.inputs, nested_as<Joinable>(*loop.op)->trip_inputs());
         !pending.empty();) {
      const int maker = makers_[pending.back()];
      pending.pop_back();
      if (maker < leader || !follower.moved.insert(maker).second) {
        continue;
      }
      const Instruction& step = graph_.instructions[maker];
      const OpTraits traits = step.op->traits();
      if (maker == leader || traits.fallible || traits.long_running ||
          follower.moved.size() > most_moved) {
        return false;
      }
      pending.insert(pending.end(), step.inputs.begin(), step.inputs.end());
    }
    return true;
  }

  void try_to_join(int leader, const Follower& follower) {
    if (done_[leader] || done_[follower.loop]) {
      return;
    }
    for (const int i : follower.moved) {
      apply(i);
    }
    const Instruction& first = graph_.instructions[leader];
    const Instruction& second = graph_.instructions[follower.loop];
    const AtLine at(first.line);
    const Arrays outputs = nested_as<Joinable>(*first.op)->joined_with(
        read(first.inputs), *second.op, read(second.inputs));
    if (!outputs.empty()) {
      store(joined(first.outputs, second.outputs), outputs);
      done_[leader] = done_[follower.loop] = has_joined_ = true;
    }
  }

  void apply(int i) {
    host::poll_interrupt();
    if (const Instruction& step = graph_.instructions[i]; !done_[i]) {
      const AtLine at(step.line);
      store(step.outputs, apply_op(step.op, read(step.inputs)));
      done_[i] = true;
    }
  }

  [[nodiscard]] Arrays read(const ValueIds& ids) const {
    Arrays arrays;
    for (const ValueId id : ids) {
      arrays.push_back(values_[id]);
    }
    return arrays;
  }

  void store(const ValueIds& ids, const Arrays& arrays) {
    for (std::size_t k = 0; k < ids.size(); ++k) {
      values_[ids[k]] = arrays[k].with_weak(false);
    }
  }

  const Graph& graph_;
  std::vector<int> makers_;                         // By value.
  std::map<int, std::vector<Follower>> followers_;  // By leader.
  Arrays values_;
  Flags done_;  // By instruction.
  bool has_joined_ = false;
};

}  // namespace

std::optional<Graph> join_loops(const Graph& graph) {
  Joiner joiner(graph);
  if (!joiner.plan()) {
    return std::nullopt;
  }
  Graph joined = restage(graph, [&](const Arrays& inputs) { return joiner.rewrite(inputs); });
  return joiner.has_joined() ? std::optional(std::move(joined)) : std::nullopt;
}

}  // namespace pullback::detail

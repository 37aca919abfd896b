// The discrete adjoint: the transposes of a path's nodes, last first.
#include <algorithm>
#include <limits>

#include "pullback/core/host.h"
#include "pullback/ode/sweeps/recall.h"
#include "pullback/ode/sweeps/sweeps.h"

namespace pullback::detail::integration {
namespace {

class Reversal {
 public:
  Reversal(Group& group, const Paths& paths, const Exchange& exchange)
      : group_(group),
        exchange_(exchange),
        blocks_(group.system.derivative.blocks()),
        walk_(group, {}),
        stepper_(*walk_.stepper),
        y_bar_(group.new_state()),
        step_bar_(group.new_state()),
        lane_bar_(group.new_state()),
        time_bar_(blocks_, group.width),
        interpolated_(walk_.shifts ? group.new_state() : Rows()) {
    for (const int lane : lanes_of(group.occupied)) {
      paths_[lane] = paths[group.members[lane]];
    }
  }

  // Returns false, and stores nothing, if plain products may have made a NaN.
  bool run() {
    Mask lanes = 0;
    Mask undefined = 0;
    for (const int lane : lanes_of(group_.occupied)) {
      const Index outputs = weighted_outputs(lane);
      if (outputs > paths_[lane]->outputs()) {
        undefined |= only(lane);
      } else if (outputs > 0) {
        ends_[lane] = nodes_for(*paths_[lane], outputs);
        lanes |= only(lane);
      }
    }
    Recall recall(walk_, paths_, ends_, lanes);
    for (Mask left = lanes; left != 0;) {
      recall.open(ends_, left);
      sweep(recall.windows, left);
      for (const int lane : lanes_of(left)) {
        left &= ends_[lane] == 0 ? ~only(lane) : ~0U;
      }
    }
    const Parameters& parameters = group_.parameters;
    if (parameters.allows_plain_sums &&
        (has_nan(y_bar_.data(), y_bar_.size()) ||
         has_nan(parameters.cotangents.data(), parameters.cotangents.size()))) {
      for (const int lane : lanes_of(lanes)) {
        fill(lane, 0);
      }
      return false;
    }
    for (const int lane : lanes_of(lanes)) {
      store(lane);
    }
    // An output that a failed solve never reached has no derivative.
    for (const int lane : lanes_of(undefined)) {
      fill(lane, std::numeric_limits<double>::quiet_NaN());
    }
    return true;
  }

 private:
  // One past the last output whose cotangent is not zero. An end time counts with the last output.
  [[nodiscard]] Index weighted_outputs(int lane) const {
    const Index member = group_.members[lane];
    Index outputs = 0;
    for (int block = 0; block < blocks_; ++block) {
      if (*exchange_.end_times_bar[block].of(member) != 0) {
        outputs = std::max(outputs, paths_[lane]->outputs());
      }
      const double* bar = exchange_.ys_bar[block].of(member);
      Index end = exchange_.ys_bar[block].size();
      while (end > 0 && bar[end - 1] == 0) {
        --end;
      }
      outputs = std::max(outputs, end == 0 ? 0 : (end - 1) / group_.size + 1);
    }
    return outputs;
  }

  // How many nodes it takes to give that many outputs.
  static Index nodes_for(const Path& path, Index outputs) {
    const auto too_early = [&](const Node& node) { return node.end_output < outputs; };
    return std::partition_point(path.nodes.begin(), path.nodes.end(), too_early) -
           path.nodes.begin() + 1;
  }

  void sweep(const Recall::Window* windows, Mask lanes) {
    while (lanes != 0) {
      host::poll_interrupt();
      for (const int lane : lanes_of(lanes)) {
        const Path& path = *paths_[lane];
        Index& end = ends_[lane];
        for (; end > windows[lane].begin && !path.nodes[end - 1].is_step(); --end) {
          pull_jump(lane, path.nodes[end - 1], windows[lane].frame(end - 1));
        }
        if (end == windows[lane].begin) {
          lanes &= ~only(lane);
          continue;
        }
        --end;
        stepper_.load(lane, windows[lane].frame(end));
        walk_.begin_step(lane, path.nodes[end]);
        // The paths of an ensemble have long left the cache, and its lanes read too many to
        // predict.
        const Index soon = std::max(end - 2, windows[lane].begin);
        __builtin_prefetch(&path.nodes[std::max<Index>(end - 4, 0)]);
        for (Index i = 0; i < std::min<Index>(stepper_.frame_vectors() * y_bar_.count(), 128);
             i += 8) {
          __builtin_prefetch(windows[lane].frame(soon) + i);
        }
      }
      if (lanes != 0) {
        pull_steps(lanes);
      }
    }
  }

  void pull_steps(Mask lanes) {
    const bool all = lanes + 1 == only(group_.width);
    if (!all) {
      step_bar_.clear();
    }
    const Rows& bar = all ? y_bar_ : step_bar_;
    if (walk_.shifts) {
      stepper_.attempt(lanes);  // A frame lacks the slopes that interpolation needs.
      stepper_.complete(lanes);
    }
    Mask joined = 0;
    for (const int lane : lanes_of(lanes)) {
      const Node& node = paths_[lane]->nodes[ends_[lane]];
      const Node& previous = (&node)[-1];  // A path begins with a jump.
      if (previous.is_step() && !previous.is_cut() && !previous.unfrozen && !node.unfrozen) {
        joined |= only(lane);
      }
      if (node.is_cut()) {
        stepper_.pull_interpolation(lane, node.fraction(node.reached), alone(y_bar_, lane));
        bar.fill(lane, 0);
      } else if (!all) {
        bar.copy_from(y_bar_.data(), lane);
      }
      for (Index output = node.first_output; output < node.end_output; ++output) {
        const double fraction = node.fraction(group_.term(output_times, 0, lane)[output]);
        if (!load_output_bar(lane, output)) {
          continue;
        }
        if (walk_.prepare_shift(lane, node, output)) {
          stepper_.interpolate(fraction, interpolated_.data());
          pull_map(lane, interpolated_.data());
        }
        stepper_.pull_interpolation(lane, fraction, lane_bar_.data());
      }
    }
    stepper_.pull_back(bar.data(), lanes, joined);
    for (const int lane : lanes_of(all ? 0 : lanes)) {
      y_bar_.copy_from(bar.data(), lane);
    }
  }

  void pull_jump(int lane, const Node& node, const double* state) {
    const Jump& jump = paths_[lane]->jumps[node.jump];
    stepper_.load_state(lane, state);
    for (Index output = node.first_output; output < node.end_output; ++output) {
      if (load_output_bar(lane, output)) {
        if (walk_.prepare_shift(lane, jump, output)) {
          pull_map(lane, stepper_.state());
        }
        add_scaled(y_bar_.data(), 1, lane_bar_.data(), y_bar_.size());
      }
    }
    walk_.change_modes(lane, jump, false);
    if (!walk_.jumps.prepare(lane, node, jump)) {
      return;
    }
    if (jump.kind == Jump::Kind::event && !group_.call.model.events[jump.event].action) {
      for (int block = 0; block < blocks_; ++block) {
        time_bar_.at(block, lane) = *exchange_.end_times_bar[block].of(group_.members[lane]);
      }
    }
    alone(y_bar_, lane);
    pull_map(lane, stepper_.state());
    y_bar_.copy_from(lane_bar_.data(), lane);
  }

  // Pulls `lane_bar_` and `time_bar_` back through the jump that is prepared.
  void pull_map(int lane, const double* y) {
    JumpRunner& jumps = walk_.jumps;
    jumps.reverse(y, lane_bar_.data(), time_bar_.data());
    time_bar_.clear();
    alone(jumps.state, lane);
    for (int block = 0; block < blocks_ && jumps.input_time; ++block) {
      if (double* times_bar = term_bar(jumps.input_time->source, block, lane)) {
        times_bar[jumps.input_time->index] += jumps.time.at(block, lane);
      }
    }
  }

  // Sets `lane_bar_` to one lane of `rows`, and to zero in the others.
  const double* alone(const Rows& rows, int lane) {
    lane_bar_.clear();
    lane_bar_.copy_from(rows.data(), lane);
    return lane_bar_.data();
  }

  // The same for the cotangent of an output. Returns whether it is other than zero.
  bool load_output_bar(int lane, Index output) {
    const Index size = group_.size;
    bool weighted = false;
    lane_bar_.clear();
    for (int block = 0; block < blocks_; ++block) {
      const double* bar = exchange_.ys_bar[block].of(group_.members[lane]) + output * size;
      weighted = weighted || std::any_of(bar, bar + size, [](double x) { return x != 0; });
      lane_bar_.write(lane, block * size, bar, size);
    }
    return weighted;
  }

  // Null unless the term is wanted. For sources that are float64.
  [[nodiscard]] double* term_bar(int source, unsigned block, int lane) const {
    const int term = group_.system.derivative.find(source, block);
    if (term < 0 || !exchange_.terms_bar[term].defined()) {
      return nullptr;
    }
    return exchange_.terms_bar[term].mutable_data<double>() +
           group_.members[lane] * group_.call.terms[term].size();
  }

  // Sets all of a member's cotangents.
  void fill(int lane, double value) const {
    for (std::size_t term = 0; term < exchange_.terms_bar.size(); ++term) {
      if (const Tensor& bar = exchange_.terms_bar[term]; bar.defined()) {
        const Index size = group_.call.terms[term].size();
        dispatch_floating(bar.dtype(), [&]<class T>(T) {
          std::fill_n(bar.mutable_data<T>() + group_.members[lane] * size, size,
                      static_cast<T>(value));
        });
      }
    }
  }

  void store(int lane) const {
    const Index member = group_.members[lane];
    for (int block = 0; block < blocks_; ++block) {
      if (double* start_bar = term_bar(start_state, block, lane)) {
        y_bar_.read(lane, block * group_.size, start_bar, group_.size);
      }
    }
    for (const ParameterSlot& slot : group_.system.layout.slots) {
      const Tensor& bar = exchange_.terms_bar[slot.term];
      dispatch_floating(slot.type.dtype, [&]<class T>(T) {
        for (Index i = 0; i < slot.size && bar.defined(); ++i) {
          bar.mutable_data<T>()[member * slot.size + i] =
              static_cast<T>(group_.parameters.cotangents.at(slot.cotangent_row + i, lane));
        }
      });
    }
  }

  Group& group_;
  const Exchange& exchange_;
  const int blocks_;
  Walk walk_;
  Stepper& stepper_;
  const Path* paths_[max_width] = {};
  Index ends_[max_width] = {};  // Of the nodes that are still to be pulled back.

  Rows y_bar_;
  Rows step_bar_;  // That of the lanes which are stepping, when others wait.
  Rows lane_bar_;
  Rows time_bar_;
  Rows interpolated_;
};

}  // namespace

void sweep_back(const Call& call, const Paths& paths, const Exchange& exchange) {
  call.for_each_group([&](Index first, int width) {
    std::atomic<bool>& needs_chain = call.system().needs_chain;
    for (bool plain = !needs_chain;; plain = false) {
      Group group(call, first, width);
      group.parameters.allows_plain_sums = plain;
      if (Reversal(group, paths, exchange).run()) {
        return;
      }
      needs_chain = true;
    }
  });
}

}  // namespace pullback::detail::integration

// The discrete adjoint: the transposes of a path's nodes, last first.
#include <algorithm>
#include <limits>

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
        output_bar_(group.new_state()),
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

  // The steps that are being pulled back, and the lanes whose step is of each kind.
  struct Round {
    const Node* nodes[max_width];
    Mask lanes = 0;
    Mask joined = 0;
    Mask cut = 0;
    Mask giving = 0;  // Outputs.
    bool lacks_stages = false;
  };

  void sweep(const Recall::Window* windows, Mask lanes) {
    while (lanes != 0) {
      group_.poll_interrupt();
      Round round;
      for (const int lane : lanes_of(lanes)) {
        const Node* nodes = paths_[lane]->nodes.data();
        const Recall::Window& window = windows[lane];
        Index& end = ends_[lane];
        for (; end > window.begin && !nodes[end - 1].is_step(); --end) {
          pull_jump(lane, nodes[end - 1], window.frame(end - 1));
        }
        if (end > window.begin) {
          --end;
          enter(round, lane, nodes + end, window.trail->vectors(), window.frame(end));
        }
      }
      lanes = round.lanes;
      if (lanes != 0) {
        pull_steps(round);
      }
    }
  }

  void enter(Round& round, int lane, const Node* node, Index vectors, const double* frame) {
    prefetch(node, -bytes_ahead);
    prefetch(frame, -bytes_ahead);
    stepper_.load(lane, vectors, frame);
    walk_.begin_step(lane, *node);
    const Node& previous = node[-1];  // A path begins with a jump.
    round.nodes[lane] = node;
    round.lanes |= only(lane);
    round.joined |= only_if(
        previous.is_step() && !previous.is_cut() && !previous.unfrozen && !node->unfrozen, lane);
    round.cut |= only_if(node->is_cut(), lane);
    round.giving |= only_if(node->has_outputs(), lane);
    round.lacks_stages = round.lacks_stages || vectors < stepper_.frame_vectors();
  }

  void pull_steps(const Round& round) {
    const Mask lanes = round.lanes;
    // Even a whole frame lacks the slopes that a shift needs.
    if (round.lacks_stages || walk_.shifts) {
      stepper_.attempt(lanes);
      stepper_.complete(round.cut | round.giving);
    }
    if (round.cut != 0) {
      PerLane fractions;
      for (const int lane : lanes_of(round.cut)) {
        fractions.set(lane, group_.width, round.nodes[lane]->fraction(round.nodes[lane]->reached));
      }
      stepper_.pull_interpolation(fractions, only_in(round.cut, y_bar_, output_bar_), round.cut);
    }
    pull_outputs(round);
    const Mask whole = lanes & ~round.cut;
    if (whole + 1 == only(group_.width)) {
      stepper_.pull_back(y_bar_.data(), lanes, round.joined);
    } else {
      stepper_.pull_back(only_in(whole, y_bar_, step_bar_), lanes, round.joined);
      copy_lanes(y_bar_.data(), step_bar_.data(), y_bar_.count(), group_.width, lanes);
    }
  }

  // The first output of every lane's step together, then the second, and so on.
  void pull_outputs(const Round& round) {
    Mask lanes = round.giving;
    for (Index rank = 0; lanes != 0; ++rank) {
      PerLane fractions;
      Mask weighted = 0;
      output_bar_.clear();
      for (const int lane : lanes_of(lanes)) {
        const Node& node = *round.nodes[lane];
        const Index output = node.first_output + rank;
        lanes &= ~only_if(output + 1 == node.end_output, lane);
        if (!load_output_bar(lane, output)) {
          continue;
        }
        weighted |= only(lane);
        fractions.set(lane, group_.width, node.fraction(group_.times[lane][output]));
        if (walk_.shifts && walk_.prepare_shift(lane, node, output)) {
          stepper_.interpolate(fractions, interpolated_.data());
          pull_map(lane, interpolated_.data(), output_bar_);
        }
      }
      if (weighted != 0) {
        stepper_.pull_interpolation(fractions, output_bar_.data(), weighted);
      }
    }
  }

  void pull_jump(int lane, const Node& node, const double* state) {
    const Jump& jump = paths_[lane]->jumps[node.jump];
    stepper_.load(lane, 1, state);
    for (Index output = node.first_output; output < node.end_output; ++output) {
      if (load_output_bar(lane, output)) {
        if (walk_.prepare_shift(lane, jump, output)) {
          pull_map(lane, stepper_.state(), output_bar_);
        }
        add_lanes(y_bar_.data(), output_bar_.data(), y_bar_.count(), group_.width, only(lane));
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
    pull_map(lane, stepper_.state(), y_bar_);
  }

  // Pulls a lane of `bar`, and `time_bar_`, back through the jump that is prepared.
  void pull_map(int lane, const double* y, const Rows& bar) {
    JumpRunner& jumps = walk_.jumps;
    jumps.reverse(y, only_in(only(lane), bar, step_bar_), time_bar_.data());
    time_bar_.clear();
    bar.copy_from(jumps.state.data(), lane);
    for (int block = 0; block < blocks_ && jumps.input_time; ++block) {
      if (double* times_bar = term_bar(jumps.input_time->source, block, lane)) {
        times_bar[jumps.input_time->index] += jumps.time.at(block, lane);
      }
    }
  }

  // Sets `copy` to some lanes of `rows`, and to zero in the others.
  double* only_in(Mask lanes, const Rows& rows, const Rows& copy) const {
    copy.clear();
    copy_lanes(copy.data(), rows.data(), rows.count(), group_.width, lanes);
    return copy.data();
  }

  // Sets a lane of `output_bar_`. Returns whether it is other than zero.
  bool load_output_bar(int lane, Index output) {
    const Index size = group_.size;
    bool weighted = false;
    for (int block = 0; block < blocks_; ++block) {
      const double* bar = exchange_.ys_bar[block].of(group_.members[lane]) + output * size;
      prefetch(bar, -64);
      for (Index i = 0; i < size; ++i) {
        weighted |= bar[i] != 0;
        output_bar_.at(block * size + i, lane) = bar[i];
      }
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
  Rows step_bar_;  // That of the lanes which are moving, when others wait.
  Rows output_bar_;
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

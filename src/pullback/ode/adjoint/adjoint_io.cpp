#include "pullback/ode/adjoint/adjoint_io.h"

#include <algorithm>

namespace pullback::detail::integration {

Index AdjointIo::weighted_outputs(const Group& group, int lane) const {
  const Index member = group.members[lane];
  Index outputs = 0;
  for (std::size_t block = 0; block < ys_bar.size(); ++block) {
    if (*end_times_bar[block].of(member) != 0) {
      outputs = group.call.outputs();
    }
    const double* bar = ys_bar[block].of(member);
    Index end = ys_bar[block].size();
    while (end > 0 && bar[end - 1] == 0) {
      --end;
    }
    outputs = std::max(outputs, end == 0 ? 0 : (end - 1) / group.size + 1);
  }
  return outputs;
}

bool AdjointIo::load(const Group& group, int lane, Index output, const Rows& bar) const {
  const Index size = group.size;
  const Index width = group.width;
  Index at = lane;
  bool weighted = false;
  for (const MemberArray& block : ys_bar) {
    const double* from = block.of(group.members[lane]) + output * size;
    prefetch(from, -cache_line_bytes);
    for (Index i = 0; i < size; ++i, at += width) {
      weighted |= from[i] != 0;
      bar.data()[at] = from[i];
    }
  }
  return weighted;
}

double* AdjointIo::term_bar(const Group& group, int lane, int source, unsigned block) const {
  const int term = group.system.derivative.find(source, block);
  if (term < 0 || !terms_bar[term].defined()) {
    return nullptr;
  }
  return terms_bar[term].mutable_data<double>() +
         group.members[lane] * group.call.terms[term].size();
}

void AdjointIo::fill(const Group& group, int lane, double value) const {
  for (std::size_t term = 0; term < terms_bar.size(); ++term) {
    if (const Tensor& bar = terms_bar[term]; bar.defined()) {
      const Index size = group.call.terms[term].size();
      dispatch_floating(bar.dtype(), [&]<class T>(T) {
        std::fill_n(bar.mutable_data<T>() + group.members[lane] * size, size,
                    static_cast<T>(value));
      });
    }
  }
}

void AdjointIo::store(const Group& group, int lane, const Rows& start_bar) const {
  for (int block = 0; block < group.system.derivative.blocks(); ++block) {
    if (double* bar = term_bar(group, lane, start_state, block)) {
      start_bar.read(lane, block * group.size, bar, group.size);
    }
  }
  for (const ParameterSlot& slot : group.system.layout.slots) {
    const Tensor& bar = terms_bar[slot.term];
    dispatch_floating(slot.type.dtype, [&]<class T>(T) {
      for (Index i = 0; i < slot.size && bar.defined(); ++i) {
        bar.mutable_data<T>()[group.members[lane] * slot.size + i] =
            static_cast<T>(group.parameters.cotangents.at(slot.cotangent_row + i, lane));
      }
    });
  }
}

}  // namespace pullback::detail::integration

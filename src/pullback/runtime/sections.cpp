#include "pullback/runtime/sections.h"

#include <algorithm>
#include <unordered_map>

#include "pullback/compiler/flow.h"
#include "pullback/core/host.h"
#include "pullback/ir/literals.h"

namespace pullback::detail {
namespace {

constexpr std::size_t longest_uncut = 4096;
constexpr std::size_t section_length = 512;
// What passes between sections is stored, so work on larger arrays than this stays together.
constexpr double largest_cut_array = 64;

// Numbers the values of some instructions afresh, and writes down all that makes them what they
// are.
class SectionBuilder {
 public:
  SectionBuilder(const Graph& whole, const Tensors& constants)
      : whole_(whole), constants_(constants) {}

  void add(const Instruction& instruction) {
    Instruction own{.op = instruction.op, .line = instruction.line};
    const Op& op = *instruction.op;
    op.traits().mergeable ? void(key += std::string(op.name()) + op.attributes()) : note(&op);
    note(instruction.line.file);
    note(instruction.line.line);
    note(instruction.line.rule);
    for (const ValueId id : instruction.inputs) {
      note(own.inputs.emplace_back(own_id(id)));
    }
    for (const ValueId id : instruction.outputs) {
      own.outputs.push_back(define(id));
    }
    graph.instructions.push_back(std::move(own));
  }

  void add_output(ValueId id) {
    section.outputs.push_back(id);
    note(graph.outputs.emplace_back(ids_.at(id)));
  }

  Graph graph;
  Section section;
  std::string key;

 private:
  template <class T>
  void note(const T& value) {
    key.append(reinterpret_cast<const char*>(&value),
               sizeof value);  // NOLINT(bugprone-sizeof-expression)
  }

  // Integers stay constants, since an operation on shapes needs to know them.
  ValueId own_id(ValueId id) {
    if (const auto found = ids_.find(id); found != ids_.end()) {
      return found->second;
    }
    const ValueId own = define(id);
    const Tensor& constant = constants_[id];
    const bool is_scalar = constant.defined() && constant.rank() == 0;
    const bool stays =
        is_scalar && (!is_floating(constant.dtype()) || stays_literal(constant.item<double>()));
    note(stays);
    if (stays) {
      key.append(reinterpret_cast<const char*>(constant.data()), size_of(constant.dtype()));
      graph.constants.push_back({own, Array(constant)});
    } else {
      graph.inputs.push_back(own);
      section.inputs.push_back(id);
    }
    return own;
  }

  ValueId define(ValueId id) {
    ValueType type = whole_.types[id];
    note(type.dtype);
    note(type.shape.size());
    for (Extent& extent : type.shape) {
      extent.value = extent.is_fixed() ? extent.value : own_id(extent.value);
      note(extent.fixed);
      note(extent.value);
    }
    graph.types.push_back(std::move(type));
    return ids_[id] = static_cast<ValueId>(graph.types.size()) - 1;
  }

  const Graph& whole_;
  const Tensors& constants_;
  std::unordered_map<ValueId, ValueId> ids_;
};

std::size_t end_of_section(const Graph& graph, std::size_t first) {
  const std::size_t count = graph.instructions.size();
  const auto is_large = [&](std::size_t i) {
    return compiler::volume_of(graph.types[graph.instructions[i].outputs[0]].shape) >
           largest_cut_array;
  };
  std::size_t end = std::min(count, first + section_length);
  while (end < std::min(count, first + longest_uncut) && is_large(end - 1)) {
    ++end;
  }
  return end;
}

}  // namespace

Sections cut_into_sections(const Graph& graph) {
  const std::size_t count = graph.instructions.size();
  if (count <= longest_uncut) {
    return {};
  }
  Tensors constants(graph.types.size());
  for (const Constant& constant : graph.constants) {
    constants[constant.id] = constant.value.value();
  }
  std::vector<std::size_t> last_read(graph.types.size());
  for (std::size_t i = 0; i <= count; ++i) {
    for (const ValueId id : i < count ? graph.instructions[i].inputs : graph.outputs) {
      last_read[id] = i;
      for (const Extent& extent : graph.types[id].shape) {
        last_read[extent.is_fixed() ? id : extent.value] = i;
      }
    }
  }
  Sections sections;
  std::unordered_map<std::string, std::size_t> known;
  for (std::size_t first = 0, end = 0; first < count; first = end) {
    host::poll_interrupt();
    end = end_of_section(graph, first);
    SectionBuilder builder(graph, constants);
    for (std::size_t i = first; i < end; ++i) {
      builder.add(graph.instructions[i]);
    }
    for (std::size_t i = first; i < end; ++i) {
      for (const ValueId id : graph.instructions[i].outputs) {
        if (last_read[id] >= end) {
          builder.add_output(id);
        }
      }
    }
    const auto [entry, is_new] = known.try_emplace(std::move(builder.key), sections.graphs.size());
    if (is_new) {
      sections.graphs.push_back(std::move(builder.graph));
    }
    builder.section.graph = entry->second;
    sections.calls.push_back(std::move(builder.section));
  }
  return sections;
}

}  // namespace pullback::detail

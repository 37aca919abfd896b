#include "pullback/transforms/vmap.h"

#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace detail {
namespace {

MappedAxes one_each(std::string_view name, const MappedAxes& axes, std::size_t count) {
  if (axes.size() != 1 && axes.size() != count) {
    throw ValueError("vmap: `", name, "` has ", axes.size(), " entries for ", count, " arrays.");
  }
  return axes.size() == count ? axes : MappedAxes(count, axes[0]);
}

// If the members differ in one part of a complex array, they get their own of both.
Batched joined_parts(const Parts& layout, Batched parts, const Size& members) {
  Flags batched;
  for (std::size_t k = 0; k < parts.arrays.size(); ++k) {
    const std::size_t first = k;
    k += layout.is_complex(batched.size()) ? 1 : 0;
    batched.push_back(parts.batched[first] || parts.batched[k]);
    for (std::size_t i = first; i <= k && batched.back(); ++i) {
      parts.arrays[i] = with_members(parts.arrays[i], parts.batched[i], members);
    }
  }
  return {layout.join(std::move(parts.arrays)), std::move(batched)};
}

}  // namespace

Batched replay_batched(const Graph& graph, const Batched& inputs, const Size& members) {
  Flags batched(graph.types.size());
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    batched[graph.inputs[i]] = inputs.batched[i];
  }
  const auto apply = [&](const Instruction& instruction, Arrays operands) {
    Flags own;
    for (const ValueId id : instruction.inputs) {
      own.push_back(batched[id]);
    }
    if (own == Flags(own.size()) && !instruction.op->traits().visible) {
      return apply_op(instruction.op, std::move(operands));
    }
    try {
      Arrays results = instruction.op->batch(operands, own, members);
      // A loop leaves an output that the members share, such as its count of steps, as it is.
      for (std::size_t k = 0; k < results.size(); ++k) {
        const ValueId id = instruction.outputs[k];
        batched[id] = results[k].shape().size() > graph.types[id].shape.size();
      }
      return results;
    } catch (Error& error) {
      error.locate(instruction.line);
      throw;
    }
  };
  Batched outputs{replay(graph, inputs.arrays, apply), {}};
  for (const ValueId id : graph.outputs) {
    outputs.batched.push_back(batched[id]);
  }
  return outputs;
}

Batched map_members(ArraysFunction f, const Arrays& args, const MappedAxes& in_axes,
                    Size& members) {
  const MappedAxes axes = one_each("in_axes", in_axes, args.size());
  Batched inputs;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!axes[i]) {
      continue;
    }
    if (*axes[i] < -args[i].rank() || *axes[i] >= args[i].rank()) {
      throw ShapeError("vmap: array ", i, " has shape ", args[i].shape(), ", with no axis ",
                       *axes[i], " to map. If the members share it, give None in `in_axes`.",
                       args[i].rank() == 0 ? " A list is a tree here, not an array." : "");
    }
    const Array mapped = moveaxis(args[i], *axes[i], 0);
    members = inputs.arrays.empty() ? mapped.shape(0) : members;
    inputs.arrays.push_back(conform(mapped, 0, members, [&] {
      return text("vmap: the mapped axes must have one size, but array ", i, " has ",
                  mapped.shape(0), " members where an earlier one has ", members);
    }));
  }
  if (inputs.arrays.empty()) {
    throw ValueError("vmap: at least one array must be mapped.");
  }

  Stage stage("vmap");
  Arrays member = args;
  auto mapped = inputs.arrays.begin();
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (axes[i]) {
      const Shape& shape = (mapped++)->shape();
      member[i] =
          argument_by_parts(stage, {args[i].dtype(), Shape(shape.begin() + 1, shape.end())});
    }
  }
  const Arrays outputs = f(member);
  const Parts results(outputs);
  const Staged staged = stage.finish(results.split(outputs));
  inputs.arrays = split_parts(std::move(inputs.arrays));
  inputs.batched.assign(inputs.arrays.size(), true);
  inputs.arrays.insert(inputs.arrays.end(), staged.captures.begin(), staged.captures.end());
  inputs.batched.resize(inputs.arrays.size(), false);
  return joined_parts(results, replay_batched(staged.graph, inputs, members), members);
}

Arrays place_members(const Batched& results, const MappedAxes& out_axes, const Size& members) {
  const MappedAxes axes = one_each("out_axes", out_axes, results.arrays.size());
  Arrays placed = results.arrays;
  for (std::size_t i = 0; i < placed.size(); ++i) {
    if (axes[i]) {
      const Array full = with_members(placed[i], results.batched[i], members);
      placed[i] = moveaxis(full, 0, checked_axis("vmap: `out_axes`", *axes[i], full.rank()));
    } else if (results.batched[i]) {
      throw ValueError("vmap: result ", i, " differs between the members, so its entry in ",
                       "`out_axes` cannot be None.");
    }
  }
  return placed;
}

}  // namespace detail

Function vmap(Function f, MappedAxes in_axes, MappedAxes out_axes) {
  return [f = std::move(f), in_axes = std::move(in_axes),
          out_axes = std::move(out_axes)](const Arrays& args) {
    Size members;
    const detail::Batched results = detail::map_members(f, args, in_axes, members);
    return detail::place_members(results, out_axes, members);
  };
}

}  // namespace pullback

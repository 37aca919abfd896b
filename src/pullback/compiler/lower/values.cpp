// Which values are stored, and which are worked out wherever they are read. Views always are. So is
// cheap arithmetic that reads less memory than it would fill. It rounds as written, so copies
// agree.
#include <algorithm>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/probe.h"

namespace pullback::detail::compiler {
namespace {

// Steps for an element, with its reads. A look-up takes about eight.
constexpr int most_repeated_steps = 24;
constexpr int trivial_steps = 3;
// An overlay is worked out by its only reader, or by several if it just pads one array with zeros.
constexpr int most_overlaid_steps = 40;
constexpr int padding_steps = 6;
// A read recurses through the sources beneath it.
constexpr int most_depth = 24;
// A run this long fills a cache line, and is read as vectors.
constexpr double least_long_run = 16;

bool have_one_volume(const Extents& a, const Extents& b) {
  const auto open = [](Extents shape) {
    std::erase_if(shape, [](const Extent& extent) { return extent.is_fixed(); });
    std::ranges::sort(shape);
    return shape;
  };
  return volume_of(a) == volume_of(b) && open(a) == open(b);
}

// Whether a view of all of a buffer has each element where the buffer has it.
bool is_identity(const Source* view) {
  if (!view->is_whole || view->type.shape != base_of(view)->type.shape) {
    return false;
  }
  const Statement copy = copy_statement(view, view);
  int axis = 0;
  for (std::size_t d = 0; d < view->type.shape.size(); ++d) {
    if (view->type.shape[d] != Extent{1} && copy.writes[0].dims[d].same != axis++) {
      return false;
    }
  }
  return true;
}

}  // namespace

Source Lowerer::derived(ValueType type, Sources operands) {
  Source source{.type = std::move(type), .operands = std::move(operands)};
  for (const Source* operand : source.operands) {
    include(source.roots, operand->roots);
    source.depth = std::max(source.depth, operand->depth + 1);
  }
  for (const Extent& extent : source.type.shape) {
    if (!extent.is_fixed() && is_outermost()) {
      include(source.roots, source_of(extent.value)->roots);
    }
  }
  if (position_ < std::ssize(graph_.instructions)) {
    source.scope = scope_;
    source.value = instruction().outputs[0];
    source.instruction = position_;
  }
  return source;
}

// `view` with another first operand, which has the same elements.
const Source* Lowerer::view_of(Source view, const Source* base) {
  view.operands[0] = base;
  view.roots = derived(view.type, view.operands).roots;
  view.is_strided = base->is_strided && !view.regroups;
  view.is_whole = base->is_whole && have_one_volume(view.type.shape, base->type.shape);
  view.is_scattered = base->is_scattered && have_one_volume(view.type.shape, base->type.shape);
  view.traffic =
      base->traffic * std::min(1.0, volume_of(view.type.shape) / volume_of(base->type.shape));
  view.looks_up = base->looks_up;
  view.cost = base->cost;
  view.depth = base->depth + 1;
  return flow_.add(std::move(view));
}

void Lowerer::lower_view(const Formula& formula) {
  const ValueId id = instruction().outputs[0];
  const Source* base = operands_[0];
  if (base->depth >= most_depth && is_outermost()) {
    lower_call(formula);
    return;
  }
  base = base->depth >= most_depth ? stored(base) : base;
  Sources operands = operands_;
  operands[0] = base;
  Source source = derived(formula.outputs[0], std::move(operands));
  source.place = formula.place;
  source.regroups = formula.kind == Formula::Kind::regroup;
  const Source* view = view_of(std::move(source), base);
  if (!is_outermost() && is_identity(view)) {
    while (view->buffer == nullptr) {
      view = view->operands[0];
    }
  }
  bind(id, view);
  if (view->is_scattered && usage_.reads[id] > 1) {
    stored(view);
  }
}

void Lowerer::lower_map(const Formula& formula) {
  const ValueId id = instruction().outputs[0];
  const bool looks_up = formula.kind == Formula::Kind::look_up;
  // A few elements of rows that are looked up themselves, as in x[i][j], do not need the whole
  // rows.
  if (looks_up && !(operands_[0]->looks_up && 4 * volume_of(formula.outputs[0].shape) <=
                                                  volume_of(operands_[0]->type.shape))) {
    operands_[0] = in_memory(operands_[0]);
    // An index into merged axes would be divided apart again, where a tensor only takes new
    // strides.
    if (!operands_[0]->is_strided && is_outermost()) {
      operands_[0] = as_tensor(operands_[0]);
    }
  }
  Source source = derived(formula.outputs[0], operands_);
  source.element = formula.element;
  const auto term = [element = formula.element](Elements& in, const Place& index) {
    return Term{index, element(in, index)};
  };
  Statement statement{.operands = operands_,
                      .targets = {new_buffer(source.type, id)},
                      .sweep = {source.type.shape, term}};
  probe(statement);
  source.cost = statement.cost;
  for (std::size_t k = 0; k < operands_.size(); ++k) {
    const auto earlier = operands_.begin() + static_cast<std::ptrdiff_t>(k);
    if (std::find(operands_.begin(), earlier, operands_[k]) == earlier) {
      // The rows of a table that are read often stay in the cache.
      source.traffic += looks_up && k == 0
                            ? std::min(operands_[k]->traffic, bytes_of(source.type)) / 8
                            : operands_[k]->traffic;
    }
  }
  source.looks_up = looks_up;
  source.is_scattered = looks_up && volume_of(formula.run) < least_long_run;
  const double bytes = bytes_of(source.type);
  const bool is_cheap = !source.type.shape.empty() && source.cost <= most_repeated_steps &&
                        (3 * source.traffic <= bytes ||
                         (source.cost <= trivial_steps && source.traffic <= bytes + 16));
  const bool is_margin =
      formula.overlays && source.cost <= most_overlaid_steps &&
      (usage_.reads[id] == 1 || (source.cost <= padding_steps && source.traffic <= 1.1 * bytes));
  const bool is_inlined =
      formula.fails || is_margin ||
      (looks_up ? !source.is_scattered || usage_.reads[id] == 1
                : is_cheap && std::ranges::none_of(operands_, &Source::is_scattered));
  if (is_inlined && source.depth < most_depth) {
    bind(id, flow_.add(std::move(source)));
    return;
  }
  bind(id, statement.target());
  add_task({std::move(statement)});
}

const Source* Lowerer::stored(const Source* source) {
  if (source->buffer != nullptr) {
    return source;
  }
  const bool is_own = source->scope == scope_;
  const auto known = is_own ? sources_.find(source->value) : sources_.end();
  if (known != sources_.end() && known->second->buffer != nullptr) {
    return known->second;
  }
  const Source* copy = new_buffer(source->type, source->value);
  tasks.push_back({.instruction = source->instruction,
                   .statements = {copy_statement(copy, source)},
                   .needs = source->roots,
                   .makes = {copy->buffer}});
  if (is_own) {
    bind(source->value, copy);
  }
  return copy;
}

// A view of the outermost graph, made by `evaluate`.
const Source* Lowerer::as_tensor(const Source* view) {
  if (const Source* known = source_of(view->value); known->buffer != nullptr) {
    return known;
  }
  const Source* tensor = given(view->value, view->type);
  tasks.push_back(
      {.instruction = view->instruction, .needs = view->roots, .makes = {tensor->buffer}});
  bind(view->value, tensor);
  return tensor;
}

const Source* Lowerer::in_memory(const Source* source) {
  if (!source->place) {
    return stored(source);
  }
  const Source* base = in_memory(source->operands[0]);
  return base == source->operands[0] ? source : view_of(*source, base);
}

const Source* Lowerer::strided(const Source* source) {
  const Source* kept = in_memory(source);
  return kept->is_strided ? kept : stored(kept);
}

}  // namespace pullback::detail::compiler

#include "pullback/codegen/split.h"

#include <algorithm>

namespace pullback::detail {
namespace {

// LLVM's time for a function grows faster than its length.
constexpr std::size_t longest_function = 1500;
constexpr std::size_t part_length = 500;

template <class T>
std::span<const T> part_from(const std::vector<T>& items, std::size_t start) {
  return std::span(items).subspan(start, std::min(part_length, items.size() - start));
}

}  // namespace

Schedule::Schedule(const ScalarProgram& lowered, Callee callee)
    : program_(lowered), callee_(callee), slots_(lowered.steps().size(), -1) {
  order();
  assign_loop_slots();
  if (hoisted_.size() + looped_.size() + program_.stores().size() > longest_function) {
    split();
    assign_slots();
  }
}

bool Schedule::is_fallback(const ScalarProgram::Step& step) const {
  return callee_ == Callee::c_library && step.primitive == Primitive::select &&
         is_call(program_.steps()[step.operands[1]]);
}

std::array<std::int32_t, 4> Schedule::reads(std::int32_t id) const {
  const ScalarProgram::Step& step = program_.steps()[id];
  const auto [a, b, c] = step.operands;
  if (step.primitive == Primitive::load) {
    return {-1, -1, -1, -1};
  }
  if (is_fallback(step)) {
    const ScalarProgram::Step& call = program_.steps()[b];
    return {a, c, call.operands[0], call.operands[1]};
  }
  return {a, b, c, -1};
}

std::vector<bool> Schedule::find_varying() const {
  std::vector<bool> varying;
  for (const ScalarProgram::Step& step : program_.steps()) {
    if (step.primitive == Primitive::pass) {  // A loop overwrites its state, so none is hoisted.
      varying.push_back(true);
      continue;
    }
    varying.push_back(step.primitive == Primitive::load
                          ? !program_.ports()[step.operands[0]].uniform
                          : std::ranges::any_of(step.operands, [&](std::int32_t operand) {
                              return operand >= 0 && varying[operand];
                            }));
  }
  return varying;
}

void Schedule::order() {
  const std::vector<bool> varying = find_varying();
  std::vector<bool> stored(varying.size());
  for (const ScalarProgram::Store& store : program_.stores()) {
    stored[store.value] = true;
  }
  std::vector<bool> needed = stored;
  std::vector<bool> read_in_loop(varying.size());
  for (auto id = static_cast<std::int32_t>(varying.size()) - 1; id >= 0; --id) {
    const Primitive primitive = program_.steps()[id].primitive;
    if (!needed[id] || primitive == Primitive::literal) {
      continue;
    }
    if (primitive != Primitive::load || stored[id]) {
      (varying[id] ? looped_ : hoisted_).push_back(id);
    } else if (!varying[id] && read_in_loop[id]) {
      uniform_loads_.push_back(id);
    }
    for (const std::int32_t operand : reads(id)) {
      if (operand >= 0) {
        needed[operand] = true;
        read_in_loop[operand] = read_in_loop[operand] || varying[id];
      }
    }
  }
  std::ranges::reverse(hoisted_);
  std::ranges::reverse(looped_);
}

void Schedule::assign_loop_slots() {
  for (const std::int32_t id : looped_) {
    if (program_.steps()[id].primitive == Primitive::pass) {
      slots_[id] = slot_count_++;
    }
  }
}

void Schedule::split() {
  for (std::size_t start = 0; start < hoisted_.size(); start += part_length) {
    parts_.push_back({.steps = part_from(hoisted_, start), .stores = {}, .hoisted = true});
  }
  for (std::size_t start = 0; start < looped_.size(); start += part_length) {
    parts_.push_back({.steps = part_from(looped_, start), .stores = {}});
  }
  for (std::size_t start = 0; start < program_.stores().size(); start += part_length) {
    parts_.push_back({.steps = {}, .stores = part_from(program_.stores(), start)});
  }
}

void Schedule::assign_slots() {
  std::vector<const Part*> home(slots_.size());
  for (const Part& part : parts_) {
    const auto read = [&](std::int32_t id) {
      if (id >= 0 && home[id] != nullptr && home[id] != &part && slots_[id] < 0) {
        slots_[id] = slot_count_++;
      }
    };
    for (const std::int32_t id : part.steps) {
      home[id] = &part;
      std::ranges::for_each(reads(id), read);
    }
    for (const ScalarProgram::Store& store : part.stores) {
      read(store.value);
    }
  }
}

}  // namespace pullback::detail

// Which buffers may be overwritten, so that a step that changes one element costs one element.
#include <algorithm>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/probe.h"

namespace pullback::detail::compiler {

// Stores the values that would read `buffer` after this instruction has begun to overwrite it as
// its `operand`. Declines, returning false, if that is no cheaper than a copy of the buffer.
bool Lowerer::release_viewers(const Buffer* buffer, std::size_t operand) {
  const ValueIds& inputs = instruction().inputs;
  ValueIds live;
  for (const ValueId id : viewers_[buffer]) {
    const auto found = sources_.find(id);
    const bool is_own = id == inputs[operand] && std::ranges::count(inputs, id) == 1;
    const bool is_live = usage_.last_read[id] >= (is_own ? position_ + 1 : position_);
    if (found != sources_.end() && is_live && contains(found->second->roots, buffer)) {
      if (2 * volume_of(found->second->type.shape) > volume_of(buffer->type.shape)) {
        return false;
      }
      live.push_back(id);
    }
  }
  for (const ValueId id : live) {
    bind(id, stored(sources_[id]));
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (std::ranges::count(live, inputs[k]) > 0) {
      operands_[k] = sources_[inputs[k]];
    }
  }
  return true;
}

bool Lowerer::may_overwrite(const Source* source) const {
  const Buffer* buffer = base_of(source);
  return source->is_whole && (buffer->scope == scope_ || contains(lent_, buffer));
}

// The operand where it lies if nothing reads that again, and otherwise a copy.
const Source* Lowerer::claim(std::size_t operand, bool needs_buffer) {
  const Source* source = operands_[operand];
  const Buffer* buffer = base_of(source);
  if (may_overwrite(source) && (!needs_buffer || source->buffer != nullptr) &&
      release_viewers(buffer, operand)) {
    for (const ValueId id : std::exchange(viewers_[buffer], {})) {
      if (const auto found = sources_.find(id);
          found != sources_.end() && contains(found->second->roots, buffer)) {
        sources_.erase(found);
      }
    }
    return source;
  }
  const Source* copy = new_buffer(source->type);
  add_task({copy_statement(copy, source)});
  return copy;
}

// All the results are read before any target is written.
void Lowerer::write_back(const Sources& targets, const Sources& results) {
  Buffers overwritten;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    if (results[k]->buffer != targets[k]->buffer) {
      include(overwritten, targets[k]->buffer);
    }
  }
  Statements last;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    const Source* result = results[k];
    if (result->buffer == targets[k]->buffer) {
      continue;
    }
    if (std::ranges::any_of(result->roots,
                            [&](auto* root) { return contains(overwritten, root); })) {
      result = new_buffer(result->type);
      add_task({copy_statement(result, results[k])});
    }
    last.push_back(copy_statement(targets[k], result));
  }
  add_task(std::move(last));
}

}  // namespace pullback::detail::compiler

// Values that are written in several steps: joins, reductions, scatters, updates and products.
#include <algorithm>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/probe.h"

namespace pullback::detail::compiler {
namespace {

// A target this small is cleared or copied in less time than `evaluate` is called.
constexpr double small_target = 256;

// The library keeps a tile of 6 by 8 sums in registers, and costs a tenth of a microsecond to call.
// A product that is thinner or smaller than this is a nest.
constexpr double thickest_nest = 4;
constexpr double largest_nest = 1024;

// The axes are those of the batch, and then the rows, the columns and the depth.
Sweep product_sweep(const Formula& formula) {
  Extents extents = formula.outputs[0].shape;
  extents.push_back(formula.inputs[0].shape.back());
  const auto term = [rank = std::ssize(formula.inputs[1].shape)](Elements& in, const Place& index) {
    const Place place(index.begin(), index.end() - 1);
    Place left = place;
    Place right(place.end() - rank, place.end());
    left.back() = right.end()[-2] = index.back();
    return Term{place, in.at(0, left), in.at(1, right)};
  };
  return {std::move(extents), term, Fold::add};
}

bool is_worth_the_library(const Formula& formula) {
  const Extents& left = formula.inputs[0].shape;
  const bool is_shared = formula.inputs[1].shape.size() == 2;
  const double rows =
      is_shared ? volume_of({left.begin(), left.end() - 1}) : length_of(left.end()[-2]);
  const double depth = length_of(left.back());
  const double columns = length_of(formula.inputs[1].shape.back());
  return is_floating(formula.outputs[0].dtype) &&
         std::min({rows, columns, depth}) > thickest_nest && rows * columns * depth > largest_nest;
}

}  // namespace

void Lowerer::lower_pieces(const Formula& formula) {
  const Source* output = new_output();
  Statements pieces;
  for (const Sweep& sweep : formula.sweeps) {
    probe(
        pieces.emplace_back(Statement{.operands = operands_, .targets = {output}, .sweep = sweep}));
  }
  add_task(std::move(pieces));
}

// With `widens`, terms of float32 are added in float64, so that the error does not grow with their
// number.
void Lowerer::add_fold(Statement fold, bool widens) {
  const Source* output = new_output();
  const Source* totals = output;
  if (widens && fold.sweep.fold == Fold::add && output->type.dtype == DType::float32) {
    totals = new_buffer({DType::float64, output->type.shape});
  }
  Statements statements;
  if (!fold.is_fresh) {
    statements.push_back(clearing_statement(totals, fold.sweep.fold));
  }
  const auto total = static_cast<int>(statements.size());
  fold.targets = {totals};
  probe(statements.emplace_back(std::move(fold)));
  if (totals != output) {
    statements.push_back(copy_statement(output, totals));
  }
  add_task(std::move(statements)).total = total;
}

// Fresh memory is zero at no cost, so `evaluate` is quicker to put a few terms in a large target.
bool Lowerer::lower_scatter(const Formula& formula) {
  const double target = volume_of(formula.outputs[0].shape);
  if (is_outermost() && target > small_target && target > 8 * volume_of(formula.inputs[0].shape)) {
    return false;
  }
  add_fold({.operands = operands_, .sweep = formula.sweeps[0]}, true);
  return true;
}

// In the outermost graph only `evaluate` can tell whether it may overwrite its input.
bool Lowerer::lower_update(const Formula& formula) {
  if (formula.overlays && (is_outermost() || !may_overwrite(operands_[0]))) {
    lower_map(formula);
    return true;
  }
  const Extents& shape = formula.outputs[0].shape;
  const double terms = volume_of(formula.sweeps[0].extents);
  if (is_outermost() &&
      (!is_fixed(shape) || volume_of(shape) > std::max(small_target, 16 * terms))) {
    return false;
  }
  Statements statements;
  const Source* target = is_outermost() ? new_output() : claim(0, false);
  if (is_outermost()) {
    statements.push_back(copy_statement(target, operands_[0]));
  }
  bind(instruction().outputs[0], target);
  probe(statements.emplace_back(
      Statement{.operands = operands_, .targets = {target}, .sweep = formula.sweeps[0]}));
  add_task(std::move(statements));
  return true;
}

bool Lowerer::lower_product(const Formula& formula) {
  const bool by_library = is_worth_the_library(formula);
  const Sweep sweep = product_sweep(formula);
  for (const Source*& operand : operands_) {
    // A nest would work out an element once for each of its products.
    const bool is_repeated = volume_of(operand->type.shape) < volume_of(sweep.extents);
    const bool is_dear = operand->is_scattered || !operand->looks_up;
    if (by_library || (is_repeated && is_dear)) {
      operand = by_library && !is_outermost() ? strided(operand) : in_memory(operand);
    }
  }
  if (by_library && !std::ranges::all_of(operands_, &Source::is_strided)) {
    return false;
  }
  add_fold({.kind = by_library ? Statement::Kind::product : Statement::Kind::sweep,
            .operands = operands_,
            .sweep = sweep,
            .is_fresh = true,
            .zero_wins = formula.zero_wins},
           false);
  return true;
}

}  // namespace pullback::detail::compiler

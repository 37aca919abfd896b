// Each kind of `Pieces` as modes, margins and a smooth formula.
#include <limits>
#include <numbers>

#include "pullback/ode/switches/switches.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail::integration {
namespace {

// One application of a piecewise operation.
struct Site {
  [[nodiscard]] const Array& a() const { return operands[0]; }
  [[nodiscard]] const Array& b() const { return operands[1]; }
  [[nodiscard]] Array unfrozen() const { return apply_op(op, operands)[0]; }

  Freezer& freezer;
  const OpPtr& op;
  const Arrays& operands;
  Algebra algebra;
  ArrayType type;  // Of the first output.
  Crossing crossing = Crossing::may_jump;
};

Array wide(const Array& x) { return astype(x, DType::float64); }

Shape with_first(const Size& size, Shape shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

// a < b, or a <= b, as a frozen bool.
Array below(const Site& site, const Array& a, const Array& b, bool or_equal = false) {
  const Shape& shape = site.type.shape;
  const Array holds = site.freezer.mode(shape, with_first(1, shape),
                                        [&] { return or_equal ? a <= b : a < b; }) != 0.0;
  const Array gap = wide(b) - wide(a);
  site.freezer.guard(
      or_equal ? where(holds, gap, -gap - strictness) : where(holds, gap - strictness, -gap),
      site.crossing);
  return holds;
}

// The whole number `natural`, frozen. `margins` gives its two.
Array whole(const Site& site, FunctionRef<Array()> natural,
            FunctionRef<Arrays(const Array&)> margins) {
  const Array k = site.freezer.mode(site.type.shape, with_first(2, site.type.shape), natural);
  site.freezer.guard(stack(margins(k)));
  return k;
}

// The ends of the interval that rounds toward zero to k.
Array truncated_from(const Array& k) { return where(k > 0.0, k, k - 1.0); }
Array truncated_to(const Array& k) { return where(k < 0.0, k, k + 1.0); }

Piece constant(const Site& site, const Array& value) {
  return {{astype(value, site.type.dtype)}, true};
}

Piece freeze_less(const Site& site) {
  return constant(site, below(site, site.a(), site.b(), site.algebra.holds_at_tie));
}

// Smooth values are equal only at instants, which move no solution. Piecewise ones may be equal for
// a whole piece, so the answer is decided with the other modes. It needs a guard only while it is
// yes.
Piece freeze_equal(const Site& site) {
  if (!site.freezer.reads_piecewise()) {
    return {};
  }
  const Shape& shape = site.type.shape;
  const Array holds =
      site.freezer.mode(shape, with_first(1, shape), [&] { return site.a() == site.b(); }) != 0.0;
  const Array apart = where(site.a() == site.b(), 0.0, abs(wide(site.a()) - wide(site.b())));
  site.freezer.guard(where(holds, -apart, 1.0), Crossing::instant);
  return constant(site, site.algebra.holds_at_tie ? holds : ~holds);
}

Piece freeze_signbit(const Site& site) { return constant(site, below(site, site.a(), 0.0)); }

Piece freeze_sign(const Site& site) {
  const Array positive = below(site, 0.0, site.a());
  return constant(site, wide(positive) - wide(below(site, site.a(), 0.0)));
}

// The margins of the interval that rounds to k.
Arrays rounding_margins(Rounding rounding, const Array& x, const Array& k) {
  switch (rounding) {
    case Rounding::down:
      return {x - k, k + 1.0 - x - strictness};
    case Rounding::up:
      return {x - (k - 1.0) - strictness, k - x};
    case Rounding::toward_zero:
      return {x - truncated_from(k), truncated_to(k) - x};
    default:
      return {x - (k - 0.5), k + 0.5 - x};
  }
}

Piece freeze_whole_number(const Site& site) {
  const auto margins = [&](const Array& k) {
    return rounding_margins(site.algebra.rounding, wide(site.a()), k);
  };
  return constant(site, whole(site, [&] { return site.unfrozen(); }, margins));
}

// The margins compare a with multiples of b, as the exact quotient does. Those of a / b would round
// otherwise, and the remainder could start a piece just below zero.
Array frozen_quotient(const Site& site) {
  const Array a = wide(site.a());
  const Array b = wide(site.b());
  return whole(
      site, [&] { return floor_divide(a, b); },
      [&](const Array& k) { return Arrays{(a - k * b) / b, ((k + 1.0) * b - a) / b}; });
}

Piece freeze_floor_divide(const Site& site) { return constant(site, frozen_quotient(site)); }

Piece freeze_fmod(const Site& site) {
  const Array a = wide(site.a());
  const Array b = wide(site.b());
  const Array k = whole(
      site, [&] { return sign(a / b) * floor_divide(abs(a), abs(b)); },
      [&](const Array& k) {
        return Arrays{(a - truncated_from(k) * b) / b, (truncated_to(k) * b - a) / b};
      });
  return {{astype(a - k * b, site.type.dtype)}};
}

Piece freeze_remainder(const Site& site) {
  if (site.algebra.rounding == Rounding::toward_zero) {
    return freeze_fmod(site);
  }
  return {{astype(wide(site.a()) - frozen_quotient(site) * wide(site.b()), site.type.dtype)}};
}

// Carries the angle smoothly past the cut, for as long as the mode stays.
Piece freeze_atan2(const Site& site) {
  const Array angle = site.unfrozen();
  const DType dtype = site.type.dtype;
  const Array turns = astype(below(site, 0.0, site.a(), true), dtype) - astype(angle >= 0.0, dtype);
  return {{angle + where(site.b() < 0.0, 2 * std::numbers::pi * turns, 0.0)}};
}

// One of three pieces, by the sign of a - b. A tie has its own, so that a state at rest on a kink
// gets the derivative that the operation has there.
Piece kinked(const Site& site, const Array& a, const Array& b, const Array& if_below,
             const Array& if_above) {
  const Shape& shape = site.type.shape;
  const Array side =
      site.freezer.mode(shape, with_first(1, shape), [&] { return wide(b < a) - wide(a < b); });
  const Array gap = wide(a) - wide(b);
  site.freezer.guard(where(side == 0.0, -abs(gap), side * gap), site.crossing);
  return {{where(side < 0.0, if_below, where(side > 0.0, if_above, 0.5 * (if_below + if_above)))}};
}

Piece freeze_abs(const Site& site) { return kinked(site, site.a(), 0.0, -site.a(), site.a()); }

Piece freeze_larger(const Site& site) {
  return site.algebra.reversed ? kinked(site, site.a(), site.b(), site.a(), site.b())
                               : kinked(site, site.a(), site.b(), site.b(), site.a());
}

// The modes say which elements win. The others must stay behind them, and they must stay level.
Piece freeze_extremum(const Site& site) {
  const Shape& shape = site.type.shape;
  const AxisRun& run = static_cast<const Reduction<TrailingOp>&>(*site.op).run();
  const Axes axes = run.axes(site.a().rank());
  const Size count = element_count(site.a().shape()) / max_size(element_count(shape), 1);
  const auto by_rival = [&](const Array& x) {
    return moveaxis(regroup(x, axes[0], static_cast<int>(axes.size()), {count}), axes[0], 0);
  };
  const Array x = by_rival(site.a());
  const Array wins = site.freezer.mode(x.shape(), with_first(2 * count, shape),
                                       [&] { return (x == site.unfrozen()) | isnan(x); }) != 0.0;
  const Array rivals = reshape(arange(count), with_first(count, Shape(shape.size(), 1)));
  const Array best =
      sum(where(rivals == min(where(wins, rivals, count), Axes{0}), x, 0.0), Axes{0});
  const Array lead = site.algebra.reversed ? wide(x) - wide(best) : wide(best) - wide(x);
  site.freezer.guard(stack({where(wins, lead, lead - strictness), where(wins, -lead, 1.0)}),
                     site.crossing);
  return {.outputs = {best},
          .winners = reshape(moveaxis(wins, 0, axes[0]), site.a().shape()),
          .places = run.spread(reshape(arange(element_count(shape)), shape), site.a())};
}

// The mode is the place in the table, and the margins are the distances to the entries around it.
Piece freeze_searchsorted(const Site& site) {
  const Array& table = site.a();
  const Size& length = table.shape(-1);
  if (length == 0) {
    return {};
  }
  const bool is_left = !site.algebra.holds_at_tie;
  const Array x = wide(site.b());
  const auto entry = [&](const Array& k, double beyond) {
    const Array exists = (k >= 0.0) & (k < wide(length));
    const Array places = astype(where(exists, k, 0.0), DType::int64);
    const int members = table.rank() - 1;
    const Size count = element_count(Shape(x.shape().begin() + members, x.shape().end()));
    const Array entries = gather(table, regroup(places, members, x.rank() - members, {count}), -1);
    return where(exists, wide(reshape(entries, x.shape())), beyond);
  };
  const auto margins = [&](const Array& k) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const Array above = x - entry(k - 1.0, -infinity);
    const Array below = entry(k, infinity) - x;
    return is_left ? Arrays{above - strictness, below} : Arrays{above, below - strictness};
  };
  return constant(site, whole(site, [&] { return site.unfrozen(); }, margins));
}

// The modes are the order, and the margins are the gaps between neighbours in it.
Piece freeze_argsort(const Site& site) {
  const Size gaps = site.a().shape(-1) - 1;
  const auto by_place = [](const Array& x) { return moveaxis(x, -1, 0); };
  const Shape guards = by_place(slice(site.a(), -1, 0, gaps)).shape();
  const Array mode = site.freezer.mode(by_place(site.a()).shape(), guards,
                                       [&] { return by_place(site.unfrozen()); });
  const Array order = astype(moveaxis(mode, 0, -1), DType::int64);
  const Array sorted = by_place(wide(gather(site.a(), order, -1)));
  const Array rises = slice(sorted, 0, 1, gaps) - slice(sorted, 0, 0, gaps);
  site.freezer.guard(site.algebra.reversed ? -rises : rises);
  return constant(site, order);
}

enum class Kind : std::uint8_t { jumps, compares, kinks };

struct Rule {
  Pieces pieces;
  Piece (*freeze)(const Site&);
  Kind kind = Kind::jumps;
};

constexpr Rule rules[] = {
    {Pieces::order, freeze_less, Kind::compares},
    {Pieces::equality, freeze_equal},
    {Pieces::sign_bit, freeze_signbit},
    {Pieces::sign, freeze_sign},
    {Pieces::whole_number, freeze_whole_number},
    {Pieces::whole_quotient, freeze_floor_divide},
    {Pieces::remainder, freeze_remainder},
    {Pieces::angle, freeze_atan2},
    {Pieces::magnitude, freeze_abs, Kind::kinks},
    {Pieces::larger_operand, freeze_larger, Kind::kinks},
    {Pieces::largest_element, freeze_extremum, Kind::kinks},
    {Pieces::place_in_table, freeze_searchsorted},
    {Pieces::sorting_order, freeze_argsort},
};

}  // namespace

Piece freeze(Freezer& freezer, const OpPtr& op, const Arrays& operands) {
  const Algebra algebra = op->algebra();
  for (const Rule& rule : rules) {
    if (rule.pieces != algebra.pieces) {
      continue;
    }
    const Crossing crossing = rule.kind == Kind::jumps
                                  ? Crossing::may_jump
                                  : freezer.crossing(rule.kind == Kind::compares);
    const Site site{freezer, op, operands, algebra, op->infer(operands)[0], crossing};
    const bool wanted =
        element_count(site.type.shape) != 0 && freezer.wants_switch(crossing, site.type.shape);
    return wanted ? rule.freeze(site) : Piece{};
  }
  const ElementwiseOp* elementwise = as_elementwise(*op);
  if (elementwise != nullptr && elementwise->smoothness() == Smoothness::jumping &&
      is_floating(elementwise->result_dtype(operands))) {
    throw ValueError(
        "ode.solve: the jumps of `", op->name(), "` at ", current_line(),
        " cannot be located. Write it with `where` or `floor`, or pass switches=False.");
  }
  return {};
}

}  // namespace pullback::detail::integration

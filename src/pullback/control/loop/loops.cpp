// Tracing the user's loop bodies, and checking what they return.
#include "pullback/control/loop/loops.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/loop/loop.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/difference.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace detail {
namespace {

// A user's step, with the first carry in the dtypes that it keeps. Its graph is on parts.
class TracedStep {
 public:
  TracedStep(std::string_view caller, const Labels& labels, const Arrays& given, const Arrays& xs,
             StepFunction step)
      : init(given), caller_(caller), labels_(labels) {
    for (bool settled = false; !settled;) {
      const Arrays before = init;
      staged =
          stage_step(caller, split_parts(before), split_parts(xs),
                     [&](const Array& number, const Arrays& carry_parts, const Arrays& row_parts) {
                       const Arrays carry = Parts(before).join(carry_parts);
                       LoopValues values = step(number, carry, Parts(xs).join(row_parts));
                       promote(given, values.carry);
                       if (types_of(init) == types_of(before)) {
                         match(carry, values.carry);
                       }
                       stacked_ = Parts(values.ys);
                       return LoopValues{split_parts(values.carry), split_parts(values.ys)};
                     });
      settled = is_settled(before);
    }
    for (Array& x : init) {
      x = x.with_weak(false);
    }
    carried = Parts(init);
    init = carried.split(init);
    output_types(staged.graph, joined(Arrays{0}, init, split_parts(xs), staged.captures), caller);
  }

  [[nodiscard]] Scanned scanned(const Trip& trip, const Arrays& xs) && {
    LoopValues values = apply_scan(trip, init, split_parts(xs), std::move(staged));
    return {carried.join(std::move(values.carry)), stacked_.join(std::move(values.ys))};
  }

  Arrays init;  // As parts, once it is made.
  Parts carried;
  StagedStep staged;

 private:
  void promote(const Arrays& given, const Arrays& results) {
    if (results.size() != init.size()) {
      throw ValueError(caller_, ": ", labels_.first, " takes a carry of ", init.size(),
                       " arrays, but returns ", results.size(), ".");
    }
    for (std::size_t i = 0; i < init.size(); ++i) {
      if (given[i].is_weak()) {
        init[i] = astype(given[i], result_type({init[i], results[i]}))
                      .with_weak(init[i].is_weak() && results[i].is_weak());
      }
    }
  }

  // A scalar that stops being weak only changes the step if that has a narrower dtype to meet.
  [[nodiscard]] bool is_settled(const Arrays& before) const {
    const std::vector<ValueType>& types = staged.graph.types;
    const bool narrow = std::any_of(types.begin(), types.end(),
                                    [](const ValueType& type) { return size_of(type.dtype) == 4; });
    return std::equal(init.begin(), init.end(), before.begin(),
                      [&](const Array& a, const Array& b) {
                        return a.dtype() == b.dtype() && (!narrow || a.is_weak() == b.is_weak());
                      });
  }

  void match(const Arrays& carry, Arrays& results) const {
    for (std::size_t i = 0; i < carry.size(); ++i) {
      const Array result = results[i];
      const auto complaint = [&] {
        return text(caller_, ": the carry must keep its type, but ", labels_.first, " takes ",
                    carry[i].type(), " for ", labels_.leaf(i), " and returns ", result.type());
      };
      const DType dtype = carry[i].dtype();
      if (result.is_complex() && !is_complex(dtype)) {
        throw TypeError(complaint(), ". Start from a complex carry, such as `x + 0j`.");
      }
      results[i] = conform(astype(result, dtype), carry[i].shape(), complaint);
      if (dtype !=
          (result.is_weak() ? result_type({carry[i].with_weak(false), result}) : result.dtype())) {
        throw TypeError(complaint(), ". Convert one with `astype`.");
      }
    }
  }

  std::string_view caller_;
  const Labels& labels_;
  Parts stacked_;
};

Array to_bound(std::string_view name, const Array& bound) {
  if (bound.rank() != 0 || !is_integer(bound.dtype())) {
    throw TypeError("fori_loop: `", name, "` must be an integer scalar, but is ", bound.type(),
                    ".");
  }
  return astype(bound, DType::int64);
}

// A count past int64 saturates, since no loop will get that far.
Array steps_between(const Array& lo, const Array& hi) {
  if (const auto known = lo.has_value() ? std::nullopt : known_difference(hi, lo)) {
    return astype(std::max<std::int64_t>(*known, 0), DType::int64);
  }
  Array steps = maximum(hi, lo) - lo;
  if (lo.has_value() && lo.item<std::int64_t>() >= 0) {
    return steps;
  }
  return where(less(steps, 0), std::numeric_limits<std::int64_t>::max(), steps);
}

// The length of a scan. The first axis of each of `xs` gets it as its size.
Size common_length(Arrays& xs, const std::optional<Size>& length,
                   FunctionRef<std::string(std::size_t)> name) {
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (xs[i].rank() == 0) {
      throw ShapeError("scan: ", name(i), " is a scalar, with no axis to go along. Let the body ",
                       "capture it.");
    }
  }
  if (length) {
    require(greater_equal(*length, 0), ErrorKind::value,
            "scan: `length` must not be negative, but is {}.", {*length});
  } else if (xs.empty()) {
    throw ValueError("scan: without `xs`, give the number of steps as `length`.");
  }
  const Size common = length ? max_size(*length, 0) : xs[0].shape(0);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    xs[i] = conform(xs[i], 0, common, [&] {
      return text("scan: ", name(i), " has ", xs[i].shape(0), " rows, but ",
                  length ? "`length` is " : text(name(0), " has "), common);
    });
  }
  return common;
}

}  // namespace

Arrays while_loop(const ScalarFunction& condition, const Function& body, const Arrays& init,
                  const Labels& labels) {
  const TracedStep traced("while_loop", labels, init, {},
                          [&](const Array& /*number*/, const Arrays& carry,
                              const Arrays& /*rows*/) { return LoopValues{body(carry)}; });
  const Staged test = stage(
      "while_loop", types_of(traced.init),
      [&](const Arrays& carry) {
        const Array holds = condition(traced.carried.join(carry));
        const std::string what = text("while_loop: the result of ", labels.second);
        if (holds.dtype() != DType::boolean) {
          throw TypeError(what, " must be a bool, but is ", holds.type(), ". Compare it with 0.");
        }
        return Arrays{to_predicate(what, holds)};
      },
      Keep::fallible);
  const auto holds = [&](const Arrays& carry) {
    return replay(test.graph, joined(carry, test.captures))[0];
  };
  const auto step = [&](const Array& number, const Arrays& carry, const Arrays& /*rows*/) {
    const Arrays next =
        replay(traced.staged.graph, joined(Arrays{number}, carry, traced.staged.captures));
    return LoopValues{.carry = next, .control = holds(next)};
  };
  const Array start = holds(traced.init);
  return traced.carried.join(
      apply_while(start, traced.init, stage_step("while_loop", traced.init, {}, step)).carry);
}

Arrays fori_loop(const Array& lo, const Array& hi, const ForBody& body, const Arrays& init,
                 const Labels& labels) {
  const Array first = to_bound("lo", lo);
  const Trip trip(steps_between(first, to_bound("hi", hi)));
  TracedStep traced("fori_loop", labels, init, {},
                    [&](const Array& number, const Arrays& carry, const Arrays& /*rows*/) {
                      const bool from_zero = first.has_value() && first.item() == 0;
                      const Array i = from_zero ? number : first + number;
                      return LoopValues{body(i.with_weak(true), carry)};
                    });
  return std::move(traced).scanned(trip, {}).carry;
}

Scanned scan(const ScanBody& body, const Arrays& init, const Arrays& xs, const ScanOptions& options,
             const Labels& labels) {
  Arrays rows = xs;
  const Size length = common_length(rows, options.length,
                                    [&](std::size_t i) { return labels.leaf(init.size() + i); });
  TracedStep traced("scan", labels, init, rows,
                    [&](const Array& /*number*/, const Arrays& carry, const Arrays& row) {
                      Scanned values = body(carry, row);
                      return LoopValues{std::move(values.carry), std::move(values.ys)};
                    });
  return std::move(traced).scanned({length, options.reverse}, rows);
}

}  // namespace detail

namespace {

const detail::Labels& loop_labels() {
  static const detail::Labels labels{"the body", "the condition"};
  return labels;
}

}  // namespace

Arrays while_loop(const ScalarFunction& condition, const Function& body, const Arrays& init) {
  return detail::while_loop(condition, body, init, loop_labels());
}

Arrays fori_loop(const Array& lo, const Array& hi, const ForBody& body, const Arrays& init) {
  return detail::fori_loop(lo, hi, body, init, loop_labels());
}

Scanned scan(const ScanBody& body, const Arrays& init, const Arrays& xs,
             const ScanOptions& options) {
  return detail::scan(body, init, xs, options, loop_labels());
}

}  // namespace pullback

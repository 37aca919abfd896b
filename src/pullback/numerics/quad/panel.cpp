// The rule and its estimate of error are QUADPACK's, as SciPy's `quad_vec` states them.
#include "pullback/numerics/quad/panel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/numerics/quad/pieces.h"

namespace pullback::detail::quadrature {
namespace {

using Values = std::array<double, nodes>;

constexpr int centre = nodes / 2;
constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double infinity = std::numeric_limits<double>::infinity();

// On [-1, 1], from an end to the middle. Every second node is one of Gauss's.
constexpr double abscissas[] = {0.99565716302580808074,
                                0.97390652851717172008,
                                0.93015749135570822600,
                                0.86506336668898451073,
                                0.78081772658641689706,
                                0.67940956829902440623,
                                0.56275713466860468334,
                                0.43339539412924719080,
                                0.29439286270146019813,
                                0.14887433898163121088,
                                0};
constexpr double kronrod[] = {
    0.01169463886737187428, 0.03255816230796472748, 0.05475589657435199603, 0.07503967481091995277,
    0.09312545458369760554, 0.10938715880229764190, 0.12349197626206585108, 0.13470921731147332593,
    0.14277593857706008080, 0.14773910490133849137, 0.14944555400291690566};
constexpr double gauss[] = {0, 0.06667134430868813759, 0, 0.14945134915058059315,
                            0, 0.21908636251598204400, 0, 0.26926671930999635509,
                            0, 0.29552422471475287017, 0};

constexpr int from_end(int node) { return std::min(node, nodes - 1 - node); }
// On [0, 1].
constexpr double position(int node) {
  return (1 + (node < centre ? -1 : 1) * abscissas[from_end(node)]) / 2;
}

// The length that an infinite piece resolves beside its finite edge.
double unit_beside(double edge) { return std::max(1.0, 0x1p-20 * std::abs(edge)); }

Tensor nodes_of(const Piece& piece, const Span& span) {
  Tensor table = Tensor::empty(DType::float64, {Integrand::rows, nodes});
  for (int i = 0; i < nodes; ++i) {
    const double u = span.before + span.width * position(i);
    const double v = span.after + span.width * position(nodes - 1 - i);
    std::array row{place_in(piece, u, v), v, u, piece.high.x - piece.low.x};
    if (std::isinf(piece.high.x)) {
      row = {row[0], 1, 0, unit_beside(piece.low.x) / v / v};
    } else if (std::isinf(piece.low.x)) {
      row = {row[0], 0, 1, unit_beside(piece.high.x) / u / u};
    }
    for (int r = 0; r < Integrand::rows; ++r) {
      table.mutable_data<double>()[r * nodes + i] = row[r];
    }
  }
  return table;
}

// Far out, a formula that has long been negligible may overflow to inf / inf. Such nodes count as
// zeros. False unless the nodes that are not finite are a run at this end, and not all.
bool clear_overflow(Values& y, bool high) {
  const auto at = [&](int i) -> double& { return y[high ? nodes - 1 - i : i]; };
  int run = 0;
  while (run < nodes && !std::isfinite(at(run))) {
    ++run;
  }
  double largest = 0;
  for (int i = run; i < nodes; ++i) {
    largest = std::isfinite(at(i)) ? std::max(largest, std::abs(at(i))) : infinity;
  }
  if (run == nodes || std::isinf(largest)) {
    return false;
  }
  for (int i = 0; i < run && std::abs(at(run)) <= epsilon * largest; ++i) {
    at(i) = 0;
  }
  return true;
}

// Adds the error of a feature between an end and the outermost node. It shows as a value at the end
// that the nearest nodes do not lead to.
void check_end(const Values& y, const Span& span, bool high, double rounding, Estimate& e) {
  constexpr int nearest = 8;
  std::array<double, nearest> differences{};
  for (int i = 0; i < nearest; ++i) {
    differences[i] = y[high ? nodes - 1 - i : i];
  }
  const double size = std::abs(differences[0]);
  // Newton's form of the polynomial through them, whose last two terms tell its error.
  double miss = (high ? e.high : e.low) - differences[0];
  double doubt = 0;
  double product = 1;
  for (int order = 1; order < nearest; ++order) {
    for (int i = 0; i + order < nearest; ++i) {
      differences[i] = (differences[i + 1] - differences[i]) / (position(i + order) - position(i));
    }
    product *= -position(order - 1);
    miss -= product * differences[0];
    doubt += order >= nearest - 2 ? std::abs(product * differences[0]) : 0;
  }
  const double error =
      span.width * position(0) * (std::abs(miss) - 10 * doubt - 50 * rounding * size);
  if (error > 0) {
    e.error += error;
    // Unless the nodes are smooth here, the end may be singular, which an extrapolation allows for.
    e.unseen += doubt > 1e-6 * size ? 0 : error;
  }
}

// `finds_steps` keeps the error at a step from shrinking with the span. A steep stretch is then
// resolved, and a true jump, whose motion the derivative would miss, never converges.
void apply_rule(const Values& y, const Span& span, double rounding, bool finds_steps, Estimate& e) {
  double fine = 0;
  double coarse = 0;
  double mass = 0;
  double steepest = 0;
  for (int i = 0; i < nodes; ++i) {
    fine += kronrod[from_end(i)] / 2 * y[i];
    coarse += gauss[from_end(i)] / 2 * y[i];
    mass += kronrod[from_end(i)] / 2 * std::abs(y[i]);
    const bool is_at_edge = (i <= 1 && span.before == 0) || (i == nodes - 1 && span.after == 0);
    steepest = i == 0 || is_at_edge ? steepest : std::max(steepest, std::abs(y[i] - y[i - 1]));
  }
  int turns = 0;
  for (int i = 2; i < nodes; ++i) {
    turns += (y[i] > y[i - 1]) != (y[i - 1] > y[i - 2]) ? 1 : 0;
  }
  e.is_ragged = turns > 5;
  double spread = 0;
  for (int i = 0; i < nodes; ++i) {
    spread += kronrod[from_end(i)] / 2 * std::abs(y[i] - fine);
  }
  double error = std::abs(fine - coarse);
  if (spread > 0) {
    error = spread * std::min(1.0, std::pow(200 * error / spread, 1.5));
  }
  const auto [lowest, highest] = std::ranges::minmax(y);
  // What the parent saw at an end may lie outside the outermost node.
  for (const double step : {span.before > 0 ? std::abs(e.low - y.front()) : 0,
                            span.after > 0 ? std::abs(e.high - y.back()) : 0}) {
    if (step > 2 * (highest - lowest) + 50 * rounding * mass) {
      steepest = std::max(steepest, step);
      e.has_step = true;
    }
  }
  e.value = e.sum = span.width * fine;
  e.mass = span.width * mass;
  e.error = span.width * std::max(error, 50 * rounding * mass);
  check_end(y, span, false, rounding, e);
  check_end(y, span, true, rounding, e);
  if (finds_steps && steepest > 0.9 * (highest - lowest) + 50 * rounding * mass) {
    e.error = std::max(e.error, steepest / 100);
    e.has_step = true;
  }
}

// Whether the values can be summed. Otherwise the panel is told why not.
bool are_usable(Values& y, const double* places, Panel& panel) {
  const auto is_lost = [](double value) { return !std::isfinite(value); };
  if (std::ranges::none_of(y, is_lost)) {
    return true;
  }
  const Piece& piece = *panel.piece;
  // Between switches at one place the modes may be such as no place has.
  if (piece.low.source < 0 && piece.high.source < 0 && is_too_narrow(piece, {})) {
    y.fill(0);
    return true;
  }
  const bool is_high = std::isinf(piece.high.x) && panel.span.after == 0;
  const bool is_tail = is_high || (std::isinf(piece.low.x) && panel.span.before == 0);
  const bool has_overflowed = is_tail && clear_overflow(y, is_high);
  const std::int64_t lost = std::ranges::count_if(y, is_lost);
  if (lost > 0) {
    panel.undefined_at = places[std::ranges::find_if(y, is_lost) - y.begin()];
    panel.is_broken = panel.is_broken || (lost > 1 && !has_overflowed);
  }
  return lost == 0;
}

}  // namespace

const Estimate* Panel::find(std::int64_t element) const {
  const auto found = std::ranges::lower_bound(estimates, element, {}, &Estimate::element);
  return found != estimates.end() && found->element == element ? &*found : nullptr;
}

double place_in(const Piece& piece, double before, double after) {
  const double low = piece.low.x;
  const double high = piece.high.x;
  if (std::isinf(high)) {
    return low + unit_beside(low) * before / after;
  }
  if (std::isinf(low)) {
    return high - unit_beside(high) * after / before;
  }
  return before < after ? low + (high - low) * before : high - (high - low) * after;
}

bool is_too_narrow(const Piece& piece, const Span& span) {
  const double low = place_in(piece, span.before, span.after + span.width);
  const double high = place_in(piece, span.before + span.width, span.after);
  return span.width < 0x1p-400 || high - low <= 0x1p-1000 ||
         high - low <= 512 * epsilon * std::min(std::abs(low), std::abs(high));
}

Rule21::Rule21(const Integrand& integrand, const Tensors& parameters)
    : integrand_(integrand), parameters_(parameters) {}

std::int64_t Rule21::elements(std::size_t components) const {
  std::int64_t count = 0;
  for (std::size_t k = 0; k < components; ++k) {
    count += parameters_[integrand_.shapes()[k]].size();
  }
  return count;
}

std::vector<double> Rule21::first_node(const Tensor& table, const Piece& piece) const {
  std::vector<double> found;
  try {
    const Tensors outputs = integrand_.run(table, piece, parameters_);
    for (std::size_t k = 1; k < outputs.size(); ++k) {
      std::copy_n(outputs[k].data<double>(), outputs[k].size() / nodes, std::back_inserter(found));
    }
  } catch (const Error&) {  // An integrand need not be defined at an edge.
    found.assign(elements(integrand_.shapes().size()), Estimate::unknown);
  }
  std::ranges::replace_if(found, [](double y) { return std::isinf(y); }, Estimate::unknown);
  return found;
}

std::vector<double> Rule21::at_edge(const Piece& piece, bool high) const {
  const Tensor table = nodes_of(piece, Span().at_end(high, 0));
  std::fill_n(table.mutable_data<double>() + std::ptrdiff_t{Integrand::stretch} * nodes, nodes, 1);
  return first_node(table, piece);
}

std::vector<double> Rule21::at_point(const Piece& piece, const Span& span, bool high) const {
  if ((high ? span.after : span.before) > 0 ||
      (high ? piece.high : piece.low).source < first_point) {
    return {};
  }
  return first_node(nodes_of(piece, span.at_end(high, 0)), piece);
}

Panel Rule21::measure(const Piece& piece, const Span& span, const Panel* parent,
                      bool is_high_half) {
  host::poll_interrupt();
  const Tensor table = nodes_of(piece, span);
  const auto* places = table.data<double>();
  const Tensors outputs = integrand_.run(table, piece, parameters_);
  for (int i = 0; i < nodes; ++i) {
    if (outputs[0].data<bool>()[i] && is_well_inside(piece, places[i])) {
      strays.push_back(places[i]);
    }
  }
  Panel panel{&piece, span};
  if (parent != nullptr) {
    panel.is_high_half = is_high_half;
  }
  const std::vector<double> at_low = at_point(piece, span, false);
  const std::vector<double> at_high = at_point(piece, span, true);
  std::vector<double> near_middle;
  std::int64_t element = 0;
  for (std::size_t k = 1; k < outputs.size(); ++k) {
    const std::int64_t count = outputs[k].size() / nodes;
    for (std::int64_t j = 0; j < count; ++j, ++element) {
      Values y;
      for (int i = 0; i < nodes; ++i) {
        y[i] = outputs[k].data<double>()[i * count + j];
      }
      Estimate e{.element = element};
      const Estimate* whole = parent != nullptr ? parent->find(element) : nullptr;
      if (whole != nullptr) {
        e.was_ragged = whole->was_ragged || whole->is_ragged;
        e.low = is_high_half ? whole->middle : whole->low;
        e.high = is_high_half ? whole->high : whole->middle;
      }
      e.low = at_low.empty() ? e.low : at_low[element];
      e.high = at_high.empty() ? e.high : at_high[element];
      if (whole == nullptr && !(std::abs(e.low) > 0) && !(std::abs(e.high) > 0) &&
          std::ranges::all_of(y, [](double value) { return value == 0; })) {
        continue;
      }
      if (are_usable(y, places, panel)) {
        const bool finds_steps = k <= integrand_.differentiated();
        Estimate trial = e;
        apply_rule(y, span, integrand_.epsilon(), finds_steps, trial);
        if (trial.unseen > 0 && whole != nullptr) {
          // The parent's middle may be a lone value, as that of where(x == 0, 0, 1) is.
          if (near_middle.empty()) {
            near_middle = first_node(nodes_of(piece, span.at_end(!is_high_half, 0x1p-36)), piece);
          }
          (is_high_half ? e.low : e.high) = near_middle[element];
          apply_rule(y, span, integrand_.epsilon(), finds_steps, e);
        } else {
          e = std::move(trial);
        }
      } else {
        e.error = infinity;
      }
      e.middle = std::isfinite(y[centre]) ? y[centre] : Estimate::unknown;
      panel.estimates.push_back(std::move(e));
    }
  }
  return panel;
}

std::optional<Extrapolated> extrapolate(const std::vector<double>& changes) {
  const std::size_t count = changes.size();
  double ratio = 0;
  for (std::size_t back = 1; back <= 3; ++back) {
    const double own = count < 4 ? 1 : std::abs(changes[count - back] / changes[count - back - 1]);
    if (!(own < 0.9999)) {
      return std::nullopt;
    }
    ratio = std::max(ratio, own);
  }
  // The partial sums, less the last, in a unit that keeps their reciprocals in range.
  const double unit = std::abs(changes.back());
  std::vector<double> column(count + 1);
  for (std::size_t i = count; i-- > 0;) {
    column[i] = column[i + 1] - changes[i] / unit;
  }
  std::vector<double> previous(count + 2);
  std::optional<Extrapolated> best;
  for (int order = 1; column.size() > 3; ++order) {
    std::vector<double> next(column.size() - 1);
    for (std::size_t i = 0; i < next.size(); ++i) {
      next[i] = previous[i + 1] + 1 / (column[i + 1] - column[i]);
    }
    previous = std::exchange(column, next);
    const double last = next.back();
    const double scatter = std::abs(last - next.end()[-2]) + std::abs(last - next.end()[-3]);
    const double error = unit * scatter / (1 - ratio);
    const bool is_plausible = std::abs(last) <= 2 * ratio / (1 - ratio);
    if (order % 2 == 0 && is_plausible && error < (best ? best->error : infinity)) {
      best = {unit * last, error};
    }
  }
  return best;
}

}  // namespace pullback::detail::quadrature

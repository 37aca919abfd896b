#include "pullback/numerics/quad/adaptive.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/numerics/quad/limit.h"
#include "pullback/numerics/quad/panel.h"
#include "pullback/numerics/quad/pieces.h"

namespace pullback::detail::quadrature {
namespace {

// A derivative is rougher than its integrand, and `limit` was chosen for that.
constexpr double derivative_allowance = 4;
// Beside a singularity it has more rounding too. It aims at the tolerance, but may miss by this
// factor.
constexpr double derivative_slack = 100;
constexpr double pieces_per_limit = 200;
constexpr std::size_t longest_series = 16;
// Rounding beside a singularity grows with each halving, so an extrapolation stops improving.
constexpr int most_stalls = 4;

struct Total {
  double value = 0;
  double error = 0;
  double mass = 0;
};

class Refinement {
 public:
  Refinement(const Integrand& integrand, Rule21& rule, const Tolerances& tolerances)
      : integrand_(integrand),
        rule_(rule),
        tolerances_(tolerances),
        values_(rule.elements(integrand.values())),
        totals_(rule.elements(integrand.shapes().size())) {}

  // Stops early if the rule meets a switch that is not an edge.
  void run(const std::vector<Piece>& pieces) {
    start(pieces);
    const auto more = static_cast<double>(pieces.size() - 1);
    double halvings =
        tolerances_.limit - 1 + std::min(tolerances_.limit * more, tolerances_.limit + 16 * more);
    halvings *= integrand_.differentiated() > 0 ? derivative_allowance : 1;
    add_up();
    while (rule_.strays.empty() && std::ranges::none_of(panels_, &Panel::is_broken)) {
      const std::vector<double> shares = shares_of_error();
      const double largest = std::ranges::max(shares);
      if (largest == 0 || halvings < 1) {
        break;
      }
      for (std::size_t i = 0; i < shares.size() && halvings >= 1; ++i) {
        if (shares[i] >= largest / 2) {
          halve(i);
          --halvings;
        }
      }
      add_up();
    }
  }

  [[nodiscard]] std::vector<double> results(double sign, std::string_view caller) const {
    std::vector<double> found;
    for (std::int64_t element = 0; element < std::ssize(totals_); ++element) {
      if (!(totals_[element].error <= aim(element))) {
        require_tolerable(element, caller);
      }
      found.push_back(sign * totals_[element].value);
    }
    for (std::int64_t element = 0; element < values_; ++element) {
      found.push_back(totals_[element].error);
    }
    return found;
  }

  // An edge that cannot follow its switch must have no jump that matters over this `length`.
  void require_no_faint_jump(const std::vector<Piece>& pieces, double length,
                             std::string_view caller) const {
    for (std::size_t i = 1; i < pieces.size() && integrand_.differentiated() > 0; ++i) {
      if (!pieces[i].low.is_faint) {
        continue;
      }
      const std::vector<double> below = rule_.at_edge(pieces[i - 1], true);
      const std::vector<double> above = rule_.at_edge(pieces[i], false);
      for (std::int64_t element = 0; element < values_; ++element) {
        if (std::abs(above[element] - below[element]) * length > aim(element)) {
          throw SolveError(caller, ": the integrand jumps at ", pieces[i].low.x, ", where both ",
                           "sides of its condition underflow, so a derivative would miss the ",
                           "jump's motion. Compare their logarithms or their roots.");
        }
      }
    }
  }

 private:
  // The error that ends the work. It does not depend on the units of a small integrand.
  [[nodiscard]] double aim(std::int64_t element) const {
    const auto [absolute, relative, limit] = tolerances_;
    const Total& total = totals_[element];
    return std::max({relative * std::abs(total.value),
                     std::min(absolute, std::max(absolute, relative) * total.mass),
                     100 * integrand_.epsilon() * total.mass});
  }

  // The error that is accepted if that cannot be reached, as for an integrand that is all rounding.
  [[nodiscard]] double bound(std::int64_t element) const {
    const double cancelled = integrand_.differentiated() == 0
                                 ? 0
                                 : derivative_slack * tolerances_.relative * totals_[element].mass;
    return std::max({aim(element), tolerances_.absolute, cancelled});
  }

  [[nodiscard]] double mass_of(const Panel& panel) const {
    double mass = 0;
    for (std::int64_t element = 0; element < values_; ++element) {
      const Estimate* e = panel.find(element);
      mass += e != nullptr ? e->mass : 0;
    }
    return mass;
  }

  void start(const std::vector<Piece>& pieces) {
    double mass = 0;
    for (const Piece& piece : pieces) {
      panels_.push_back(rule_.measure(piece, {}));
      mass += mass_of(panels_.back());
    }
    for (std::size_t i = 0; i < pieces.size() && rule_.strays.empty(); ++i) {
      if (mass_of(panels_[i]) <= 1e-6 * mass && !panels_[i].undefined_at) {
        search_ends(i);
      }
    }
  }

  // A piece that seems empty may only be far longer than the integrand's scale. Panels that shrink
  // toward both its ends replace it, if they find more.
  void search_ends(std::size_t i) {
    const Piece& piece = *panels_[i].piece;
    std::vector<Panel> graded;
    for (const bool high : {false, true}) {
      Span rest = Span().at_end(high, 0.5);
      for (int level = 0; level < 16 && !is_too_narrow(piece, rest.at_end(high, 0.25)); ++level) {
        Panel outer = rule_.measure(piece, rest.at_end(!high, 0.75));
        if (outer.undefined_at) {
          break;
        }
        graded.push_back(std::move(outer));
        rest = rest.at_end(high, 0.25);
      }
      graded.push_back(rule_.measure(piece, rest));
    }
    double mass = 0;
    bool has_any = false;
    for (const Panel& panel : graded) {
      mass += mass_of(panel);
      has_any = has_any || (!panel.estimates.empty() && !panel.undefined_at);
    }
    if (mass > 10 * mass_of(panels_[i]) || (has_any && panels_[i].estimates.empty())) {
      panels_[i] = graded.back();
      panels_.insert(panels_.end(), graded.begin(), graded.end() - 1);
    }
  }

  void add_up() {
    std::ranges::fill(totals_, Total());
    for (const Panel& panel : panels_) {
      for (const Estimate& e : panel.estimates) {
        totals_[e.element].value += e.value;
        totals_[e.element].error += e.error;
        totals_[e.element].mass += e.mass;
      }
    }
  }

  // For each panel, the most that halving it could gain. The bounds are met before the aims.
  [[nodiscard]] std::vector<double> shares_of_error() const {
    bool is_tolerable = true;
    for (std::int64_t element = 0; element < std::ssize(totals_); ++element) {
      is_tolerable = is_tolerable && totals_[element].error <= bound(element);
    }
    std::vector<double> shares(panels_.size());
    for (std::size_t i = 0; i < panels_.size(); ++i) {
      for (const Estimate& e : panels_[i].estimates) {
        const double allowed = is_tolerable ? aim(e.element) : bound(e.element);
        // Beside a singularity, rounding errors would be chased until they pass the bound.
        const bool is_noise = is_tolerable && e.is_ragged && panels_[i].span.width < 0x1p-8 &&
                              (panels_[i].span.before == 0 || panels_[i].span.after == 0);
        if (!panels_[i].is_final && !is_noise && e.stalls < most_stalls &&
            totals_[e.element].error > allowed) {
          shares[i] = std::max(shares[i], e.error / allowed);
        }
      }
    }
    return shares;
  }

  void halve(std::size_t i) {
    Panel& whole = panels_[i];
    whole.is_final = true;
    if (is_too_narrow(*whole.piece, whole.span.at_end(false, 0.5))) {
      return;
    }
    Panel low = rule_.measure(*whole.piece, whole.span.at_end(false, 0.5), &whole, false);
    Panel high = rule_.measure(*whole.piece, whole.span.at_end(true, 0.5), &whole, true);
    if (low.is_broken || high.is_broken) {
      whole.undefined_at = low.is_broken ? low.undefined_at : high.undefined_at;
      return;
    }
    if (!whole.undefined_at && !low.undefined_at && !high.undefined_at) {
      continue_series(whole, low, high);
      continue_series(whole, high, low);
    }
    whole = std::move(low);
    panels_.push_back(std::move(high));
  }

  // Beside a singularity each halving changes the sum by a term of a series, whose rest is added.
  void continue_series(const Panel& whole, Panel& half, const Panel& other) {
    bool is_trusted = true;
    for (Estimate& e : half.estimates) {
      const Estimate* before = whole.find(e.element);
      const Estimate* beside = other.find(e.element);
      if (before == nullptr || beside == nullptr || e.has_step) {
        continue;
      }
      if (whole.is_high_half == half.is_high_half) {
        const std::size_t kept = std::min(before->changes.size(), longest_series - 1);
        e.changes.assign(before->changes.end() - std::ptrdiff_t(kept), before->changes.end());
      }
      e.changes.push_back(e.sum + beside->sum - before->sum);
      const std::optional<Extrapolated> found = extrapolate(e.changes);
      if (found && e.element < values_ && found->error < e.error) {
        is_trusted = is_trusted && persists(half, e);
      }
      if (!is_trusted) {
        e.changes.clear();
      } else if (found && found->error < e.error) {
        e.value = e.sum + found->remainder;
        e.error = found->error + e.unseen +
                  50 * integrand_.epsilon() * (e.mass + std::abs(found->remainder));
      }
      const bool was_extrapolated = before->value != before->sum && e.changes.size() > 1;
      if (is_trusted && was_extrapolated && before->error + beside->error + e.unseen < e.error) {
        e.value = before->value - beside->sum;
        e.error = before->error + beside->error + e.unseen;
        e.stalls = before->error < 1e-4 * e.mass ? before->stalls + 1 : 0;
      }
    }
  }

  // Whether a singularity goes on as far down as matters. The series of 1 / sqrt(x + 1e-10) begins
  // as that of 1 / sqrt(x) does, and has another sum.
  bool persists(const Panel& panel, const Estimate& e) {
    const double ratio = std::abs(e.changes.back() / e.changes.end()[-2]);
    if (ratio < 0.55) {  // The integrand is bounded, or nearly so.
      return true;
    }
    const bool high = *panel.is_high_half;
    const double negligible = std::max(tolerances_.relative, 1e-14);
    double levels = std::min(std::ceil(std::log(negligible) / std::log(ratio)), 100.0);
    // Far enough from the limits of doubles that rounding does not decide.
    while (levels > 0 &&
           is_too_narrow(*panel.piece, panel.span.at_end(high, std::exp2(-levels - 14)))) {
      --levels;
    }
    const Span deep = panel.span.at_end(high, std::exp2(-levels));
    const auto mass_in = [&](const Span& span) {
      const Panel probe = rule_.measure(*panel.piece, span.at_end(!high, 0.5));
      const Estimate* found = probe.find(e.element);
      return probe.undefined_at ? Estimate::unknown : found != nullptr ? found->mass : 0;
    };
    const double outer = mass_in(deep);
    const double deep_ratio = mass_in(deep.at_end(high, 0.5)) / outer;
    // At a finite place, a zero is more likely to be a difference that has cancelled.
    if (outer == 0) {
      return std::isfinite(high ? panel.piece->high.x : panel.piece->low.x);
    }
    return std::isnan(deep_ratio) || (deep_ratio > 0.5 + 0.3 * (ratio - 0.5) && deep_ratio < 1);
  }

  void require_tolerable(std::int64_t element, std::string_view caller) const {
    const auto error_in = [element](const Panel& panel) {
      const Estimate* e = panel.find(element);
      return e != nullptr ? e->error : 0;
    };
    const Panel& worst = *std::ranges::max_element(panels_, {}, error_in);
    const Total& total = totals_[element];
    const Estimate* e = worst.find(element);
    const bool is_deep = worst.span.width < 0x1p-20 && e != nullptr;
    const bool diverges = is_deep && !e->was_ragged && total.error > 1e-4 * total.mass;
    if (total.error <= bound(element) && !diverges) {
      return;
    }
    const char* which = element < values_ ? "" : "a derivative of ";
    if (worst.undefined_at) {
      const bool was_approached = worst.span.width < 0x1p-10;
      throw SolveError(caller, ": ", which, "the integrand is not finite at ", *worst.undefined_at,
                       ", so the integral does not converge.",
                       was_approached ? " If a difference cancels there, write it in a form that "
                                        "does not, or loosen `epsabs` and `epsrel`."
                                      : "");
    }
    const double half = worst.span.width / 2;
    const double x = place_in(*worst.piece, worst.span.before + half, worst.span.after + half);
    if (is_deep && e->has_step) {
      throw SolveError(caller, ": ", which, "the integrand jumps near ", x, ", where it has no ",
                       "switch that can be located. Write the jump with `where`, or name its ",
                       "place in `points`.");
    }
    throw SolveError(caller, ": ", which, "the integral did not converge in ", panels_.size(),
                     " subintervals. It is ", total.value, " with an error of ", total.error,
                     ", most of all near ", x, ". It may diverge. If not, raise `limit`, name the ",
                     "singularities in `points`, or loosen `epsabs` and `epsrel`.");
  }

  const Integrand& integrand_;
  Rule21& rule_;
  Tolerances tolerances_;
  std::int64_t values_;
  std::vector<Total> totals_;
  std::vector<Panel> panels_;
};

std::vector<double> over_range(const Integrand& integrand, const Tensors& parameters,
                               const Tolerances& tolerances, std::string_view caller) {
  const double length = parameters[1].item<double>() - parameters[0].item<double>();
  Rule21 rule(integrand, parameters);
  std::vector<double> samples;
  // Each round finds a switch at least, and as a rule many times those that were known.
  for (std::int64_t round = 0; static_cast<double>(round) < 50 + tolerances.limit; ++round) {
    const std::vector<Piece> pieces =
        find_pieces(integrand, parameters, samples, pieces_per_limit * tolerances.limit, caller);
    Refinement refinement(integrand, rule, tolerances);
    refinement.run(pieces);
    if (rule.strays.empty()) {
      refinement.require_no_faint_jump(pieces, std::isinf(length) ? 1 : std::abs(length), caller);
      return refinement.results(length < 0 ? -1 : 1, caller);
    }
    samples.insert(samples.end(), rule.strays.begin(), rule.strays.end());
    rule.strays.clear();
  }
  throw SolveError(caller, ": the search for the integrand's kinks and jumps does not end. ",
                   "Shorten the range, or raise `limit`.");
}

}  // namespace

std::vector<double> integrate(const Integrand& integrand, const Tensors& parameters,
                              const Tolerances& tolerances, std::string_view caller) {
  const auto a = parameters[0].item<double>();
  const auto b = parameters[1].item<double>();
  if (std::isnan(a) || std::isnan(b)) {
    throw ValueError(caller, ": a limit is NaN.");
  }
  if (a == b && std::isinf(a)) {
    return {};
  }
  try {
    return over_range(integrand, parameters, tolerances, caller);
  } catch (const SolveError&) {
    // The derivatives of an empty range are the integrand's at one place, which may be 0 / 0.
    const auto moved_to = [&](double x) {
      Tensors moved = parameters;
      moved[0] = moved[1] = Tensor::scalar(x);
      return over_range(integrand, moved, tolerances, caller);
    };
    if (auto found = a == b ? limit_at(a, moved_to, tolerances) : std::nullopt) {
      return *std::move(found);
    }
    throw;
  }
}

}  // namespace pullback::detail::quadrature

#include "pullback/numerics/quad/pieces.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/lists.h"

namespace pullback::detail::quadrature {
namespace {

using Places = std::array<double, nodes>;
using Guards = std::vector<std::int64_t>;

// A switch at infinity is looked for this many times further out than the other limit, or than 1.
constexpr double horizon = 1e15;
// A margin that is smaller on both sides of its crossing has underflowed, and has no usable slope.
constexpr double underflow = 1e-250;

// Places that are nearer than this count as one.
double resolution(double x) {
  return 4 * std::numeric_limits<double>::epsilon() * std::abs(x) + 0x1p-200;
}

// The doubles, numbered in their order.
std::uint64_t rank_of(double x) {
  const auto bits = std::bit_cast<std::uint64_t>(x);
  return bits >> 63U != 0 ? ~bits : bits | 1ULL << 63U;
}

double of_rank(std::uint64_t rank) {
  return std::bit_cast<double>(rank >> 63U != 0 ? rank ^ 1ULL << 63U : ~rank);
}

// The place beside the limit `end`, on the side of the `other`.
double beside(double end, double other) {
  if (std::isinf(end)) {
    const double scale = std::isinf(other) ? 1 : std::clamp(std::abs(other), 1.0, 1e290);
    return std::copysign(horizon * scale, end);
  }
  return end + std::copysign(std::min(resolution(end), std::abs(other - end) / 2), other - end);
}

bool is_crossed(double margin) { return margin <= crossed_margin; }
bool is_tied(double margin) { return margin == 0; }

Guards guards_with(const std::vector<double>& margins, bool (*test)(double)) {
  Guards guards;
  for (std::int64_t guard = 0; guard < std::ssize(margins); ++guard) {
    if (test(margins[guard])) {
      guards.push_back(guard);
    }
  }
  return guards;
}

// Walks up the range, holding the modes until a guard is crossed.
class Walk {
 public:
  Walk(const Integrand& integrand, const Tensors& parameters, const Edge& low, double start)
      : switches_(integrand.switches()),
        captures_(part(parameters, first_capture, integrand.captures())),
        low_(low),
        modes_(Tensor::zeros(DType::float64, {switches_.modes})),
        x_(start) {
    low_.beyond = start;
    if (switches_.guards > 0) {
      modes_ = advance(start, {})[1];
    }
  }

  // Up to the first switch before the last of the ascending samples. False if there is none.
  bool step(const std::vector<double>& samples) {
    auto next = std::ranges::upper_bound(samples, x_);
    while (switches_.guards > 0 && next != samples.end()) {
      Places places;
      for (double& x : places) {
        x = next == samples.end() ? samples.back() : *next++;
      }
      if (const std::optional<double> past = first_crossed(places)) {
        cross(narrow(*past), samples.back());
        return true;
      }
    }
    return false;
  }

  std::vector<Piece> finish(Edge high, double stop) {
    high.beyond = stop;
    pieces_.push_back({low_, std::move(high), modes_});
    return std::move(pieces_);
  }

  [[nodiscard]] std::size_t count() const { return pieces_.size(); }

 private:
  // Moves up to the place before it.
  std::optional<double> first_crossed(const Places& places) {
    const Tensor given = Tensor::copy_of(places.data(), DType::float64, {nodes}, {1});
    const Tensor crossed =
        switches_.crossed->plan().run(joined(Tensors{given, modes_}, captures_))[0].contiguous();
    for (int i = 0; i < nodes; ++i) {
      if (crossed.data<bool>()[i]) {
        return places[i];
      }
      x_ = places[i];
    }
    return std::nullopt;
  }

  // The first double that has crossed.
  double narrow(double past) {
    while (rank_of(past) - rank_of(x_) > 1) {
      const std::uint64_t first = rank_of(x_);
      const std::uint64_t stride =
          std::max<std::uint64_t>((rank_of(past) - first) / (nodes + 1), 1);
      Places places;
      for (int i = 0; i < nodes; ++i) {
        places[i] = of_rank(std::min(first + (i + 1) * stride, rank_of(past) - 1));
      }
      past = first_crossed(places).value_or(past);
    }
    return past;
  }

  [[nodiscard]] Tensors advance(double x, const Guards& held) const {
    const Tensor flags = Tensor::zeros(DType::float64, {switches_.guards});
    for (const std::int64_t guard : held) {
      flags.mutable_data<double>()[guard] = 1;
    }
    const Tensors found =
        switches_.advance->plan().run(joined(Tensors{Tensor::scalar(x), modes_, flags}, captures_));
    return {found[0].dense("quad").contiguous(), found[1].dense("quad").contiguous()};
  }

  [[nodiscard]] std::vector<double> margins_at(double x) const {
    const Tensor margins = advance(x, {})[0];
    return {margins.data<double>(), margins.data<double>() + switches_.guards};
  }

  // Takes the modes of the place `x`, but for those of the guards that are `waiting`. One that has
  // only reached a tie is kept too, if it stays right, so that it changes at an edge of its own.
  void release(double x, const Guards& waiting, const Guards& tied) {
    const Tensor released = advance(x, waiting)[1];
    if (!tied.empty()) {
      modes_ = advance(x, joined(waiting, tied))[1];
      if (std::ranges::includes(waiting, guards_with(margins_at(x), is_crossed))) {
        return;
      }
    }
    modes_ = released;
  }

  // The guards that are crossed together are released one at a time. The two sides of a condition
  // may round to a tie over many doubles, so a margin can be zero just before or just after.
  void cross(double past, double stop) {
    double beyond = std::min(past + resolution(past), stop);
    std::vector<double> later = margins_at(beyond);
    if (guards_with(later, is_crossed).empty()) {
      beyond = past;
      later = margins_at(beyond);
    }
    const Guards guards = guards_with(later, is_crossed);
    if (guards.empty()) {  // The two graphs round differently. No mode changes without a guard.
      doubt_ = std::max(2 * doubt_, resolution(past));
      x_ = std::min(past + doubt_, stop);
      return;
    }
    doubt_ = 0;
    const std::vector<double> earlier = margins_at(x_);
    const Guards tied = guards_with(later, is_tied);
    const Tensor before = modes_;
    for (std::size_t i = 0; i < guards.size(); ++i) {
      const bool is_clear_later = later[guards[i]] < -underflow;
      const bool is_faint = !is_clear_later && !(std::abs(earlier[guards[i]]) > underflow);
      const Edge edge{.x = x_,
                      .source = is_faint ? fixed_edge : -1 - guards[i],
                      .beyond = beyond,
                      .modes = before,
                      .clear = is_clear_later ? beyond : x_,
                      .is_faint = is_faint};
      pieces_.push_back({std::exchange(low_, edge), edge, modes_});
      release(beyond, part(guards, i + 1), tied);
    }
    x_ = beyond;
  }

  const Switches& switches_;
  Tensors captures_;
  std::vector<Piece> pieces_;
  Edge low_;
  Tensor modes_;
  double x_;          // No guard is crossed up to here.
  double doubt_ = 0;  // How far the last crossing that no margin confirmed was passed over.
};

// A switch that is there already keeps its own motion.
void cut(std::vector<Piece>& pieces, double x, std::int64_t source) {
  const auto piece = std::ranges::partition_point(pieces, [x](auto& p) { return p.high.x <= x; });
  const double gap = 4 * resolution(x);
  if (piece != pieces.end() && piece->low.x + gap < x && x < piece->high.x - gap) {
    const Edge edge{x, source, x};
    const Piece lower{std::exchange(piece->low, edge), edge, piece->modes};
    pieces.insert(piece, lower);
  }
}

}  // namespace

std::vector<Piece> find_pieces(const Integrand& integrand, const Tensors& parameters,
                               std::vector<double> samples, double most, std::string_view caller) {
  Edge low{parameters[0].item<double>(), 0};
  Edge high{parameters[1].item<double>(), 1};
  if (high.x < low.x) {
    std::swap(low, high);
  }
  const Tensor points = parameters[2].contiguous();
  const double stop = beside(high.x, low.x);
  samples.insert(samples.end(), points.data<double>(), points.data<double>() + points.size());
  std::erase_if(samples, [stop](double x) { return !(x < stop); });
  samples.push_back(stop);
  std::ranges::sort(samples);
  Walk walk(integrand, parameters, low, beside(low.x, high.x));
  while (walk.step(samples)) {
    host::poll_interrupt();
    if (static_cast<double>(walk.count()) > most) {
      throw SolveError(caller, ": the integrand has more than ", most, " kinks or jumps. Shorten ",
                       "the range, or raise `limit`.");
    }
  }
  std::vector<Piece> pieces = walk.finish(high, stop);
  for (std::int64_t i = 0; i < points.size(); ++i) {
    cut(pieces, points.data<double>()[i], first_point + i);
  }
  // An infinite piece resolves a unit length beside its finite edge, and mass is often near zero.
  const auto spans_zero = [](const Piece& piece) {
    return (std::isinf(piece.low.x) && piece.high.x > 1) ||
           (std::isinf(piece.high.x) && piece.low.x < -1);
  };
  if (std::ranges::any_of(pieces, spans_zero)) {
    cut(pieces, 0, fixed_edge);
  }
  return pieces;
}

bool is_well_inside(const Piece& piece, double x) {
  return x > piece.low.beyond && x < std::min(piece.high.x, piece.high.beyond);
}

}  // namespace pullback::detail::quadrature

#include "pullback/graph/debug_nans.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "pullback/core/fork_safe_mutex.h"
#include "pullback/core/host.h"
#include "pullback/graph/node.h"
#include "pullback/graph/rule_line.h"
#include "pullback/graph/trace.h"

namespace pullback {
namespace detail {
namespace {

thread_local int debug_scopes = 0;
thread_local int boundaries = 0;

// A mark is a quiet NaN with a tag and a number, in the bits that float32 keeps too.
constexpr std::uint64_t mark_tag = 0x7FFD'A000'0000'0000;
constexpr unsigned number_shift = 29;
constexpr std::uint64_t largest_number = 0xFFFF;
constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

ForkSafeMutex<struct NanOrigins> origins_mutex;

// The message for each number. They last, since a cached trace may hold a marked constant.
struct Origins {
  std::vector<std::string> messages;
  std::unordered_map<std::string, std::uint64_t> numbers;
};

Origins& origins() {
  static auto* const instance = new Origins;
  return *instance;
}

double mark_for(const std::string& message) {
  const std::scoped_lock lock(origins_mutex);
  auto& [messages, numbers] = origins();
  if (messages.size() < largest_number && numbers.try_emplace(message, messages.size()).second) {
    messages.push_back(message);
  }
  const auto found = numbers.find(message);
  const std::uint64_t number = found != numbers.end() ? found->second : largest_number;
  return std::bit_cast<double>(mark_tag | number << number_shift);
}

bool is_marked(double x) {
  return (std::bit_cast<std::uint64_t>(x) & ~sign_bit & ~(largest_number << number_shift)) ==
         mark_tag;
}

std::string message_for(double nan) {
  const std::uint64_t number = std::bit_cast<std::uint64_t>(nan) >> number_shift & largest_number;
  const std::scoped_lock lock(origins_mutex);
  return is_marked(nan) && number < origins().messages.size()
             ? origins().messages[number]
             : "a result holds a NaN that was there from the start.";
}

Tensor stored_numbers(const Tensor& x) {
  return x.slices() != nullptr ? x.slices()->values : x.contiguous();
}

double element(const Tensor& contiguous, std::int64_t i) {
  return dispatch(contiguous.dtype(),
                  [&]<class T>(T) { return static_cast<double>(contiguous.data<T>()[i]); });
}

template <class Test>
std::optional<double> first_nan(const Tensor& x, const Test& test) {
  if (!is_floating(x.dtype())) {
    return std::nullopt;
  }
  const Tensor numbers = stored_numbers(x);
  for (std::int64_t i = 0; i < numbers.size(); ++i) {
    if (const double value = element(numbers, i); std::isnan(value) && test(value)) {
      return value;
    }
  }
  return std::nullopt;
}

std::optional<double> first_nan(const Tensor& x) {
  return first_nan(x, [](double /*nan*/) { return true; });
}

const char* kind_of(double x) {
  if (std::isinf(x)) {
    return x > 0 ? "inf" : "-inf";
  }
  if (x == 0) {
    return "0";
  }
  return x > 0 ? "a positive number" : "a negative number";
}

// Decides the mark for each NaN in the outputs of one application.
class Marker {
 public:
  Marker(const Op& op, const Tensors& inputs, SourceLine line)
      : op_(op), inputs_(inputs), line_(line) {}

  Tensor marked(const Tensor& output) {
    if (!first_nan(output, [](double nan) { return !is_marked(nan); })) {
      return output;
    }
    const Tensor numbers = stored_numbers(output).copy();
    const Tensors operands = aligned_operands(output);
    dispatch_floating(numbers.dtype(), [&]<class T>(T) {
      T* const values = numbers.mutable_data<T>();
      for (std::int64_t i = 0; i < numbers.size(); ++i) {
        if (std::isnan(values[i]) && !is_marked(values[i])) {
          values[i] = static_cast<T>(operands.empty() ? mark_of_whole() : mark_at(operands, i));
        }
      }
    });
    const TensorSlices* slices = output.slices();
    return slices != nullptr
               ? Tensor::from_slices(output.dims(), {slices->axis, slices->indices, numbers})
               : numbers;
  }

 private:
  // The floating inputs, if the operation works element by element.
  [[nodiscard]] Tensors aligned_operands(const Tensor& output) const {
    const auto is_aligned = [&](const Tensor& x) {
      return x.slices() == nullptr && (x.rank() == 0 || x.dims() == output.dims());
    };
    if (!is_aligned(output) || !std::all_of(inputs_.begin(), inputs_.end(), is_aligned)) {
      return {};
    }
    const Arrays arrays(inputs_.begin(), inputs_.end());
    for (int axis = 0; axis < output.rank(); ++axis) {
      const std::vector<int> needs = op_.slicewise(arrays, axis);
      if (std::find(needs.begin(), needs.end(), axis) == needs.end()) {
        return {};
      }
    }
    Tensors operands;
    for (const Tensor& input : inputs_) {
      if (is_floating(input.dtype())) {
        operands.push_back(input.contiguous());
      }
    }
    return operands;
  }

  // Some maths functions give a fresh NaN for one that they are given.
  double mark_at(const Tensors& operands, std::int64_t i) {
    std::string kinds;
    bool was_given = false;
    for (const Tensor& operand : operands) {
      const double x = element(operand, operand.rank() == 0 ? 0 : i);
      if (std::isnan(x) && is_marked(x)) {
        return x;
      }
      was_given = was_given || std::isnan(x);
      kinds += kinds.empty() ? " from " : " and ";
      kinds += kind_of(x);
    }
    return mark(was_given ? "was given a NaN" : "made a NaN" + kinds);
  }

  double mark_of_whole() {
    for (auto input = inputs_.begin(); !whole_ && input != inputs_.end(); ++input) {
      whole_ = first_nan(*input, is_marked);
    }
    if (!whole_) {
      const bool was_given = std::any_of(inputs_.begin(), inputs_.end(),
                                         [](const Tensor& x) { return first_nan(x).has_value(); });
      whole_ = mark(was_given ? "was given a NaN" : "made a NaN");
    }
    return *whole_;
  }

  double mark(const std::string& deed) {
    const auto [entry, is_new] = marks_.try_emplace(deed);
    if (is_new) {
      const std::string rule = rule_at(line_);
      entry->second = mark_for(text("`", op_.name(), "` ", deed, rule.empty() ? "" : ", in ", rule,
                                    ", at ", line_, "."));
    }
    return entry->second;
  }

  const Op& op_;
  const Tensors& inputs_;
  SourceLine line_;
  std::optional<double> whole_;
  std::unordered_map<std::string, double> marks_;
};

}  // namespace

bool is_debugging_nans() { return debug_scopes > 0; }

NanBoundary::NanBoundary()
    : is_counted_(is_debugging_nans()),
      is_outermost_(is_counted_ && boundaries++ == 0 && innermost_trace() == nullptr) {}

NanBoundary::~NanBoundary() { boundaries -= is_counted_ ? 1 : 0; }

void NanBoundary::check(const Tensor& result) const {
  if (const auto nan = is_outermost_ && result.defined() ? first_nan(result) : std::nullopt) {
    throw FloatingPointError("debug_nans: ", message_for(*nan));
  }
}

void NanBoundary::check(const Array& result) const {
  if (is_outermost_ && result.is_complex()) {
    check(result.part(0));
    check(result.part(1));
  } else if (is_outermost_ && result.defined()) {
    check(output_of(result).value);
  }
}

Tensors evaluate_marking_nans(const Op& op, const Tensors& inputs, const TensorTypes& types,
                              SourceLine line) {
  const NanBoundary boundary;
  const host::Unlocked unlocked;
  Tensors outputs = evaluate_op(op, inputs, types);
  Marker marker(op, inputs, line);
  for (Tensor& output : outputs) {
    output = marker.marked(output);
  }
  return boundary.checked(std::move(outputs));
}

}  // namespace detail

DebugNans::DebugNans() { ++detail::debug_scopes; }
DebugNans::~DebugNans() { --detail::debug_scopes; }

}  // namespace pullback

#include "pullback/control/print.h"

#include <cmath>
#include <cstdio>
#include <iostream>
#include <string_view>
#include <utility>
#include <vector>

#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"

namespace pullback {
namespace detail {
namespace {

Tensor row_of(const Tensor& x, std::int64_t row) {
  return x.view(part(x.dims(), 1), part(x.strides(), 1), row * x.stride(0));
}

// Inputs: whether to print, and the values. The axes of the first are the members of each `vmap`,
// and come first in the others too. Passes the first on.
class Print final : public Named<"print", FlatOp> {
 public:
  explicit Print(std::function<void(const Arrays&)> write) : write_(std::move(write)) {}

  // As a fallible operation it keeps its place among the checks, so it precedes a later error.
  OpTraits traits() const override {
    return {.fallible = true,
            .effect = true,
            .blocks_derivatives = true,
            .never_folds = true,
            .visible = true};
  }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    write_members(inputs);
    return {inputs[0]};
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  void write_members(const Tensors& inputs) const {
    if (inputs[0].rank() == 0) {
      if (inputs[0].item<bool>()) {
        write_(Arrays(inputs.begin() + 1, inputs.end()));
      }
      return;
    }
    for (std::int64_t member = 0; member < inputs[0].dim(0); ++member) {
      Tensors own;
      for (const Tensor& x : inputs) {
        own.push_back(row_of(x, member));
      }
      write_members(own);
    }
  }

  std::function<void(const Arrays&)> write_;
};

// A field of a format, with the text before it.
struct Field {
  std::string before;
  std::string spec;
};

// [sign][width][.precision](e|f|g), with at most two digits in each number.
bool is_spec(std::string_view spec) {
  const auto skip = [&spec](std::string_view characters, std::size_t most) {
    const std::size_t count = std::min({spec.find_first_not_of(characters), spec.size(), most});
    spec.remove_prefix(count);
    return count > 0;
  };
  constexpr std::string_view digits = "0123456789";
  skip("+ ", 1);
  skip(digits, 2);
  return (!skip(".", 1) || skip(digits, 2)) && skip("efg", 1) && spec.empty();
}

// The last has only the text that ends the format.
std::vector<Field> fields_of(const std::string& format) {
  std::vector<Field> fields(1);
  for (std::size_t i = 0; i < format.size(); ++i) {
    const char next = format[i];
    const bool is_brace = next == '{' || next == '}';
    if (!is_brace || format[i + 1] == next) {
      fields.back().before += next;
      i += is_brace ? 1 : 0;
      continue;
    }
    const std::size_t end = next == '{' ? format.find('}', i) : std::string::npos;
    const std::string field = format.substr(i + 1, end - i - 1);
    if (end == std::string::npos ||
        !(field.empty() || (field[0] == ':' && is_spec(field.substr(1))))) {
      throw ValueError("debug.print: the format \"", format, "\" has a brace at position ", i,
                       " that begins no field such as {} or {:.3f}. For a brace, write two.");
    }
    fields.back().spec = field.empty() ? field : field.substr(1);
    fields.emplace_back();
    i = end;
  }
  return fields;
}

std::string number_text(const Tensor& x, const std::string& spec) {
  if (!spec.empty()) {
    char written[512];  // A double has at most 309 digits before the point.
    std::snprintf(written, sizeof written, text("%", spec).c_str(), x.item<double>());
    return written;
  }
  if (x.dtype() == DType::boolean) {
    return x.item<bool>() ? "true" : "false";
  }
  return is_floating(x.dtype()) ? text(x.item<double>()) : text(x.item<std::int64_t>());
}

// From one tensor, or the two parts of a complex array.
std::string array_text(const Tensors& parts, const std::string& spec) {
  if (parts[0].rank() > 0) {
    std::string rows;
    for (std::int64_t row = 0; row < parts[0].dim(0); ++row) {
      Tensors own;
      for (const Tensor& x : parts) {
        own.push_back(row_of(x, row));
      }
      rows += text(row > 0 ? ", " : "", array_text(own, spec));
    }
    return text("[", rows, "]");
  }
  if (parts.size() == 1) {
    return number_text(parts[0], spec);
  }
  std::string imaginary = number_text(parts[1], spec);
  imaginary.erase(0, imaginary.find_first_not_of(" +"));
  return text(number_text(parts[0], spec), imaginary[0] == '-' ? "" : "+", imaginary, "j");
}

}  // namespace

void print_by(std::function<void(const Arrays&)> write, const Arrays& values) {
  const Parts parts(values);
  apply_new<Print>(
      joined(Arrays{true}, parts.split(values)),
      [write = std::move(write), parts](const Arrays& own) { write(parts.join(own)); });
}

}  // namespace detail

void debug::print(const std::string& format, const Arrays& values) {
  std::vector<detail::Field> fields = detail::fields_of(format);
  if (fields.size() != values.size() + 1) {
    throw ValueError("debug.print: the format \"", format, "\" has ", fields.size() - 1,
                     " fields for ", values.size(), " values.");
  }
  const auto write = [fields = std::move(fields)](const Arrays& own) {
    std::string line;
    for (std::size_t i = 0; i < own.size(); ++i) {
      Tensors parts;
      for (const Array& x : detail::split_parts({own[i]})) {
        parts.push_back(x.value());
      }
      line += fields[i].before + detail::array_text(parts, fields[i].spec);
    }
    std::cout << line + fields.back().before + "\n" << std::flush;
  };
  detail::print_by(write, values);
}

}  // namespace pullback

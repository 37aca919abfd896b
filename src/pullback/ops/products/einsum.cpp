// Einstein summation: reading the subscripts, and choosing the order of the products.
#include <algorithm>
#include <limits>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/contraction.h"
#include "pullback/ops/products/products.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

using detail::contains;
using detail::Labels;
using detail::Term;
using Terms = std::vector<Term>;

// A letter is its own label. The axes of "..." are -1, -2, ... from the last, so they broadcast.
struct Subscripts {
  Subscripts(std::string_view written, const Arrays& operands) : written(written) {
    std::string spec(written);
    std::erase(spec, ' ');
    const std::size_t arrow = spec.find("->");
    const std::string inputs = spec.substr(0, arrow);
    if (const auto named = std::count(inputs.begin(), inputs.end(), ',') + 1;
        named != std::ssize(operands)) {
      throw ValueError(prefix(), "it names ", named, " operands, but got ", operands.size(), ".");
    }
    std::size_t start = 0;
    for (const Array& operand : operands) {
      const std::size_t end = inputs.find(',', start);
      add_term(inputs.substr(start, end - start), operand);
      start = end + 1;
    }
    output =
        arrow == std::string::npos ? implicit_output() : explicit_output(spec.substr(arrow + 2));
  }

  [[nodiscard]] std::string prefix() const { return text("einsum \"", written, "\": "); }

  std::string_view written;
  Terms terms;  // Labels may still repeat within one.
  Labels output;

 private:
  [[nodiscard]] Labels read(const std::string& part, int unnamed) const {
    const std::size_t dots = part.find("...");
    Labels labels;
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (i == dots) {
        for (int label = -unnamed; label < 0; ++label) {
          labels.push_back(label);
        }
        i += 2;
      } else if ((part[i] >= 'a' && part[i] <= 'z') || (part[i] >= 'A' && part[i] <= 'Z')) {
        labels.push_back(part[i]);
      } else {
        throw ValueError(prefix(), "\"", part, "\" may hold only letters and one \"...\".");
      }
    }
    return labels;
  }

  void add_term(const std::string& part, const Array& operand) {
    const int unnamed = operand.rank() - static_cast<int>(read(part, 0).size());
    Labels labels = read(part, unnamed);
    if (std::ssize(labels) != operand.rank()) {
      throw ShapeError(prefix(), "\"", part, "\" does not fit the shape ", operand.shape(), ".");
    }
    unnamed_ = std::max(unnamed_, unnamed);
    all_.insert(all_.end(), labels.begin(), labels.end());
    terms.push_back({operand, std::move(labels)});
  }

  // The axes of "...", then the letters that appear once, in alphabetical order.
  [[nodiscard]] Labels implicit_output() const {
    Labels labels = read("...", unnamed_);
    for (int letter = 'A'; letter <= 'z'; ++letter) {
      if (std::count(all_.begin(), all_.end(), letter) == 1) {
        labels.push_back(letter);
      }
    }
    return labels;
  }

  [[nodiscard]] Labels explicit_output(const std::string& part) const {
    Labels labels = read(part, unnamed_);
    for (const int label : labels) {
      if (!contains(all_, label) || std::count(labels.begin(), labels.end(), label) > 1) {
        throw ValueError(prefix(), "the output's \"", std::string(1, static_cast<char>(label)),
                         "\" must appear once there, and in an operand.");
      }
    }
    if (unnamed_ > 0 && !contains(labels, -1)) {
      throw ValueError(prefix(), "the output needs \"...\", as the operands have axes for it.");
    }
    return labels;
  }

  int unnamed_ = 0;
  Labels all_;
};

using Sizes = std::unordered_map<int, Size>;

// The size of each label: not 1 if any is not, and fixed if any other is.
Sizes label_sizes(const Terms& terms) {
  Sizes sizes;
  for (const auto& [array, labels] : terms) {
    for (int axis = 0; axis < array.rank(); ++axis) {
      const Size& size = array.shape(axis);
      Size& known = sizes.try_emplace(labels[axis], 1).first->second;
      if (known == 1 || (size != 1 && size.is_fixed() && !known.is_fixed())) {
        known = size;
      }
    }
  }
  return sizes;
}

// Checks the sizes, drops the axes that broadcast, and takes the diagonal where a label repeats.
Term regular(Term term, const Sizes& sizes, const Subscripts& subscripts) {
  const Shape shape = term.array.shape();
  for (int axis = term.array.rank() - 1; axis >= 0; --axis) {
    const int label = term.labels[axis];
    const Size& size = sizes.at(label);
    if (shape[axis] == 1 && size != 1 &&
        std::count(term.labels.begin(), term.labels.end(), label) == 1) {
      term.array = squeeze(term.array, {axis});
      term.labels.erase(term.labels.begin() + axis);
    } else if (shape[axis] != 1 || size == 1) {
      term.array = conform(term.array, axis, size, [&] {
        return text(subscripts.prefix(), "axis ", axis, " of shape ", shape,
                    " must have the size that its label has elsewhere, ", size);
      });
    }
  }
  for (int axis = 0; axis < term.array.rank(); ++axis) {
    const int label = term.labels[axis];
    const auto twin = std::find(term.labels.begin() + axis + 1, term.labels.end(), label);
    if (twin != term.labels.end()) {
      const int other = static_cast<int>(twin - term.labels.begin());
      const Array square = conform(term.array, other, term.array.shape(axis), [&] {
        return text(subscripts.prefix(), "a label repeats on unequal axes of shape ", shape);
      });
      term.array = moveaxis(diagonal(square, 0, axis, other), -1, axis);
      term.labels.erase(twin);
      return regular(std::move(term), sizes, subscripts);
    }
  }
  return term;
}

// The labels that the output or a term other than `first` and `second` needs.
Labels needed(const Terms& terms, Labels output, std::size_t first, std::size_t second) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (i != first && i != second) {
      output.insert(output.end(), terms[i].labels.begin(), terms[i].labels.end());
    }
  }
  return output;
}

Term summed_to(const Term& term, const Labels& kept) {
  Axes gone;
  Labels labels;
  for (int axis = 0; axis < term.array.rank(); ++axis) {
    if (contains(kept, term.labels[axis])) {
      labels.push_back(term.labels[axis]);
    } else {
      gone.push_back(axis);
    }
  }
  return {gone.empty() ? term.array : astype(sum(term.array, gone), term.array.dtype()), labels};
}

// Of the pairs that share a label, the one that takes the fewest products, and then leaves the
// fewest elements. A size that is not known counts as large, as a batch usually is.
std::pair<std::size_t, std::size_t> cheapest_pair(const Terms& terms, const Labels& output,
                                                  const Sizes& sizes) {
  constexpr double unknown_size = 1000;
  std::tuple best{true, std::numeric_limits<double>::infinity(), 0.0, std::size_t{0},
                  std::size_t{1}};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (std::size_t j = i + 1; j < terms.size(); ++j) {
      const Labels kept = needed(terms, output, i, j);
      bool apart = true;
      double products = 1;
      double elements = 1;
      for (const auto& [label, size] : sizes) {
        const bool in_first = contains(terms[i].labels, label);
        const bool in_second = contains(terms[j].labels, label);
        const double length = size.is_fixed() ? static_cast<double>(size.fixed()) : unknown_size;
        apart = apart && !(in_first && in_second);
        products *= in_first || in_second ? length : 1;
        elements *= (in_first || in_second) && contains(kept, label) ? length : 1;
      }
      best = std::min(best, {apart, products, elements, i, j});
    }
  }
  return {std::get<3>(best), std::get<4>(best)};
}

}  // namespace

Array einsum(std::string_view subscripts, const Arrays& operands) {
  const Subscripts parsed(subscripts, operands);
  const Sizes sizes = label_sizes(parsed.terms);
  const DType dtype = result_type(operands);
  Terms terms;
  for (const auto& [array, labels] : parsed.terms) {
    terms.push_back(regular({astype(array, dtype), labels}, sizes, parsed));
  }
  for (std::size_t i = 0; i < terms.size(); ++i) {
    terms[i] = summed_to(terms[i], needed(terms, parsed.output, i, i));
  }
  while (terms.size() > 1) {
    const auto [i, j] = cheapest_pair(terms, parsed.output, sizes);
    terms[i] = detail::contract(terms[i], terms[j], needed(terms, parsed.output, i, j));
    terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return terms[0].ordered(parsed.output);
}

}  // namespace pullback

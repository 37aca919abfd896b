#include "pullback/sparse/kernels/fronts.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "pullback/core/error.h"

namespace pullback::sparse::detail {
namespace {

// A wider panel gains nothing in the products, and the selected inverse inverts its top densely.
constexpr Index widest = 192;
// A child joins its parent if the zeros that this stores are few, and the work on them costs less
// than a front of its own. In multiplications, that is so many, and so many for each of its square.
constexpr double share_of_zeros = 0.15;
constexpr double free_zeros = 6;
constexpr double cost_of_front = 1500;
constexpr double cost_of_moving = 8;
// 128 GB of factors.
constexpr double most_entries = 0x1p34;

struct Supernode {
  Index pivots = 1;
  Index rest = 0;
  double zeros = 0;
};

bool try_joining(const Supernode& child, Supernode& parent) {
  const auto pivots = static_cast<double>(child.pivots + parent.pivots);
  const auto height = static_cast<double>(parent.pivots + parent.rest);
  const auto rest = static_cast<double>(child.rest);
  const double added = static_cast<double>(child.pivots) * (height - rest);
  const double zeros = child.zeros + parent.zeros + added;
  const double entries = pivots * (static_cast<double>(parent.rest) + (pivots + 1) / 2);
  if (pivots > widest || zeros > free_zeros + share_of_zeros * entries ||
      added * (height + rest) > cost_of_front + cost_of_moving * rest * rest) {
    return false;
  }
  parent = {child.pivots + parent.pivots, parent.rest, zeros};
  return true;
}

// For each node, the top node of its supernode.
Numbers join_columns(const EliminationTree& tree, std::vector<Supernode>& supernodes) {
  const Index size = std::ssize(tree.order);
  Numbers tops(size);
  std::iota(tops.begin(), tops.end(), 0);
  Numbers children = tops;
  std::ranges::sort(children, {}, [&](Index node) {
    return std::tuple(tree.parents[node], -tree.below[node], node);
  });
  for (const Index rest : tree.below) {
    supernodes.push_back({.rest = rest});
  }
  for (const Index child : children) {
    const Index parent = tree.parents[child];
    if (parent >= 0 && try_joining(supernodes[child], supernodes[parent])) {
      tops[child] = parent;
    }
  }
  for (Index node = size; node-- > 0;) {
    tops[node] = tops[tops[node]];
  }
  return tops;
}

}  // namespace

Fronts::Fronts(const Pattern& symmetric, const EliminationTree& tree) {
  const Index size = symmetric.height;
  const double entries = std::reduce(tree.below.begin(), tree.below.end(), 0.0);
  if (entries > most_entries) {
    throw MemoryError("The factors of this sparse matrix of ", size, " rows would fill in to ",
                      entries, " numbers, which is more than 2^34.");
  }
  std::vector<Supernode> supernodes;
  const Numbers tops = join_columns(tree, supernodes);
  Numbers numbers(size);  // Of the supernodes, by their tops.
  Numbers heads;
  for (Index node = 0; node < size; ++node) {
    if (tops[node] == node) {
      numbers[node] = std::ssize(heads);
      heads.push_back(node);
    }
  }
  Numbers parents;
  std::vector<double> weights;
  for (const Index head : heads) {
    parents.push_back(tree.parents[head] < 0 ? -1 : numbers[tops[tree.parents[head]]]);
    weights.push_back(static_cast<double>(supernodes[head].pivots * (supernodes[head].rest + 1)));
  }
  const Numbers visits = postorder(parents, std::move(weights));
  const Numbers turns = inverted(visits);
  Numbers next;
  for (Index first = 0; const Index number : visits) {
    const Supernode& own = supernodes[heads[number]];
    all.push_back({.first = first,
                   .pivots = own.pivots,
                   .rest = own.rest,
                   .parent = parents[number] < 0 ? -1 : turns[parents[number]],
                   .panel = panel_size});
    next.push_back(first);
    owners_.insert(owners_.end(), own.pivots, static_cast<std::int32_t>(all.size() - 1));
    first += own.pivots;
    panel_size += own.pivots * all.back().height();
    tallest = std::max(tallest, all.back().height());
  }
  order.resize(size);
  for (Index node = 0; node < size; ++node) {
    order[next[turns[numbers[tops[node]]]]++] = tree.order[node];
  }
  places = inverted(order);
  find_rows(symmetric);
  assign_room();
}

// A front has the rows of its own columns, and those of its children.
void Fronts::find_rows(const Pattern& symmetric) {
  Numbers last_children(all.size(), -1);
  Numbers elder_siblings(all.size(), -1);
  Numbers seen_by(order.size(), -1);
  std::vector<std::int32_t> local(order.size());
  for (Index number = 0; number < std::ssize(all); ++number) {
    Front& front = all[number];
    front.rows = std::ssize(rows);
    const auto include = [&](Index row) {
      if (row >= front.first + front.pivots && std::exchange(seen_by[row], number) != number) {
        rows.push_back(static_cast<std::int32_t>(row));
      }
    };
    for (Index j = front.first; j < front.first + front.pivots; ++j) {
      std::ranges::for_each(symmetric.row(order[j]), [&](Index row) { include(places[row]); });
      local[j] = static_cast<std::int32_t>(j - front.first);
    }
    const auto for_children_rows = [&](const auto& visit) {
      for (Index child = last_children[number]; child >= 0; child = elder_siblings[child]) {
        for (Index at = all[child].rows; at < all[child].rows + all[child].rest; ++at) {
          visit(at);
        }
      }
    };
    for_children_rows([&](Index at) { include(rows[at]); });
    std::sort(rows.begin() + front.rows, rows.end());
    for (Index i = 0; i < front.rest; ++i) {
      local[rows[front.rows + i]] = static_cast<std::int32_t>(front.pivots + i);
    }
    in_parent_.resize(rows.size());
    for_children_rows([&](Index at) { in_parent_[at] = local[rows[at]]; });
    if (front.parent >= 0) {
      elder_siblings[number] = std::exchange(last_children[front.parent], number);
      front.is_first_child = std::exchange(all[front.parent].is_leaf, false);
    }
  }
}

// A square is in use from when its first child ends. So one stack for the fronts at even depths,
// and one for the others, each give room back in the reverse order of taking it.
void Fronts::assign_room() {
  std::vector<bool> is_odd(all.size());
  for (Index number = std::ssize(all); number-- > 0;) {
    is_odd[number] = all[number].parent >= 0 && !is_odd[all[number].parent];
  }
  Index used[2] = {};
  Index most[2] = {};
  const auto open = [&](Index number) {
    const bool side = is_odd[number];
    all[number].square = used[side];
    used[side] += all[number].rest * all[number].rest;
    most[side] = std::max(most[side], used[side]);
  };
  for (Index number = 0; number < std::ssize(all); ++number) {
    if (all[number].is_leaf) {
      open(number);
    }
    if (all[number].is_first_child) {
      open(all[number].parent);
    }
    used[is_odd[number]] = all[number].square;
  }
  for (Index number = 0; number < std::ssize(all); ++number) {
    all[number].square += is_odd[number] ? most[0] : 0;
  }
  room_size = most[0] + most[1];
}

Index Fronts::slot(Index i, Index j) const {
  const Front& front = all[owners_[j]];
  const auto first = rows.begin() + front.rows;
  const Index row = i < front.first + front.pivots
                        ? i - front.first
                        : front.pivots + (std::lower_bound(first, first + front.rest, i) - first);
  return front.panel + (j - front.first) * front.height() + row;
}

void Fronts::add_to_parent(const Front& front, double* lower, double* upper, double* room) const {
  const Front& parent = all[front.parent];
  if (front.is_first_child) {
    std::fill_n(room + parent.square, parent.rest * parent.rest, 0.0);
  }
  const Index size = front.rest;
  const std::int32_t* to = in_parent_.data() + front.rows;
  const double* square = room + front.square;
  const Index in_panel = std::lower_bound(to, to + size, parent.pivots) - to;
  for (Index j = 0; j < in_panel; ++j) {
    const Index column = parent.panel + to[j] * parent.height();
    for (Index i = j; i < size; ++i) {
      lower[column + to[i]] += square[j * size + i];
    }
    for (Index i = j + 1; i < size && upper != nullptr; ++i) {
      upper[column + to[i]] += square[i * size + j];
    }
  }
  for (Index j = in_panel; j < size; ++j) {
    const Index column = parent.square + (to[j] - parent.pivots) * parent.rest - parent.pivots;
#pragma GCC unroll 4
    for (Index i = upper != nullptr ? in_panel : j; i < size; ++i) {
      room[column + to[i]] += square[j * size + i];
    }
  }
}

void Fronts::take_from_parent(const Front& front, const double* lower, double* room) const {
  const Front& parent = all[front.parent];
  const Index size = front.rest;
  const std::int32_t* from = in_parent_.data() + front.rows;
  double* square = room + front.square;
  const Index in_panel = std::lower_bound(from, from + size, parent.pivots) - from;
  for (Index j = 0; j < in_panel; ++j) {
    const double* column = lower + parent.panel + from[j] * parent.height();
    for (Index i = j; i < size; ++i) {
      square[j * size + i] = square[i * size + j] = column[from[i]];
    }
  }
  for (Index j = in_panel; j < size; ++j) {
    const Index column = parent.square + (from[j] - parent.pivots) * parent.rest - parent.pivots;
    for (Index i = in_panel; i < size; ++i) {
      square[j * size + i] = room[column + from[i]];
    }
  }
}

}  // namespace pullback::sparse::detail

#include "pullback/compiler/emit/nest_builder.h"

#include <algorithm>
#include <set>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/compiler/emit/plain_products.h"
#include "pullback/compiler/emit/prefetch.h"
#include "pullback/graph/scalar_array.h"

namespace pullback::detail::compiler {
namespace {

// Half of the second-level cache.
constexpr double remote_bytes = 256 << 10;

class NestBuilder final
    : public MemoryReader {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  NestBuilder(Nest& nest, const Group& group, const Setting& setting)
      : MemoryReader(nest.program, setting.storage, setting.strides, setting.frame),
        nest_(nest),
        group_(group),
        setting_(setting) {}

  void build(const Schedule& schedule) {
    std::vector<Place> passes(1);
    for (int variable = 0; variable < std::ssize(group_.loops); ++variable) {
      const bool is_rows = variable == 0 && group_.has_rows;
      Scalar first = program().emit_leaf(Primitive::variable, DType::int64, variable);
      first = is_rows ? slot(first_row_slot) + first : first;
      std::vector<Place> more;
      for (int copy = 0; copy < (variable == schedule.lanes_along ? 1 : schedule.steps[variable]);
           ++copy) {
        declare_index(first + copy, group_.loops[variable]);
        for (const Place& pass : passes) {
          more.emplace_back(pass).push_back(first + copy);
        }
      }
      passes = std::move(more);
    }
    for (const int variable : schedule.order) {
      nest_.lane_loop = variable == schedule.lanes_along && schedule.steps[variable] > 1
                            ? static_cast<int>(nest_.loops.size())
                            : nest_.lane_loop;
      const bool is_rows = variable == 0 && group_.has_rows;
      nest_.loops.push_back({variable,
                             is_rows ? slot(row_count_slot) : size(group_.loops[variable]),
                             schedule.steps[variable]});
    }
    for (const Member& member : group_.members) {
      for (const Place& pass : passes) {
        member.statement->kind == Statement::Kind::unrolled ? add_unrolled(*member.statement)
                                                            : add_sweep(member, pass);
      }
    }
    for (const auto& [location, element] : forwarded_) {
      const Home home = setting_.storage.home_of(location.buffer);
      if (home.port >= 0 || home.room >= 0) {
        nest_.writes.push_back({number_of(location.buffer), offset_of(location), *element});
      }
    }
    if (program().literal_value(program().failed()) != 0.0) {
      nest_.failed = program().failed();
    }
    if (setting_.plain_products) {
      take_products_as_plain(nest_, doubtful_);
    }
  }

  std::vector<const Member*> writers;  // Of the writes that are not forwarded.

 private:
  using Key = std::pair<int, std::vector<std::int32_t>>;

  static Key key_of(const Buffer& buffer, const Place& place) {
    Key key{buffer.id, {}};
    for (const Scalar index : place) {
      key.second.push_back(index.id);
    }
    return key;
  }

  // Elements in registers are found by their places, so two that differ must not be one element.
  void require_known(const Place& place) {
    if (!std::ranges::all_of(place, [this](Scalar index) {
          return is_declared(index) || program().literal_value(index).has_value();
        })) {
      throw HostError("The compiler fused operations that may overlap. This is a bug in pullback.");
    }
  }

  Scalar load(const Buffer& buffer, const Place& place) override {
    if (in_registers_.contains(&buffer)) {
      require_known(place);
    }
    const auto found = elements_.find(key_of(buffer, place));
    return found != elements_.end() ? found->second : MemoryReader::load(buffer, place);
  }

  Scalar& element_at(const Location& location) {
    const auto [entry, is_new] = elements_.try_emplace(key_of(*location.buffer, location.place));
    if (is_new) {
      require_known(location.place);
      in_registers_.insert(location.buffer);
      forwarded_.emplace_back(location, &entry->second);
    }
    return entry->second;
  }

  void add_unrolled(const Statement& statement) {
    const ScalarArrays outputs = unrolled(statement);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      auto element = outputs[k].elements.begin();
      for (Place& place : all_places(statement.targets[k]->type.shape)) {
        element_at({statement.targets[k]->buffer, std::move(place)}) = *element++;
      }
    }
  }

  void add_sweep(const Member& member, const Place& pass) {
    const Statement& statement = *member.statement;
    Extents unrolled = statement.axes;
    for (const int axis : member.axes) {
      unrolled[axis] = {1};
    }
    for (Place& axes : all_places(unrolled)) {
      for (std::size_t loop = 0; loop < pass.size(); ++loop) {
        axes[member.axes[loop]] = pass[loop];
      }
      const Term term = term_of(statement, axes);
      if (statement.target() == nullptr) {
        continue;
      }
      const Location location = locate(*statement.target(), term.place);
      member.forwards ? forward(statement, location, term) : write(member, location, term);
    }
  }

  void forward(const Statement& statement, const Location& location, const Term& term) {
    Scalar& element = element_at(location);
    if (element.program == nullptr && statement.sweep.fold != Fold::none) {
      element = empty_total(program(), statement.sweep.fold, location.buffer->type.dtype);
    }
    element = next_total(statement, element, term);
  }

  void write(const Member& member, const Location& location, const Term& term) {
    const Statement& statement = *member.statement;
    const Fold fold = statement.sweep.fold;
    const auto count = static_cast<int>(nest_.writes.size());
    const auto known = totals_.try_emplace(key_of(*location.buffer, location.place), count).first;
    const int number = fold == Fold::none ? count : known->second;
    if (number == count) {
      const Scalar running =
          program().emit_leaf(Primitive::running, location.buffer->type.dtype, number);
      const bool is_fresh = statement.is_fresh && !setting_.storage.is_total(location.buffer);
      nest_.writes.push_back(
          {number_of(location.buffer), offset_of(location), running, fold, is_fresh});
      writers.push_back(&member);
    }
    nest_.writes[number].value = next_total(statement, nest_.writes[number].value, term);
  }

  Scalar next_total(const Statement& statement, Scalar total, const Term& term) {
    Scalar a = term.value;
    Scalar b = term.factor;
    if (b.program == nullptr) {
      return folded(statement.sweep.fold, total,
                    statement.sweep.fold == Fold::none ? a : convert(a, total.dtype()));
    }
    if (statement.zero_wins && !setting_.plain_products) {
      const Scalar cleared = select(b == 0, 0, a);
      b = select(a == 0, 0, b);
      a = cleared;
    }
    const Scalar next = is_floating(a.dtype()) && has_fma() ? fma(a, b, total) : total + a * b;
    if (statement.zero_wins) {
      doubtful_.push_back(next);
    }
    return next;
  }

  Nest& nest_;
  const Group& group_;
  const Setting& setting_;
  std::map<Key, Scalar> elements_;
  std::vector<std::pair<Location, const Scalar*>> forwarded_;
  std::set<const Buffer*> in_registers_;  // Those with elements that are forwarded.
  std::map<Key, int> totals_;             // The numbers of the writes that fold.
  std::vector<Scalar> doubtful_;          // Sums of products in which a zero should have won.
};

}  // namespace

BuiltNest build_nest(const Group& group, const Schedule& schedule,
                     const std::vector<LoopFacts>& loops, const Setting& setting) {
  const auto nest = std::make_shared<Nest>();
  NestBuilder builder(*nest, group, setting);
  builder.build(schedule);
  BuiltNest built{nest, std::move(builder.buffers), std::move(builder.slots), {}};
  std::vector<bool> remote;
  for (const Buffer* buffer : built.buffers) {
    remote.push_back(!loops.empty() && bytes_of(buffer->type) > remote_bytes);
  }
  add_prefetches(*nest, remote);
  const std::vector<Variables> variables = variables_of(nest->program);
  for (std::size_t k = 0; k < builder.writers.size() && !loops.empty(); ++k) {
    Nest::Write& write = nest->writes[k];
    if (write.is_whole && !finishes_in_registers(schedule, variables[write.offset.id], loops)) {
      write.is_whole = false;
      if (built.unfinished.empty() || built.unfinished.back() != builder.writers[k]) {
        built.unfinished.push_back(builder.writers[k]);
      }
    }
  }
  return built;
}

}  // namespace pullback::detail::compiler

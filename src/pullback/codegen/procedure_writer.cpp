// A procedure as one LLVM function that calls another for each distinct nest.
#include "pullback/codegen/procedure_writer.h"

#include <unordered_map>

#include "pullback/codegen/nest_writer.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

class ProcedureWriter {
 public:
  explicit ProcedureWriter(const Procedure& procedure) : cells_(procedure) {}

  IrModule write(const Procedure& procedure) && {
    (*this)(procedure);
    std::string kernel;
    ir::append(
        kernel, R"(define void @$k(ptr %frame, i64 %packs) nounwind {
entry:
$a  %arena.slot = getelementptr i64, ptr %frame, i64 $s
  %arena = load ptr, ptr %arena.slot
$b  br label %done
done:
  ret void
})",
        {{'k', kernel_symbol}, {'a', allocas_}, {'s', text(int{arena_slot})}, {'b', code_.lines}});
    module_.add(kernel);
    return std::move(module_).finish(steps_);
  }

  void operator()(const Procedure& procedure) {
    for (const Action& action : procedure) {
      std::visit(*this, static_cast<const Action::variant&>(action));
    }
  }

  void operator()(const RunNest& run) {
    NestNames names{code_.fresh_name() + "."};
    for (const Address& buffer : run.buffers) {
      names.buffers.push_back(pointer(buffer));
    }
    for (const int slot : run.numbers) {
      names.numbers.push_back(constant_slot(slot, "i64"));
    }
    if (cells_.is_inlined(run)) {
      names.cells = &cells_;
      names.addresses = &run.buffers;
      const NestText written = write_nest(*run.nest, names, module_);
      steps_ += written.steps;
      allocas_ += written.allocas;
      code_.lines += written.body;
      return;
    }
    code_.line("call void $f($a)", {{'f', function_of(run)}, {'a', listed(names)}});
  }

  void operator()(const CallRoutine& call) {
    call_hook(call.routine);
    stop_at_trouble();
  }

  void operator()(const Repeat& repeat) {
    const std::string name = code_.fresh_name();
    const CellValues before = values_of(cells_.written_by(repeat.body));
    code_.line("br label %$n.enter\n$n.enter:\n  br label %$n.test\n$n.test:", {{'n', name}});
    CellValues carried;
    for (const auto& [cell, value] : before) {
      cells_.values[cell] = carried[cell] = "%" + code_.fresh_name();
    }
    const CellValues at_test = cells_.values;
    const std::size_t phis = code_.lines.size();
    stop_at_trouble();
    code_.line("br i1 $c, label %$n.body, label %$n.after\n$n.body:",
               {{'c', value_of({repeat.going, 0, DType::boolean})}, {'n', name}});
    (*this)(repeat.body);
    code_.line(R"(%$n.had = load i64, ptr $p
  %$n.left = sub i64 %$n.had, $c
  store i64 %$n.left, ptr $p
  %$n.due = icmp slt i64 %$n.left, 0
  br i1 %$n.due, label %$n.poll, label %$n.again, $U
$n.poll:)",
               {{'n', name},
                {'p', slot_address(patience_slot)},
                {'c', constant_slot(repeat.cycles_slot, "i64")},
                {'U', unlikely}});
    call_hook(poll_routine);
    code_.line("br label %$n.again\n$n.again:\n  br label %$n.test\n$n.after:", {{'n', name}});
    code_.lines.insert(phis,
                       joining(carried, before, name + ".enter", cells_.values, name + ".again"));
    cells_.values = at_test;
  }

  void operator()(const Choose& choice) {
    const std::string name = code_.fresh_name();
    std::string holds =
        value_of({choice.condition, 0, choice.least > 0 ? DType::int64 : DType::boolean});
    if (choice.least > 0) {
      holds = code_.define("icmp sge i64 $a, $b", {{'a', holds}, {'b', text(choice.least)}});
    }
    std::set<Cell> written = cells_.written_by(choice.if_true);
    written.merge(cells_.written_by(choice.if_false));
    cells_.values.merge(values_of(written));
    CellValues other = cells_.values;
    code_.line("br i1 $c, label %$n.true, label %$n.false\n$n.true:", {{'c', holds}, {'n', name}});
    (*this)(choice.if_true);
    code_.line("br label %$n.yes\n$n.yes:\n  br label %$n.after\n$n.false:", {{'n', name}});
    std::swap(cells_.values, other);
    (*this)(choice.if_false);
    code_.line("br label %$n.no\n$n.no:\n  br label %$n.after\n$n.after:", {{'n', name}});
    CellValues joined;
    for (const Cell& cell : written) {
      joined[cell] = "%" + code_.fresh_name();
    }
    code_.lines += joining(joined, other, name + ".yes", cells_.values, name + ".no");
    joined.merge(cells_.values);
    cells_.values = std::move(joined);
  }

 private:
  // The arena has nothing in it at first.
  std::string value_of(const Cell& cell) {
    if (const auto known = cells_.values.find(cell); known != cells_.values.end()) {
      return known->second;
    }
    if (cell.buffer.base == Address::Base::arena && cells_.is_in_registers(cell.buffer)) {
      return "undef";
    }
    return code_.load(
        code_.define("getelementptr $E, ptr $p, i64 $n", {{'E', ir::stored_type(cell.dtype, 1)},
                                                          {'p', pointer(cell.buffer)},
                                                          {'n', text(cell.offset)}}),
        cell.dtype, 1);
  }

  CellValues values_of(const std::set<Cell>& cells) {
    CellValues values;
    for (const Cell& cell : cells) {
      values[cell] = value_of(cell);
    }
    return values;
  }

  // The instructions that give `names` the values from whichever block was run.
  static std::string joining(const CellValues& names, const CellValues& first,
                             const std::string& first_block, const CellValues& second,
                             const std::string& second_block) {
    std::string lines;
    for (const auto& [cell, name] : names) {
      lines += text("  ", name, " = phi ", ir::type(cell.dtype, 1), " [", first.at(cell), ", %",
                    first_block, "], [", second.at(cell), ", %", second_block, "]\n");
    }
    return lines;
  }

  std::string slot_address(std::int64_t slot) {
    return code_.define("getelementptr i64, ptr %frame, i64 $s", {{'s', text(slot)}});
  }

  std::string constant_slot(std::int64_t slot, std::string_view type) {
    return code_.define("load $T, ptr $p, !invariant.load !{}",
                        {{'T', type}, {'p', slot_address(slot)}});
  }

  std::string pointer(const Address& address) {
    if (address.base == Address::Base::arena) {
      return code_.define("getelementptr i8, ptr %arena, i64 $n", {{'n', text(address.at)}});
    }
    return address.base == Address::Base::frame ? slot_address(address.at)
                                                : constant_slot(address.at, "ptr");
  }

  void call_hook(std::int64_t routine) {
    code_.line("call void $f(ptr %frame, i64 $r)",
               {{'f', constant_slot(hook_slot, "ptr")}, {'r', text(routine)}});
  }

  void stop_at_trouble() {
    code_.line(R"(%$n.status = load i64, ptr %frame
  %$n.trouble = icmp ne i64 %$n.status, 0
  br i1 %$n.trouble, label %done, label %$n.fine, $U
$n.fine:)",
               {{'n', code_.fresh_name()}, {'U', unlikely}});
  }

  static std::string listed(const NestNames& names) {
    std::string list = "ptr %frame";
    for (const std::string& buffer : names.buffers) {
      list += ", ptr " + buffer;
    }
    for (const std::string& number : names.numbers) {
      list += ", i64 " + number;
    }
    return list;
  }

  std::string function_of(const RunNest& run) {
    const std::string key = text(run.buffers.size(), " ", run.numbers.size(), " ");
    const auto [entry, is_new] = functions_.try_emplace(key + run.nest->structure());
    if (is_new) {
      entry->second = module_.new_symbol("nest");
      NestNames names;
      for (std::size_t k = 0; k < run.buffers.size(); ++k) {
        names.buffers.push_back(text("%buffer", k));
      }
      for (std::size_t k = 0; k < run.numbers.size(); ++k) {
        names.numbers.push_back(text("%number", k));
      }
      const NestText written = write_nest(*run.nest, names, module_);
      steps_ += written.steps;
      module_.add(text("define internal void ", entry->second, "(", listed(names),
                       ") nounwind {\nentry:\n", written.allocas, written.body, "  ret void\n}\n"));
    }
    return entry->second;
  }

  Cells cells_;
  Module module_;
  std::string prefix_;
  int names_ = 0;
  Code code_{prefix_, names_};
  std::string allocas_;
  std::unordered_map<std::string, std::string> functions_;  // By the structure of the nest.
  std::int64_t steps_ = 0;
};

}  // namespace

IrModule write_module(const Procedure& procedure) {
  return ProcedureWriter(procedure).write(procedure);
}

}  // namespace pullback::detail

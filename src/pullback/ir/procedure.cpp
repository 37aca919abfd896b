#include "pullback/ir/procedure.h"

namespace pullback::detail {
namespace {

class Describer {
 public:
  void operator()(const Procedure& procedure) {
    add(std::ssize(procedure));
    for (const Action& action : procedure) {
      add(static_cast<std::int64_t>(action.index()));
      std::visit(*this, static_cast<const Action::variant&>(action));
    }
  }

  void operator()(const RunNest& run) {
    const std::string nest = run.nest->structure();
    add(std::ssize(nest));
    bytes += nest;
    add(std::ssize(run.buffers));
    for (const Address& buffer : run.buffers) {
      add(buffer);
    }
    add(std::ssize(run.numbers));
    for (const int slot : run.numbers) {
      add(slot);
    }
  }

  void operator()(const CallRoutine& call) { add(call.routine); }

  void operator()(const Repeat& repeat) {
    add(repeat.going);
    add(repeat.cycles_slot);
    (*this)(repeat.body);
  }

  void operator()(const Choose& choice) {
    add(choice.condition);
    add(choice.least);
    (*this)(choice.if_true);
    (*this)(choice.if_false);
  }

  std::string bytes;

 private:
  void add(std::int64_t x) { bytes.append(reinterpret_cast<const char*>(&x), sizeof x); }
  void add(const Address& address) { add(4 * address.at + static_cast<int>(address.base)); }
};

}  // namespace

std::string structure_of(const Procedure& procedure) {
  Describer describer;
  describer(procedure);
  return std::move(describer.bytes);
}

}  // namespace pullback::detail

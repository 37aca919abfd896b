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
    add(run.buffers);
    add(std::ssize(run.numbers));
    for (const int slot : run.numbers) {
      add(slot);
    }
  }

  void operator()(const CallRoutine& call) {
    add(call.routine);
    add(call.reads);
    add(call.writes);
  }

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
  void add(const std::vector<Address>& addresses) {
    add(std::ssize(addresses));
    for (const Address& address : addresses) {
      add(address);
    }
  }
};

}  // namespace

std::string structure_of(const Procedure& procedure) {
  Describer describer;
  describer(procedure);
  return std::move(describer.bytes);
}

}  // namespace pullback::detail

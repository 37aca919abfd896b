#include "pullback/ode/adjoint/record.h"

#include <atomic>

namespace pullback::detail::integration {
namespace {

// The record that was freed last lends its memory to the next, as in a fit. Allocating and growing
// the paths afresh is a tenth of the time of an ensemble of small systems.
constexpr std::size_t most_spare_bytes = std::size_t{128} << 20;
std::atomic<Record*> spare = nullptr;

void recycle(Record* record) {
  std::size_t bytes = record->paths.capacity() * sizeof(Path);
  for (const Path& path : record->paths) {
    bytes += path.nodes.capacity() * sizeof(Node) + path.jumps.capacity() * sizeof(Jump) +
             path.trail.capacity() * sizeof(double);
  }
  delete (bytes <= most_spare_bytes ? spare.exchange(record) : record);
}

}  // namespace

std::shared_ptr<Record> new_record(Index members) {
  static std::atomic<Index> next_token = 1;
  Record* used = spare.exchange(nullptr);
  std::shared_ptr<Record> record(used != nullptr ? used : new Record, recycle);
  record->first_token = next_token.fetch_add(members);
  record->paths.resize(members);
  return record;
}

}  // namespace pullback::detail::integration

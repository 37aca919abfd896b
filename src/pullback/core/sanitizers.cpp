#include "pullback/core/sanitizers.h"

namespace pullback::detail {

// Alone in its file, so that a program's own definition leaves the whole file out of the link.
const bool allocates_exactly = sanitizer == Sanitizer::address;

}  // namespace pullback::detail

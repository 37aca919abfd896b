// What an operation tells the passes about itself.
#pragma once

namespace pullback {

struct Algebra {};

}  // namespace pullback

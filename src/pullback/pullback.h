// The whole public library. Names in a `detail` namespace are private, and may change.
#pragma once

#include "pullback/core/thread_pool.h"
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/index.h"
#include "pullback/ops/math.h"
#include "pullback/ops/matmul.h"
#include "pullback/ops/reduce.h"
#include "pullback/ops/shape.h"
#include "pullback/ops/size.h"
#include "pullback/ops/sparse.h"
#include "pullback/ops/special.h"
#include "pullback/ops/take.h"
#include "pullback/runtime/jit.h"
#include "pullback/transforms/derivatives.h"
#include "pullback/transforms/vmap.h"

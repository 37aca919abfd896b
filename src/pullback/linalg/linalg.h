// All of `pullback::linalg`. docs/linear-algebra.md states the conventions and derives the rules.
#pragma once

#include "pullback/linalg/cholesky.h"
#include "pullback/linalg/determinant.h"
#include "pullback/linalg/expm.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/qr.h"
#include "pullback/linalg/solve.h"
#include "pullback/linalg/spectral.h"

// BLAS and LAPACK for the C++ library: those that the build has linked.
#include "pullback/core/blas.h"

// The routines that the engine calls on floats and doubles, without their letter for that.
#define PULLBACK_ROUTINES(X) \
  X(gemm)                    \
  X(gemv) X(trsm) X(getrf) X(geqrf) X(orgqr) X(syevd) X(gesdd) X(gesvd)

// Those that it calls in one precision only.
// clang-format off
#define PULLBACK_SINGLE_ROUTINES(X)                                                   \
  X(dgees) X(dgeev) X(dgges) X(dgtsv) X(dstevd) X(dstevr)                             \
  X(zgebal) X(zgees) X(zgeev) X(zgemm) X(zgeqrf) X(zgesdd) X(zgesv) X(zgesvd)         \
  X(zgetrf) X(zgges) X(zheevd) X(zpotrf) X(ztrsm) X(zungqr) X(zunmqr)
// clang-format on

#define PULLBACK_DECLARE_SINGLE(name) void name##_();
#define PULLBACK_ENTRY(name) {#name, name##_},
#define PULLBACK_DECLARE(name) \
  void s##name##_();           \
  void d##name##_();
#define PULLBACK_ENTRIES(name) {"s" #name, s##name##_}, {"d" #name, d##name##_},

extern "C" {
PULLBACK_ROUTINES(PULLBACK_DECLARE)
PULLBACK_SINGLE_ROUTINES(PULLBACK_DECLARE_SINGLE)

// Null unless the library is OpenBLAS.
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int count);
}

namespace pullback::detail::host {
namespace {

struct Entry {
  std::string_view name;
  Blas::Routine routine;
};

Blas::Routine find_routine(std::string_view name) {
  static constexpr Entry entries[] = {PULLBACK_ROUTINES(PULLBACK_ENTRIES)
                                          PULLBACK_SINGLE_ROUTINES(PULLBACK_ENTRY)};
  for (const Entry& entry : entries) {
    if (entry.name == name) {
      return entry.routine;
    }
  }
  return nullptr;
}

}  // namespace

const Blas& blas() {
  static const Blas library{.find = find_routine,
                            .get_threads = openblas_get_num_threads,
                            .set_threads = openblas_set_num_threads};
  return library;
}

}  // namespace pullback::detail::host

#include "pullback/linalg/kernels/lapack.h"

#include <optional>

#include "pullback/core/blas.h"
#include "pullback/core/thread_pool.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/symmetry.h"

namespace pullback::linalg::detail {
namespace {

namespace blas = pullback::detail::blas;
using blocked::Passes;
using blocked::Workspace;

bool is_large(Index rows, Index columns) {
  constexpr double least_volume = 512.0 * 512 * 512;
  return double(rows) * double(columns) * double(std::min(rows, columns)) >= least_volume;
}

class Threads {
 public:
  Threads(Index rows, Index columns) {
    if (!may_use_library_threads(rows, columns)) {
      one_thread_.emplace();
    }
  }

 private:
  std::optional<blas::OneThread> one_thread_;
};

// Calls `routine(work, length, status)` twice: to ask how much room it wants, and to run. `least`
// bounds the room that it needs, in case its own count overflows. Callers check that it fits before
// they read or allocate anything, so that the refusal is quick.
template <class T, class Routine>
bool succeeds(Index least, const Routine& routine) {
  Index status = 0;
  T wanted = 0;
  routine(&wanted, Index{-1}, &status);
  // A float32 may have rounded the count down.
  const Index length = std::max(least, static_cast<Index>(double(wanted) * (1 + 1e-6)) + 1);
  const Workspace<T> work(length, 1);
  routine(work.data, length, &status);
  return status == 0;
}

template <class T>
void spoil(std::initializer_list<Matrix<T>> results) {
  for (const Matrix<T>& result : results) {
    Passes<T>::fill(result, T(small::nan));
  }
}

template <class T>
bool run_eigh(Matrix<T> a, Matrix<T> values, Matrix<T> work, bool with_vectors) {
  const Index n = a.rows;
  const Index least = with_vectors ? 1 + 6 * n + 2 * n * n : 1 + 2 * n;
  blas::require_fits(least);
  const T largest = largest_magnitude(a);
  const Workspace<T> upper(n, n);
  std::vector<T> bounds = small::roots_of_row_scales(a, largest, dtype_of<T>());
  for (T& bound : bounds) {
    bound *= std::sqrt(T(asymmetry_tolerance(dtype_of<T>())));
  }
  const auto scale = [&](Index i, Index j) { return small::spectral_scale(a, largest, i, j); };
  if (std::isnan(largest) || small::is_half_given(a, dtype_of<T>(), scale) ||
      !Passes<T>::copy_symmetric_part(a, bounds, upper.transposed())) {
    return false;
  }
  // LAPACK is given the lower triangle, as NumPy gives it, so that the signs agree.
  Passes<T>::copy(upper.transposed(), work);
  std::vector<Index> integers(3 + 5 * n);
  const Threads threads(n, n);
  return succeeds<T>(least, [&](T* room, Index length, Index* status) {
    blas::call<"syevd", T>(with_vectors ? 'V' : 'N', 'L', n, work.data, n, values.data, room,
                           length, integers.data(), std::ssize(integers), status);
  });
}

}  // namespace

bool may_use_library_threads(Index rows, Index columns) {
  return is_large(rows, columns) && !pullback::detail::in_parallel_task();
}

void for_each_factorisation(Index members, Index rows, Index columns, double flops,
                            FunctionRef<void(Index)> task) {
  const auto run = [&](Index first, Index end) {
    for (Index member = first; member < end; ++member) {
      task(member);
    }
  };
  constexpr Index few = 8;
  if (members < few && is_large(rows, columns)) {
    run(0, members);
  } else {
    pullback::detail::for_each_range(members, flops, 1, run);
  }
}

template <class T>
void Lapack<T>::eigh(Matrix<T> a, Matrix<T> values, Matrix<T> vectors) {
  const bool with_vectors = !vectors.empty();
  const Workspace<T> spare(with_vectors ? 0 : a.rows, a.rows);
  if (!run_eigh(a, values, with_vectors ? vectors : Matrix<T>(spare), with_vectors)) {
    spoil({values, vectors});
  }
}

template <class T>
void Lapack<T>::svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> vh) {
  const Index m = a.rows;
  const Index n = a.columns;
  const Index k = std::min(m, n);
  const char job = u.empty() ? 'N' : (u.columns + vh.rows == 2 * k ? 'S' : 'A');
  const Index least = job == 'N' ? 10 * k + m + n : 4 * k * k + 7 * k + m + n;
  blas::require_fits(std::max({least, u.rows * u.columns, vh.rows * vh.columns}));
  if (std::isnan(largest_magnitude(a))) {
    spoil({values, u, vh});
    return;
  }
  const Index u_stride = std::max<Index>(1, u.rows);
  const Index vh_stride = std::max<Index>(1, vh.rows);
  const Workspace<T> copy(m, n);
  std::vector<Index> integers(8 * k);
  const Threads threads(m, n);
  const auto divide_and_conquer = [&](T* room, Index length, Index* status) {
    blas::call<"gesdd", T>(job, m, n, copy.data, m, values.data, u.data, u_stride, vh.data,
                           vh_stride, room, length, integers.data(), status);
  };
  // Slower, but it converges on the rare matrices on which the other does not.
  const auto qr_iteration = [&](T* room, Index length, Index* status) {
    blas::call<"gesvd", T>(job, job, m, n, copy.data, m, values.data, u.data, u_stride, vh.data,
                           vh_stride, room, length, status);
  };
  const auto attempt = [&](const auto& routine) {
    Passes<T>::copy(a, copy);
    return succeeds<T>(least, routine);
  };
  if (!attempt(divide_and_conquer) && !attempt(qr_iteration)) {
    spoil({values, u, vh});
  }
}

template <class T>
void Lapack<T>::qr(Matrix<T> a, Matrix<T> q, Matrix<T> r) {
  blas::require_fits(std::max(a.rows, a.columns));
  if (std::isnan(largest_magnitude(a))) {
    spoil({q, r});
    return;
  }
  const Index m = a.rows;
  const Index k = r.rows;
  const Workspace<T> copy(m, a.columns);
  const Workspace<T> scales(k, 1);
  Passes<T>::copy(a, copy);
  const Threads threads(m, a.columns);
  succeeds<T>(a.columns, [&](T* room, Index length, Index* status) {
    blas::call<"geqrf", T>(m, a.columns, copy.data, m, scales.data, room, length, status);
  });
  small::for_each_element(r.transposed(), [&](Index column, Index row) {
    r(row, column) = row <= column ? copy(row, column) : 0;
  });
  Passes<T>::copy(copy.some_columns(0, k), q.some_columns(0, k));
  succeeds<T>(q.columns, [&](T* room, Index length, Index* status) {
    blas::call<"orgqr", T>(m, q.columns, k, q.data, m, scales.data, room, length, status);
  });
}

template struct Lapack<float>;
template struct Lapack<double>;

}  // namespace pullback::linalg::detail

// The host's BLAS and LAPACK: finding a routine, calling it, and keeping it to one thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace pullback::detail {

namespace host {

struct Blas {
  using Routine = void (*)();

  // The routine of a name such as "dgemm", with Fortran's calling convention, or null.
  Routine (*find)(std::string_view name) = nullptr;
  int integer_bytes = 4;
  // Null if the library has no threads, or none that can be controlled.
  int (*get_threads)() = nullptr;
  void (*set_threads)(int count) = nullptr;
};

// Loads the library at the first call, on any thread. Raises HostError if there is none.
const Blas& blas();

}  // namespace host

namespace blas {

// Keeps BLAS on the threads that call it during the scope, and then restores the user's setting.
// The engine divides large problems over its own pool: the library's idle threads would spin on
// the pool's cores, and its results would depend on their number. Scopes may nest and overlap.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();
};

// Integers for a routine to fill, of whichever width the library has.
struct Integers {
  std::int64_t* storage = nullptr;

  [[nodiscard]] std::int64_t operator[](std::int64_t index) const;
};

// Raises HostError if the library lacks the routine.
host::Blas::Routine find(char precision, std::string_view name);
// Raises ValueError if `value` does not fit the library's integers.
void require_fits(std::int64_t value);

template <std::size_t Length>
struct Name {
  constexpr Name(const char (&literal)[Length]) { std::copy_n(literal, Length, characters); }
  char characters[Length]{};
};

// Such as `std::complex<double>`.
template <class T>
concept IsComplex = std::is_floating_point_v<typename T::value_type>;

// Fortran takes everything by address. The address of an int64 serves a library of either width.
static_assert(std::endian::native == std::endian::little);

template <class Argument>
const void* address_of(const Argument& argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    return argument;
  } else if constexpr (std::is_same_v<Argument, Integers>) {
    return argument.storage;
  } else if constexpr (std::is_same_v<Argument, std::int64_t>) {
    if (argument > INT32_MAX) {
      require_fits(argument);
    }
    return &argument;
  } else {
    static_assert(std::is_same_v<Argument, char> || std::is_floating_point_v<Argument> ||
                  IsComplex<Argument>);
    return &argument;
  }
}

template <class T>
constexpr char precision_letter() {
  if constexpr (IsComplex<T>) {
    return std::is_same_v<typename T::value_type, float> ? 'c' : 'z';
  } else {
    return std::is_same_v<T, float> ? 's' : 'd';
  }
}

// `call<"gemm", double>(...)` calls dgemm. Arguments are chars, int64s, Ts, pointers and Integers.
template <Name Routine, class T, class... Arguments>
void call(const Arguments&... arguments) {
  // Not a guarded static: loading takes the host's lock, whose holder may be waiting right here.
  static constinit std::atomic<host::Blas::Routine> cached = nullptr;
  host::Blas::Routine routine = cached.load(std::memory_order_acquire);
  if (routine == nullptr) {
    routine = find(precision_letter<T>(), Routine.characters);
    cached.store(routine, std::memory_order_release);
  }
  // Fortran expects a trailing length for each char, and no routine takes more than four.
  using Length = std::size_t;
  using Typed = void (*)(decltype(address_of(arguments))..., Length, Length, Length, Length);
  reinterpret_cast<Typed>(routine)(address_of(arguments)..., 1, 1, 1, 1);
}

}  // namespace blas
}  // namespace pullback::detail

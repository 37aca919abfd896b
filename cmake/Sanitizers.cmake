# PULLBACK_SANITIZER=address is AddressSanitizer with UBSan, and PULLBACK_SANITIZER=thread is
# ThreadSanitizer. Such a build runs once, so it is tuned for the time that it takes to compile.

if(PULLBACK_SANITIZER STREQUAL "address")
  # -fwrapv stays on, since integer arrays wrap by design.
  set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(PULLBACK_SANITIZER STREQUAL "thread")
  set(sanitize -fsanitize=thread)
else()
  message(FATAL_ERROR "PULLBACK_SANITIZER must be address or thread, not ${PULLBACK_SANITIZER}.")
endif()

# Warnings are left to the ordinary build.
add_compile_options(${sanitize} -O0 -g1 -w)
add_link_options(${sanitize})
# ccache cannot keep what is compiled against a precompiled header.
unset(CMAKE_CXX_COMPILER_LAUNCHER)

function(pullback_precompile target)
  target_precompile_headers(
    ${target} PRIVATE <algorithm> <cmath> <functional> <map> <mutex> <numeric> <unordered_map>
                      <pullback/core/error.h> <pullback/graph/op.h> ${ARGN})
endfunction()

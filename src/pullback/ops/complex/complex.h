// Complex arrays and their parts.
#pragma once

#include "pullback/graph/array.h"

namespace pullback {

// real + i imag, from two real arrays that broadcast. Infinities and signed zeros are kept.
Array make_complex(const Array& real, const Array& imag);

// Of a real array these give itself, zeros and itself.
Array real(const Array& z);
Array imag(const Array& z);
Array conj(const Array& z);

// The phase, in radians from -pi to pi.
Array angle(const Array& z);

}  // namespace pullback

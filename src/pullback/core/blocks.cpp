#include "pullback/core/blocks.h"

#include <algorithm>
#include <cstring>

#include "pullback/core/host.h"
#include "pullback/core/strided.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail {
namespace {

// A few ports of this many doubles stay in the first-level cache. It is also the chunk of a sum, so
// changing it changes how results round.
constexpr std::int64_t block_size = 1024;
constexpr std::int64_t buffer_bytes = block_size * 8;
constexpr std::int64_t blocks_between_polls = 256;

// Eight running sums, which the compiler keeps in vector registers.
template <class Sum, class T>
Sum sum_run(const T* x, std::int64_t count) {
  Sum total = 0;
  std::int64_t i = 0;
  if (count >= 8) {
    Sum s[8] = {};
    for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 8
      for (int j = 0; j < 8; ++j) {
        s[j] += x[i + j];
      }
    }
    total = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
  }
  for (; i < count; ++i) {
    total += x[i];
  }
  return total;
}

// Writes the sum of each of `rows` rows to `sums`, from element `first` on.
void sum_rows(const void* data, DType dtype, std::int64_t rows, std::int64_t length,
              const Tensor& sums, std::int64_t first) {
  const auto run = [&]<class T, class Sum, class Result>() {
    for (std::int64_t row = 0; row < rows; ++row) {
      const Sum total = sum_run<Sum>(static_cast<const T*>(data) + row * length, length);
      sums.mutable_data<Result>()[first + row] = static_cast<Result>(total);
    }
  };
  if (dtype == DType::int64) {
    run.operator()<std::int64_t, std::int64_t, std::int64_t>();
    return;
  }
  dispatch_floating(dtype, [&]<class T>(T) {
    dispatch_floating(sums.dtype(),
                      [&]<class Result>(Result) { run.template operator()<T, double, Result>(); });
  });
}

// One run of a loop. The elements form rows, which are what a summed output adds up. A block is
// several whole rows, or one chunk of a long row.
class BlockRun {
 public:
  BlockRun(const BlockLoop& loop, const Dims& dims, const Tensors& inputs,
           const std::vector<BlockOutput>& outputs)
      : loop_(loop), inputs_(inputs), outputs_(outputs) {
    for (auto dim = dims.end() - loop.summed_axes; dim != dims.end(); ++dim) {
      row_length_ *= *dim;
    }
    rows_ = element_count(dims) / row_length_;
    chunks_ = (row_length_ + block_size - 1) / block_size;
    block_rows_ = std::max<std::int64_t>(block_size / row_length_, 1);
    if (block_rows_ > loop.lanes) {
      block_rows_ -= block_rows_ % loop.lanes;
    }
    readers_.reserve(inputs.size());
    for (const Tensor& input : inputs) {
      readers_.emplace_back(input, dims);
    }
    if (chunks_ > 1) {
      for (const BlockOutput& output : outputs) {
        const DType wide = is_floating(output.tensor.dtype()) ? DType::float64 : DType::int64;
        chunk_sums_.push_back(output.summed ? Tensor::empty(wide, {rows_, chunks_}) : Tensor());
      }
    }
  }

  void run() const {
    const std::int64_t blocks = (rows_ + block_rows_ - 1) / block_rows_ * chunks_;
    const double cycles = double(loop_.cost) * double(rows_ * row_length_) / double(blocks);
    parallel_ranges(blocks, cycles,
                    [this](std::int64_t first, std::int64_t end) { run_blocks(first, end); });
    for (std::size_t i = 0; i < chunk_sums_.size(); ++i) {
      if (const Tensor& sums = chunk_sums_[i]; sums.defined()) {
        sum_rows(sums.data(), sums.dtype(), rows_, chunks_, outputs_[i].tensor, 0);
      }
    }
  }

 private:
  struct Scratch {
    std::vector<void*> ports;
    std::vector<std::byte> buffers;

    std::byte* buffer(std::size_t port) { return buffers.data() + port * buffer_bytes; }
  };

  void run_blocks(std::int64_t first, std::int64_t last) const {
    thread_local Scratch kept;
    Scratch& scratch = kept;
    scratch.ports.resize(inputs_.size() + outputs_.size());
    if (scratch.buffers.size() < scratch.ports.size() * buffer_bytes) {
      scratch.buffers.resize(scratch.ports.size() * buffer_bytes);
    }
    for (std::int64_t block = first; block < last; ++block) {
      if (block % blocks_between_polls == blocks_between_polls - 1) {
        host::poll_interrupt();
      }
      run_block(block, scratch);
    }
  }

  void run_block(std::int64_t block, Scratch& scratch) const {
    const std::int64_t row = block / chunks_ * block_rows_;
    const std::int64_t column = block % chunks_ * block_size;
    const std::int64_t rows = std::min(block_rows_, rows_ - row);
    const std::int64_t length = std::min(block_size, row_length_ - column);
    const std::int64_t first = row * row_length_ + column;
    const std::int64_t count = rows * length;
    const std::int64_t packs = (count + loop_.lanes - 1) / loop_.lanes;
    // A block that ends inside a pack goes through the buffers, which have room for the rest.
    const bool whole = packs * loop_.lanes == count;

    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      scratch.ports[i] = input_port(i, first, count, whole, scratch.buffer(i));
    }
    const auto place = [first](const Tensor& tensor) {
      return tensor.mutable_data() + first * size_of(tensor.dtype());
    };
    for (std::size_t i = 0, port = inputs_.size(); i < outputs_.size(); ++i, ++port) {
      const bool direct = whole && !outputs_[i].summed;
      scratch.ports[port] = direct ? place(outputs_[i].tensor) : scratch.buffer(port);
    }
    if (loop_.kernel != nullptr) {
      loop_.kernel(scratch.ports.data(), packs);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Tensor& output = outputs_[i].tensor;
      const void* data = scratch.ports[loop_.kernel != nullptr ? inputs_.size() + i : i];
      if (outputs_[i].summed) {
        const bool chunked = chunks_ > 1;
        sum_rows(data, output.dtype(), rows, length, chunked ? chunk_sums_[i] : output,
                 chunked ? block : row);
      } else if (!whole) {
        std::memcpy(place(output), data, count * size_of(output.dtype()));
      }
    }
  }

  void* input_port(std::size_t i, std::int64_t first, std::int64_t count, bool whole,
                   std::byte* buffer) const {
    if (loop_.uniform_scalars && inputs_[i].rank() == 0) {
      return inputs_[i].mutable_data();
    }
    if (const std::byte* data = whole ? readers_[i].in_place(first, count) : nullptr) {
      return const_cast<std::byte*>(data);
    }
    readers_[i].copy(first, count, buffer);
    if (!whole) {  // Stale numbers in the spare lanes could be slow ones, such as denormals.
      const std::size_t item = size_of(inputs_[i].dtype());
      std::memset(buffer + count * item, 0, (loop_.lanes - count % loop_.lanes) * item);
    }
    return buffer;
  }

  const BlockLoop& loop_;
  const Tensors& inputs_;
  const std::vector<BlockOutput>& outputs_;
  std::vector<RangeReader> readers_;
  Tensors chunk_sums_;
  std::int64_t rows_ = 1;
  std::int64_t row_length_ = 1;
  std::int64_t chunks_ = 1;
  std::int64_t block_rows_ = 1;
};

}  // namespace

void run_blocks(const BlockLoop& loop, const Dims& dims, const Tensors& inputs,
                const std::vector<BlockOutput>& outputs) {
  if (element_count(dims) > 0) {
    BlockRun(loop, dims, inputs, outputs).run();
    return;
  }
  for (const BlockOutput& output : outputs) {  // Sums of nothing.
    std::memset(output.tensor.mutable_data(), 0,
                output.tensor.size() * size_of(output.tensor.dtype()));
  }
}

}  // namespace pullback::detail

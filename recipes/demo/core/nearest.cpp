// Nearest neighbours by brute force, a block of rows at a time to bound the memory.
#include <memory>
#include <stdexcept>

#include "demo/demo.h"

namespace demo {
namespace {

constexpr std::size_t distances_per_block = 1 << 20;

std::size_t index_of_smallest(const double* values, std::size_t count) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < count; ++i) {
        if (values[i] < values[best]) best = i;
    }
    return best;
}

}  // namespace

void nearest(Points from, Points among, std::uint64_t* out) {
    if (among.count == 0) throw std::invalid_argument("there are no points to choose among");
    const std::size_t most_rows = distances_per_block / among.count + 1;
    const std::unique_ptr<double[]> block(new double[most_rows * among.count]);
    for (std::size_t first = 0; first < from.count; first += most_rows) {
        const std::size_t rows = from.count - first < most_rows ? from.count - first : most_rows;
        distances({from.coordinates + first * from.dimensions, rows, from.dimensions}, among, block.get());
        for (std::size_t row = 0; row < rows; ++row) {
            out[first + row] = index_of_smallest(&block[row * among.count], among.count);
        }
    }
}

}  // namespace demo

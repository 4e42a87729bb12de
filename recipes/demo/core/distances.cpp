// The distance matrix, and the choice of where to compute it.
#include <stdexcept>

#include "device.h"
#include "metric.h"

namespace demo {
namespace {

bool distances_on_cpu(Points from, Points to, double* out) {
    const std::size_t dimensions = from.dimensions;
    for (std::size_t row = 0; row < from.count; ++row) {
        for (std::size_t column = 0; column < to.count; ++column, ++out) {
            *out = distance(from.coordinates + row * dimensions, to.coordinates + column * dimensions,
                            dimensions);
            if (is_refused(out)) return false;
        }
    }
    return true;
}

}  // namespace

void distances(Points from, Points to, double* out) {
    if (from.count == 0 || to.count == 0) return;
    if (from.dimensions != to.dimensions) throw std::invalid_argument("the points differ in dimensions");
    const bool accepted =
        device::count() > 0 ? device::distances(from, to, out) : distances_on_cpu(from, to, out);
    if (!accepted) throw std::invalid_argument("a distance is not finite");
}

}  // namespace demo

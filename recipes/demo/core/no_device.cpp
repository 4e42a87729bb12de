// The CPU build has no GPU runtime.
#include <stdexcept>

#include "device.h"

namespace demo::device {

int runtime_version() { return 0; }

int count() { return 0; }

bool distances(Points, Points, double*) { throw std::runtime_error("this build has no GPU backend"); }

}  // namespace demo::device

// How the library was built, and what it finds on this machine.
#include "device.h"

namespace demo {

Info info() {
    const char* precision = DEMO_SINGLE ? "single" : "double";
    return {DEMO_BACKEND, precision, DEMO_CHECK_FINITE, device::runtime_version(), device::count()};
}

}  // namespace demo

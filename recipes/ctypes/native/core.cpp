#include "coefficients.h"
#include "series.h"

void series_exp(const double* in, double* out, std::size_t count) {
    static constexpr double coefficients[] = SERIES_COEFFICIENTS;
    for (std::size_t i = 0; i < count; ++i) {
        double sum = 0;
        for (double coefficient : coefficients) sum = sum * in[i] + coefficient;
        out[i] = sum;
    }
}

int series_is_debug() {
#ifdef DEBUG
    return 1;
#else
    return 0;
#endif
}

// The optional library: it needs both the core and the third party.
#include <rpn/rpn.h>

#include "series.h"

static double exponential(double x) {
    series_exp(&x, &x, 1);
    return x;
}

extern "C" int series_evaluate(const char* formula, double* result) {
    return rpn_evaluate(formula, "exp", exponential, result);
}

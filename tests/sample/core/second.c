#include "core.h"

#ifndef EXTRA
#define EXTRA 0
#endif

int second(void) { return 2 + EXTRA; }

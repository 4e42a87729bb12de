#include "core.h"

int first(void) { return BASE; }

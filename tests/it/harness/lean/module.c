/* Python.h takes long to parse, so this declares the little that it needs. */
#include <patchlevel.h>

#include "core.h"

void *PyModule_Create2(void *definition, int api_version);
int PyModule_AddIntConstant(void *module, const char *name, long value);

/* Like any binding, it differs for each Python, whatever a test makes of the rest. */
const long built_for = PY_VERSION_HEX;

/* A PyModuleDef: its count of references, and its name. */
static void *definition[13] = {[0] = (void *)1, [5] = "_native"};

void *PyInit__native(void) {
    void *module = PyModule_Create2(definition, 1013);
    PyModule_AddIntConstant(module, "answer", first() + second());
    PyModule_AddIntConstant(module, "minor", PY_MINOR_VERSION);
    return module;
}

#include <Python.h>

#include "core.h"

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native"};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "answer", first() + second());
    PyModule_AddIntConstant(module, "minor", PY_MINOR_VERSION);
    return module;
}

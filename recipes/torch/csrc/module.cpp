// The only file that includes Python.h, and so the only one that compiles for each interpreter. Loading the module
// registers the operator.
#include <Python.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", nullptr, 0};

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }

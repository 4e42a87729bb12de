#include <Python.h>

#include <filesystem>
#include <iostream>
#include <sstream>

std::string describe(std::ostream &out, double number);
void fail(int kind);
void *standard_output();

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native"};

PyMODINIT_FUNC PyInit__native() {
    std::ostringstream out;
    const std::string text = describe(out, 1.5);
    out << ' ' << text << ' ' << (standard_output() == &std::cout);
    for (int kind = 0; kind < 3; kind++) {
        try {
            fail(kind);
        } catch (const std::out_of_range &error) {
            out << ' ' << error.what();
        } catch (const std::filesystem::filesystem_error &error) {
            out << ' ' << error.path1();
        } catch (const std::ios::failure &) {
            out << " stream";
        }
    }
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddStringConstant(module, "answer", out.str().c_str());
    PyModule_AddIntConstant(module, "minor", PY_MINOR_VERSION);
    return module;
}

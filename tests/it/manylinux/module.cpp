#include <Python.h>

#include <filesystem>
#include <iostream>
#include <memory_resource>
#include <sstream>
#include <thread>

std::string describe(std::ostream &out, double number);
void fail(int kind);
void *standard_output();
std::pmr::memory_resource *default_resource();
std::error_code missing_file();

// Writes a 1 for each singleton that this module has in common with the core, or with the system's library.
static void compare_singletons(std::ostream &out) {
    std::pmr::set_default_resource(std::pmr::null_memory_resource());
    out << ' ' << (default_resource() == std::pmr::null_memory_resource());
    out << (missing_file() == std::errc::no_such_file_or_directory);
    try {
        std::thread().join();
    } catch (const std::system_error &error) {
        out << (error.code() == std::errc::invalid_argument);
    }
}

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
    compare_singletons(out);
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddStringConstant(module, "answer", out.str().c_str());
    PyModule_AddIntConstant(module, "minor", PY_MINOR_VERSION);
    return module;
}

// demo._native: the only file that includes Python.h, and so the only one compiled for each interpreter.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <new>
#include <stdexcept>

#include "demo/demo.h"

namespace {

// Points as Python passes them: a buffer of doubles, and the number of dimensions.
struct Argument {
    Py_buffer view{};
    Py_ssize_t dimensions = 0;

    ~Argument() {
        if (view.obj) PyBuffer_Release(&view);
    }

    demo::Points points() const {
        if (dimensions < 1) throw std::invalid_argument("a point needs at least one coordinate");
        const std::size_t count = view.len / sizeof(double) / dimensions;
        return {static_cast<const double*>(view.buf), count, std::size_t(dimensions)};
    }
};

// Lets other Python threads run while it lives.
struct Unlocked {
    PyThreadState* state = PyEval_SaveThread();
    ~Unlocked() { PyEval_RestoreThread(state); }
};

// Calls `compute` on two sets of points, and returns its results as bytes: one per pair, or one per row.
template <typename Result>
PyObject* call(PyObject* arguments, void (*compute)(demo::Points, demo::Points, Result*), bool per_pair) {
    Argument first, second;
    if (!PyArg_ParseTuple(arguments, "y*ny*n", &first.view, &first.dimensions, &second.view,
                          &second.dimensions)) {
        return nullptr;
    }
    PyObject* bytes = nullptr;
    try {
        const demo::Points from = first.points(), to = second.points();
        const std::size_t row_size = sizeof(Result) * (per_pair ? to.count : 1);
        if (row_size && from.count > PY_SSIZE_T_MAX / row_size) throw std::bad_alloc();
        bytes = PyBytes_FromStringAndSize(nullptr, from.count * row_size);
        if (!bytes) return nullptr;
        Result* out = reinterpret_cast<Result*>(PyBytes_AsString(bytes));
        const Unlocked unlocked;
        compute(from, to, out);
        return bytes;
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::invalid_argument& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    Py_XDECREF(bytes);
    return nullptr;
}

PyObject* distances(PyObject*, PyObject* arguments) { return call(arguments, demo::distances, true); }

PyObject* nearest(PyObject*, PyObject* arguments) { return call(arguments, demo::nearest, false); }

PyObject* info(PyObject*, PyObject*) {
    const demo::Info info = demo::info();
    return Py_BuildValue("ssOii(ii)", info.backend, info.precision, info.checks_finite ? Py_True : Py_False,
                         info.runtime_version, info.device_count, PY_MAJOR_VERSION, PY_MINOR_VERSION);
}

PyMethodDef methods[] = {
    {"distances", distances, METH_VARARGS, "The distance matrix, as the bytes of doubles."},
    {"nearest", nearest, METH_VARARGS,
     "The index of each point's nearest neighbour, as the bytes of uint64_t."},
    {"info", info, METH_NOARGS, "The fields of demo.Info."},
    {},
};

PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {},
};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "demo._native", "The binding of libdemo_core.", 0, methods, slots};

}  // namespace

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <nvrtc.h>
#include <stdint.h>

// cudnn.h needs the CUDA compiler's headers, and TensorRT's wheel has none.
size_t cudnnGetVersion(void);
int32_t getInferLibVersion(void);

static PyObject *cudnn_version(PyObject *module, PyObject *unused) {
    return PyLong_FromSize_t(cudnnGetVersion());
}

static PyObject *tensorrt_version(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(getInferLibVersion());
}

static PyObject *raise_nvrtc(nvrtcResult result) {
    return PyErr_Format(PyExc_RuntimeError, "%s", nvrtcGetErrorString(result));
}

// NVRTC hands out its log and its PTX in the same two steps.
static PyObject *text_of(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                         nvrtcResult (*get_text)(nvrtcProgram, char *)) {
    size_t size;
    nvrtcResult result = get_size(program, &size);
    if (result != NVRTC_SUCCESS) return raise_nvrtc(result);
    char *buffer = PyMem_Calloc(size + 1, 1);
    if (!buffer) return PyErr_NoMemory();
    result = get_text(program, buffer);
    PyObject *text = result == NVRTC_SUCCESS ? PyUnicode_FromString(buffer) : raise_nvrtc(result);
    PyMem_Free(buffer);
    return text;
}

static PyObject *compile_to_ptx(PyObject *module, PyObject *arguments) {
    const char *source;
    if (!PyArg_ParseTuple(arguments, "s", &source)) return NULL;
    nvrtcProgram program;
    nvrtcResult result = nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result != NVRTC_SUCCESS) return raise_nvrtc(result);

    PyObject *ptx = NULL;
    result = nvrtcCompileProgram(program, 0, NULL);
    if (result == NVRTC_SUCCESS) {
        ptx = text_of(program, nvrtcGetPTXSize, nvrtcGetPTX);
    } else {
        PyObject *log = text_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
        if (log) PyErr_Format(PyExc_RuntimeError, "%s\n%U", nvrtcGetErrorString(result), log);
        Py_XDECREF(log);
    }
    nvrtcDestroyProgram(&program);
    return ptx;
}

static PyMethodDef methods[] = {
    {"cudnn_version", cudnn_version, METH_NOARGS, "cuDNN's version: 90100 for 9.1.0."},
    {"tensorrt_version", tensorrt_version, METH_NOARGS, "TensorRT's version: 100300 for 10.3.0."},
    {"compile_to_ptx", compile_to_ptx, METH_VARARGS, "Compiles CUDA source with NVRTC."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "inference._native", NULL, 0, methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }

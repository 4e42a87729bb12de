//! The module `horner._native`.

#[pyo3::pymodule]
mod _native {
    use pyo3::exceptions::PyRuntimeError;
    use pyo3::prelude::*;

    #[pymodule_export]
    const BACKEND: &str = horner_core::BACKEND;
    #[pymodule_export]
    const PRECISION: &str = if cfg!(feature = "single") { "single" } else { "double" };

    /// The polynomial's value at each point, from the CPU. The highest power's coefficient comes first.
    #[pyfunction]
    fn evaluate(coefficients: Vec<f64>, points: Vec<f64>) -> Vec<f64> {
        horner_core::evaluate(&coefficients, &points)
    }

    /// Like `evaluate`, from the kernel.
    #[pyfunction]
    fn launch(coefficients: Vec<f64>, points: Vec<f64>) -> PyResult<Vec<f64>> {
        horner_core::launch(&coefficients, &points).map_err(PyRuntimeError::new_err)
    }

    /// How many devices can run the kernel.
    #[pyfunction]
    fn devices() -> i32 {
        horner_core::devices()
    }
}

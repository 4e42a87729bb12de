//! Horner's rule. It knows nothing of Python, so it compiles once for all interpreters.

pub use device::{BACKEND, devices, launch};

pub fn evaluate(coefficients: &[f64], points: &[f64]) -> Vec<f64> {
    let at = |point: &f64| coefficients.iter().fold(0.0, |sum, coefficient| sum * point + coefficient);
    points.iter().map(at).collect()
}

#[cfg(feature = "gpu")]
mod device {
    use std::ffi::{CStr, c_char, c_int};

    pub const BACKEND: &str = if cfg!(feature = "hip") { "hip" } else { "cuda" };

    unsafe extern "C" {
        safe fn horner_devices() -> c_int;
        fn horner_launch(numbers: *mut f64, terms: usize, count: usize) -> *const c_char;
    }

    pub fn devices() -> i32 {
        horner_devices()
    }

    pub fn launch(coefficients: &[f64], points: &[f64]) -> Result<Vec<f64>, String> {
        let mut numbers = [coefficients, points].concat();
        // SAFETY: `numbers` has as many as the two counts say.
        let complaint = unsafe { horner_launch(numbers.as_mut_ptr(), coefficients.len(), points.len()) };
        if complaint.is_null() {
            return Ok(numbers.split_off(coefficients.len()));
        }
        // SAFETY: the runtime's messages are static C strings.
        Err(unsafe { CStr::from_ptr(complaint) }.to_string_lossy().into_owned())
    }
}

#[cfg(not(feature = "gpu"))]
mod device {
    pub const BACKEND: &str = "cpu";

    pub fn devices() -> i32 {
        0
    }

    pub fn launch(_: &[f64], _: &[f64]) -> Result<Vec<f64>, String> {
        Err("this build has no kernel".to_owned())
    }
}

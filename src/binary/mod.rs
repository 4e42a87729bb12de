//! Reads what a shared library or a program asks of the loader.

//! libraries_windows.

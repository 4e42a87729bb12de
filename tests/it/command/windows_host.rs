//! windows_host.

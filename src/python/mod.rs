//! Finds, probes and fetches interpreters, and makes their environments.

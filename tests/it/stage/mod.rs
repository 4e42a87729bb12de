//! What goes into a wheel or an SDK archive.

mod provenance;
mod rules;
mod sdk;

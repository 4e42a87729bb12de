//! The commands around a build, and the files for GitHub Actions.

mod cache;
mod first_hour;
mod github;
mod init;
mod installing;
mod outputs;
mod pages;
mod quiet;
mod reference;
mod secrets;
mod test;
mod workflows;

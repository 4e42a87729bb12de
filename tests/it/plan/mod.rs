//! What the plan makes of flags, variables and recipes, and what it refuses.

mod bad_input;
mod limits;
mod paths;
mod settings;

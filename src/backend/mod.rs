//! The ways of building a project. Each is one folder behind [`Backend`], and one line in `list.rs`.
//!
//! The other files are what backends are given and give back, and what several of them share:
//! `planner` and `scikit_build` for planning, and `sharing` for building.

mod abi3;
mod built;
mod cargo;
mod cell;
mod cmake;
mod draft;
mod interface;
mod list;
mod missing;
mod outside;
mod pep517;
mod planner;
mod request;
mod requirements;
mod scikit_build;
mod sharing;
mod sources;
mod survey;
mod tag;
mod third_party;
mod visual_studio;
mod writes;

pub use built::{Built, Compiler, OwnWheel, PythonUse, Ran, Served, Summary};
pub use cargo::{CargoObserver, rustc_wrapper};
pub use cell::{BuildTools, CellBuild, CommandEnv, History, Position, Services, WheelFacts};
pub use draft::{Draft, list, scalar};
pub use interface::{Backend, BuildPlan, SideLanes, Translation, WheelPlan};
pub use list::{check_keys, complete_metadata, draft_recipe, for_layer, implied_platform};
pub use missing::suggest_library;
pub use outside::{Obtained, Outside};
pub use request::{Flags, Flavour, Gpu, Request, by_folder_name};
pub use requirements::build_system;
pub use sharing::Sharing;
pub use survey::Survey;
pub use tag::Tag;
pub use writes::{OwnCode, Writes};

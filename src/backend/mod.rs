//! The ways of building a project. Each is one folder behind [`Backend`], and one line in `list.rs`.
//!
//! The other files are what backends are given and give back, and the little that several of them share.

mod built;
mod cargo;
mod cell;
mod cmake;
mod draft;
mod interface;
mod list;
mod own_code;
mod pep517;
mod request;
mod requirements;
mod sharing;
mod sources;
mod survey;
mod tag;
mod visual_studio;

pub use built::{Built, Compiler, OwnWheel, Ran, Served, Summary};
pub use cell::{
    BuildTools, CellBuild, CellParts, CommandEnv, History, Position, Services, WheelFacts, Writes,
};
pub use draft::{Draft, list, scalar};
pub use interface::{BuildPlan, SideLanes, Translation, WheelPlan};
pub use list::{check_keys, complete_metadata, draft_recipe, for_layer, implied_platform};
pub use own_code::OwnCode;
pub use request::{Flags, Flavour, Gpu, Request, by_folder_name};
pub use requirements::build_system;
pub use sharing::Sharing;
pub use survey::Survey;
pub use tag::Tag;

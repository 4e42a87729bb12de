pub use super::coverable::CoverableCell as Later;

//! The keys of `sdk`.

use super::merge::section;
use super::text::Text;

section!(Sdk { headers: Vec<Text>, exclude: Vec<Text> });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdkFormat {
    Zip,
}

impl std::str::FromStr for SdkFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (text == "zip").then_some(Self::Zip).ok_or_else(|| "write zip".to_owned())
    }
}

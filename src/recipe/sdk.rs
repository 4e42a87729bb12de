//! The keys of `sdk`, and the formats of its archive.

use std::str::FromStr;

use super::merge::section;
use super::text::Text;

section!(Sdk {
    /// Folders, files or globs to put under `include`, besides the wheel's own headers.
    headers: Vec<Text>,
    /// Paths in the archive to leave out, as .gitignore would spell them.
    exclude: Vec<Text>,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdkFormat {
    Zip,
    TarGz,
    SevenZip,
}

impl SdkFormat {
    /// How an archive's name ends.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Zip => ".sdk.zip",
            Self::TarGz => ".sdk.tar.gz",
            Self::SevenZip => ".sdk.7z",
        }
    }
}

impl FromStr for SdkFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Zip, Self::TarGz, Self::SevenZip].into_iter();
        all.find(|format| format.suffix().strip_prefix(".sdk.") == Some(text))
            .ok_or("write zip, tar.gz or 7z")
    }
}

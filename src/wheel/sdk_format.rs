//! The formats of an SDK archive.

use std::str::FromStr;

/// The value of `--sdk-format`.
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

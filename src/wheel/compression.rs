//! The compression levels, and the deflating of one chunk.

use std::fmt;
use std::str::FromStr;

use flate2::{Compress, FlushCompress, Status};
use serde::Serialize;

use crate::error::{Error, Result};

/// Files are compressed in pieces of this size, whatever the number of threads, so the bytes never vary.
pub(super) const CHUNK: u64 = 1 << 20;
/// How far back deflate looks for a match.
pub(super) const HISTORY: u64 = 1 << 15;
/// Part of every cache key, since another version may write other bytes.
const COMPRESSOR: (&str, &str) = ("zlib-rs", "0.6.10");

/// How hard a wheel's files are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Fast,
    #[default]
    Default,
    Best,
    None,
}

impl Compression {
    pub(super) fn level(self) -> Option<u32> {
        match self {
            Self::Fast => Some(2),
            Self::Default => Some(6),
            Self::Best => Some(9),
            Self::None => None,
        }
    }

    /// All that decides the compressed bytes, besides the content.
    pub(super) fn key(self) -> String {
        format!("{}-{}-{}", COMPRESSOR.0, COMPRESSOR.1, self.level().unwrap_or(0))
    }

    /// Compresses a chunk that follows `history`. A file's chunks, joined, are one deflate stream: each but the
    /// last ends on a byte, in a block that is not final.
    pub(super) fn chunk(self, history: &[u8], chunk: &[u8], last: bool) -> Result<Vec<u8>> {
        let Some(level) = self.level() else { return Ok(chunk.to_vec()) };
        let failed = |why: String| Error::step(format!("cannot compress: {why}"));
        // A new one each time: what a used one still holds could sway its choice of matches.
        let mut deflater = Compress::new(flate2::Compression::new(level), false);
        if !history.is_empty() {
            deflater.set_dictionary(history).map_err(|error| failed(error.to_string()))?;
        }
        // More than deflate's worst case, so one call does it all.
        let mut output = Vec::with_capacity(chunk.len() + chunk.len() / 4 + 128);
        let flush = if last { FlushCompress::Finish } else { FlushCompress::Sync };
        let status =
            deflater.compress_vec(chunk, &mut output, flush).map_err(|error| failed(error.to_string()))?;
        if output.len() == output.capacity() || last != (status == Status::StreamEnd) {
            return Err(failed("the output did not fit".to_owned()));
        }
        Ok(output)
    }
}

impl FromStr for Compression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let levels = [Self::Fast, Self::Default, Self::Best, Self::None];
        let named = levels.into_iter().find(|level| level.to_string() == text);
        named.ok_or_else(|| format!("{text:?} is not one of fast, default, best and none"))
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fast => "fast",
            Self::Default => "default",
            Self::Best => "best",
            Self::None => "none",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cache_keys_name_the_compressor_that_is_linked() {
        let (name, version) = COMPRESSOR;
        assert!(include_str!("../../Cargo.lock").contains(&format!("\"{name}\"\nversion = \"{version}\"")));
    }

    #[test]
    fn levels_are_read_as_they_are_written() {
        for name in ["fast", "default", "best", "none"] {
            assert_eq!(name.parse::<Compression>().unwrap().to_string(), name);
        }
        assert!("9".parse::<Compression>().unwrap_err().contains("fast, default"));
    }
}

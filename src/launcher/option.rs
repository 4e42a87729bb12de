//! What one option of a compiler means for sharing.

/// What an option can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The object. It is part of the key.
    Code,
    /// The same, and it asks for debug information, which names the working folder.
    Debug,
    /// Only the preprocessed text, by a macro.
    Macro,
    /// The same, by a folder or a file that its value names.
    Header,
    /// Only what the compiler says, unless warnings are errors.
    Warning,
    /// It makes warnings errors.
    Strict,
    /// Nothing in a compile.
    Nothing,
    /// Signed overflow wraps. Python's releases spell this in two ways.
    Wrapping,
    /// Its value is `OLD=NEW`, for paths in the object.
    PathMap,
    /// Its value is a folder that the compiler takes its programs from.
    Programs,
    Language,
    /// It chooses GPUs.
    Architecture,
    /// It stops before linking.
    Compile,
    /// It makes the command one that builds nothing, such as `-E` or `--version`.
    Query,
    Output,
    /// It asks for a dependency file, or says how to write it.
    Dependencies,
    DependencyFile,
    DependencyTarget {
        is_quoted: bool,
    },
    PhonyTargets,
    /// Its value holds options for nvcc's host compiler.
    Host,
    Unknown,
}

/// Where an option has its value.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// In the same word, or it has none.
    Joined(&'a str),
    NextWord,
}

/// Whether one of the words of `list` is `word`, or ends in `*` and starts it.
pub fn is_among(word: &str, list: &str) -> bool {
    crate::fingerprint::VariableDigests::matches(list, word)
}

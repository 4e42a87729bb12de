//! A backend's part of a first recipe, and how its values are spelled in YAML.

/// What a backend wants in a first recipe. The lists hold lines of YAML.
#[derive(Default)]
pub struct Draft {
    /// Whether the backend reads the project's metadata itself.
    pub has_metadata: bool,
    /// Whether the backend's own settings say where the Python packages are.
    pub finds_packages: bool,
    pub name: Option<String>,
    pub version: Option<String>,
    pub build: Vec<String>,
    pub stage: Vec<String>,
    pub wheel: Vec<String>,
    /// The `build` of a flavour with no GPU, if the project can do without one.
    pub cpu: Option<String>,
    /// Each toolkit, and its flavour's `build`.
    pub gpus: Vec<(&'static str, String)>,
}

/// Text as a YAML value that holds no placeholder.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { serde_json::Value::from(text.replace("${", "$${")).to_string() }
}

/// Texts as a YAML list on one line.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let scalars = Vec::from_iter(items.into_iter().map(|item| scalar(item.as_ref())));
    format!("[{}]", scalars.join(", "))
}

/// The toolkit that an option, a feature or a macro is named for.
pub fn toolkit_of(switch: &str) -> Option<&'static str> {
    const FILLERS: [&str; 8] = ["use", "with", "enable", "enabled", "build", "have", "support", "backend"];
    let switch = switch.to_lowercase();
    let words = Vec::from_iter(switch.split(['_', '-']));
    // `NO_CUDA` would work the other way round, and `CUDA_FAST_MATH` is no switch for the whole.
    if words.iter().any(|word| ["no", "disable", "without", "static", "test", "tests"].contains(word)) {
        return None;
    }
    match *words.iter().rfind(|word| !FILLERS.contains(word))? {
        "cuda" => Some("cuda"),
        "hip" | "rocm" => Some("hip"),
        _ => None,
    }
}

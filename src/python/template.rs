//! Puts values into Python source that we ship, as literals.

use serde_json::Value;

/// A template is valid Python. This gives new values to its annotated constants.
pub fn fill(template: &str, values: &Value) -> String {
    let filled = |line: &str| {
        let (declaration, _) = line.split_once(" = ")?;
        let (name, _annotation) = declaration.split_once(':')?;
        Some(format!("{declaration} = {}", literal(values.get(name)?)))
    };
    template.lines().map(|line| filled(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

/// JSON's strings, and its lists and maps of them, are Python's too.
fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}

//! Observes what a compiler that is a script makes of a command. It may add or drop options for one file alone, or take
//! them from a file of its own.

use super::gnu;
use super::option::{Effect, Value, is_among};
use crate::error::Result;
use crate::system::process::Foreground;

/// The options of a compiler's stages whose value, in the next word, names a file that is no input.
const NAMING: &str = "-o -dumpdir -dumpbase -MD -MMD -MF -MT -MQ -dependency-file -serialize-diagnostic-file \
    --debug-prefix-map -fdebug-compilation-dir";

/// The commands that the real compiler would run, less all that counts through the preprocessed text. Each of `scripts`
/// has the options and the source. `None` if one does not tell.
pub fn stage_words(scripts: Vec<Foreground>) -> Result<Option<Vec<String>>> {
    let mut words = Vec::new();
    for script in scripts {
        // A script that goes on to work on the object fails, since there is none.
        let output = script.args(["-c", "-###"]).capture()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let commands = said.lines().filter(|line| line.starts_with(' ')).map(shlex::split);
        let Some(commands) = commands.collect::<Option<Vec<_>>>() else { return Ok(None) };
        if commands.is_empty() {
            return Ok(None);
        }
        words.extend(commands.iter().flat_map(|command| shaping_code(command)));
    }
    Ok(Some(words))
}

/// Those words of a stage's command that may change the object. A word that is not known stays.
pub fn shaping_code(command: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = command.iter();
    while let Some(word) = words.next() {
        let (effect, value) = gnu::classify(word);
        let shapes_text = matches!(effect, Effect::Macro | Effect::Header);
        let is_temporary = word.ends_with(".s") || word.ends_with(".o");
        let names_folder = word.contains("-prefix-map=") || word.contains("-compilation-dir=");
        if is_among(word, NAMING) || shapes_text && matches!(value, Value::NextWord) {
            words.next();
        } else if !(shapes_text || effect == Effect::Warning || is_temporary || names_folder) {
            kept.push(word.clone());
        }
    }
    kept
}

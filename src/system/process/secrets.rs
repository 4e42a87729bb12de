//! Keeps tokens and passwords out of all that whlfactory prints, logs and reports.
//!
//! The process has one list of secrets. It starts with those of the environment, and the plan adds what a recipe or
//! cibuildwheel's settings bring. Text is masked only where it leaves the program, so code that reads a tool's output
//! still sees it whole.

use std::path::Path;
use std::sync::{LazyLock, RwLock};

use regex::{Captures, regex};

use crate::system::variables::Variables;

const MASK: &str = "***";

/// A shorter value, such as `1` or `false`, is a switch, and would be found in much harmless text.
const SHORTEST: usize = 6;

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(|| {
    let mut secrets = Secrets::default();
    secrets.add_variables(&Variables::current());
    RwLock::new(secrets)
});

/// The text with `***` in place of each known secret, and of the credentials in any address.
pub fn mask(text: &str) -> String {
    KNOWN.read().expect("the list is whole").mask(text)
}

/// Learns the values of the variables whose names say that they are secret, and the passwords in addresses.
pub fn learn_variables(variables: &Variables) {
    KNOWN.write().expect("the list is whole").add_variables(variables);
}

/// Learns a value that is about to be put in a command or a setting, if its name or its form is that of a secret.
pub fn learn_used_variable(name: &str, value: &str) {
    KNOWN.write().expect("the list is whole").add_used_variable(name, value);
}

/// The text with `***` in place of the credentials in its addresses.
pub fn mask_addresses(text: &str) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    let text = login_pattern().replace_all(text, |found: &Captures| {
        let scheme = &found["scheme"];
        if is_account_name(found) { found[0].to_owned() } else { format!("{scheme}://{MASK}@") }
    });
    let parameter = regex!(r#"([?&])([\w-]+)=[^\s&#"'<>]+"#);
    let text = parameter.replace_all(&text, |found: &Captures| {
        let name = &found[2];
        if is_secret_name(name) { format!("{}{name}={MASK}", &found[1]) } else { found[0].to_owned() }
    });
    text.into_owned()
}

/// What an address has before its host. Either half of `name:password` may be the token.
fn login_pattern() -> &'static regex::Regex {
    regex!(r#"(?<scheme>[A-Za-z][A-Za-z0-9+]*)://(?<login>[^\s/"<>]+)@"#)
}

/// Whether a login is such as that of `ssh://git@host`.
fn is_account_name(address: &Captures) -> bool {
    address["scheme"].ends_with("ssh") && !address["login"].contains(':')
}

fn is_secret_name(name: &str) -> bool {
    let anywhere = regex!(r"(?i)token($|[^a-z])|secret|passw(or)?d|passphrase|credential|apikey|signature");
    let as_word = regex!(r"(?i)(^|[_-])(key|pass|pat|auth|authorization|sig)($|[_-])");
    anywhere.is_match(name) || as_word.is_match(name)
}

/// Whether a value is one word with a long stretch that no person would have typed, unlike `x86_64-linux-gnu`.
fn looks_like_token(value: &str) -> bool {
    if value.contains(char::is_whitespace) || value.starts_with('-') || value.contains("://") {
        return false;
    }
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|stretch| {
        let has_digit = stretch.contains(|c: char| c.is_ascii_digit());
        let has_letter = stretch.contains(|c: char| c.is_ascii_alphabetic());
        stretch.len() >= 16 || stretch.len() >= 12 && has_digit && has_letter
    })
}

/// Each spelling of each secret, the longest first, since one may hold another.
#[derive(Default)]
struct Secrets(Vec<String>);

impl Secrets {
    fn add_variables(&mut self, variables: &Variables) {
        for (name, value) in variables.texts() {
            if is_secret_name(name) {
                self.add(value);
            }
            self.add_passwords_in(value);
        }
    }

    fn add_used_variable(&mut self, name: &str, value: &str) {
        if is_secret_name(name) || looks_like_token(value) {
            self.add(value);
        }
        self.add_passwords_in(value);
    }

    /// A tool may print the password apart from its address.
    fn add_passwords_in(&mut self, text: &str) {
        if !text.contains("://") {
            return;
        }
        for address in login_pattern().captures_iter(text) {
            let (name, password) = address["login"].split_once(':').unwrap_or((&address["login"], ""));
            self.add(password);
            if looks_like_token(name) {
                self.add(name);
            }
        }
    }

    fn add(&mut self, secret: &str) {
        // `SSH_AUTH_SOCK` and `KEY_FILE` only say where a secret is.
        if Path::new(secret).is_absolute() && Path::new(secret).exists() {
            return;
        }
        // Output is masked line by line.
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST) {
            let in_json = serde_json::json!(line).to_string();
            let in_address = String::from_iter(url::form_urlencoded::byte_serialize(line.as_bytes()));
            for spelling in [line, &in_json[1..in_json.len() - 1], &in_address] {
                if !self.0.iter().any(|known| known == spelling) {
                    self.0.push(spelling.to_owned());
                }
            }
        }
        self.0.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    }

    fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for secret in &self.0 {
            if masked.contains(secret) {
                masked = masked.replace(secret, MASK);
            }
        }
        mask_addresses(&masked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_addresses_are_masked() {
        for (text, masked) in [
            ("get https://me:p@ss@a.test/x@1 now", "get https://***@a.test/x@1 now"),
            ("git+https://abc@a.test/r.git@v1", "git+https://***@a.test/r.git@v1"),
            (
                "'http://a.test/f?v=2&access_token=abc&sig=d'",
                "'http://a.test/f?v=2&access_token=***&sig=***'",
            ),
        ] {
            assert_eq!(mask_addresses(text), masked);
        }
        for text in ["git+ssh://git@a.test/r", "six @ https://a.test/six@1", "me@a.test", "a ?key=b"] {
            assert_eq!(mask_addresses(text), text);
        }
    }

    #[test]
    fn a_variable_is_secret_by_its_name_in_each_spelling() {
        let folder = std::env::temp_dir().display().to_string();
        let mut secrets = Secrets::default();
        secrets.add_variables(&Variables::from_iter([
            ("DEPLOY_TOKEN", "a\"b/cdef"),
            ("SIGNING_KEY", "first line\nsecond line"),
            ("PIP_INDEX_URL", "https://maria:opensesame@a.test"),
            ("USE_TOKEN", "true"),
            ("GIT_AUTHOR_NAME", "Maria Lopez"),
            ("TOKENIZERS_NAME", "wordpiece"),
            ("KEY_FOLDER", &folder),
        ]));
        assert_eq!(
            secrets.mask(r#"a"b/cdef a\"b/cdef a%22b%2Fcdef second line opensesame"#),
            ["***"; 5].join(" ")
        );
        let harmless = format!("true Maria Lopez wordpiece {folder}");
        assert_eq!(secrets.mask(&harmless), harmless);
    }

    #[test]
    fn a_variable_that_a_recipe_uses_is_also_secret_by_its_form() {
        let is_masked = |value: &str| {
            let mut secrets = Secrets::default();
            secrets.add_used_variable("VALUE", value);
            secrets.mask(value) != value
        };
        assert!(["hunter2hunter2", "xy_QwErTyUiOpAsDfGhJk"].into_iter().all(is_masked));
        for value in ["RelWithDebInfo", "1.2.3.dev20240229", "manylinux_2_28", "-O2 -march=armv8", "cp311"] {
            assert!(!is_masked(value), "{value}");
        }
    }
}

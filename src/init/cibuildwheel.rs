//! Says in a recipe's keys what a project's `[tool.cibuildwheel]` says.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::backend::{self, Survey, list, scalar};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::Selection;
use crate::platform::{Os, Platform};
use crate::project::Project;
use crate::project::cibuildwheel::{Build, Config, Piece, assignments, identifier};
use crate::system::variables::Variables;

/// The values of a map in the recipe, by their keys. A key that is set several times has several.
type Values = BTreeMap<String, Vec<String>>;

/// Parts of a recipe. The lists hold YAML.
#[derive(Default)]
pub struct Translation {
    pub python: Vec<String>,
    pub platforms: Vec<String>,
    pub prepare: Vec<String>,
    /// The lines of `os`.
    pub systems: Vec<String>,
    pub has_test: bool,
    /// Whether the project has any such settings.
    pub has_table: bool,
}

/// One system's keys, by section, and the settings that no key can say.
struct Layer<'a> {
    project: &'a Project,
    os: Os,
    sections: BTreeMap<&'static str, Vec<String>>,
    lost: BTreeSet<String>,
}

/// Translates the project's settings, and warns of those that a recipe cannot say.
pub fn translate(survey: &Survey, observer: &dyn Observer) -> Result<Translation> {
    let table = Config::table_of(&survey.folder, &survey.pyproject)?;
    let mut translation = Translation::default();
    if table.is_empty() {
        return Ok(translation);
    }
    translation.has_table = true;
    let mut lost = BTreeSet::from_iter(
        ["overrides", "test-skip"].into_iter().filter(|key| table.contains_key(*key)).map(str::to_owned),
    );
    let config = Config::new(table, &Default::default())?;
    let project = &Selection::default().open(&survey.folder, &survey.folder, observer)?;
    translation.python = config.pythons(&Platform::host(), &crate::plan::requires_python(project)?)?;
    if config.has_linux_archs()? {
        for platform in config.linux_platforms(&Platform::new(Os::Linux, "x86_64"))? {
            let is_wanted = !platform.is_musl() || config.names_musllinux()?;
            if is_wanted && !config.pythons(&platform, &Default::default())?.is_empty() {
                translation.platforms.push(platform.name());
            }
        }
    }
    for (name, os) in [("linux", Os::Linux), ("macos", Os::Macos), ("windows", Os::Windows)] {
        let platform = Platform::new(os, "x86_64");
        // The newest that every project is likely to have stands for all.
        let identifier = identifier("3.13", &platform);
        let build = config.build(&identifier, os, &survey.pyproject.dependency_groups)?;
        let mut layer = Layer { project, os, sections: BTreeMap::new(), lost: BTreeSet::new() };
        if os == Os::Linux {
            match config.manylinux(&identifier, &platform) {
                Ok(image) => layer.add("build", "manylinux", scalar(image)),
                Err(_) => layer.lose("the manylinux image"),
            }
        }
        layer.add_build(&build)?;
        layer.add_test(&build);
        if os == Platform::host().os && !build.before_all.is_empty() {
            translation.prepare.push(layer.command(&build.before_all));
        }
        translation.has_test |= !build.test_command.is_empty();
        if !layer.sections.is_empty() {
            translation.systems.push(format!("{name}:"));
        }
        for (section, lines) in layer.sections {
            translation.systems.push(format!("  {section}:"));
            translation.systems.extend(lines.iter().map(|line| format!("    {line}")));
        }
        lost.extend(layer.lost);
    }
    if !lost.is_empty() {
        let warning = Error::input("the recipe cannot say all that [tool.cibuildwheel] does").details(lost);
        observer.warn(&warning.hint("write those parts by hand, or build with --cibuildwheel"));
    }
    Ok(translation)
}

impl Layer<'_> {
    fn add(&mut self, section: &'static str, key: &str, value: String) {
        if !["", "[]", "{}"].contains(&&*value) {
            self.sections.entry(section).or_default().push(format!("{key}: {value}"));
        }
    }

    fn lose(&mut self, what: &str) {
        self.lost.insert(what.to_owned());
    }

    fn add_build(&mut self, build: &Build) -> Result<()> {
        let mut variables = self.plain_variables(&build.environment)?;
        let mut defines = Values::new();
        let mut settings = Values::new();
        let chosen = backend::for_layer(self.project, &Default::default());
        for setting in &build.config_settings {
            match chosen.translate(setting) {
                Some(backend::Translation::Setting) => add_pair(&mut settings, setting),
                Some(backend::Translation::Define(define)) => add_pair(&mut defines, &define),
                Some(backend::Translation::Variable(name, item)) => {
                    variables.entry(name).or_default().push(item)
                }
                Some(backend::Translation::Nothing) => {}
                None => self.lose(&format!("{setting} in `config-settings`")),
            }
        }
        let joined = |items: &[String]| with_source(&items.join(";"));
        self.add("build", "env", mapped(&variables, joined));
        self.add("build", "define", mapped(&defines, joined));
        self.add("build", "config-settings", mapped(&settings, listed));
        match packages_of(&build.before_build) {
            Some(packages) => self.add("build", "requires", list(packages)),
            None => self.lose("`before-build`"),
        }
        self.add("build", "libraries", list(&build.packages.libraries));
        for (key, package) in build.packages.lacking(&Variables::current()) {
            self.lose(&format!("{package} in `{key}`"));
        }
        self.add_runtime(build);
        for (key, part) in &build.unsupported {
            self.lose(&format!("{part} in `{key}`"));
        }
        Ok(())
    }

    /// The assignments of `environment` whose values need no shell.
    fn plain_variables(&mut self, environment: &str) -> Result<Values> {
        let mut variables = Values::new();
        for (name, pieces) in assignments(environment)? {
            let text = |piece: Piece| match piece {
                Piece::Text(text) => Some(text),
                // A recipe's value is a default, so the variable itself is then not set.
                Piece::Variable(other) if other == name && name != "PATH" => Some(String::new()),
                _ => None,
            };
            if let Some(value) = pieces.into_iter().map(text).collect::<Option<String>>() {
                variables.insert(name, vec![value.trim().to_owned()]);
            } else {
                self.lose(&format!("{name} in `environment`"));
            }
        }
        Ok(variables)
    }

    /// Translates `repair-wheel-command`.
    fn add_runtime(&mut self, build: &Build) {
        self.add("runtime", "external", list(&build.repair.external));
        self.add("runtime", "bundle", list(&build.repair.bundle));
        let separator = if self.os == Os::Windows { ';' } else { ':' };
        let mut search = Vec::new();
        for folder in build.repair.search.iter().flat_map(|folders| folders.split(separator)) {
            if !folder.contains(['$', '%']) {
                search.push(folder.to_owned());
            } else if !folder.contains("LIBRARY_PATH") {
                self.lose(&format!("{folder} in `repair-wheel-command`"));
            }
        }
        self.add("runtime", "search", listed(&search));
        if let Some(tag) = build.repair.platform_tag.as_ref().filter(|tag| tag.contains("linux")) {
            self.lose(&format!("--plat {tag} in `repair-wheel-command`"));
        }
        for check in &build.repair.checks {
            self.lose(&format!("{check} in `repair-wheel-command`"));
        }
    }

    fn add_test(&mut self, build: &Build) {
        if build.test_command.is_empty() {
            return;
        }
        let extras = self.project.table.as_ref().and_then(|table| table.get("optional-dependencies"));
        let mut requires = build.test_requires.clone();
        for extra in &build.extras {
            match extras.and_then(|extras| extras.get(extra)?.as_array()) {
                Some(items) => {
                    requires.extend(items.iter().filter_map(|item| Some(item.as_str()?.to_owned())))
                }
                None => self.lose("`test-extras`"),
            }
        }
        match packages_of(&build.before_test) {
            Some(packages) => requires.extend(packages),
            None => self.lose("`before-test`"),
        }
        if requires.iter().any(|word| word.starts_with('-')) {
            requires.clear();
            self.lose("`test-requires`, which has options");
        }
        if !build.environment.is_empty() {
            self.lose("`environment`, as far as the tests read it");
        }
        if !build.test_environment.is_empty() {
            self.lose("`test-environment`");
        }
        let mut command = build.test_command.clone();
        for source in build.test_sources.iter().map(|source| source.trim_end_matches('/')) {
            let word = regex::Regex::new(&format!(r"(^|[\s=])(\./)?({})($|[\s/])", regex::escape(source)));
            command = word.expect("it is escaped").replace_all(&command, "$1{project}/$3$4").into_owned();
        }
        self.add("test", "requires", listed(&requires));
        self.add("test", "command", self.command(&command));
    }

    /// A recipe's command has no shell, so one that needs a shell names it.
    fn command(&self, text: &str) -> String {
        let is_plain = !text.contains(['&', '|', ';', '<', '>', '$', '*', '\n', '`', '%'])
            && !text.split_whitespace().next().is_some_and(|first| first.contains('='));
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        match self.os {
            _ if is_plain => with_source(text),
            Os::Windows => with_source(&format!("cmd /c {}", quoted(text))),
            _ => {
                // The folder reaches the shell as an argument, so that it stays one word.
                let script = text.replace("{project}", "\"$0\"").replace("{package}", "\"$0\"");
                with_source(&format!("sh -c {} {{project}}", quoted(&script)))
            }
        }
    }
}

/// Adds a `KEY=VALUE`. A text without `=` is passed over.
fn add_pair(values: &mut Values, pair: &str) {
    if let Some((key, value)) = pair.split_once('=') {
        values.entry(key.to_owned()).or_default().push(value.to_owned());
    }
}

/// The packages of a command that only installs some.
fn packages_of(command: &str) -> Option<Vec<String>> {
    let install = regex::regex!(r"^(?:python3? -m |uv )?pip3? install(?: -U| --upgrade)? ");
    let words = shlex::split(install.find(command).map_or(command, |start| &command[start.end()..]))?;
    let is_plain =
        !words.iter().any(|word| word.starts_with(['-', '&', '|', '.', '{']) || word.ends_with(';'));
    (command.is_empty() || install.is_match(command) && is_plain).then_some(words)
}

/// Text as a YAML value, with cibuildwheel's placeholders as the recipe's.
fn with_source(text: &str) -> String {
    let text = text.replace("${", "$${").replace("{project}", "${source}").replace("{package}", "${source}");
    json!(text).to_string()
}

/// A YAML map. `spell` writes the values of one key.
fn mapped(values: &Values, spell: impl Fn(&[String]) -> String) -> String {
    let entries = values.iter().map(|(key, items)| format!("{}: {}", scalar(key), spell(items)));
    format!("{{{}}}", Vec::from_iter(entries).join(", "))
}

fn listed(items: &[String]) -> String {
    format!("[{}]", Vec::from_iter(items.iter().map(|item| with_source(item))).join(", "))
}

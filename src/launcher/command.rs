//! Reads a compiler's command line.

use std::collections::BTreeSet;
use std::path::Path;

use super::option::{Effect, Value, is_among};
use super::{gnu, nvcc};
use crate::system::files::name_of;
use crate::system::limits::TEXT_FILE;

const SHARED_SUFFIXES: &str = "c cc cpp cxx c++ C m mm S sx cu";
const OTHER_SUFFIXES: &str = "s i ii hip f f90 F F90 h hpp";
const LANGUAGES: &str = "c c++ objective-c objective-c++ assembler-with-cpp cu";

/// One option, with its value.
#[derive(Clone, Debug)]
pub struct Setting {
    pub effect: Effect,
    /// As it was given: one word or two.
    pub words: Vec<String>,
    pub value: String,
}

/// A compiler's arguments, sorted by what they do.
#[derive(Debug, Default)]
pub struct Command {
    pub is_nvcc: bool,
    pub settings: Vec<Setting>,
    pub sources: Vec<String>,
    /// Objects, libraries and whatever else is no option.
    other_inputs: Vec<String>,
    /// The options of nvcc's host compiler. They are also within `settings`.
    for_host: Vec<Setting>,
    /// The first reason not to share it that shows in a single word.
    doubt: Option<String>,
}

impl Command {
    pub fn parse(program: &Path, words: &[String]) -> Self {
        let mut command = Self { is_nvcc: name_of(program).starts_with("nvcc"), ..Self::default() };
        let words = expand(words, command.is_nvcc);
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') || word == "-" {
                command.add_input(word);
                continue;
            }
            let next = words.peek().map_or("", |next| next.as_str());
            let class = if command.is_nvcc { nvcc::classify(word, next) } else { gnu::classify(word) };
            command.add_setting(Setting::read(word, class, &mut words));
        }
        command
    }

    fn add_input(&mut self, word: &str) {
        let suffix = word.rsplit_once('.').map_or("", |(_, suffix)| suffix);
        if is_among(suffix, SHARED_SUFFIXES) {
            self.sources.push(word.to_owned());
        } else if is_among(suffix, OTHER_SUFFIXES) {
            self.sources.push(word.to_owned());
            self.doubt(format!("a .{suffix} file is never shared"));
        } else {
            self.other_inputs.push(word.to_owned());
        }
    }

    fn add_setting(&mut self, setting: Setting) {
        if setting.effect == Effect::Host {
            // nvcc hands the text to a shell. If that might expand it, an empty word stands in, which is an unknown option.
            let may_expand = setting.value.contains(['$', '`', '\\', '<', '>', ';', '*']);
            let words = if may_expand { None } else { shlex::split(&setting.value.replace(',', " ")) };
            let words = words.unwrap_or_else(|| vec![String::new()]);
            let mut words = words.iter();
            while let Some(word) = words.next() {
                self.for_host.push(Setting::read(word, gnu::classify(word), &mut words));
            }
        }
        let is_late = setting.effect == Effect::Language && !self.sources.is_empty() && !self.is_nvcc;
        if is_late || !setting.is_known() {
            self.doubt(format!("the option {} is not known to be safe", setting.words.join(" ")));
        }
        self.settings.push(setting);
    }

    fn doubt(&mut self, reason: String) {
        self.doubt.get_or_insert(reason);
    }

    /// Gives one form to what Python's releases put on every compile. Up to 3.11 that is `-fwrapv`, and then
    /// `-fno-strict-overflow`. Up to 3.10 they also silence one warning, before that option.
    pub fn unify_wrapping(&mut self, is_clang: bool) {
        const SILENCE: &str = "-Wno-unused-result";
        let is_overruled = self.words().any(|word| is_among(word, "-fno-wrapv* -fstrict-overflow -ftrapv"));
        if is_overruled || self.is_nvcc {
            return;
        }
        let Some(first) = self.settings.iter().position(|setting| setting.effect == Effect::Wrapping) else {
            return;
        };
        // The first option implies the second, except before GCC 8. Clang warns if it gets both.
        let form: &[&str] = if is_clang {
            &["-fno-strict-overflow", SILENCE]
        } else {
            &["-fno-strict-overflow", "-fwrapv", SILENCE]
        };
        let mut unified =
            Vec::from_iter(form.iter().map(|word| Setting::read(word, gnu::classify(word), &mut [].iter())));
        for (at, setting) in self.settings.drain(..).enumerate() {
            let is_replaced = setting.effect == Effect::Wrapping || at < first && setting.words == [SILENCE];
            if !is_replaced {
                unified.push(setting);
            }
        }
        self.settings = unified;
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.settings.iter().flat_map(|setting| &setting.words)
    }

    /// Its settings with one of these effects, the host compiler's included.
    pub fn with<'a>(&'a self, effects: &'a [Effect]) -> impl DoubleEndedIterator<Item = &'a Setting> {
        self.settings.iter().chain(&self.for_host).filter(|setting| effects.contains(&setting.effect))
    }

    pub fn has(&self, effect: Effect) -> bool {
        self.with(&[effect]).next().is_some()
    }

    pub fn value(&self, effect: Effect) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.effect == effect).map(|setting| &*setting.value)
    }

    /// The folders whose names may get into the object.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let named = self.with(&[Effect::Header, Effect::PathMap]).map(|setting| &*setting.value);
        let named = named.map(|value| value.rsplit_once('=').map_or(value, |(old, _)| old));
        named.chain(self.sources.iter().filter_map(|source| Some(source.rsplit_once('/')?.0)))
    }

    pub fn builds_nothing(&self) -> bool {
        self.has(Effect::Query) || self.sources.is_empty() && self.other_inputs.is_empty()
    }

    pub fn is_assembly(&self) -> bool {
        match self.value(Effect::Language) {
            Some(language) => language.starts_with("assembler"),
            None => self.sources.iter().any(|source| source.ends_with(".S") || source.ends_with(".sx")),
        }
    }

    /// The file that it writes, from the working folder.
    pub fn output(&self) -> String {
        if let Some(output) = self.value(Effect::Output) {
            return output.to_owned();
        }
        match self.sources.first() {
            Some(source) if self.has(Effect::Compile) => name_of(&Path::new(source).with_extension("o")),
            _ => "a.out".to_owned(),
        }
    }

    /// Why its object cannot be shared, if its words tell.
    pub fn obstacle(&self) -> Option<String> {
        use Effect::{Code, Debug, Header, Macro, Nothing, PathMap, Strict, Warning, Wrapping};
        let is_plain = |setting: &&Setting| {
            [Code, Debug, Header, Macro, Nothing, PathMap, Strict, Warning, Wrapping]
                .contains(&setting.effect)
        };
        // A compiler takes a precompiled header in place of the one that it is told to include.
        let is_precompiled = |setting: &&Setting| {
            ["gch", "pch"].iter().any(|suffix| Path::new(&format!("{}.{suffix}", setting.value)).exists())
        };
        let output = self.output();
        let reason = if !self.has(Effect::Compile) {
            "one command both compiles and links".to_owned()
        } else if let Some(doubt) = &self.doubt {
            doubt.clone()
        } else if let Some(setting) = self.for_host.iter().find(|setting| !is_plain(setting)) {
            format!("the option -Xcompiler {} is not known to be safe", setting.words.join(" "))
        } else if let Some(other) = self.sources.iter().skip(1).chain(&self.other_inputs).next() {
            format!("the same command also takes {other}")
        } else if let Some(setting) = self.with(&[Header]).find(is_precompiled) {
            format!("{} is precompiled", setting.value)
        } else if output == "-" || Path::new(&output).symlink_metadata().is_ok_and(|found| !found.is_file()) {
            format!("{output} is no ordinary file")
        } else {
            return None;
        };
        Some(reason)
    }

    /// The options that can change the object, or whether there is one. `map` gives a path its neutral name.
    pub fn key_options(&self, map: impl Fn(&str) -> String) -> Vec<String> {
        use Effect::{Architecture, Code, Compile, Debug, Language, PathMap, Strict, Warning, Wrapping};
        let mut effects = vec![Architecture, Code, Compile, Debug, Language, PathMap, Strict, Wrapping];
        if self.has(Strict) {
            effects.push(Warning);
        }
        let spell = |setting: &Setting, prefix: &str| match setting.value.rsplit_once('=') {
            Some((old, _)) if setting.effect == PathMap => {
                setting.words.join(" ").replacen(old, &map(old), 1)
            }
            _ => format!("{prefix}{}", setting.words.join(" ")),
        };
        let own = self.settings.iter().map(|setting| (setting, ""));
        let all = own.chain(self.for_host.iter().map(|setting| (setting, "-Xcompiler ")));
        all.filter(|(setting, _)| effects.contains(&setting.effect))
            .map(|(setting, prefix)| spell(setting, prefix))
            .collect()
    }

    /// The options to preprocess with: all but those that say which files to write.
    ///
    /// Apple's compilers take several `-arch` options, and compile once for each. So there is one list for each.
    pub fn preprocessing_options(&self) -> Vec<Vec<String>> {
        use Effect::{Compile, Dependencies, DependencyFile, DependencyTarget, Output, PhonyTargets};
        let is_kept = |setting: &&Setting| match setting.effect {
            // nvcc gets a dry run of the compile, and `-dc` defines a macro.
            Compile => self.is_nvcc,
            Output | Dependencies | DependencyFile | DependencyTarget { .. } | PhonyTargets => false,
            _ => true,
        };
        let is_processor = |setting: &Setting| !self.is_nvcc && setting.words[0] == "-arch";
        let options_for = |processor: &str| {
            let kept = self.settings.iter().filter(is_kept);
            let own = kept.filter(|setting| !is_processor(setting) || setting.value == processor);
            own.flat_map(|setting| setting.words.clone()).collect()
        };
        let processors = self.settings.iter().filter(|setting| is_processor(setting));
        let processors = BTreeSet::from_iter(processors.map(|setting| &setting.value));
        if processors.is_empty() {
            return vec![options_for("")];
        }
        processors.into_iter().map(|processor| options_for(processor)).collect()
    }
}

impl Setting {
    /// Takes the value from `rest` if it is in the next word. An option that lacks its value is unknown.
    fn read<'a>(
        word: &str,
        (effect, place): (Effect, Value),
        rest: &mut impl Iterator<Item = &'a String>,
    ) -> Self {
        let word = word.to_owned();
        match place {
            Value::Joined(value) => Self { effect, words: vec![word], value: value.to_owned() },
            Value::NextWord => match rest.next() {
                Some(value) => Self { effect, words: vec![word, value.clone()], value: value.clone() },
                None => Self { effect: Effect::Unknown, words: vec![word], value: String::new() },
            },
        }
    }

    fn is_known(&self) -> bool {
        match self.effect {
            Effect::Unknown => false,
            Effect::Language => is_among(&self.value, LANGUAGES),
            // conda's Pythons name a folder that holds only a linker.
            Effect::Programs => std::fs::read_dir(&self.value).is_ok_and(|entries| {
                entries
                    .flatten()
                    .all(|entry| is_among(&entry.file_name().to_string_lossy(), "ld ld.* README"))
            }),
            _ => true,
        }
    }
}

/// Puts a response file's words in its place, so that the compiler gets the very words that were judged. A file that
/// compilers might split in different ways stays, and makes the command unknown.
fn expand(words: &[String], is_nvcc: bool) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        if is_nvcc
            && word == "--options-file"
            && let Some(inner) = words.peek().and_then(|file| response_file(file))
        {
            words.next();
            expanded.extend(inner);
        } else if !is_nvcc && let Some(inner) = word.strip_prefix('@').and_then(response_file) {
            expanded.extend(inner);
        } else {
            expanded.push(word.clone());
        }
    }
    expanded
}

/// The words in a response file, if it is short and every compiler splits it as a shell does.
fn response_file(file: &str) -> Option<Vec<String>> {
    let text = String::from_utf8(TEXT_FILE.read(Path::new(file)).ok()?).ok()?;
    if text.len() >= 1 << 16 || text.contains(['\\', '#', '\r', '\0']) {
        return None;
    }
    shlex::split(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        Command::parse(Path::new(&words[0]), &words[1..])
    }

    #[test]
    fn what_reaches_past_the_text_is_not_shared() {
        for option in [
            "-march=native",
            "-mcpu=native+sve",
            "-specs=a",
            "-fplugin=a.so",
            "-fprofile-use",
            "-fsanitize=address",
            "-fsanitize-ignorelist=a",
            "-fmodules-ts",
            "-gsplit-dwarf",
            "-g3",
            "--coverage",
            "-save-temps",
            "-frecord-gcc-switches",
            "-Wa,--defsym,A=1",
            "-Xassembler -a",
            "-Wp,-MD,a.d",
            "-Xclang -include-pch",
            "-mllvm -x",
            "-B /usr/bin",
            "@absent",
            "-fof-next-year",
            "-x c",
            "b.c",
        ] {
            assert!(parse(&format!("cc -c a.c {option}")).obstacle().is_some(), "{option}");
        }
        for option in
            ["-arch=native", "-Xcompiler -O2,-march=native", "-Xcompiler $A", "--keep", "-Xptxas -o=a"]
        {
            assert!(parse(&format!("nvcc -c a.cu {option}")).obstacle().is_some(), "{option}");
        }
    }

    #[test]
    fn pythons_own_options_come_to_one_form() {
        let key = |flags: &str| {
            let mut command = parse(&format!("gcc {flags} -fPIC -c a.c -o a.o"));
            command.unify_wrapping(false);
            assert_eq!(command.obstacle(), None);
            command.key_options(str::to_owned)
        };
        for strict in ["", "-Werror"] {
            let older =
                key(&format!("-pthread -Wno-unused-result -DNDEBUG -g -fwrapv -O3 -Wall -I/a {strict}"));
            assert_eq!(older, key(&format!("-fno-strict-overflow -DNDEBUG -g -O3 -Wall -I/b {strict}")));
        }
        assert_ne!(key("-fwrapv"), key(""));
        assert_ne!(key("-fwrapv -fno-wrapv"), key("-fno-wrapv -fwrapv"));
        assert!(
            key("-fwrapv -Werror=unused -Wno-unused-result").join(" ").contains("=unused -Wno-unused-result")
        );
        assert_ne!(key("-Werror -Wall"), key("-Werror"));
    }

    #[test]
    fn torchs_command_is_known() {
        let command = parse(
            "nvcc --generate-dependencies-with-compile --dependency-output k.o.d -ccbin gcc -I/a -c k.cu -o k.o \
            -D__CUDA_NO_HALF_OPERATORS__ --expt-relaxed-constexpr --compiler-options \"'-fPIC'\" -O3 --threads 4 \
            -gencode=arch=compute_80,code=sm_80 --ptxas-options=-v -lineinfo -std=c++17",
        );
        assert_eq!((command.obstacle(), command.output()), (None, "k.o".to_owned()));
        assert!(command.key_options(str::to_owned).contains(&"-Xcompiler -fPIC".to_owned()));
    }
}

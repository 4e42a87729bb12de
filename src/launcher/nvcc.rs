//! The options of nvcc that are known.

use std::collections::BTreeMap;

use super::gnu;
use super::option::{Effect, Value, is_among};

/// Each takes a value, after `=` or in the next word.
const WITH_VALUE: [(&str, Effect); 9] = [
    ("-gencode --generate-code -arch --gpu-architecture -code --gpu-code", Effect::Architecture),
    ("-Xcompiler --compiler-options", Effect::Host),
    // The host compiler counts through its identity.
    ("-ccbin --compiler-bindir -t --threads -cudart --cudart -Xlinker --linker-options", Effect::Nothing),
    (
        "-std --std -rdc --relocatable-device-code -ftz --ftz -fmad --fmad -prec-div --prec-div -prec-sqrt \
        --prec-sqrt -maxrregcount --maxrregcount -default-stream --default-stream -compress-mode --compress-mode \
        -static-global-template-stub --static-global-template-stub -diag-suppress --diag-suppress -Werror --Werror",
        Effect::Code,
    ),
    ("-isystem --system-include --include-path -include --pre-include", Effect::Header),
    ("--define-macro --undefine-macro", Effect::Macro),
    ("--output-file", Effect::Output),
    ("--dependency-output", Effect::DependencyFile),
    ("--dependency-target-name", Effect::DependencyTarget { is_quoted: true }),
];

const CODE: &str = "--expt-relaxed-constexpr -expt-relaxed-constexpr --expt-extended-lambda -expt-extended-lambda \
    --extended-lambda -extended-lambda --use_fast_math -use_fast_math --extra-device-vectorization --restrict \
    --allow-unsupported-compiler -allow-unsupported-compiler --disable-warnings -Wno-deprecated-gpu-targets \
    --forward-unknown-to-host-compiler -forward-unknown-to-host-compiler --resource-usage -res-usage";

/// These pass options to other stages.
const STAGES: &str = "-Xptxas --ptxas-options -Xfatbin --fatbin-options -Xcudafe";
const FOR_STAGES: &str = "-v --verbose -O0 -O1 -O2 -O3 -w -dlcm=* -warn-* --warn-* --register-usage-level=* \
    --allow-expensive-optimizations* -compress-all --compress-all -compress-mode=* --diag_suppress=* \
    --display_error_number";

/// nvcc adds the words of these to the commands of its stages. Its profile or the environment may set them.
const STAGE_VARIABLES: [&str; 6] =
    ["CUDAFE_FLAGS", "NVVM_FLAGS", "LLVMC_FLAGS", "LLVMDIS_FLAGS", "OCG_FLAGS", "PTXAS_FLAGS"];
/// The same for the host compiler's commands.
const HOST_VARIABLES: [&str; 2] = ["INCLUDES", "SYSTEM_INCLUDES"];

fn are_known_stage_options(list: &str) -> bool {
    list.split([',', ' ']).all(|option| option.is_empty() || is_among(option, FOR_STAGES))
}

/// Whether these options for the host compiler count only through the preprocessed text.
fn only_shape_text(list: &str) -> bool {
    let Some(words) = shlex::split(list) else { return false };
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match gnu::classify(word) {
            (Effect::Header | Effect::Macro, Value::NextWord) => {
                words.next();
            }
            (Effect::Header | Effect::Macro, Value::Joined(_)) => {}
            _ => return false,
        }
    }
    true
}

/// A variable that gives one of nvcc's stages an option that is not known. `profile` has those that nvcc sets itself.
pub fn variable_with_unknown_option(profile: &BTreeMap<String, String>) -> Option<&'static str> {
    let value = |name: &str| {
        let inherited = std::env::var_os(name).unwrap_or_default();
        profile.get(name).cloned().unwrap_or_else(|| inherited.to_string_lossy().into_owned())
    };
    let for_stage = STAGE_VARIABLES.into_iter().find(|name| !are_known_stage_options(&value(name)));
    for_stage.or_else(|| HOST_VARIABLES.into_iter().find(|name| !only_shape_text(&value(name))))
}

/// The effect of a word that starts with `-`, and where its value is. `next` is the word after it.
pub fn classify<'a>(word: &'a str, next: &str) -> (Effect, Value<'a>) {
    let (name, value, place) = match word.split_once('=') {
        Some((name, value)) => (name, value, Value::Joined(value)),
        None => (word, next, Value::NextWord),
    };
    if is_among(name, STAGES) {
        return (if are_known_stage_options(value) { Effect::Code } else { Effect::Unknown }, place);
    }
    if let Some((_, effect)) = WITH_VALUE.iter().find(|(names, _)| is_among(name, names)) {
        return (if value == "native" { Effect::Unknown } else { *effect }, place);
    }
    let effect = match word {
        "--compile" | "-dc" | "--device-c" => Effect::Compile,
        "--generate-dependencies-with-compile" => Effect::Dependencies,
        "-lineinfo" | "--generate-line-info" | "-G" | "--device-debug" | "--debug" => Effect::Debug,
        "-V" | "-dryrun" | "--dryrun" | "--list-gpu-arch" | "--list-gpu-code" => Effect::Query,
        // GCC would read these as `-l`, `-m` and `-o` with a value.
        _ if is_among(word, "-lib -link -lto* -ldir* -odir* -optf* -optix-ir -objtemp -opt-info*") => {
            Effect::Unknown
        }
        _ if word.strip_prefix("-t").is_some_and(|threads| threads.parse::<u32>().is_ok()) => Effect::Nothing,
        _ if is_among(word, CODE) => Effect::Code,
        _ => return gnu::classify(word),
    };
    (effect, Value::Joined(""))
}

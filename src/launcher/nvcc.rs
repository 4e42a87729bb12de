//! The options of nvcc that are known.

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

/// The effect of a word that starts with `-`, and where its value is. `next` is the word after it.
pub fn classify<'a>(word: &'a str, next: &str) -> (Effect, Value<'a>) {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let (place, value) = (value.map_or(Value::NextWord, Value::Joined), value.unwrap_or(next));
    if is_among(name, STAGES) {
        let is_known = value.split([',', ' ']).all(|option| is_among(option, FOR_STAGES));
        return (if is_known { Effect::Code } else { Effect::Unknown }, place);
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

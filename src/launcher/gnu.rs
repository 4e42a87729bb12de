//! The options of GCC and Clang that are known. None of them reads or writes a file that the launcher does not see.

use super::option::{Effect, Value, is_among};

/// Each takes a value, joined to it or in the next word. Longer names come before their prefixes.
const WITH_VALUE: [(&str, Effect); 22] = [
    ("-D", Effect::Macro),
    ("-U", Effect::Macro),
    ("-I", Effect::Header),
    ("-isystem", Effect::Header),
    ("-iquote", Effect::Header),
    ("-idirafter", Effect::Header),
    ("-include-pch", Effect::Unknown),
    ("-include", Effect::Header),
    ("-imacros", Effect::Header),
    ("-isysroot", Effect::Code),
    ("--sysroot", Effect::Code),
    ("-B", Effect::Programs),
    ("-L", Effect::Nothing),
    ("-l", Effect::Nothing),
    ("-MF", Effect::DependencyFile),
    ("-MT", Effect::DependencyTarget { is_quoted: true }),
    ("-MQ", Effect::DependencyTarget { is_quoted: false }),
    ("-ffile-prefix-map=", Effect::PathMap),
    ("-fdebug-prefix-map=", Effect::PathMap),
    ("-fmacro-prefix-map=", Effect::PathMap),
    ("-x", Effect::Language),
    ("-o", Effect::Output),
];

const CODE: &str = "-O -O0 -O1 -O2 -O3 -Os -Oz -Og -Ofast -g0 -ansi -std=* --std=* -stdlib=* --target=* -w -Wwrite-strings \
    -Wa,--noexecstack -Wa,-mbig-obj -Wa,-mbranches-within-32B-boundaries -pie -no-pie -nostdinc -nostdinc++ \
    -dynamic -grecord-gcc-switches -gno-record-gcc-switches -gno-column-info -gstrict-dwarf -gz";
const DEBUG: &str =
    "-g -g1 -g2 -ggdb -ggdb1 -ggdb2 -gdwarf -gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5 -gline-tables-only";
const SILENT: &str = "-pipe -shared -rdynamic -s -static-libgcc -static-libstdc++ -Wl,* -Qunused-arguments \
    -fdiagnostics-color* -fno-diagnostics-color -fcolor-diagnostics -fno-color-diagnostics -fdiagnostics-show-option \
    -ferror-limit=*";
/// These only shape messages, but GCC lists them in debug information.
const RECORDED: &str = "-fmessage-length=* -fmax-errors=* -ftemplate-backtrace-limit=*";
const QUERIES: &str = "-E -M -MM -### --version --help -print-* --print-* -dumpversion -dumpfullversion \
    -dumpmachine -dumpspecs -fsyntax-only";

/// What may follow `-f` or `-fno-`.
const FEATURES: &str = "PIC pic PIE pie plt common builtin builtin-* exceptions rtti asynchronous-unwind-tables \
    unwind-tables omit-frame-pointer strict-aliasing strict-overflow wrapv wrapv-pointer trapv visibility=* \
    visibility-inlines-hidden semantic-interposition function-sections data-sections stack-protector \
    stack-protector-strong stack-protector-all stack-clash-protection stack-check cf-protection cf-protection=* openmp \
    openmp=* openmp-simd lto lto=* fat-lto-objects lto-partition=* use-linker-plugin fast-math math-errno trapping-math \
    rounding-math signaling-nans signed-zeros finite-math-only unsafe-math-optimizations associative-math \
    reciprocal-math fp-contract=* excess-precision=* float-store cx-limited-range unroll-loops unroll-all-loops inline \
    inline-functions inline-limit=* tree-vectorize tree-loop-vectorize tree-slp-vectorize vectorize slp-vectorize \
    tree-pre tree-vrp tree-dominator-opts tree-loop-optimize tree-loop-distribute-patterns vect-cost-model=* \
    prefetch-loop-arrays expensive-optimizations merge-constants merge-all-constants optimize-sibling-calls \
    delete-null-pointer-checks aggressive-loop-optimizations devirtualize gcse ipa-cp-clone ipa-pta \
    align-functions* align-loops* align-jumps* signed-char unsigned-char short-enums short-wchar permissive \
    ms-extensions gnu89-inline gnu-unique threadsafe-statics sized-deallocation aligned-new strict-enums char8_t \
    coroutines concepts operator-names lax-vector-conversions template-depth* constexpr-depth=* constexpr-steps=* \
    constexpr-ops-limit=* bracket-depth=* abi-version=* tls-model=* var-tracking var-tracking-assignments \
    debug-types-section eliminate-unused-debug-types ident freestanding non-call-exceptions lifetime-dse \
    trivial-auto-var-init=* zero-call-used-regs=* strict-flex-arrays* zero-initialized-in-bss objc-arc \
    input-charset=UTF-8 exec-charset=UTF-8 random-seed=* \
    fp-exception-behavior=* debug-default-version=* tree-loop-distribution";

/// The `-m` options that take a value.
const MACHINE: &str = "arch tune cpu fpu fpmath float-abi abi cmodel macosx-version-min branch-protection tls-dialect \
    prefer-vector-width";

/// What may follow `-Wno-` and never turns an error into a success.
const HARMLESS: &str = "unused* sign-* deprecated* unknown-* missing-* strict-* unreachable-code* maybe-uninitialized \
    comment parentheses psabi cpp attributes ignored-* shorten-64-to-32 conversion format*";

/// The effect of a word that starts with `-`, and where its value is.
pub fn classify(word: &str) -> (Effect, Value<'_>) {
    let effect = match word {
        "-c" => Effect::Compile,
        "-MD" | "-MMD" => Effect::Dependencies,
        "-MP" => Effect::PhonyTargets,
        "-fwrapv" | "-fno-strict-overflow" => Effect::Wrapping,
        // In a compile it only defines _REENTRANT.
        "-pthread" => Effect::Macro,
        "-pedantic" => Effect::Warning,
        "-pedantic-errors" => Effect::Strict,
        "-arch" | "-target" | "--param" => return (Effect::Code, Value::NextWord),
        "-Xlinker" | "-framework" | "-undefined" => return (Effect::Nothing, Value::NextWord),
        "-Xclang" | "-Xassembler" | "-Xpreprocessor" | "-mllvm" => return (Effect::Unknown, Value::NextWord),
        _ if is_among(word, CODE) || is_among(word, RECORDED) || word.starts_with("--param=") => Effect::Code,
        _ if is_among(word, DEBUG) => Effect::Debug,
        _ if is_among(word, SILENT) => Effect::Nothing,
        _ if is_among(word, QUERIES) => Effect::Query,
        _ => match WITH_VALUE.iter().find_map(|(name, effect)| Some((word.strip_prefix(name)?, *effect))) {
            Some(("", effect)) => return (effect, Value::NextWord),
            Some((value, effect)) => return (effect, Value::Joined(value)),
            None => by_family(word),
        },
    };
    (effect, Value::Joined(""))
}

fn by_family(word: &str) -> Effect {
    let known = |is_known: bool| if is_known { Effect::Code } else { Effect::Unknown };
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-.+".contains(c));
    match word.split_at_checked(2).unwrap_or_default() {
        ("-f", name) => known(is_among(name.strip_prefix("no-").unwrap_or(name), FEATURES)),
        ("-m", rest) => known(match rest.split_once('=') {
            Some((name, value)) => is_among(name, MACHINE) && !value.starts_with("native"),
            // Sets of instructions, and the like.
            None => is_name(rest),
        }),
        ("-W", rest) => match rest.strip_prefix("p,") {
            Some(list)
                if list.split(',').all(|option| option.starts_with("-D") || option.starts_with("-U")) =>
            {
                Effect::Macro
            }
            _ if rest.contains(',') => Effect::Unknown,
            _ if rest.starts_with("error") => Effect::Strict,
            _ if rest.strip_prefix("no-").is_some_and(|name| !is_among(name, HARMLESS)) => Effect::Code,
            _ => Effect::Warning,
        },
        _ => Effect::Unknown,
    }
}

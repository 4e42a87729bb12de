//! One row for each platform, with all that differs from one processor to the next.

use std::ops::RangeInclusive;

use object::elf;
use serde::{Deserialize, Serialize};

/// The architecture of a macOS wheel that holds code for both processors.
pub const UNIVERSAL: &str = "universal2";

/// An operating system that wheels are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
    Macos,
}

/// How far whlfactory serves a platform.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// A machine with another processor can build for it too.
    Cross,
    /// Only a machine of its own kind builds for it.
    Native,
    /// Its libraries are told from others, but a recipe cannot name it.
    Recognised,
}

/// What marks an ELF file as a processor's.
pub struct Elf {
    pub machine: elf::Machine,
    pub is_64_bit: bool,
    /// `None` if the machine and the width are enough to tell.
    pub is_little_endian: Option<bool>,
    /// Whether the loader gives an executable stack to a file that does not say what it needs.
    pub stack_is_executable: bool,
}

/// The compilers that build for a platform on Linux.
pub struct CrossCompilers {
    /// How the names of `gcc` and `g++` start.
    pub triple: &'static str,
    /// What a user who lacks them is told to do.
    pub how_to_get: &'static str,
}

/// What it takes to build a Linux processor's `manylinux_` and `musllinux_` wheels on another machine.
pub struct Processor {
    /// The N of its oldest tag, manylinux_2_N, that there is a toolchain for.
    pub oldest_glibc: u32,
    /// The oldest glibc 2.N that zig links to. The tag follows from the symbols that are used, so it may be older.
    pub oldest_zig_glibc: u32,
    /// Its name in zig's targets.
    pub zig: &'static str,
    /// zig's `-mcpu`, and Clang's options, for the oldest processor that its distributions run on.
    pub zig_cpu: &'static str,
    pub clang_options: &'static [&'static str],
    /// The functions that zig's runtime lacks and glibc systems have in `libgcc_s`, under each symbol version.
    pub from_libgcc_s: &'static [(&'static str, &'static str)],
    /// What follows `gnu` or `musl` in a target's triple.
    pub abi: &'static str,
    /// Debian's name for it.
    pub debian: &'static str,
    /// The program that runs its programs on another processor.
    pub qemu: &'static str,
    /// Its name in Alpine's `libc.musl-NAME.so.1`, which musllinux wheels link to.
    pub alpine: &'static str,
    /// The N of each CPython 3.N that uv has for it, with glibc and with musl.
    pub uv_pythons: Option<RangeInclusive<u32>>,
    pub uv_musl_pythons: Option<RangeInclusive<u32>>,
}

/// The facts of one platform.
pub struct Row {
    /// In `--platform` and in a recipe's `platforms`. It is also the plain platform tag.
    pub name: &'static str,
    pub os: Os,
    /// As Linux spells it.
    pub arch: &'static str,
    pub support: Support,
    /// What Python's `platform.machine()` and `CMAKE_SYSTEM_PROCESSOR` say, if that is not `arch`.
    pub machine: Option<&'static str>,
    /// The processor in uv's names of Pythons, if that is not `arch`.
    pub uv_arch: Option<&'static str>,
    /// The processor in Rust's target triples, if that is not `arch`.
    pub rust_arch: Option<&'static str>,
    /// The rest of Rust's triple when MinGW links.
    pub rust_mingw_system: Option<&'static str>,
    /// conda's name for the platform, if that is not `linux-` and `arch`.
    pub conda: Option<&'static str>,
    /// The processor in the folders of Visual Studio and of other Windows kits.
    pub windows_arch: Option<&'static str>,
    /// The values of Apple's `-arch`, in order of name.
    pub apple_archs: &'static [&'static str],
    /// The oldest macOS that every current Python runs on.
    pub usual_macos: Option<&'static str>,
    pub elf: Option<Elf>,
    pub cross_compilers: Option<CrossCompilers>,
    pub processor: Option<Processor>,
    /// Whether conda-forge's GCC is pinned for it.
    pub has_manylinux_compilers: bool,
    /// Whether cibuildwheel builds for PyPy there.
    pub has_pypy: bool,
    /// GitHub's runner for it.
    pub ci_runner: Option<&'static str>,
}

/// The row of a platform that has nothing special.
const fn plain(name: &'static str, os: Os, arch: &'static str, support: Support) -> Row {
    Row {
        name,
        os,
        arch,
        support,
        machine: None,
        uv_arch: None,
        rust_arch: None,
        rust_mingw_system: None,
        conda: None,
        windows_arch: None,
        apple_archs: &[],
        usual_macos: None,
        elf: None,
        cross_compilers: None,
        processor: None,
        has_manylinux_compilers: false,
        has_pypy: true,
        ci_runner: None,
    }
}

const fn elf_64(machine: elf::Machine) -> Elf {
    Elf { machine, is_64_bit: true, is_little_endian: Some(true), stack_is_executable: false }
}

const fn elf_32(machine: elf::Machine) -> Elf {
    Elf { is_64_bit: false, ..elf_64(machine) }
}

/// Python 3.`minor`, and all later ones.
const fn since(minor: u32) -> Option<RangeInclusive<u32>> {
    Some(minor..=u32::MAX)
}

/// A processor that every tool spells in the same way, and whose baseline is the compilers' default.
const fn processor(name: &'static str, debian: &'static str, qemu: &'static str) -> Processor {
    Processor {
        oldest_glibc: 17,
        oldest_zig_glibc: 17,
        zig: name,
        zig_cpu: "baseline",
        clang_options: &[],
        from_libgcc_s: &[],
        abi: "",
        debian,
        qemu,
        alpine: name,
        uv_pythons: since(9),
        uv_musl_pythons: None,
    }
}

/// Messages list platforms in this order.
pub static ROWS: &[Row] = &[
    Row {
        conda: Some("linux-64"),
        elf: Some(Elf { stack_is_executable: true, ..elf_64(elf::EM_X86_64) }),
        cross_compilers: Some(CrossCompilers {
            triple: "x86_64-linux-gnu",
            how_to_get: "install g++-x86-64-linux-gnu",
        }),
        processor: Some(Processor {
            uv_pythons: since(8),
            uv_musl_pythons: since(9),
            ..processor("x86_64", "amd64", "qemu-x86_64")
        }),
        has_manylinux_compilers: true,
        ci_runner: Some("ubuntu-24.04"),
        ..plain("linux_x86_64", Os::Linux, "x86_64", Support::Cross)
    },
    Row {
        elf: Some(elf_64(elf::EM_AARCH64)),
        cross_compilers: Some(CrossCompilers {
            triple: "aarch64-linux-gnu",
            how_to_get: "install g++-aarch64-linux-gnu",
        }),
        processor: Some(Processor {
            uv_pythons: since(8),
            uv_musl_pythons: since(9),
            ..processor("aarch64", "arm64", "qemu-aarch64")
        }),
        has_manylinux_compilers: true,
        ci_runner: Some("ubuntu-24.04-arm"),
        ..plain("linux_aarch64", Os::Linux, "aarch64", Support::Cross)
    },
    Row {
        elf: Some(Elf { stack_is_executable: true, ..elf_32(elf::EM_386) }),
        uv_arch: Some("x86"),
        conda: Some("linux-32"),
        processor: Some(Processor { uv_pythons: Some(8..=11), ..processor("x86", "i386", "qemu-i386") }),
        ..plain("linux_i686", Os::Linux, "i686", Support::Native)
    },
    Row {
        elf: Some(Elf { stack_is_executable: true, ..elf_32(elf::EM_ARM) }),
        uv_arch: Some("armv7"),
        rust_arch: Some("armv7"),
        // Both compilers would take NEON for granted.
        processor: Some(Processor {
            zig_cpu: "generic+v7a+vfp3d16-neon-d32",
            clang_options: &["-mfpu=vfpv3-d16"],
            abi: "eabihf",
            alpine: "armv7",
            ..processor("arm", "armhf", "qemu-arm")
        }),
        has_pypy: false,
        ..plain("linux_armv7l", Os::Linux, "armv7l", Support::Native)
    },
    Row {
        rust_arch: Some("powerpc64le"),
        elf: Some(elf_64(elf::EM_PPC64)),
        uv_arch: Some("powerpc64le"),
        processor: Some(Processor {
            oldest_zig_glibc: 19,
            // They do the arithmetic of IBM's `long double`.
            from_libgcc_s: &[
                ("GCC_3.0", "__fixtfdi __fixtfti __fixunstfdi __fixunstfti __floatditf __floattitf"),
                ("GCC_3.4.4", "__gcc_qadd __gcc_qdiv __gcc_qmul __gcc_qsub"),
                ("GCC_4.0.0", "__divtc3 __multc3 __powitf2"),
                ("GCC_4.2.0", "__floatunditf __floatuntitf"),
            ],
            alpine: "ppc64le",
            ..processor("powerpc64le", "ppc64el", "qemu-ppc64le")
        }),
        has_pypy: false,
        ..plain("linux_ppc64le", Os::Linux, "ppc64le", Support::Native)
    },
    Row {
        elf: Some(Elf { is_little_endian: Some(false), ..elf_64(elf::EM_PPC64) }),
        ..plain("linux_ppc64", Os::Linux, "ppc64", Support::Recognised)
    },
    Row {
        elf: Some(Elf { is_little_endian: None, stack_is_executable: true, ..elf_64(elf::EM_S390) }),
        processor: Some(processor("s390x", "s390x", "qemu-s390x")),
        has_pypy: false,
        ..plain("linux_s390x", Os::Linux, "s390x", Support::Native)
    },
    Row {
        rust_arch: Some("riscv64gc"),
        elf: Some(elf_64(elf::EM_RISCV)),
        processor: Some(Processor {
            oldest_glibc: 31,
            oldest_zig_glibc: 31,
            ..processor("riscv64", "riscv64", "qemu-riscv64")
        }),
        has_pypy: false,
        ..plain("linux_riscv64", Os::Linux, "riscv64", Support::Native)
    },
    Row {
        elf: Some(elf_64(elf::EM_LOONGARCH)),
        ..plain("linux_loongarch64", Os::Linux, "loongarch64", Support::Native)
    },
    Row {
        machine: Some("AMD64"),
        rust_mingw_system: Some("pc-windows-gnu"),
        conda: Some("win-64"),
        windows_arch: Some("x64"),
        cross_compilers: Some(CrossCompilers {
            triple: "x86_64-w64-mingw32",
            how_to_get: "install g++-mingw-w64-x86-64-posix",
        }),
        ci_runner: Some("windows-2022"),
        ..plain("win_amd64", Os::Windows, "x86_64", Support::Cross)
    },
    Row {
        machine: Some("ARM64"),
        rust_mingw_system: Some("pc-windows-gnullvm"),
        conda: Some("win-arm64"),
        windows_arch: Some("arm64"),
        cross_compilers: Some(CrossCompilers {
            triple: "aarch64-w64-mingw32",
            how_to_get: "put llvm-mingw on PATH",
        }),
        has_pypy: false,
        ci_runner: Some("windows-11-arm"),
        ..plain("win_arm64", Os::Windows, "aarch64", Support::Cross)
    },
    Row {
        conda: Some("osx-64"),
        apple_archs: &["x86_64"],
        usual_macos: Some("10.15"),
        ci_runner: Some("macos-15-intel"),
        ..plain("macosx_x86_64", Os::Macos, "x86_64", Support::Cross)
    },
    Row {
        machine: Some("arm64"),
        conda: Some("osx-arm64"),
        apple_archs: &["arm64"],
        usual_macos: Some("11.0"),
        ci_runner: Some("macos-15"),
        ..plain("macosx_arm64", Os::Macos, "aarch64", Support::Cross)
    },
    Row {
        apple_archs: &["arm64", "x86_64"],
        usual_macos: Some("10.15"),
        has_pypy: false,
        ci_runner: Some("macos-15"),
        ..plain("macosx_universal2", Os::Macos, UNIVERSAL, Support::Cross)
    },
];

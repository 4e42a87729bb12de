//! Counts the kinds of instruction in x86-64 code. It decodes only what gives an instruction's length.

use std::io::{self, Read};

/// What follows each opcode of one byte, sixteen to a row.
///
/// `.` nothing; `m` a register or an address; `b`, `w`, `e`, `d`, `a` a constant of 1, 2, 3, 4, 8 bytes; `z` and `v` a
/// constant as wide as the operand, of at most 4 and 8 bytes; `B` and `Z` are `m` with `b` and `z`; `t` is `m`, with a
/// constant if the instruction is `test`. `x` is no instruction, or is a prefix or an escape and never looked up.
const ONE_BYTE: &[u8; 256] = b"\
    mmmmbzxxmmmmbzxx\
    mmmmbzxxmmmmbzxx\
    mmmmbzxxmmmmbzxx\
    mmmmbzxxmmmmbzxx\
    xxxxxxxxxxxxxxxx\
    ................\
    xxxmxxxxzZbB....\
    bbbbbbbbbbbbbbbb\
    BZxBmmmmmmmmmmmm\
    ..........x.....\
    aaaa....bz......\
    bbbbbbbbvvvvvvvv\
    BBw.xxBZe.w..bx.\
    mmmmxxx.mmmmmmmm\
    bbbbbbbbddxb....\
    x.xx..tt......mm";

/// The same for the opcodes after 0F.
const TWO_BYTES: &[u8; 256] = b"\
    mmmmx.....x.xm.B\
    mmmmmmmmmmmmmmmm\
    mmmmxxxxmmmmmmmm\
    ......x.xxxxxxxx\
    mmmmmmmmmmmmmmmm\
    mmmmmmmmmmmmmmmm\
    mmmmmmmmmmmmmmmm\
    BBBBmmm.mmmmmmmm\
    dddddddddddddddd\
    mmmmmmmmmmmmmmmm\
    ...mBmmm...mBmmm\
    mmmmmmmmmmBmmmmm\
    mmBmBBBm........\
    mmmmmmmmmmmmmmmm\
    mmmmmmmmmmmmmmmm\
    mmmmmmmmmmmmmmmm";

/// More than `decode` looks at.
const WINDOW: usize = 32;
const CHUNK: u64 = 1 << 16;
/// If this much code is mostly for any processor, the rest is not read.
const SAMPLE: u64 = 2 << 20;

/// How many instructions of each kind a binary has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instructions {
    /// Vector instructions in their old form, which a compiler that may use AVX never writes.
    pub sse: u64,
    /// AVX, and all that came with and after it.
    pub avx: u64,
    /// Those of `avx` that need AVX-512.
    pub avx512: u64,
    /// Bytes that are no instruction: data between the functions.
    pub invalid: u64,
    /// Whether it has `cpuid`, or might have in a part that was not read.
    pub may_ask_processor: bool,
}

impl Instructions {
    pub(super) fn count(mut code: impl Read) -> io::Result<Self> {
        let mut counts = Self::default();
        let mut bytes = Vec::new();
        let mut total = 0;
        while !counts.may_ask_processor {
            let read = code.by_ref().take(CHUNK).read_to_end(&mut bytes)? as u64;
            if read == 0 {
                bytes.extend([0x90; WINDOW]);
            }
            let mut at = 0;
            while at + WINDOW <= bytes.len() {
                at += counts.decode(&bytes[at..at + WINDOW]);
            }
            bytes.drain(..at);
            total += read;
            if read == 0 {
                break;
            }
            counts.may_ask_processor |= total > SAMPLE && counts.avx <= counts.sse;
        }
        Ok(counts)
    }

    /// Counts the first instruction, and gives its length.
    fn decode(&mut self, code: &[u8]) -> usize {
        let (mut at, width) = read_prefixes(code);
        let first = code[at];
        let second = code[at + 1];
        // The bytes up to the opcode, and the table that it is in.
        let (escape, table) = match (first, second) {
            (0x0f, 0x38) => (2, 2),
            (0x0f, 0x3a) => (2, 3),
            (0x0f, _) => (1, 1),
            (0xc5, _) => (2, 1),
            (0xc4, _) => (3, second & 0x1f),
            (0x62, _) => (4, second & 0x07),
            _ => (0, 0),
        };
        let opcode = code[at + escape];
        at += escape + 1;
        let shape = match table {
            0 if escape == 0 => ONE_BYTE[opcode as usize],
            1 => TWO_BYTES[opcode as usize],
            2 | 5 | 6 => b'm',
            3 => b'B',
            _ => b'x',
        };
        if shape == b'x' {
            self.invalid += 1;
        } else {
            self.count_one(first, second);
        }
        let is_test = shape == b't' && code[at] & 0x30 == 0;
        if matches!(shape, b'm' | b'B' | b'Z' | b't') {
            at += operand_length(code[at], code[at + 1]);
        }
        at + match shape {
            b'b' | b'B' => 1,
            b'w' => 2,
            b'e' => 3,
            b'd' => 4,
            b'a' => 8,
            b'v' => width,
            b't' if is_test && opcode == 0xf6 => 1,
            b't' if !is_test => 0,
            b'z' | b'Z' | b't' => width.min(4),
            _ => 0,
        }
    }

    /// Counts a valid instruction by its first two bytes after the prefixes.
    fn count_one(&mut self, first: u8, second: u8) {
        match (first, second) {
            // cpuid
            (0x0f, 0xa2) => self.may_ask_processor = true,
            (0x0f, 0x10..=0x17 | 0x28..=0x2f | 0x38 | 0x3a | 0x50..=0x7f | 0xc2..=0xc6 | 0xd0..=0xfe) => {
                self.sse += 1
            }
            // VEX
            (0xc4 | 0xc5, _) => self.avx += 1,
            // EVEX
            (0x62, _) => {
                self.avx += 1;
                self.avx512 += 1;
            }
            _ => {}
        }
    }
}

/// How many prefixes an instruction has, and the width in bytes that they give its operand.
fn read_prefixes(code: &[u8]) -> (usize, usize) {
    let mut count = 0;
    let mut width = 4;
    while count < 14 {
        match code[count] {
            0x66 => width = 2,
            0x48..=0x4f => width = 8,
            0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x47 | 0x64 | 0x65 | 0x67 | 0xf0 | 0xf2 | 0xf3 => {}
            _ => break,
        }
        count += 1;
    }
    (count, width)
}

/// The length of the ModRM byte, with the index byte and the displacement that it calls for.
fn operand_length(modrm: u8, next: u8) -> usize {
    let has_index = modrm & 7 == 4;
    let base = if has_index { next & 7 } else { modrm & 7 };
    let displacement = match modrm >> 6 {
        0 if base != 5 => 0,
        1 => 1,
        3 => return 1,
        _ => 4,
    };
    1 + usize::from(has_index) + displacement
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// glibc's libm has each function for several processors.
    #[test]
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    fn lengths_agree_with_objdump() {
        let library = Command::new("cc").arg("-print-file-name=libm.so.6").output().unwrap().stdout;
        let library = String::from_utf8(library).unwrap();
        let listing =
            Command::new("objdump").args(["-dw", "-j.text", library.trim()]).output().unwrap().stdout;
        let mut counts = Instructions::default();
        for line in String::from_utf8(listing).unwrap().lines() {
            let Some(mut code) = line.split('\t').nth(1).and_then(|it| hex::decode(it.replace(' ', "")).ok())
            else {
                continue;
            };
            // objdump joins `fwait` to the next instruction.
            if code[0] != 0x9b {
                let length = code.len();
                code.resize(WINDOW, 0);
                assert_eq!(counts.decode(&code), length, "{line}");
            }
        }
        assert!(counts.sse > 1000 && counts.avx > 1000 && counts.invalid == 0, "{counts:?}");
    }

    #[test]
    fn an_instruction_may_span_two_chunks() {
        // vaddps zmm0, zmm0, zmm1; and a constant that holds the bytes of `cpuid`.
        let code = [&b"\x62\xf1\x7c\x48\x58\xc1"[..], b"\xb8\x0f\xa2\x0f\xa2"].concat().repeat(20_000);
        let expected = Instructions { avx: 20_000, avx512: 20_000, ..Instructions::default() };
        assert_eq!(Instructions::count(&code[..]).unwrap(), expected);
        assert!(Instructions::count(&b"\x0f\xa2"[..]).unwrap().may_ask_processor);
    }
}

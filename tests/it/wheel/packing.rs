//! The archive, as Python, pip, uv, twine and `wheel` see it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use whlfactory::contents::{Contents, Entry};
use whlfactory::jobs::Jobs;
use whlfactory::stamp::file_digest;
use whlfactory::wheel::{Compression, Identity, Packer, cache_usage};

use crate::harness::packing::{MIB, TAG, Yard, contents_of, members, python, sample};
use crate::harness::{Process, accepted, judge, twine_check};

/// Prints each member's name, mode, method, flags, time and length of extra fields.
const LISTING: &str = "
import sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
assert archive.testzip() is None
for i in archive.infolist():
    assert i.create_system == 3
    print(i.filename, f'{i.external_attr >> 16:o}', i.compress_type, i.flag_bits, i.date_time[0], len(i.extra))
";

fn varied(yard: &Yard) -> Contents {
    let mut contents = Contents::default();
    for (path, bytes) in [
        ("pkg/__init__.py", b"def main(): print('hello')".to_vec()),
        ("pkg/empty", Vec::new()),
        ("pkg/é, \"a\".bin", sample(1, 2 * MIB + 1)),
        ("pkg/exact.so", sample(2, MIB)),
        ("pkg/twin.so", sample(2, MIB)),
        ("${data}/scripts/tool", b"#!/bin/sh\n".to_vec()),
        ("${dist-info}/sboms/a.json", b"{}".to_vec()),
    ] {
        let entry = Entry::file(&yard.file(path, bytes), "test").unwrap();
        contents
            .insert(path, Entry { executable: path.ends_with("tool") || path.ends_with("twin.so"), ..entry })
            .unwrap();
    }
    contents.insert("zz.py", Entry::bytes(sample(3, 100_000), "test")).unwrap();
    contents
}

#[test]
fn the_judges_accept_a_wheel() {
    let (yard, jobs) = (Yard::new(), Jobs::new(3));
    yard.file("LICENSE", "Free");
    let wheel = yard.write(yard.packer(0, &jobs).draft(varied(&yard))).unwrap();
    assert!(wheel.ends_with("my_pkg_x-1.0rc1-7-py2.py3-none-any.whl"));
    assert_eq!(
        Vec::from_iter(python(LISTING, &wheel).lines()),
        [
            "my_pkg_x-1.0rc1.data/scripts/tool 100755 8 0 1980 0",
            "pkg/__init__.py 100644 8 0 1980 0",
            "pkg/empty 100644 8 0 1980 0",
            "pkg/exact.so 100644 8 0 1980 0",
            "pkg/twin.so 100755 8 0 1980 0",
            "pkg/é, \"a\".bin 100644 8 2048 1980 0",
            "zz.py 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/METADATA 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/WHEEL 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/entry_points.txt 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/licenses/LICENSE 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/sboms/a.json 100644 8 0 1980 0",
            "my_pkg_x-1.0rc1.dist-info/RECORD 100644 8 0 1980 0",
        ]
    );
    let tags = b"Root-Is-Purelib: false\nTag: py2-none-any\nTag: py3-none-any\nBuild: 7\n";
    assert!(members(&wheel)["my_pkg_x-1.0rc1.dist-info/WHEEL"].ends_with(tags));
    twine_check(&wheel);
    Process::new(judge("wheel"))
        .args(["unpack", "-d"])
        .arg(yard.path("unpacked"))
        .arg(&wheel)
        .output()
        .unwrap();
    for target in yard.install(&wheel) {
        assert!(fs_err::read(target.join("pkg/é, \"a\".bin")).unwrap() == sample(1, 2 * MIB + 1));
        assert_ne!(fs_err::metadata(target.join("pkg/twin.so")).unwrap().permissions().mode() & 0o100, 0);
        assert!(target.join("bin/hello").exists() && target.join("bin/tool").exists());
    }
}

#[test]
fn the_bytes_depend_on_neither_threads_nor_cache() {
    let yard = Yard::new();
    let contents = varied(&yard);
    let alone = yard.pack(&contents, 0, 1);
    // No cache, a cold one, a warm one.
    for (limit, threads) in [(0, 7), (99 * MIB, 3), (99 * MIB, 2)] {
        assert!(yard.pack(&contents, limit, threads) == alone, "{limit} {threads}");
    }
    // Twins share an entry, and small files have none.
    assert_eq!(cache_usage(&yard.path("cache")).unwrap().entries, 3);
}

#[test]
fn every_level_holds_the_same_files() {
    let (yard, jobs) = (Yard::new(), Jobs::new(2));
    let contents = varied(&yard);
    let wheels =
        [Compression::None, Compression::Fast, Compression::Default, Compression::Best].map(|level| {
            let packer =
                Packer::new(&yard.path("cache"), u64::MAX, level, Some(1_700_000_000), &jobs).unwrap();
            yard.write(packer.draft(contents.clone())).unwrap()
        });
    assert!(wheels.iter().all(|wheel| members(wheel) == members(&wheels[0])));
    assert!(python(LISTING, &wheels[0]).lines().all(|line| line.contains(" 0 ") && line.ends_with("2023 0")));
    let sizes = wheels.each_ref().map(|wheel| fs_err::metadata(wheel).unwrap().len());
    assert!(sizes[0] > sizes[1] && sizes[1] > sizes[2], "{sizes:?}");
    assert_eq!(cache_usage(&yard.path("cache")).unwrap().entries, 9);
    yard.install(&wheels[0]);
}

#[test]
fn secured_files_may_be_overwritten_and_others_may_not() {
    let (yard, jobs) = (Yard::new(), Jobs::new(1));
    let (packer, _slot) = (yard.packer(0, &jobs), jobs.take());
    // At once and at one size, so that the stamps may well be equal.
    let drafts = [1, 2, 3].map(|seed| {
        let files = [yard.file("large", sample(seed, MIB + 5)), yard.file("small", [seed as u8])];
        let mut draft = packer.draft(contents_of(&[&files[0], &files[1]]));
        draft.secure(|path| seed < 3 || path == files[0]).unwrap();
        draft
    });
    fs_err::remove_file(yard.path("large")).unwrap();
    yard.file("small", "edited");
    let [first, second, third] = drafts.map(|draft| yard.write(draft));
    for (seed, wheel) in [(1, first), (2, second)] {
        let members = members(&wheel.unwrap());
        assert!(members["large"] == sample(seed, MIB + 5) && members["small"] == [seed as u8]);
    }
    assert!(third.unwrap_err().message.ends_with("small changed while it was being packed"));
}

#[test]
fn progress_rises_to_its_total_and_a_file_edited_halfway_is_an_error() {
    let (yard, jobs) = (Yard::new(), Jobs::new(1));
    let packer = yard.packer(99 * MIB, &jobs);
    let identity = Identity { metadata: &yard.metadata(), tag: TAG, build_tag: None, purelib: true };
    let file = yard.file("library", sample(1, 3 * MIB));
    let edit = |_, _| drop(yard.file("library", sample(2, 3 * MIB)));
    let error = packer.draft(contents_of(&[&file])).write(&identity, &yard.path("a.whl"), edit).unwrap_err();
    assert!(error.message.contains("library changed"), "{error}");
    assert_eq!(cache_usage(&yard.path("cache")).unwrap().entries, 0);

    let heard = Mutex::new(Vec::new());
    let listen = |done, total| heard.lock().unwrap().push((done, total));
    packer.draft(contents_of(&[&file])).write(&identity, &yard.path("a.whl"), listen).unwrap();
    let heard = heard.into_inner().unwrap();
    assert!(heard.len() > 3 && heard.is_sorted() && heard.last().is_some_and(|(done, total)| done == total));
}

#[test]
fn warming_shares_its_work_and_needs_no_slot_to_end() {
    let yard = Yard::new();
    let files = [yard.file("a", sample(1, 5 * MIB)), yard.file("b", sample(2, 2 * MIB))];
    let contents = contents_of(&[&files[0], &files[1]]);
    let expected = yard.pack(&contents, 0, 1);
    for threads in [1, 4] {
        let jobs = Jobs::new(threads);
        let (packer, stop) = (yard.packer(0, &jobs), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let warming = scope.spawn(|| packer.warm(&files, &stop));
            let _slot = jobs.take();
            assert!(fs_err::read(yard.write(packer.draft(contents.clone())).unwrap()).unwrap() == expected);
            stop.store(true, std::sync::atomic::Ordering::Relaxed);
            warming.join().unwrap().unwrap();
        });
    }
    yard.packer(99 * MIB, &Jobs::new(1)).warm(&files, &AtomicBool::new(false)).unwrap();
    assert_eq!(cache_usage(&yard.path("cache")).unwrap().entries, 2);
}

#[test]
fn what_installers_would_refuse_is_refused() {
    let (yard, jobs) = (Yard::new(), Jobs::new(1));
    let packer = yard.packer(0, &jobs);
    for (path, problem) in [
        ("${dist-info}/METADATA", "cannot be staged"),
        ("my_pkg_x-1.0rc1.dist-info/WHEEL", "cannot be staged"),
        ("${dist-info}/RECORD", "cannot be staged"),
        ("${dist-info}/record", "differ only in case"),
        ("${dist-info}/entry_points.txt", "two sources"),
        ("${data}/lib/a", "no place"),
        ("model.data/weights", "data folder"),
        ("other-1.dist-info/METADATA", "second dist-info"),
    ] {
        let mut contents = Contents::default();
        contents.insert(path, Entry::bytes("", "rule 4")).unwrap();
        let error = yard.write(packer.draft(contents)).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("rule 4"), "{error}");
    }
}

/// Packs a file of 4 GiB and a byte, and a small one after it.
fn past_four_gibibytes(compression: Compression) -> u64 {
    let (yard, jobs) = (Yard::new(), Jobs::new(2));
    let files = [yard.file("huge", sample(1, MIB)), yard.file("later", "after it")];
    fs_err::OpenOptions::new().write(true).open(&files[0]).unwrap().set_len((4 << 30) + 1).unwrap();
    let packer = Packer::new(&yard.path("cache"), 0, compression, None, &jobs).unwrap();
    let wheel = yard.write(packer.draft(contents_of(&[&files[0], &files[1]]))).unwrap();
    drop(packer);
    let expected = file_digest(&files[0]).unwrap();
    for target in yard.install(&wheel) {
        assert_eq!(file_digest(&target.join("huge")).unwrap(), expected);
        assert_eq!(fs_err::read(target.join("later")).unwrap(), b"after it");
    }
    fs_err::metadata(wheel).unwrap().len()
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn a_member_larger_than_four_gibibytes() {
    assert!(past_four_gibibytes(Compression::Fast) < 1 << 30);
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn a_member_that_starts_past_four_gibibytes() {
    assert!(past_four_gibibytes(Compression::None) > 4 << 30);
}

mod needs_time {
    use super::*;

    #[test]
    fn more_members_than_plain_zip_can_count() {
        let (yard, jobs) = (Yard::new(), Jobs::new(2));
        let mut contents = Contents::default();
        for index in 0..66_000 {
            contents
                .insert(&format!("pkg/{index}"), Entry::bytes(format!("{}", index % 500), "test"))
                .unwrap();
        }
        let wheel = yard.write(yard.packer(0, &jobs).draft(contents)).unwrap();
        let listing = accepted(Command::new(judge("python")).args(["-c", LISTING]).arg(&wheel));
        assert_eq!(listing.lines().count(), 66_004);
    }
}

//! The cache of compressed files: reuse, damage, its limit, and other runs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use whlfactory::jobs::Jobs;
use whlfactory::stamp::file_digest;
use whlfactory::wheel::{CacheUsage, cache_usage, clean_cache};

use crate::harness::packing::{MIB, Yard, contents_of, members, sample};

const ROOMY: usize = 99 * MIB;

fn entry(yard: &Yard, source: &Path) -> Option<PathBuf> {
    let digest = file_digest(source).unwrap();
    let entries = fs_err::read_dir(yard.path("cache/compressed-v1/entries")).unwrap();
    entries.map(|entry| entry.unwrap().path()).find(|path| path.to_str().unwrap().contains(&digest))
}

#[test]
fn a_whole_entry_is_reused_and_a_damaged_one_made_again() {
    let yard = Yard::new();
    let file = yard.file("library", sample(1, MIB + 9));
    let contents = contents_of(&[&file]);
    let expected = yard.pack(&contents, ROOMY, 2);
    let path = entry(&yard, &file).unwrap();
    let (whole, held) = (fs_err::read(&path).unwrap(), fs_err::File::open(&path).unwrap());
    assert!(yard.pack(&contents, ROOMY, 2) == expected);
    assert_eq!(fs_err::metadata(&path).unwrap().ino(), held.metadata().unwrap().ino());

    let other = yard.file("other", sample(2, MIB + 9));
    yard.pack(&contents_of(&[&other]), ROOMY, 2);
    let mut damages = vec![fs_err::read(entry(&yard, &other).unwrap()).unwrap(), [&whole[..], &[0]].concat()];
    damages.extend([0, 3, 4, whole.len() / 2, whole.len() - 1].map(|length| whole[..length].to_vec()));
    damages.extend([0, whole.len() / 2, whole.len() - 5, whole.len() - 1].map(|index| {
        let mut flipped = whole.clone();
        flipped[index] ^= 4;
        flipped
    }));
    for (case, damaged) in damages.iter().enumerate() {
        fs_err::write(&path, damaged).unwrap();
        assert!(
            yard.pack(&contents, ROOMY, 2) == expected && fs_err::read(&path).unwrap() == whole,
            "{case}"
        );
    }
}

#[test]
fn damage_during_a_run_is_never_shipped() {
    let (yard, jobs) = (Yard::new(), Jobs::new(1));
    let (file, packer) = (yard.file("library", sample(1, MIB)), yard.packer(ROOMY, &jobs));
    let mut draft = packer.draft(contents_of(&[&file]));
    draft.secure(|_| true).unwrap();
    let path = entry(&yard, &file).unwrap();
    let mut bytes = fs_err::read(&path).unwrap();
    bytes[1000] ^= 1;
    fs_err::write(path, bytes).unwrap();
    assert!(yard.write(draft).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn the_entry_used_longest_ago_goes_first() {
    let yard = Yard::new();
    let [a, b, c] = [1, 2, 3].map(|seed| yard.file(&format!("{seed}"), sample(seed, 200_000)));
    yard.pack(&contents_of(&[&a, &b]), ROOMY, 1);
    let limit = cache_usage(&yard.path("cache")).unwrap().bytes as usize * 5 / 4;
    for (file, seconds) in [(&a, 1), (&b, 2)] {
        let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        std::fs::File::open(entry(&yard, file).unwrap()).unwrap().set_modified(time).unwrap();
    }
    yard.pack(&contents_of(&[&a]), limit, 1);
    yard.pack(&contents_of(&[&c]), limit, 1);
    // An entry that could never fit pushes nothing out.
    yard.pack(&contents_of(&[&yard.file("large", sample(4, 2 * MIB))]), limit, 1);
    assert_eq!([a, b, c].map(|file| entry(&yard, &file).is_some()), [true, false, true]);
}

#[test]
fn cleaning_spares_living_runs_and_clears_up_after_killed_ones() {
    let (yard, jobs) = (Yard::new(), Jobs::new(1));
    let cache = yard.path("cache");
    assert_eq!(clean_cache(&cache).unwrap(), CacheUsage::default());
    let files = [yard.file("large", sample(1, MIB)), yard.file("small", "small")];
    let packer = yard.packer(ROOMY, &jobs);
    let mut draft = packer.draft(contents_of(&[&files[0], &files[1]]));
    draft.secure(|_| true).unwrap();
    fs_err::remove_file(&files[0]).unwrap();
    let [left, foreign] =
        ["cache/compressed-v1/run-killed/spool", "cache/tools/uv"].map(|it| yard.file(it, "x"));
    assert_eq!(clean_cache(&cache).unwrap().entries, 1);
    assert!(!left.exists() && foreign.exists() && cache_usage(&cache).unwrap() == CacheUsage::default());
    assert!(members(&yard.write(draft).unwrap())["large"] == sample(1, MIB));
    drop(packer);
    // Only `entries` and `lock` remain.
    assert_eq!(fs_err::read_dir(cache.join("compressed-v1")).unwrap().count(), 2);
}

#[test]
fn concurrent_runs_with_different_limits_agree() {
    let yard = Yard::new();
    let files = [1, 2].map(|seed| yard.file(&format!("{seed}"), sample(seed, MIB + 1)));
    let contents = contents_of(&[&files[0], &files[1]]);
    let expected = yard.pack(&contents, 0, 1);
    let run = |limit| (0..4).for_each(|_| assert!(yard.pack(&contents, limit, 2) == expected));
    std::thread::scope(|scope| {
        for limit in [0, MIB / 2, ROOMY, ROOMY] {
            scope.spawn(move || run(limit));
        }
    });
}

#[test]
fn a_remembered_digest_is_used_only_while_it_is_whole_and_its_file_unchanged() {
    let (yard, mut bytes) = (Yard::new(), vec![0; 5 * MIB]);
    let file = yard.file("library", &bytes);
    let (contents, folder) = (contents_of(&[&file]), yard.path("cache/compressed-v1/digests"));
    // A file that is very new gets none.
    let expected =
        std::iter::repeat_with(|| yard.pack(&contents, ROOMY, 1)).find(|_| folder.exists()).unwrap();
    let memo = fs_err::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let (whole, held) = (fs_err::read_to_string(&memo).unwrap(), fs_err::File::open(&memo).unwrap());
    assert!(yard.pack(&contents, ROOMY, 1) == expected);
    assert_eq!(fs_err::metadata(&memo).unwrap().ino(), held.metadata().unwrap().ino());
    fs_err::write(&memo, whole.replacen("\"crc\":", "\"crc\":1,\"was\":", 1)).unwrap();
    assert!(yard.pack(&contents, ROOMY, 1) == expected && fs_err::read_to_string(&memo).unwrap() == whole);

    let time = fs_err::metadata(&file).unwrap().modified().unwrap();
    bytes[MIB / 7] = 1;
    std::fs::File::open(yard.file("library", &bytes)).unwrap().set_modified(time).unwrap();
    let jobs = Jobs::new(1);
    assert!(members(&yard.write(yard.packer(ROOMY, &jobs).draft(contents)).unwrap())["library"] == bytes);
}

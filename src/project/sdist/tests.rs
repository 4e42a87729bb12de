//! An sdist's copy after each kind of damage, and archives that are over a limit.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use tar::{EntryType, Header};

use super::*;
use crate::system::stamp::Stamp;

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_cksum();
    header
}

fn write_sdist(folder: &Path, fill: impl FnOnce(&mut tar::Builder<Vec<u8>>)) -> PathBuf {
    let mut archive = tar::Builder::new(Vec::new());
    fill(&mut archive);
    let path = folder.join("a-1.tar.gz");
    let mut gzip = flate2::write::GzEncoder::new(std::fs::File::create(&path).unwrap(), Default::default());
    gzip.write_all(&archive.into_inner().unwrap()).unwrap();
    path
}

fn sample(folder: &Path) -> PathBuf {
    write_sdist(folder, |archive| {
        for (name, mode) in [("a-1/kept", 0o644), ("a-1/pkg/a.py", 0o644), ("a-1/pkg/run", 0o755)] {
            archive.append_data(&mut header(EntryType::Regular, mode, 3), name, &b"one"[..]).unwrap();
        }
        archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), "a-1/link", "pkg/a.py").unwrap();
    })
}

/// Each thing under `folder`, with a file's mode and text or a link's target.
fn described(folder: &Path) -> Vec<String> {
    let describe = |path: PathBuf| {
        let name = path.strip_prefix(folder).unwrap().display();
        let found = path.symlink_metadata().unwrap();
        match (std::fs::read_link(&path), std::fs::read_to_string(&path)) {
            (Ok(target), _) => format!("{name} -> {}", target.display()),
            (_, Ok(text)) => format!("{name} {:o} {text}", found.permissions().mode() & 0o777),
            _ => format!("{name}/"),
        }
    };
    crate::system::walk::Walk::new(folder).sorted().paths().map(describe).collect()
}

#[test]
fn any_damage_is_mended_and_right_files_are_left_alone() {
    type Damage = fn(&Path) -> std::io::Result<()>;
    let damages: [Damage; 12] = [
        |_| Ok(()),
        |source| std::fs::remove_file(source.join("pkg/a.py")),
        |source| std::fs::remove_dir_all(source.join("pkg")),
        |source| std::fs::write(source.join("pkg/a.py"), ""),
        |source| {
            let time = source.join("pkg/a.py").metadata()?.modified()?;
            std::fs::write(source.join("pkg/a.py"), "two")?;
            files::set_modified(&source.join("pkg/a.py"), time)
        },
        |source| std::fs::write(source.join("pkg/added.py"), ""),
        |source| {
            std::fs::create_dir_all(source.join("made/deep"))?;
            std::fs::set_permissions(source.join("made"), Permissions::from_mode(0o500))
        },
        |source| std::fs::set_permissions(source.join("pkg/run"), Permissions::from_mode(0o644)),
        |source| std::fs::remove_file(source.join("link")).and(symlink("kept", source.join("link"))),
        |source| std::fs::remove_file(source.join("link")).and(std::fs::create_dir(source.join("link"))),
        |source| {
            std::fs::rename(source.join("pkg"), source.join("../elsewhere"))?;
            symlink("../elsewhere", source.join("pkg"))
        },
        |source| {
            std::fs::write(source.join("../listing.json"), "{").and(std::fs::write(source.join("x"), ""))
        },
    ];
    let folder = tempfile::tempdir().unwrap();
    let sdist = sample(folder.path());
    let open = || Unpacked::open(&sdist, folder.path(), || panic!("nobody holds it")).unwrap().source;
    let source = open();
    let kept = Stamp::of(&source.join("kept"));
    for (at, damage) in damages.iter().enumerate() {
        damage(&source).unwrap();
        let expected =
            ["/", "kept 644 one", "link -> pkg/a.py", "pkg/", "pkg/a.py 644 one", "pkg/run 755 one"];
        assert_eq!(described(&open()), expected, "damage {at}");
        assert_eq!(Stamp::of(&source.join("kept")), kept, "damage {at}");
    }
    assert!(source.join("../elsewhere/a.py").exists(), "a link was followed");
}

#[test]
fn a_second_run_waits_until_the_first_is_done() {
    let folder = tempfile::tempdir().unwrap();
    let sdist = sample(folder.path());
    let first = Unpacked::open(&sdist, folder.path(), || ()).unwrap();
    let made = first.source.join("made");
    std::fs::write(&made, "").unwrap();
    let mut was_kept = false;
    let finish_first = || {
        was_kept = made.exists();
        drop(first);
    };
    let _second = Unpacked::open(&sdist, folder.path(), finish_first).unwrap();
    assert!(was_kept && !made.exists());
}

#[test]
fn an_archive_over_a_limit_is_refused_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (name, size, limit) in [
        ("a/".repeat(101) + "b", 0, "100 levels"),
        ("a".repeat(2000), 0, "1 KiB"),
        ("a".repeat(2 << 20), 0, "1 MiB"),
        ("a/bomb".to_owned(), 2 << 30, "1 GiB"),
    ] {
        let sdist = write_sdist(folder.path(), |archive| {
            archive.append_data(&mut header(EntryType::Regular, 0o644, size), name, std::io::empty()).unwrap()
        });
        let error = Unpacked::open(&sdist, folder.path(), || ()).err().unwrap().to_string();
        assert!(error.contains(&format!("over the limit of {limit}")), "{error}");
    }
    assert!(
        !described(folder.path()).iter().any(|line| line.contains("unpacking") || line.contains("source"))
    );
}

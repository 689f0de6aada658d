use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::Path;

use super::objects::BUNDLE;
use super::*;

fn contents(bytes: &[u8]) -> Vec<(Source, Value)> {
    read(bytes, "in").unwrap().into_iter().map(|document| (document.source, document.value)).collect()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn touch(folder: &Path, name: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "").unwrap();
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for clean in [BUNDLE, "{\n\t\"a\": \"é\"\n}\n{\"b\": 2}\n", "a: |\n  text\n"] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let (little, big) = (utf16(&windows, u16::to_le_bytes), utf16(&windows, u16::to_be_bytes));
        for saved in [windows.as_bytes(), &little, &big, clean.trim_end().as_bytes()] {
            assert_eq!(contents(saved), contents(clean.as_bytes()));
        }
    }
}

#[test]
fn joined_files_may_each_have_a_byte_order_mark() {
    let joined = "\u{feff}a: 1\n---\n\u{feff}b: 2\n\u{feff}---\nc: 3\n";
    assert_eq!(contents(joined.as_bytes()), contents(joined.replace('\u{feff}', "").as_bytes()));
}

#[test]
fn other_encodings_are_refused_with_the_remedy() {
    let latin1 = read(&b"a: 1\nb: caf\xe9\n"[..], "in").unwrap_err().to_string();
    assert!(latin1.starts_with("in:2:7: the text is neither UTF-8"), "{latin1}");
    let unmarked = read(&*utf16("a: 1\n", u16::to_le_bytes), "in").unwrap_err().to_string();
    assert!(unmarked.contains("UTF-16 with no byte order mark"), "{unmarked}");
}

#[test]
fn oversized_files_and_streams_are_refused() {
    let size = (MAX_FILE_MIB as u64) << 20;
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(size + 1).unwrap();
    assert!(matches!(read_file(file.path()), Err(ManifestError::TooLarge { .. })));
    assert!(matches!(read(io::repeat(b'#').take(2 * size), "in"), Err(ManifestError::TooLarge { .. })));
}

#[test]
fn a_folder_lists_its_manifests_in_order_through_links() {
    let root = tempfile::Builder::new().prefix(".hidden").tempdir().unwrap();
    let skipped = ["README.md", "a.yaml~", "a.yaml.bak", "#a.yaml#", ".a.yaml", ".git/a.yaml", ".store/linked.yaml"];
    for name in ["z.json", "b.yaml/inner.YML", "a.yaml"].into_iter().chain(skipped) {
        touch(root.path(), name);
    }
    symlink(".store", root.path().join("c")).unwrap();
    symlink("someone@somewhere", root.path().join(".#a.yaml")).unwrap();
    let mut files = list_folder(root.path()).unwrap();
    files.retain(|file| has_manifest_extension(file));
    assert_eq!(files, ["a.yaml", "b.yaml/inner.YML", "c/linked.yaml", "z.json"].map(|name| root.path().join(name)));
}

#[test]
fn broken_and_looping_links_are_errors() {
    for (target, expected) in [("nowhere", "cannot read"), (".", "leads back to"), ("link", "cannot read")] {
        let root = tempfile::tempdir().unwrap();
        symlink(target, root.path().join("link")).unwrap();
        let message = list_folder(root.path()).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("/link"), "{message}");
    }
}

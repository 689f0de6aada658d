use std::fs;

use serde_json::{Value as Json, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use windlass_model::map_from_json;

use super::*;

/// The SHA-256 of `abc`.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn asset(source: &str, text: &str) -> Json {
    json!({SIGNATURE_KEY: ASSET_SIGNATURE, source: text})
}

fn archive(source: &str, content: Json) -> Json {
    json!({SIGNATURE_KEY: ARCHIVE_SIGNATURE, source: content})
}

/// An archive in which each of `names` holds `x`.
fn archive_of(names: &[&str]) -> Json {
    archive("assets", names.iter().map(|name| (*name, asset("text", "x"))).collect())
}

async fn hash(value: Json, folder: &Path) -> Result<String, String> {
    let hashed = hash_assets(map_from_json(json!({"a": value})), folder).await.map_err(|error| error.to_string())?;
    Ok(hashed["a"].get("hash").and_then(Value::as_str).unwrap().to_owned())
}

#[tokio::test]
async fn an_asset_or_packed_archive_is_hashed_by_its_bytes_wherever_they_are() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.zip"), "abc").unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let served = format!("http://{}/a", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nabc").await.unwrap();
    });
    let local = Url::from_file_path(folder.path().join("a.zip")).unwrap();
    let assets = [("text", "abc"), ("path", "a.zip"), ("uri", local.as_str()), ("uri", &served)];
    for value in assets.map(|(source, text)| asset(source, text)).into_iter().chain([archive("path", json!("a.zip"))]) {
        assert_eq!(hash(value, folder.path()).await.unwrap(), ABC);
    }
    assert!(hash(asset("path", "absent"), folder.path()).await.unwrap_err().contains("absent"));
}

#[tokio::test]
async fn a_folder_is_hashed_as_its_files_are_less_pulumis_own() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["site/b/c", "site/a", "site/.pulumi/x"] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "x").unwrap();
    }
    let expected = hash(archive_of(&["a", "b/c"]), folder.path()).await.unwrap();
    let site = archive("path", json!("site"));
    for value in [site.clone(), archive("assets", json!({".": site, "a": asset("text", "hidden by the first")}))] {
        assert_eq!(hash(value, folder.path()).await.unwrap(), expected);
    }
}

/// The expected hashes are those of what Go's `archive/tar` writes for the same files.
#[tokio::test]
async fn an_archive_is_hashed_as_go_would_pack_it() {
    let long = |folder, file| format!("{}/{}", "d".repeat(folder), "f".repeat(file));
    let cases = [
        ("a.txt".to_owned(), "38940a17260c491f33c5c2cc099d1466544402e23931b8d56475dc8721def239"),
        (long(90, 90), "f2cabd709bc854067f1f3a53b14d706d46734f8e2de7bdaac3ae3a897a9fb63f"),
        (long(99, 101), "38d9b208330c80461ed2aa43520312a0094359ba5ac2ef4ae5b9a248289d5f00"),
        ("dé/fü".to_owned(), "b55e0cdc9f4b5f60d11284c399490cfd316c10e9951e8aba4cdb58e3e99811df"),
        ("é".repeat(45) + "f", "bb0a52defd36d6a62dd25928e2a5c268e0cfea582655ac5ed362439ce404fcfe"),
    ];
    for (name, expected) in cases {
        assert_eq!(hash(archive_of(&[&name]), Path::new(".")).await.unwrap(), expected, "{name}");
    }
}

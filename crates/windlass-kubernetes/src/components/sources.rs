//! Reads what a program names: a file, a pattern, a URL or an asset.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Url};
use windlass_kube::manifest::{self, Document};
use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE, SIGNATURE_KEY, Value};

use super::{Result, rejected};

const MAX_MIB: usize = 64;
/// How long a server may stay silent, and how long it may take in all.
const PATIENCE: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_secs(300);

/// The documents at a URL, or in the file that `place` names, or with `expand` in the files that it matches.
pub async fn documents(place: &str, folder: &Path, expand: bool) -> Result<Vec<Document>> {
    if let Some(url) = as_url(place) {
        let bytes = download(&url, MAX_MIB, PATIENCE).await?;
        return manifest::read(&bytes[..], &shown(&url)).map_err(rejected);
    }
    let files = if expand && is_pattern(place) { matches(place, folder)? } else { vec![folder.join(place)] };
    let read = move || files.iter().map(|file| manifest::read_file(file)).collect::<Result<Vec<_>, _>>();
    let documents = tokio::task::spawn_blocking(read).await.map_err(rejected)?.map_err(rejected)?;
    Ok(documents.into_iter().flatten().collect())
}

/// A place as messages name it.
pub fn describe(place: &str) -> String {
    as_url(place).map_or_else(|| place.to_owned(), |url| shown(&url))
}

fn as_url(place: &str) -> Option<Url> {
    Url::parse(place).ok().filter(|_| place.contains("://"))
}

/// The rest of a URL may hold credentials.
fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

fn is_pattern(place: &str) -> bool {
    place.match_indices(['*', '?', '[']).any(|(at, _)| !place[..at].ends_with('\\'))
}

fn matches(pattern: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(from_go_syntax(pattern));
    let found = glob::glob(&whole.to_string_lossy())
        .map_err(|error| rejected(format!("`{pattern}` is not a valid pattern: {}", error.msg)))?;
    let mut files = found.collect::<Result<Vec<_>, _>>().map_err(rejected)?;
    if files.is_empty() {
        return Err(rejected(format!("the pattern `{pattern}` matches no file in {}", folder.display())));
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// Pulumi's patterns are Go's: `**` is no more than `*`, `[^a]` negates, and a backslash quotes.
fn from_go_syntax(pattern: &str) -> String {
    let mut translated = String::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if characters.peek() == Some(&'*') => {}
            '[' if characters.next_if_eq(&'^').is_some() => translated.push_str("[!"),
            '\\' => translated.extend(characters.next().map(|quoted| glob::Pattern::escape(&quoted.to_string()))),
            _ => translated.push(character),
        }
    }
    translated
}

async fn download(url: &Url, max_mib: usize, patience: Duration) -> Result<Vec<u8>> {
    let failed = |cause: &str| rejected(format!("cannot fetch {}: {cause}", shown(url)));
    let broken = |error: reqwest::Error| match error.is_timeout() {
        true => failed("the server did not answer in time"),
        false => {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            failed(&causes.last().map(ToString::to_string).unwrap_or_default())
        }
    };
    if !matches!(url.scheme(), "http" | "https") {
        return Err(failed("only http and https URLs are supported"));
    }
    let client = Client::builder().connect_timeout(patience).read_timeout(patience).timeout(DEADLINE);
    let mut response = client.build().map_err(broken)?.get(url.clone()).send().await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(failed(&format!("the server answered {}", response.status())));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > max_mib << 20 {
            return Err(failed(&format!("it is larger than the limit of {max_mib} MiB")));
        }
    }
    Ok(bytes)
}

/// Whether it is an asset or an archive.
pub fn is_asset(value: &Value) -> bool {
    matches!(value.get(SIGNATURE_KEY).and_then(Value::as_str), Some(ASSET_SIGNATURE | ARCHIVE_SIGNATURE))
}

/// An asset's content, and what to call it in messages. `input` names where the program gave it.
pub async fn asset(asset: &Value, input: &str, folder: &Path) -> Result<(Vec<u8>, String)> {
    let member = |key| asset.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
    if member(SIGNATURE_KEY) != Some(ASSET_SIGNATURE) {
        return Err(rejected(format!("`{input}` must be an asset (a FileAsset, StringAsset or RemoteAsset)")));
    }
    let file = |path: PathBuf| Ok((read_file(&path)?, path.display().to_string()));
    match (member("path"), member("uri").map(Url::parse)) {
        (Some(path), _) => file(folder.join(path)),
        (None, Some(Err(error))) => Err(rejected(format!("the URI of `{input}` is not valid: {error}"))),
        (None, Some(Ok(url))) => match url.to_file_path() {
            Ok(path) if url.scheme() == "file" => file(path),
            _ => Ok((download(&url, MAX_MIB, PATIENCE).await?, shown(&url))),
        },
        (None, None) => Ok((member("text").unwrap_or_default().into(), input.to_owned())),
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|error| rejected(format!("cannot read {}: {error}", path.display())))? {
        size if size > MAX_MIB << 20 => {
            Err(rejected(format!("{} is larger than the limit of {MAX_MIB} MiB", path.display())))
        }
        _ => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go_even_in_a_folder_with_an_odd_name() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("[app]*");
        std::fs::create_dir_all(folder.join("sub/deep")).unwrap();
        for name in ["b.yaml", "a.yaml", "*.yaml", "sub/c.yaml", "sub/deep/d.yaml"] {
            std::fs::write(folder.join(name), "").unwrap();
        }
        let found = |pattern| -> Vec<_> {
            let files = matches(pattern, &folder).unwrap();
            files.iter().map(|file| file.strip_prefix(&folder).unwrap().display().to_string()).collect()
        };
        assert_eq!(found("?.yaml"), ["*.yaml", "a.yaml", "b.yaml"]);
        assert_eq!(found("**/*.yaml"), ["sub/c.yaml"]);
        assert_eq!(found("[^a*].yaml"), ["b.yaml"]);
        assert_eq!(found(r"\*.y*"), ["*.yaml"]);
        assert!(matches("*.yml", &folder).unwrap_err().message.starts_with("the pattern `*.yml` matches no file"));
        assert!(matches("[a", &folder).unwrap_err().message.starts_with("`[a` is not a valid pattern"));
    }

    /// Sends `reply`, and then keeps the connection open.
    async fn refusal(reply: Vec<u8>, patience: Duration) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://me:hunter2@{}/a.yaml?token=hunter2", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            let _ = stream.write_all(&reply).await;
            std::future::pending::<()>().await;
        });
        let message = download(&url.parse().unwrap(), 1, patience).await.unwrap_err().message;
        assert!(message.starts_with("cannot fetch http://127.0.0.1:") && !message.contains("hunter2"), "{message}");
        message
    }

    #[tokio::test]
    async fn a_download_that_fails_stalls_or_never_ends_is_refused_without_its_credentials() {
        let missing = refusal(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".into(), PATIENCE).await;
        assert!(missing.ends_with("the server answered 404 Not Found"), "{missing}");
        let endless = refusal([&b"HTTP/1.1 200 OK\r\n\r\n"[..], &vec![b'#'; 2 << 20]].concat(), PATIENCE).await;
        assert!(endless.ends_with("larger than the limit of 1 MiB"), "{endless}");
        let stalled = refusal(b"HTTP/1.1 200 OK\r\n\r\nkind".into(), Duration::from_millis(50)).await;
        assert!(stalled.ends_with("did not answer in time"), "{stalled}");
    }
}

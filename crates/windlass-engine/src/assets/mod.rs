//! Gives assets and archives the `hash` that Pulumi would, by which providers tell that their content has changed.

mod tar;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use reqwest::{Client, Url};
use tokio::runtime::Handle;
use walkdir::WalkDir;
use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Map, SIGNATURE_KEY, Value};

const PACKED_SUFFIXES: [&str; 5] = [".tar", ".tgz", ".tar.gz", ".zip", ".jar"];
/// Pulumi's own folder, which it leaves out of archives.
const BOOKKEEPING: &str = ".pulumi";
/// The members that mean something. Node adds marks of its own.
const MEMBERS: [&str; 6] = [SIGNATURE_KEY, "hash", "text", "path", "uri", "assets"];
/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(30);

/// Relative paths start at `folder`.
pub async fn hash_assets(mut properties: Map, folder: &Path) -> io::Result<Map> {
    if !properties.values().any(has_assets) {
        return Ok(properties);
    }
    let reader = Reader { folder: folder.to_owned(), runtime: Handle::current() };
    let work = move || properties.values_mut().try_for_each(|value| reader.add_hashes(value)).map(|()| properties);
    tokio::task::spawn_blocking(work).await?
}

fn signature(members: &Map) -> Option<&str> {
    text(members, SIGNATURE_KEY).filter(|signature| [ASSET_SIGNATURE, ARCHIVE_SIGNATURE].contains(signature))
}

fn text<'a>(members: &'a Map, key: &str) -> Option<&'a str> {
    members.get(key).and_then(Value::as_str).filter(|text| !text.is_empty())
}

fn has_assets(value: &Value) -> bool {
    match value.reveal() {
        Value::Array(items) => items.iter().any(has_assets),
        Value::Object(members) => signature(members).is_some() || members.values().any(has_assets),
        _ => false,
    }
}

/// An asset, or an archive that is packed in a file already.
fn is_one_file(members: &Map) -> bool {
    let is_packed = |path: &str| PACKED_SUFFIXES.iter().any(|suffix| path.ends_with(suffix));
    signature(members) == Some(ASSET_SIGNATURE)
        || text(members, "uri").is_some()
        || text(members, "path").is_some_and(is_packed)
}

/// Some bytes, and how many.
type Content = (Box<dyn Read>, u64);

struct Reader {
    folder: PathBuf,
    runtime: Handle,
}

impl Reader {
    fn add_hashes(&self, value: &mut Value) -> io::Result<()> {
        let members = match value.reveal_mut() {
            Value::Array(items) => return items.iter_mut().try_for_each(|item| self.add_hashes(item)),
            Value::Object(members) => members,
            _ => return Ok(()),
        };
        members.values_mut().try_for_each(|member| self.add_hashes(member))?;
        if signature(members).is_some() {
            members.retain(|key, _| MEMBERS.contains(&key.as_str()));
            if text(members, "hash").is_none() && !members.values().any(Value::contains_unknown) {
                members.insert("hash".to_owned(), self.hash(members)?.into());
            }
        }
        Ok(())
    }

    /// Of the file, if there is one, and otherwise of a tar of the archive's files.
    fn hash(&self, members: &Map) -> io::Result<String> {
        let mut hasher = Hasher(Context::new(&SHA256));
        if is_one_file(members) {
            io::copy(&mut self.open(members)?.0, &mut hasher)?;
        } else {
            let mut seen = HashSet::new();
            self.visit_files(members, &mut |name, (content, size)| match seen.insert(name.to_owned()) {
                true => tar::append(&mut hasher, name, content, size),
                false => Ok(()),
            })?;
            tar::finish(&mut hasher)?;
        }
        Ok(hex::encode(hasher.0.finish()))
    }

    /// A packed archive inside this one counts as one file, where Pulumi would unpack it.
    fn visit_files(&self, archive: &Map, visit: &mut dyn FnMut(&str, Content) -> io::Result<()>) -> io::Result<()> {
        if let Some(path) = text(archive, "path") {
            return visit_folder(&self.folder.join(path), visit);
        }
        for (name, member) in archive.get("assets").and_then(Value::as_object).into_iter().flatten() {
            match member.as_object().filter(|member| signature(member).is_some()) {
                Some(member) if is_one_file(member) => visit(name, self.open(member)?)?,
                Some(member) => self.visit_files(member, &mut |inner, content| visit(&join(name, inner), content))?,
                None => return Err(io::Error::other(format!("`{name}` in an archive is no asset and no archive"))),
            }
        }
        Ok(())
    }

    fn open(&self, members: &Map) -> io::Result<Content> {
        match (text(members, "path"), text(members, "uri")) {
            (Some(path), _) => open_file(&self.folder.join(path)),
            (None, Some(uri)) => self.open_uri(uri),
            (None, None) => Ok(in_memory(String::from(text(members, "text").unwrap_or_default()))),
        }
    }

    fn open_uri(&self, uri: &str) -> io::Result<Content> {
        let url = Url::parse(uri).map_err(|error| io::Error::other(format!("an asset's URI is not valid: {error}")))?;
        if let Some(path) = url.to_file_path().ok().filter(|_| url.scheme() == "file") {
            return open_file(&path);
        }
        let download = async {
            let client = Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?;
            client.get(url.clone()).send().await?.error_for_status()?.bytes().await
        };
        self.runtime.block_on(download).map(in_memory).map_err(|error| {
            // The rest of a URL may hold credentials.
            let place = format!("{}://{}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path());
            io::Error::other(format!("cannot fetch the asset {place}: {}", error.without_url()))
        })
    }
}

fn visit_folder(folder: &Path, visit: &mut dyn FnMut(&str, Content) -> io::Result<()>) -> io::Result<()> {
    if !folder.is_dir() {
        let (folder, suffixes) = (folder.display(), PACKED_SUFFIXES.join(", "));
        return Err(io::Error::other(format!("the archive {folder} is neither a folder nor a file in {suffixes}")));
    }
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != BOOKKEEPING) {
        let path = entry?.into_path();
        if !path.is_dir() {
            visit(&path.strip_prefix(folder).unwrap_or(&path).to_string_lossy(), open_file(&path)?)?;
        }
    }
    Ok(())
}

fn open_file(path: &Path) -> io::Result<Content> {
    let open = || match path.metadata()? {
        metadata if metadata.is_file() => Ok((Box::new(File::open(path)?) as Box<dyn Read>, metadata.len())),
        _ => Err(io::Error::other("it is not a file")),
    };
    open().map_err(|error| io::Error::other(format!("cannot read the asset {}: {error}", path.display())))
}

fn in_memory(bytes: impl AsRef<[u8]> + 'static) -> Content {
    let size = bytes.as_ref().len() as u64;
    (Box::new(Cursor::new(bytes)), size)
}

/// Without `.` and doubled slashes, so that an archive under the name `.` adds its files at the top.
fn join(folder: &str, name: &str) -> String {
    let parts: Vec<_> = folder.split('/').chain(name.split('/')).filter(|part| !["", "."].contains(part)).collect();
    format!("{}{}", if folder.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

struct Hasher(Context);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;

//! Stacks in a bucket of S3, Google Cloud Storage or Azure Blob Storage, under `.windlass/`.

use std::error::Error as _;
use std::io::{Cursor, Read};
use std::iter;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig, UpdateVersion};

use super::network::{Failure, describe, wait, wait_for_put};
use super::{Object, Storage, Version, in_parallel, stem};
use crate::backend::pulumi_checkpoints;
use crate::pulumi::Files;
use crate::stack::random_id;
use crate::{Error, StackName};

pub(crate) struct Bucket {
    store: Arc<dyn ObjectStore>,
    /// Such as `s3://state`.
    origin: String,
    /// The folder that the URL names.
    prefix: Path,
    /// Ours within it.
    root: Path,
    honours_conditions: OnceLock<()>,
}

const RETRIES: usize = 6;

/// Rides out a short outage, and reports a wrong address in seconds.
pub(super) fn retries() -> RetryConfig {
    RetryConfig { max_retries: RETRIES, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() }
}

/// Repeats a write whose connection broke. `object_store` dares not, but ours are conditional or deletes.
///
/// This is routine: MinIO closes the connection after it refuses a condition, as the next request sets out on it.
async fn resending<T, F>(request: impl Fn() -> F) -> object_store::Result<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let is_broken = |error: &StoreError| {
        let mut causes = iter::successors(error.source(), |&cause| cause.source());
        let kind = causes.find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind);
        matches!(kind, Some(HttpErrorKind::Interrupted | HttpErrorKind::Unknown))
    };
    for _ in 0..RETRIES {
        match request().await {
            Err(error) if is_broken(&error) => {}
            result => return result,
        }
    }
    request().await
}

pub(super) fn settings_error(error: StoreError) -> Error {
    Error::Settings(error.to_string())
}

fn within(folder: &Path, relative: &str) -> Path {
    folder.parts().chain(relative.split('/').map(Into::into)).collect()
}

impl Bucket {
    pub fn new(
        store: Arc<dyn ObjectStore>,
        origin: String,
        prefix: &str,
        section: Option<&str>,
    ) -> Result<Self, Error> {
        let prefix = Path::parse(prefix).map_err(|error| Error::Settings(error.to_string()))?;
        let root = within(&prefix, &format!(".windlass/{}", section.unwrap_or_default()));
        Ok(Self { store, origin, prefix, root, honours_conditions: OnceLock::new() })
    }

    fn path(&self, stack: &StackName, file: &str) -> Path {
        within(&self.root, &format!("stacks/{}/{}/{file}", stack.project(), stack.stack()))
    }

    fn failed(&self, action: &'static str, path: &Path) -> impl Fn(Failure) -> Error {
        move |failure| Error::Remote { action, place: format!("{}/{path}", self.origin), cause: describe(&failure) }
    }

    async fn write(&self, path: &Path, bytes: &[u8], expected: Option<&Version>) -> Result<Option<Version>, Failure> {
        let mode = expected.cloned().map_or(PutMode::Create, |Version { tag, generation }| {
            PutMode::Update(UpdateVersion { e_tag: tag, version: generation })
        });
        let payload = PutPayload::from(bytes.to_vec());
        match resending(|| self.store.put_opts(path, payload.clone(), mode.clone().into())).await {
            Ok(written) => Ok(Some(Version { tag: written.e_tag, generation: written.version })),
            Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether a write that should pass does, and one that should fail does, under both kinds of condition.
    async fn probe(&self, path: &Path) -> Result<bool, Failure> {
        // A write that is repeated after a lost reply conflicts with itself, so the ones that should pass are read back.
        self.write(path, b"1", None).await?;
        let first = self.store.head(path).await?;
        let first = Version { tag: first.e_tag, generation: first.version };
        if self.write(path, b"2", None).await?.is_some() {
            return Ok(false);
        }
        let passed = self.write(path, b"3", Some(&first)).await?.is_some()
            || self.store.get(path).await?.bytes().await?.as_ref() == b"3";
        Ok(passed && self.write(path, b"4", Some(&first)).await?.is_none())
    }

    fn remove(&self, path: &Path) -> Result<(), Failure> {
        wait(async { if_present(resending(|| self.store.delete(path)).await).map(drop) })
    }

    fn subfolders(&self, folder: &Path) -> Result<Vec<String>, Error> {
        let listed = wait(async { Ok(self.store.list_with_delimiter(Some(folder)).await?) });
        let folders = listed.map_err(self.failed("list", folder))?.common_prefixes;
        Ok(folders.iter().filter_map(|path| path.filename().map(str::to_owned)).collect())
    }
}

fn if_present<T>(result: object_store::Result<T>) -> Result<Option<T>, Failure> {
    match result {
        Err(StoreError::NotFound { .. }) => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Storage for Bucket {
    fn get(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Error> {
        let path = self.path(stack, file);
        let read = async {
            let Some(found) = if_present(self.store.get(&path).await)? else { return Ok(None) };
            let version = Version { tag: found.meta.e_tag.clone(), generation: found.meta.version.clone() };
            Ok(Some(Object { bytes: found.bytes().await?.into(), version }))
        };
        wait(read).map_err(self.failed("read", &path))
    }

    fn put(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error> {
        self.check()?;
        let path = self.path(stack, file);
        wait_for_put(file, expected, self.write(&path, bytes, expected)).map_err(self.failed("write", &path))
    }

    fn delete(&self, stack: &StackName, file: &str) -> Result<(), Error> {
        let path = self.path(stack, file);
        self.remove(&path).map_err(self.failed("delete", &path))
    }

    fn files(&self, stack: &StackName, except: &[&str]) -> Result<Vec<String>, Error> {
        let folder = self.path(stack, "");
        let listed = wait(async { Ok(self.store.list(Some(&folder)).try_collect::<Vec<_>>().await?) });
        let objects = listed.map_err(self.failed("list", &folder))?;
        let names = objects.iter().filter_map(|object| object.location.filename());
        Ok(names.filter(|file| !except.contains(&stem(file))).map(str::to_owned).collect())
    }

    fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, Error> {
        let root = within(&self.root, "stacks");
        let mut stacks = Vec::new();
        for project in project.map_or_else(|| self.subfolders(&root), |project| Ok(vec![project.to_owned()]))? {
            let names = self.subfolders(&within(&root, &project))?;
            stacks.extend(names.iter().flat_map(|stack| StackName::new(&project, stack)));
        }
        Ok(stacks)
    }

    fn locate(&self, stack: &StackName, file: &str) -> String {
        format!("{}/{}", self.origin, self.path(stack, file))
    }

    /// Some servers that speak S3 take a condition and ignore it, so each process tries before its first write.
    fn check(&self) -> Result<(), Error> {
        if self.honours_conditions.get().is_some() {
            return Ok(());
        }
        let path = within(&self.root, &format!("probe-{}", random_id()));
        let verdict = wait(self.probe(&path));
        let _ = self.remove(&path);
        if !verdict.map_err(self.failed("write to", &self.root))? {
            return Err(Error::Unconditional(self.origin.clone()));
        }
        self.honours_conditions.get_or_init(|| ());
        Ok(())
    }

    fn beside(self: Arc<Self>) -> Option<Arc<dyn Files>> {
        Some(self)
    }

    fn find_pulumi_stack(&self, stack: &StackName) -> Result<Option<String>, Error> {
        let found = in_parallel(&pulumi_checkpoints(stack), |relative| {
            let path = within(&self.prefix, relative);
            let found = wait(async { if_present(self.store.head(&path).await) }).map_err(self.failed("read", &path))?;
            Ok(found.map(|_| format!("{}/{path}", self.origin)))
        })?;
        Ok(found.into_iter().flatten().next())
    }
}

impl Files for Bucket {
    fn list(&self, folder: &str) -> Result<Vec<(String, SystemTime)>, Error> {
        let folder = within(&self.prefix, folder);
        let listed = wait(async { Ok(self.store.list_with_delimiter(Some(&folder)).await?) });
        let objects = listed.map_err(self.failed("list", &folder))?.objects;
        Ok(objects
            .iter()
            .filter_map(|it| Some((it.location.filename()?.to_owned(), it.last_modified.into())))
            .collect())
    }

    fn open(&self, path: &str) -> Result<Box<dyn Read>, Error> {
        let path = within(&self.prefix, path);
        let read = wait(async { Ok(self.store.get(&path).await?.bytes().await?) });
        Ok(Box::new(Cursor::new(read.map_err(self.failed("read", &path))?)))
    }

    fn place_of(&self, path: &str) -> String {
        format!("{}/{}", self.origin, within(&self.prefix, path))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread;

    use object_store::aws::AmazonS3Builder;

    use super::*;

    #[test]
    fn a_write_or_delete_whose_connection_is_reset_is_sent_again() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", listener.local_addr().unwrap()))
            .with_allow_http(true)
            .with_bucket_name("state")
            .with_skip_signature(true)
            .with_disable_bulk_delete(true);
        let bucket = Bucket::new(Arc::new(store.build().unwrap()), "s3://state".into(), "", None).unwrap();
        let server = thread::spawn(move || {
            [(); 2].map(|()| {
                // Closing with bytes unread sends a reset.
                listener.accept().unwrap().0.peek(&mut [0]).unwrap();
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let reply = "HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
                stream.write_all(reply.as_bytes()).unwrap();
                head[0].clone()
            })
        });

        let path = Path::from("head");
        assert!(wait(bucket.write(&path, b"", None)).unwrap().is_some());
        bucket.remove(&path).unwrap();
        assert_eq!(server.join().unwrap(), ["PUT /state/head HTTP/1.1", "DELETE /state/head HTTP/1.1"]);
    }
}

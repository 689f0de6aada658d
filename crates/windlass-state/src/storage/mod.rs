//! The places that keep a stack's files. All that they must offer is a conditional write.

mod aws;
mod bucket;
mod clouds;
pub(crate) mod disk;
mod kubernetes;
mod network;
mod url;

use std::sync::Arc;
use std::time::Duration;
use std::{panic, thread};

pub(crate) use bucket::Bucket;
pub(crate) use disk::Disk;

use crate::pulumi::Files;
use crate::{Error, StackName};

/// A stack exists if it has this file.
pub(crate) const HEAD: &str = "head";
pub(crate) const LOCK: &str = "lock";
/// How many requests [`in_parallel`] has under way.
const PARALLEL_REQUESTS: usize = 16;

/// Tells the user why a command is waiting, or what a server warned of.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct RemoteOptions {
    /// Keeps these stacks apart from the others in the same place.
    pub section: Option<&'static str>,
    /// How long a lock outlives its last renewal.
    pub lease: Duration,
    pub notify: Notify,
}

/// Tells one write of a file from the others, in the storage's own terms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version {
    tag: Option<String>,
    generation: Option<String>,
}

pub(crate) struct Object {
    pub bytes: Vec<u8>,
    pub version: Version,
}

/// Each stack is a flat set of files. A name's *stem* ends at its first dot. Every call blocks, and sees all that
/// ended before it.
pub(crate) trait Storage: Send + Sync {
    /// `None` only if the storage says that there is no such file.
    fn get(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Error>;

    /// Durably writes the whole file, if its version is `expected`, or with `None` if it does not exist. Otherwise it
    /// changes nothing and returns `None`. After an error, the write may have happened.
    fn put(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error>;

    /// A file that is not there is no error.
    fn delete(&self, stack: &StackName, file: &str) -> Result<(), Error>;

    /// Deletes the file if it still has this version. Storage that cannot make that check keeps it.
    fn discard(&self, _stack: &StackName, _file: &str, _version: &Version) -> Result<(), Error> {
        Ok(())
    }

    /// The stack's files, but for those with one of these stems.
    fn files(&self, stack: &StackName, except: &[&str]) -> Result<Vec<String>, Error>;

    /// Every stack that may exist, of one project or of all.
    fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, Error>;

    /// Where the user finds a file.
    fn locate(&self, stack: &StackName, file: &str) -> String;

    /// Fails unless the place can be reached, and can keep state safely.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Where Pulumi keeps a stack of this name in the same bucket.
    fn find_pulumi_stack(&self, _stack: &StackName) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// The rest of the bucket, where Pulumi may keep stacks.
    fn beside(self: Arc<Self>) -> Option<Arc<dyn Files>> {
        None
    }

    /// As [`put`](Self::put), for bytes that no other writer would send. A request that is repeated because its reply
    /// was lost meets its own write, which is no conflict.
    fn put_own(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error> {
        match self.put(stack, file, bytes, expected)? {
            Some(version) => Ok(Some(version)),
            None => Ok(self.get(stack, file)?.filter(|found| found.bytes == bytes).map(|found| found.version)),
        }
    }
}

/// The storage that an `s3`, `gs`, `azblob` or `kubernetes` URL names. No request is sent.
pub(crate) fn connect(text: &str, options: &RemoteOptions) -> Result<Arc<dyn Storage>, Error> {
    let mut url = url::BackendUrl::parse(text)?;
    let store = match url.scheme.as_str() {
        "kubernetes" => return Ok(Arc::new(kubernetes::Secrets::connect(url, options)?)),
        "s3" => aws::s3(&mut url)?,
        "gs" => clouds::google(&mut url)?,
        "azblob" => clouds::azure(&mut url)?,
        scheme => return Err(url::unsupported(scheme)),
    };
    url.finish()?;
    Ok(Arc::new(Bucket::new(store, format!("{}://{}", url.scheme, url.host), &url.path, options.section)?))
}

pub(crate) fn stem(file: &str) -> &str {
    file.split_once('.').map_or(file, |(stem, _)| stem)
}

/// Maps `items` in order, with several requests under way at once.
pub(crate) fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    request: impl Fn(&T) -> Result<U, Error> + Sync,
) -> Result<Vec<U>, Error> {
    let share = items.len().div_ceil(PARALLEL_REQUESTS).max(1);
    thread::scope(|scope| {
        let work = |items: &[T]| items.iter().map(&request).collect::<Result<Vec<_>, _>>();
        let workers: Vec<_> = items.chunks(share).map(|items| scope.spawn(move || work(items))).collect();
        let mut results = Vec::new();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })
}

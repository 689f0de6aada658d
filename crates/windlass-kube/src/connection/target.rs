//! Requests about one object that go to another path than its own.

use super::Request;

impl Request<'_> {
    /// Sends it to `path`, as a create goes to the object's collection.
    pub(crate) fn at(self, path: String) -> Self {
        let mut request = self;
        request.target = path;
        request
    }
}

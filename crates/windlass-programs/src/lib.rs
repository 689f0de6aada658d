//! Programs that need no SDK.

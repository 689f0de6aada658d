//! State on disk: snapshot, journal, locks and encryption.

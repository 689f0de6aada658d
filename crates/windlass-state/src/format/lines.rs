//! The framing of every file: a line that names the format and its version, then checksummed lines of JSON.

use serde::{Deserialize, Serialize};

use super::{Fault, VERSION};

const MAGIC: &str = "windlass-state ";
const CHECKSUM_DIGITS: usize = 8;
const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Each checksum continues the one before, so a line that was dropped, repeated or moved is noticed too.
fn continue_checksum(previous: u32, json: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(json);
    hasher.finalize()
}

#[derive(Clone, Copy)]
pub(super) struct LineWriter {
    checksum: u32,
}

impl LineWriter {
    pub fn start(out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(format!("{MAGIC}{VERSION}\n").as_bytes());
        Self { checksum: 0 }
    }

    pub fn write(&mut self, out: &mut Vec<u8>, line: &impl Serialize) -> serde_json::Result<()> {
        let start = out.len();
        out.extend_from_slice(&[b' '; CHECKSUM_DIGITS + 1]);
        serde_json::to_writer(&mut *out, line)?;
        let (digits, rest) = out[start..].split_at_mut(CHECKSUM_DIGITS);
        self.checksum = continue_checksum(self.checksum, &rest[1..]);
        digits.copy_from_slice(format!("{:08x}", self.checksum).as_bytes());
        out.push(b'\n');
        Ok(())
    }
}

pub(super) struct LineReader<'a> {
    rest: &'a [u8],
    checksum: u32,
    number: usize,
}

impl<'a> LineReader<'a> {
    /// A file that ends within its first line has no lines to read.
    pub fn start(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut reader = Self { rest: bytes.strip_prefix(BOM).unwrap_or(bytes), checksum: 0, number: 0 };
        let (first, ended) = reader.take_line();
        // A power cut can leave zeros in place of what was being written.
        let written = &first[..first.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
        if !ended && format!("{MAGIC}{VERSION}").as_bytes().starts_with(written) {
            return Ok(reader);
        }
        match str::from_utf8(first).ok().and_then(|first| first.strip_prefix(MAGIC)?.parse().ok()) {
            Some(VERSION) => Ok(reader),
            Some(version) if version > VERSION => Err(Fault::Newer(version)),
            _ => Err(reader.damage(format_args!("it is not `{MAGIC}{VERSION}` in UTF-8"))),
        }
    }

    /// `None` at the end, and for a last line that was cut short.
    pub fn next<T: Deserialize<'a>>(&mut self) -> Result<Option<T>, Fault> {
        let (line, ended) = self.take_line();
        match self.verify(line) {
            Some(json) => self.parse(json).map(Some),
            None if ended => Err(self.damage("it does not match its checksum")),
            None => Ok(None),
        }
    }

    /// A line that must be there.
    pub fn require<T: Deserialize<'a>>(&mut self) -> Result<T, Fault> {
        self.next()?.ok_or_else(|| self.damage("the file ends too early"))
    }

    pub fn finish(self) -> Result<(), Fault> {
        if self.rest.trim_ascii().is_empty() {
            Ok(())
        } else {
            Err(self.damage("more follows it, though it should be the last"))
        }
    }

    /// Blames the line that was read last.
    pub fn damage(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::Damage { line: self.number, cause: cause.to_string() }
    }

    /// The next line, and whether a line end follows it.
    fn take_line(&mut self) -> (&'a [u8], bool) {
        let end = memchr::memchr(b'\n', self.rest);
        let (line, rest) = self.rest.split_at(end.map_or(self.rest.len(), |end| end + 1));
        self.rest = rest;
        self.number += 1;
        (line.trim_ascii_end(), end.is_some())
    }

    fn verify(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        let (digits, rest) = line.split_at_checked(CHECKSUM_DIGITS)?;
        let json = rest.strip_prefix(b" ")?;
        self.checksum = continue_checksum(self.checksum, json);
        (digits == format!("{:08x}", self.checksum).as_bytes()).then_some(json)
    }

    fn parse<T: Deserialize<'a>>(&self, json: &'a [u8]) -> Result<T, Fault> {
        let mut parser = serde_json::Deserializer::from_str(str::from_utf8(json).map_err(|error| self.damage(error))?);
        // Only values nest freely, and their reader counts the levels itself.
        parser.disable_recursion_limit();
        T::deserialize(&mut parser).and_then(|line| parser.end().map(|()| line)).map_err(|error| self.damage(error))
    }
}

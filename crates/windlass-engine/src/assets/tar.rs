//! A tar stream with the very bytes that Go's writer makes for Pulumi. It is only ever hashed.

use std::io::{self, Read, Write};

const BLOCK: usize = 512;
const NAME_BYTES: usize = 100;
const PREFIX_BYTES: usize = 155;

pub(super) fn append(out: &mut impl Write, name: &str, content: impl Read, size: u64) -> io::Result<()> {
    let ascii = |text: &str| text.replace(|character: char| !character.is_ascii(), "");
    let header = match split(name) {
        Some((prefix, rest)) => header(prefix, rest, size, Kind::File),
        None => {
            let record = path_record(name);
            let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
            let mut label = ascii(&format!("{folder}PaxHeaders.0/{file}"));
            label.truncate(NAME_BYTES);
            out.write_all(&header("", label.trim_end_matches('/'), record.len() as u64, Kind::Extension))?;
            write_padded(out, record.as_bytes())?;
            header("", &ascii(name), size, Kind::File)
        }
    };
    out.write_all(&header)?;
    write_padded(out, content)
}

pub(super) fn finish(out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[0; 2 * BLOCK])
}

/// The two name fields of a plain header, if they can hold it.
fn split(name: &str) -> Option<(&str, &str)> {
    match name.len() {
        _ if !name.is_ascii() => None,
        ..=NAME_BYTES => Some(("", name)),
        length => {
            let slash = name[..length.min(PREFIX_BYTES + 1)].rfind('/').filter(|slash| *slash > 0)?;
            Some((&name[..slash], &name[slash + 1..])).filter(|(_, rest)| rest.len() <= NAME_BYTES)
        }
    }
}

/// It starts with its own length, which counts the digits of that.
fn path_record(name: &str) -> String {
    let rest = format!(" path={name}\n");
    let with_digits_of = |length: usize| rest.len() + length.to_string().len();
    format!("{}{rest}", with_digits_of(with_digits_of(rest.len())))
}

#[derive(PartialEq, Eq)]
enum Kind {
    File,
    Extension,
}

fn header(prefix: &str, name: &str, size: u64, kind: Kind) -> [u8; BLOCK] {
    // A name that is cut short must not come to end in a slash, as a folder's does.
    let name = name.get(..NAME_BYTES).map_or(name, |start| start.strip_suffix('/').unwrap_or(start));
    let (mode, flag, devices) = if kind == Kind::File { (0o600, '0', "0000000\x000000000") } else { (0, 'x', "") };
    let numbers = format!("{mode:07o}\0{:07}\0{:07}\0{size:011o}\0{:011}\0{:8}{flag}", 0, 0, 0, "");
    let mut block = [0; BLOCK];
    for (offset, field) in [(0, name), (100, &numbers), (257, "ustar\x0000"), (329, devices), (345, prefix)] {
        block[offset..offset + field.len()].copy_from_slice(field.as_bytes());
    }
    let checksum: u32 = block.iter().map(|byte| u32::from(*byte)).sum();
    block[148..155].copy_from_slice(format!("{checksum:06o}\0").as_bytes());
    block
}

fn write_padded(out: &mut impl Write, mut content: impl Read) -> io::Result<()> {
    let size = io::copy(&mut content, out)?;
    out.write_all(&[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize])
}

//! Where a stack's passphrase comes from: Pulumi's variables, a file that we generated, or a prompt.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::{env, fs};

use uuid::Uuid;
use windlass_pulumi::project::StackFile;
use windlass_state::{Keyring, Purpose, SecretError};

use crate::env_vars::{self, PASSPHRASE, PASSPHRASE_FILE};
use crate::error::{Error, IoContext};
use crate::stdio::{self, Console};
use crate::{display, files};

/// `generated` is where this stack's generated passphrase is, or would be.
pub fn keyring(generated: PathBuf, console: Console) -> Keyring {
    Keyring::new(move |purpose| Ok(find(purpose, &generated, &console)?))
}

/// For state that nobody will read again.
pub fn throwaway_keyring() -> Keyring {
    Keyring::new(|_| Ok(random()))
}

/// Checks the name of a secrets provider.
pub fn parse_provider(name: &str) -> Result<String, &'static str> {
    match name {
        "default" | "passphrase" => Ok(name.to_owned()),
        _ => {
            Err("Windlass encrypts with a passphrase only, so use `passphrase`. To have a cloud key service guard the \
                  secrets, keep the passphrase in it and pass it in PULUMI_CONFIG_PASSPHRASE")
        }
    }
}

/// The passphrase to change to. Without a terminal it is the first line of standard input, as in Pulumi.
pub fn replacement(console: &Console) -> Result<String, Error> {
    if !console.is_interactive() {
        let mut bytes = Vec::new();
        io::stdin().lock().read_until(b'\n', &mut bytes).cannot("read standard input")?;
        if bytes.is_empty() {
            return Err(Error::Usage("without a terminal, the new passphrase must be on standard input".into()));
        }
        return text(&bytes).cannot("read the new passphrase");
    }
    loop {
        let passphrase = stdio::ask_hidden("Enter the new passphrase:")?;
        if stdio::ask_hidden("Enter it again:")? == passphrase {
            return Ok(passphrase);
        }
        display::print_note("The two do not match.");
    }
}

/// Sets aside a generated passphrase that has been replaced. A stack of this name on another backend may still need it.
pub fn retire(generated: &Path) -> Result<(), Error> {
    if !generated.exists() {
        return Ok(());
    }
    let mut retired = generated.as_os_str().to_owned();
    retired.push(format!("~{}", jiff::Timestamp::now().as_second()));
    fs::rename(generated, &retired).cannot(format!("move {}", generated.display()))?;
    display::print_note(format!("The old passphrase has been moved to {}.", retired.display()));
    Ok(())
}

/// Opens the ciphertexts of a stack file. The passphrase is asked for now, if they are `needed`; otherwise they
/// read as `[secret]`.
pub fn decrypter(
    keyring: &Keyring,
    file: &StackFile,
    needed: bool,
) -> Result<impl Fn(&str) -> Result<String, SecretError> + use<>, Error> {
    let no_salt = || Error::Failed("the stack's file has secrets, but no `encryptionsalt` to decrypt them with".into());
    let crypter = if needed { Some(keyring.unlock(Some(file.salt().ok_or_else(no_salt)?))?) } else { None };
    Ok(move |ciphertext: &str| crypter.as_ref().map_or(Ok("[secret]".to_owned()), |key| key.decrypt(ciphertext)))
}

fn find(purpose: Purpose, generated: &Path, console: &Console) -> Result<String, Error> {
    match env::var(PASSPHRASE) {
        // An empty passphrase is a valid one.
        Ok(passphrase) => return Ok(passphrase),
        Err(env::VarError::NotUnicode(_)) => return Err(Error::Failed(format!("{PASSPHRASE} is not UTF-8 text"))),
        Err(env::VarError::NotPresent) => {}
    }
    match env_vars::path(PASSPHRASE_FILE) {
        Some(file) => read(&file).cannot(format!("read {}, which {PASSPHRASE_FILE} names", file.display())),
        None if generated.exists() => {
            if purpose == Purpose::Create {
                display::print_note(format!(
                    "Using the passphrase in {}. Back it up: the secrets are lost without it.",
                    generated.display()
                ));
            }
            read(generated).cannot(format!("read {}", generated.display()))
        }
        None if !console.is_interactive() => Err(Error::Failed(format!(
            "this stack has secrets, so its passphrase must be set with {PASSPHRASE} or {PASSPHRASE_FILE}"
        ))),
        None => console.exclusively(|| match purpose {
            Purpose::Unlock => stdio::ask_hidden("Enter the passphrase of this stack's secrets:"),
            Purpose::Create => choose(generated),
        }),
    }
}

fn read(file: &Path) -> io::Result<String> {
    text(&fs::read(file)?)
}

fn text(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.trim().to_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text")),
    }
}

fn choose(generated: &Path) -> Result<String, Error> {
    display::print_note("This stack now has a secret, and needs a passphrase to encrypt it.");
    loop {
        let passphrase = stdio::ask_hidden("Enter a new passphrase, or nothing to generate one into a private file:")?;
        if passphrase.is_empty() {
            let passphrase = generate(generated).cannot(format!("write {}", generated.display()))?;
            let path = generated.display();
            display::print_note(format!("The passphrase is in {path}. Back it up: the secrets are lost without it."));
            return Ok(passphrase);
        }
        if stdio::ask_hidden("Enter it again:")? == passphrase {
            return Ok(passphrase);
        }
        display::print_note("The two do not match.");
    }
}

fn generate(path: &Path) -> io::Result<String> {
    let passphrase = random();
    files::create(path, &format!("{passphrase}\n"))?;
    Ok(passphrase)
}

fn random() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

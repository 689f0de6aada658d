//! Pulumi's passphrase scheme: PBKDF2-HMAC-SHA256 for the key, AES-256-GCM for each secret.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{pbkdf2, rand};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

const ROUNDS: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();
const SALT_LENGTH: usize = 8;
/// A salt string ends with the ciphertext of this word, which tells a wrong passphrase from a right one.
const CHECK_WORD: &str = "pulumi";

/// Why there is no passphrase, as a complete message for the user.
pub type PassphraseError = Box<dyn std::error::Error + Send + Sync>;

/// What a passphrase is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The stack has a passphrase, and the answer is checked against it.
    Unlock,
    /// The stack has none, and the answer becomes it.
    Create,
}

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("{0}")]
    NoPassphrase(PassphraseError),
    #[error("incorrect passphrase: it is not the one that this stack's secrets were encrypted with")]
    WrongPassphrase,
    #[error("the encryption salt is not of the form v1:<salt>:v1:<nonce>:<data>")]
    MalformedSalt,
    #[error("a secret's ciphertext is not of the form v1:<nonce>:<data>")]
    MalformedCiphertext,
    #[error("a secret cannot be decrypted: it was altered, or encrypted with another passphrase or salt")]
    Undecryptable,
    #[error("a secret was decrypted, but does not hold {0}")]
    UnexpectedPlaintext(&'static str),
    #[error("the cryptography library failed")]
    Library(#[from] Unspecified),
}

/// The keys of one process. Clones share them, so the passphrase is asked for once and each key is derived once.
#[derive(Clone)]
pub struct Keyring(Arc<Mutex<Keys>>);

struct Keys {
    ask: Box<dyn FnMut(Purpose) -> Result<String, PassphraseError> + Send>,
    /// Kept only once it has opened a salt or made one, so that a mistyped one is asked for again.
    passphrase: Option<String>,
    unlocked: Vec<Crypter>,
    generated: Option<Crypter>,
}

impl Keyring {
    /// `ask` is not called until a key is needed. It may block, and may run on any thread.
    pub fn new(ask: impl FnMut(Purpose) -> Result<String, PassphraseError> + Send + 'static) -> Self {
        let keys = Keys { ask: Box::new(ask), passphrase: None, unlocked: Vec::new(), generated: None };
        Self(Arc::new(Mutex::new(keys)))
    }

    /// The key for a salt string, such as a stack file's `encryptionsalt`. With `None`, a key under a new salt, which is
    /// the same on every call. The first call for a salt blocks for the passphrase and a million rounds of hashing.
    pub fn unlock(&self, salt: Option<&str>) -> Result<Crypter, SecretError> {
        let mut keys = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = match salt {
            Some(salt) => keys.unlocked.iter().find(|crypter| crypter.salt() == salt),
            None => keys.generated.as_ref(),
        };
        if let Some(crypter) = known {
            return Ok(crypter.clone());
        }
        let crypter = match salt {
            Some(salt) => keys.open(salt)?,
            None => keys.generate()?,
        };
        keys.unlocked.push(crypter.clone());
        Ok(crypter)
    }
}

impl Keys {
    fn take_passphrase(&mut self, purpose: Purpose) -> Result<String, SecretError> {
        self.passphrase.take().map_or_else(|| (self.ask)(purpose).map_err(SecretError::NoPassphrase), Ok)
    }

    fn open(&mut self, salt: &str) -> Result<Crypter, SecretError> {
        let (salt_bytes, check) = split_versioned(salt).ok_or(SecretError::MalformedSalt)?;
        let check = Ciphertext::parse(check).ok_or(SecretError::MalformedSalt)?;
        let passphrase = self.take_passphrase(Purpose::Unlock)?;
        let key = derive(&passphrase, &salt_bytes)?;
        if check.open(&key).as_deref() != Some(CHECK_WORD.as_bytes()) {
            return Err(SecretError::WrongPassphrase);
        }
        self.passphrase = Some(passphrase);
        Ok(Crypter { key: Arc::new(key), salt: salt.into() })
    }

    fn generate(&mut self) -> Result<Crypter, SecretError> {
        let passphrase = self.take_passphrase(Purpose::Create)?;
        let salt_bytes = random::<SALT_LENGTH>()?;
        let key = derive(&passphrase, &salt_bytes)?;
        let salt = format!("v1:{}:{}", BASE64.encode(salt_bytes), seal(&key, CHECK_WORD)?);
        self.passphrase = Some(passphrase);
        Ok(self.generated.insert(Crypter { key: Arc::new(key), salt: salt.into() }).clone())
    }
}

/// One unlocked key.
#[derive(Clone)]
pub struct Crypter {
    key: Arc<LessSafeKey>,
    salt: Arc<str>,
}

impl Crypter {
    /// The salt string to store beside the ciphertexts.
    pub fn salt(&self) -> &str {
        &self.salt
    }

    pub fn encrypt(&self, plaintext: &str) -> Result<String, SecretError> {
        seal(&self.key, plaintext)
    }

    pub fn decrypt(&self, ciphertext: &str) -> Result<String, SecretError> {
        let ciphertext = Ciphertext::parse(ciphertext).ok_or(SecretError::MalformedCiphertext)?;
        let plaintext = ciphertext.open(&self.key).ok_or(SecretError::Undecryptable)?;
        String::from_utf8(plaintext).map_err(|_| SecretError::UnexpectedPlaintext("UTF-8 text"))
    }
}

struct Ciphertext {
    nonce: Nonce,
    data: Vec<u8>,
}

impl Ciphertext {
    fn parse(text: &str) -> Option<Self> {
        let (nonce, data) = split_versioned(text)?;
        Some(Self { nonce: Nonce::try_assume_unique_for_key(&nonce).ok()?, data: BASE64.decode(data).ok()? })
    }

    fn open(mut self, key: &LessSafeKey) -> Option<Vec<u8>> {
        let length = key.open_in_place(self.nonce, Aad::empty(), &mut self.data).ok()?.len();
        self.data.truncate(length);
        Some(self.data)
    }
}

/// Splits `v1:<base64>:<rest>`, the shape of salts and ciphertexts alike.
fn split_versioned(text: &str) -> Option<(Vec<u8>, &str)> {
    let (first, rest) = text.strip_prefix("v1:")?.split_once(':')?;
    Some((BASE64.decode(first).ok()?, rest))
}

fn derive(passphrase: &str, salt: &[u8]) -> Result<LessSafeKey, Unspecified> {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, passphrase.as_bytes(), &mut key);
    UnboundKey::new(&AES_256_GCM, &key).map(LessSafeKey::new)
}

fn seal(key: &LessSafeKey, plaintext: &str) -> Result<String, SecretError> {
    let nonce = random::<NONCE_LEN>()?;
    let mut data = plaintext.as_bytes().to_vec();
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut data)?;
    Ok(format!("v1:{}:{}", BASE64.encode(nonce), BASE64.encode(data)))
}

fn random<const N: usize>() -> Result<[u8; N], Unspecified> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes)?;
    Ok(bytes)
}

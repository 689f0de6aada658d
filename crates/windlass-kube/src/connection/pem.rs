//! Certificates and keys, which a kubeconfig gives either in base64 or as a path.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// The text of `<field>-data`, or else of the file that `<field>` names.
pub(super) fn load(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<String>, String> {
    let bytes = match (data, file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.split_ascii_whitespace().collect::<String>())
            .map_err(|_| format!("`{field}-data` is not base64"))?,
        (None, Some(file)) => {
            std::fs::read(file).map_err(|error| format!("the file that `{field}` names cannot be read: {error}"))?
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// The certificates in a PEM text, in DER. There is at least one.
pub(super) fn certificates(field: &str, text: &str) -> Result<Vec<Vec<u8>>, String> {
    let parsed: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(text.as_bytes()).map(|der| der.map(|der| der.to_vec())).collect();
    parsed.ok().filter(|all| !all.is_empty()).ok_or_else(|| format!("`{field}` is not a PEM certificate"))
}

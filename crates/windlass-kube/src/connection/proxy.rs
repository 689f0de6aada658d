//! Which proxy a server is reached through.

use std::fmt;
use std::net::IpAddr;

use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Empty where unset.
#[derive(Clone, Default)]
pub(super) struct ProxyVariables {
    pub https: String,
    pub http: String,
    pub none: String,
}

impl ProxyVariables {
    pub(super) fn of_process() -> Self {
        let read = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
        };
        let [https, http, none] = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"].map(|name| read(name).unwrap_or_default());
        Self { https, http, none }
    }

    /// The variable that applies to a server, and its value. As in kubectl, none applies to this machine.
    pub(super) fn choose(&self, server: &Uri) -> Option<(&'static str, &str)> {
        let (name, value) = match server.scheme_str() {
            Some("http") => ("HTTP_PROXY", &self.http),
            _ => ("HTTPS_PROXY", &self.https),
        };
        (!value.is_empty() && !is_loopback(server) && !self.exempts(server)).then_some((name, value))
    }

    fn exempts(&self, server: &Uri) -> bool {
        // The matcher lacks three forms that Go has: `host:port`, `*.domain`, and a `*` that covers addresses.
        let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
        let port = format!(":{}", server.port_u16().unwrap_or(default_port));
        let entries: Vec<&str> = self.none.split(',').map(str::trim).collect();
        let hosts: Vec<&str> =
            entries.iter().map(|entry| entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*')).collect();
        let matcher = Matcher::builder().all("http://proxy.invalid").no(hosts.join(",")).build();
        entries.contains(&"*") || matcher.intercept(server).is_none()
    }
}

/// Whether credentials sent to this address stay out of sight of the network.
pub(super) fn is_private_channel(server: &Uri) -> bool {
    server.scheme_str() == Some("https") || is_loopback(server)
}

pub(super) fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A proxy's address, with its login apart.
pub(super) struct Proxy(Intercept);

impl Proxy {
    pub(super) fn parse(url: &Uri) -> Result<Self, &'static str> {
        let supported = matches!(url.scheme_str(), None | Some("http" | "https" | "socks5" | "socks5h"));
        let proxy = Matcher::builder().all(url.to_string()).build().intercept(&Uri::from_static("https://any.invalid"));
        proxy.filter(|_| supported).map(Self).ok_or("it is not an http, https or socks5 URL")
    }

    pub(super) fn uri(&self) -> &Uri {
        self.0.uri()
    }

    pub(super) fn http_login(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    pub(super) fn socks_login(&self) -> Option<(&str, &str)> {
        self.0.raw_auth()
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.uri().to_string().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(server: &'static str, no_proxy: &str) -> bool {
        let variables = ProxyVariables { https: "proxy.test:3128".into(), none: no_proxy.into(), http: String::new() };
        variables.choose(&Uri::from_static(server)).is_some()
    }

    #[test]
    fn no_proxy_takes_domains_ranges_ports_and_wildcards() {
        for exempt in ["corp.test", ".corp.test", "*.corp.test", "other, api.corp.test:6443", "*"] {
            assert!(!is_proxied("https://api.corp.test:6443", exempt), "{exempt}");
        }
        for other in ["", "orp.test", "api.corp.test:443"] {
            assert!(is_proxied("https://api.corp.test:6443", other), "{other}");
        }
        for exempt in ["192.0.2.0/24", "192.0.2.7", "192.0.2.7:443", "*"] {
            assert!(!is_proxied("https://192.0.2.7", exempt), "{exempt}");
        }
    }

    #[test]
    fn https_proxy_applies_neither_to_this_machine_nor_to_plain_http() {
        for server in ["https://localhost:6443", "https://127.0.0.1:6443", "https://[::1]:6443", "http://api.test"] {
            assert!(!is_proxied(server, ""), "{server}");
        }
    }

    #[test]
    fn a_login_is_kept_apart_from_the_address() {
        let proxy = Proxy::parse(&Uri::from_static("socks5://me:p%40ss@proxy.test:1080")).unwrap();
        assert_eq!(proxy.uri(), "socks5://proxy.test:1080/");
        assert_eq!(proxy.socks_login(), Some(("me", "p@ss")));
        assert_eq!(Proxy::parse(&Uri::from_static("proxy.test:3128")).unwrap().uri(), "http://proxy.test:3128/");
        assert!(Proxy::parse(&Uri::from_static("ftp://proxy.test")).is_err());
    }
}

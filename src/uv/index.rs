//! Where packages come from: pip's settings, which uv does not read, under uv's own variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use url::Url;

use crate::platform::{Os, Platform};
use crate::system::variables::Variables;

/// Those of Debian, Red Hat, SUSE and Alpine.
const CERTIFICATE_STORES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The package index settings. It has no `Debug`, since addresses may hold passwords.
#[derive(Serialize)]
pub struct Index {
    url: Option<String>,
    extra_urls: Vec<String>,
    find_links: Vec<String>,
    pub(super) no_index: bool,
    trusted_hosts: Vec<String>,
    constraints: Vec<String>,
    cert: Option<String>,
    client_cert: Option<String>,
    proxy: Option<String>,
}

impl Index {
    pub fn read(variables: &Variables) -> Self {
        let files = read_files(variables);
        let pip = |key: &str| {
            let variable = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
            let in_section = |section: &str| files.get(&(section.to_owned(), key.to_owned())).cloned();
            variables.text(&variable).or_else(|| in_section("install")).or_else(|| in_section("global"))
        };
        let uv = |names: &[&str]| names.iter().find_map(|name| variables.text(name));
        let words = |list: Option<String>| -> Vec<String> {
            list.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect()
        };
        let expand = |path: String| match path.strip_prefix("~/").and_then(|rest| variables.in_home(rest)) {
            Some(expanded) => expanded.to_string_lossy().into_owned(),
            None => path,
        };
        let find_links = match uv(&["UV_FIND_LINKS"]) {
            Some(list) => list.split(',').map(str::to_owned).collect(),
            // pip passes over a folder that is not there, where uv would stop.
            None => words(pip("find-links")).into_iter().map(expand).filter(|link| may_exist(link)).collect(),
        };
        let bundle = if uv(&["SSL_CERT_FILE"]).is_some() {
            None
        } else {
            uv(&["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
        };
        let uv_url = uv(&["UV_DEFAULT_INDEX", "UV_INDEX_URL"]);
        Self {
            no_index: uv_url.is_none() && pip("no-index").is_some_and(|value| is_true(&value)),
            url: uv_url.or_else(|| pip("index-url")),
            extra_urls: words(uv(&["UV_INDEX", "UV_EXTRA_INDEX_URL"]).or_else(|| pip("extra-index-url"))),
            find_links,
            trusted_hosts: words(uv(&["UV_INSECURE_HOST"]).or_else(|| pip("trusted-host"))),
            constraints: words(pip("constraint")),
            cert: pip("cert").map(expand).or(bundle),
            client_cert: pip("client-cert").map(expand),
            proxy: pip("proxy"),
        }
    }

    /// Adds uv's spelling of each setting that the user has not given to uv directly.
    pub(super) fn for_uv(&self, mut variables: Variables) -> Variables {
        let is_unset = |name: &str| variables.text(name).is_none();
        let mut settings = vec![
            ("UV_FIND_LINKS", self.find_links.join(",")),
            ("UV_INSECURE_HOST", self.trusted_hosts.join(" ")),
            ("UV_CONSTRAINT", self.constraints.join(" ")),
            ("SSL_CLIENT_CERT", self.client_cert.clone().unwrap_or_default()),
            ("HTTP_PROXY", self.proxy.clone().unwrap_or_default()),
            ("HTTPS_PROXY", self.proxy.clone().unwrap_or_default()),
        ];
        // pip trusts the system's certificates. uv would then drop its own, so there must be some.
        let has_store =
            !cfg!(target_os = "linux") || CERTIFICATE_STORES.iter().any(|store| Path::new(store).exists());
        if has_store && is_unset("UV_NATIVE_TLS") {
            settings.push(("UV_SYSTEM_CERTS", "1".to_owned()));
        }
        if let Some(url) = &self.url
            && is_unset("UV_INDEX_URL")
        {
            settings.push(("UV_DEFAULT_INDEX", url.clone()));
        }
        if !self.extra_urls.is_empty() && is_unset("UV_INDEX") && is_unset("UV_EXTRA_INDEX_URL") {
            settings.push(("UV_EXTRA_INDEX_URL", self.extra_urls.join(" ")));
            // pip takes the best version of all its indexes; uv would stop at the first that has the name.
            settings.push(("UV_INDEX_STRATEGY", "unsafe-best-match".to_owned()));
        }
        settings.retain(|(name, value)| !value.is_empty() && is_unset(name));
        // Every program reads this variable, so pip's own setting overrides it.
        if let Some(cert) = &self.cert {
            settings.push(("SSL_CERT_FILE", cert.clone()));
        }
        variables.extend(settings);
        variables
    }
}

pub(super) fn is_true(value: &str) -> bool {
    ["1", "y", "yes", "t", "true", "on"].contains(&value.to_lowercase().as_str())
}

fn may_exist(link: &str) -> bool {
    match Url::parse(link) {
        // A drive's letter is no scheme.
        Ok(url) if url.scheme().len() > 1 => {
            url.scheme() != "file" || url.to_file_path().is_ok_and(|path| path.exists())
        }
        _ => Path::new(link).exists(),
    }
}

/// The values in pip's files, by section and key.
type PipConfig = HashMap<(String, String), String>;

fn read_files(variables: &Variables) -> PipConfig {
    let texts = files(variables, Platform::host().os).into_iter().flat_map(std::fs::read_to_string);
    let mut settings: PipConfig = texts.flat_map(|text| parse(&text)).collect();
    settings.retain(|_, value| !value.is_empty());
    settings
}

/// pip's files, each overriding those before it.
fn files(variables: &Variables, os: Os) -> Vec<PathBuf> {
    let (name, nothing) = if os == Os::Windows { ("pip.ini", "nul") } else { ("pip.conf", "/dev/null") };
    let named = variables.path("PIP_CONFIG_FILE");
    if named.as_deref() == Some(Path::new(nothing)) {
        return Vec::new();
    }
    let mut folders = machine_folders(variables, os);
    if !named.as_ref().is_some_and(|file| file.exists()) {
        folders.extend(user_folders(variables, os));
    }
    folders.extend(variables.path("VIRTUAL_ENV").or_else(|| variables.path("CONDA_PREFIX")));
    let mut files: Vec<PathBuf> = folders.iter().map(|folder| folder.join(name)).collect();
    files.extend(named);
    files
}

/// Where pip looks for the settings of all users.
fn machine_folders(variables: &Variables, os: Os) -> Vec<PathBuf> {
    match os {
        Os::Windows => Vec::from_iter(variables.path("PROGRAMDATA").map(|folder| folder.join("pip"))),
        Os::Macos => vec!["/Library/Application Support/pip".into()],
        Os::Linux => {
            let mut shared = variables.folders("XDG_CONFIG_DIRS");
            if shared.is_empty() {
                shared.push("/etc/xdg".into());
            }
            shared.iter().map(|folder| folder.join("pip")).chain(["/etc".into()]).collect()
        }
    }
}

/// Where pip looks for this user's settings: in its old place, and then in today's.
fn user_folders(variables: &Variables, os: Os) -> Vec<PathBuf> {
    let old = variables.in_home(if os == Os::Windows { "pip" } else { ".pip" });
    let config = variables.folder_or("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("pip"));
    let current = match os {
        Os::Windows => variables.path("APPDATA").map(|folder| folder.join("pip")),
        Os::Macos => {
            variables.in_home("Library/Application Support/pip").filter(|folder| folder.is_dir()).or(config)
        }
        Os::Linux => config,
    };
    old.into_iter().chain(current).collect()
}

/// The dialect of Python's configparser, where a line indented further than its key continues the value.
fn parse(text: &str) -> PipConfig {
    let mut settings = PipConfig::new();
    let mut section = "";
    // The last key and its indent, while its value may go on.
    let mut open = None;
    for raw in text.trim_start_matches('\u{feff}').lines() {
        let line = raw.trim();
        let indent = raw.len() - raw.trim_start().len();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let continued = open.as_ref().filter(|(_, depth)| indent > *depth);
        if let Some(value) = continued.and_then(|(key, _)| settings.get_mut(key)) {
            *value = format!("{value} {line}").trim().to_owned();
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name;
            open = None;
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let key = (section.to_owned(), key.trim().to_lowercase().replace('_', "-"));
            settings.insert(key.clone(), value.trim().to_owned());
            open = Some((key, indent));
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "\u{feff}[install]\r\nindex_url: https://install.test\r\n[global]\r\n\
        index-url = https://global.test\r\n# comment\r\nextra-index-url =\r\n  https://a.test\r\n  https://b.test\r\n";

    fn for_uv(pairs: &[(&str, &str)], name: &str) -> Option<String> {
        let home = tempfile::tempdir().unwrap();
        fs_err::create_dir_all(home.path().join(".config/pip")).unwrap();
        fs_err::write(home.path().join(".config/pip/pip.conf"), CONFIG).unwrap();
        let variables = Variables::default().with("HOME", home.path());
        let variables = pairs.iter().fold(variables, |variables, (name, value)| variables.with(name, value));
        Index::read(&variables).for_uv(variables).text(name)
    }

    #[test]
    fn uvs_variables_beat_pips_which_beat_its_files() {
        assert_eq!(for_uv(&[], "UV_DEFAULT_INDEX").unwrap(), "https://install.test");
        assert_eq!(for_uv(&[], "UV_EXTRA_INDEX_URL").unwrap(), "https://a.test https://b.test");
        let pip = ("PIP_INDEX_URL", "https://pip.test");
        assert_eq!(for_uv(&[pip], "UV_DEFAULT_INDEX").unwrap(), pip.1);
        assert_eq!(for_uv(&[pip, ("UV_INDEX_URL", "https://uv.test")], "UV_DEFAULT_INDEX"), None);
        assert_eq!(for_uv(&[("UV_INDEX", "https://uv.test")], "UV_INDEX_STRATEGY"), None);
        assert_eq!(for_uv(&[("PIP_CONFIG_FILE", "/dev/null")], "UV_DEFAULT_INDEX"), None);
    }

    #[test]
    fn uv_trusts_the_certificates_that_pip_does() {
        let for_uv = |pairs: &[_], name| for_uv(&[pairs, &[("PIP_CONFIG_FILE", "/dev/null")]].concat(), name);
        let bundle = ("REQUESTS_CA_BUNDLE", "/requests.pem");
        assert_eq!(for_uv(&[bundle], "SSL_CERT_FILE").unwrap(), bundle.1);
        assert_eq!(for_uv(&[bundle, ("PIP_CERT", "/pip.pem")], "SSL_CERT_FILE").unwrap(), "/pip.pem");
        assert_eq!(for_uv(&[bundle, ("SSL_CERT_FILE", "/own.pem")], "SSL_CERT_FILE").unwrap(), "/own.pem");
        assert_eq!(for_uv(&[], "UV_SYSTEM_CERTS").unwrap(), "1");
        assert_eq!(for_uv(&[("UV_NATIVE_TLS", "0")], "UV_SYSTEM_CERTS"), None);
    }

    #[test]
    fn windows_has_its_own_files() {
        let folders =
            [("PROGRAMDATA", "/all"), ("HOME", "/me"), ("APPDATA", "/app"), ("VIRTUAL_ENV", "/env")];
        let expected = ["/all/pip/pip.ini", "/me/pip/pip.ini", "/app/pip/pip.ini", "/env/pip.ini"];
        assert_eq!(files(&Variables::from_iter(folders), Os::Windows), expected.map(PathBuf::from));
    }

    #[test]
    fn links_to_missing_folders_are_dropped() {
        let links = [("PIP_FIND_LINKS", "/no/such file:///no/such / https://links.test")];
        assert_eq!(for_uv(&links, "UV_FIND_LINKS").unwrap(), "/,https://links.test");
    }
}

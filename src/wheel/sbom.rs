//! The CycloneDX list of a wheel's bundled libraries, which PEP 770 puts in its dist-info.

use serde_json::json;

use super::metadata::Metadata;
use super::name;
use crate::error::Result;

pub(super) const FILE: &str = "sboms/whlfactory.cdx.json";

/// One bundled library.
pub(super) struct Component<'a> {
    /// The library's own name, which the file may have lost.
    pub name: &'a str,
    /// In the wheel.
    pub path: String,
    pub version: &'a Option<String>,
    pub purl: &'a Option<String>,
    pub sha256: [u8; 32],
}

/// It has no serial number and no time, which would differ between builds.
pub(super) fn document(metadata: &Metadata, libraries: &[Component]) -> Result<Vec<u8>> {
    let version = metadata.version();
    let in_url = version.replace('+', "%2B").replace('!', "%21");
    let purl = format!("pkg:pypi/{}@{in_url}", name::normalise(metadata.name())?);
    let component = |Component { name, path, version, purl, sha256 }: &Component| {
        let mut component = json!({
            "type": "library",
            "bom-ref": path,
            "name": name,
            "hashes": [{"alg": "SHA-256", "content": hex::encode(sha256)}],
            "evidence": {"occurrences": [{"location": path}]},
        });
        if let Some(version) = version {
            component["version"] = json!(version);
        }
        if let Some(purl) = purl {
            component["purl"] = json!(purl);
        }
        component
    };
    let tool = json!({"type": "application", "name": "whlfactory", "version": env!("CARGO_PKG_VERSION")});
    let wheel = json!({"type": "library", "bom-ref": purl, "name": metadata.name(), "version": version, "purl": purl});
    let document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}, "component": wheel},
        "components": Vec::from_iter(libraries.iter().map(component)),
        "dependencies": [{"ref": purl, "dependsOn": Vec::from_iter(libraries.iter().map(|library| &library.path))}],
    });
    Ok(format!("{document:#}\n").into_bytes())
}

//! The certificate authority of one run. Its key is only ever in memory.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use hallmark_evidence::locked;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

const MAX_KEPT: usize = 256;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    by_name: Mutex<BTreeMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Hallmark stand-in, for one run");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { issuer, by_name: Mutex::default() })
    }

    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    pub fn config_for(
        &self,
        name: &str,
    ) -> Result<Arc<ServerConfig>, Box<dyn Error + Send + Sync>> {
        if let Some(known) = locked(&self.by_name).get(name) {
            return Ok(known.clone());
        }
        let mut names = vec![name.to_owned()];
        names.extend(
            (name == "localhost").then(|| ["127.0.0.1".into(), "::1".into()]).into_iter().flatten(),
        );
        let (mut params, key) = (CertificateParams::new(names)?, KeyPair::generate()?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python asks for it from 3.13 on.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.issuer)?.der().clone()];
        let mut config = ServerConfig::builder_with_provider(super::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let (config, mut kept) = (Arc::new(config), locked(&self.by_name));
        if kept.len() < MAX_KEPT {
            kept.insert(name.to_owned(), config.clone());
        }
        Ok(config)
    }
}

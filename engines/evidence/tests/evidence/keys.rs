use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use hallmark_evidence::{Error, PrivateKey, PublicKey};

#[test]
fn a_new_key_is_private_and_never_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("key.pem");
    let public = PrivateKey::create(&path).unwrap().public();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(PrivateKey::create(&path).err(), Some(Error::KeyExists { path: path.clone() }));
    assert_eq!(PrivateKey::load(&path).unwrap().public(), public);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn a_key_survives_editors_and_a_damaged_one_is_not_echoed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("key.pem");
    let public = PrivateKey::create(&path).unwrap().public();
    let pem = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}\r\n  {}\r\n", pem.replace('\n', " \r\n  "))).unwrap();
    assert_eq!(PublicKey::load(&path), Ok(public));

    let body = pem.lines().nth(1).unwrap();
    fs::write(&path, pem.replace("BEGIN", "BEGUN")).unwrap();
    let error = PrivateKey::load(&path).err().unwrap().to_string();
    assert!(error.contains("PKCS#8") && !error.contains(body), "{error}");
}

#[test]
#[ignore = "needs openssl"]
fn openssl_reads_our_keys_and_we_read_its_public_form() {
    let directory = tempfile::tempdir().unwrap();
    let (private, public) = (directory.path().join("a.pem"), directory.path().join("b.pem"));
    let key = PrivateKey::create(&private).unwrap();
    let status = Command::new("openssl")
        .args(["pkey", "-pubout", "-in"])
        .arg(&private)
        .arg("-out")
        .arg(&public)
        .status();
    assert!(status.unwrap().success());
    assert_eq!(PublicKey::load(&public), Ok(key.public()));
}

use std::fs;

use workflow_store::key::{Key, random_id};

use crate::support::{assert_mentions, mode, names_in, race, scratch};

#[test]
fn racing_creators_share_one_private_key() {
    let (_guard, root) = scratch();
    let dir = root.join("state/keys");
    let fingerprints = race(16, |_| Key::load_or_create(&dir).unwrap().fingerprint());
    let stored = Key::from_bytes(fs::read(dir.join("secret")).unwrap().try_into().unwrap());
    assert_eq!(fingerprints, vec![stored.fingerprint(); 16]);
    assert_eq!(names_in(&dir), ["secret"]);
    assert_eq!((mode(&dir), mode(&dir.join("secret"))), (0o700, 0o600));
}

#[test]
fn signatures_match_rfc_4231() {
    // HMAC pads a short key with zeros, so this is the RFC's 20-byte key.
    let key = Key::from_bytes(std::array::from_fn(|position| if position < 20 { 0x0b } else { 0 }));
    let signature = "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7";
    assert_eq!(key.sign(b"Hi There"), signature);
    assert_eq!(key.index("Hi There"), "WA2EYY");
    assert!(key.verify(b"Hi There", signature));
    assert!(!key.verify(b"Hi there", signature));
    for wrong in ["", "zz", &signature[..62]] {
        assert!(!key.verify(b"Hi There", wrong));
    }
    assert_eq!(format!("{key:?}"), format!("Key {{ fingerprint: {:?} }}", key.fingerprint()));
}

#[test]
fn a_key_directory_under_a_file_is_explained() {
    let (_guard, root) = scratch();
    fs::write(root.join("file"), "").unwrap();
    let dir = root.join("file/keys");
    assert!(!Key::is_available(&dir));
    let error = Key::load_or_create(&dir).unwrap_err();
    assert_mentions(error, &["file/keys/secret", "WORKFLOW_SERVER_KEY_DIR", "WORKFLOW_SERVER_STATE_DIR"]);
}

#[test]
fn a_key_of_the_wrong_length_is_refused_and_kept() {
    let (_guard, root) = scratch();
    fs::write(root.join("secret"), [7; 33]).unwrap();
    assert!(!Key::is_available(&root));
    assert_mentions(Key::load_or_create(&root).unwrap_err(), &["33 bytes", "exactly 32"]);
    assert_eq!(fs::read(root.join("secret")).unwrap(), [7; 33]);
}

#[test]
fn checking_availability_creates_nothing() {
    let (_guard, root) = scratch();
    assert!(Key::is_available(&root.join("not/yet")));
    assert!(names_in(&root).is_empty());
}

#[test]
fn random_ids_are_version_4_uuids() {
    let id = random_id();
    assert_eq!(id.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert!(&id[14..15] == "4" && "89ab".contains(&id[19..20]), "{id}");
    assert_ne!(id, random_id());
}

//! Stores a list of files in parts, so that two lists share whatever is the same in both.
//!
//! A part holds `STATE<tab>PATH<nul>` for each of its files. A manifest holds its parts' digests, end to end.

use std::collections::{BTreeMap, BTreeSet};

use super::Entry;
use super::cache::Cache;
use crate::disk::{DIGEST_LENGTH, digest};

const PARTS: usize = 128;

/// Returns the manifest's digest.
pub(super) fn save(entries: &[Entry], cache: &Cache) -> String {
    let mut parts = vec![Vec::new(); PARTS];
    for entry in entries {
        parts[part_of(&entry.path)].push(entry);
    }
    let mut manifest = String::new();
    for mut part in parts {
        part.sort_by_key(|entry| &entry.path);
        let mut bytes = Vec::new();
        for entry in part {
            for piece in [entry.state.as_bytes(), b"\t", &entry.path, b"\0"] {
                bytes.extend_from_slice(piece);
            }
        }
        let name = digest(&bytes);
        cache.keep(&name, &bytes);
        manifest.push_str(&name);
    }
    let mark = digest(manifest.as_bytes());
    if cache.keep(&mark, manifest.as_bytes()) {
        cache.count_new_mark();
    }
    mark
}

/// By path, a file's state in each of the two, where it has one.
pub(super) fn differences(from: &str, to: &str, cache: &Cache) -> Option<BTreeMap<Vec<u8>, [Option<String>; 2]>> {
    if from == to {
        return Some(BTreeMap::new());
    }
    let (from, to) = (load(from.as_bytes(), cache)?, load(to.as_bytes(), cache)?);
    let mut differences = BTreeMap::<_, [Option<String>; 2]>::new();
    for (old, new) in from.chunks(DIGEST_LENGTH).zip(to.chunks(DIGEST_LENGTH)) {
        if old == new {
            continue;
        }
        let (old, new) = (load(old, cache)?, load(new, cache)?);
        let (old, new) = (records(&old), records(&new));
        for record in old.symmetric_difference(&new) {
            let (state, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
            let side = usize::from(new.contains(record));
            differences.entry(path[1..].to_vec()).or_default()[side] =
                Some(String::from_utf8_lossy(state).into_owned());
        }
    }
    Some(differences)
}

/// FNV-1a. The standard library's hash may change between releases, and marks must not.
fn part_of(path: &[u8]) -> usize {
    let hash = path.iter().fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash as usize % PARTS
}

fn load(name: &[u8], cache: &Cache) -> Option<Vec<u8>> {
    if !name.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    let name = str::from_utf8(name).ok()?;
    cache.read(name).filter(|bytes| digest(bytes) == name)
}

fn records(part: &[u8]) -> BTreeSet<&[u8]> {
    part.split(|&byte| byte == 0).filter(|record| !record.is_empty()).collect()
}

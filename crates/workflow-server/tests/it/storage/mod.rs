//! No run is lost: not to other writers, kills, full disks, git or people.

mod contention;
mod crashes;
mod folders;
mod journal;
mod large_runs;
mod listings;
mod moving_in;
mod phases;
mod pruning;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use workflow_store::key::Key;

use crate::bakery::{Bakery, SEAL, STATE};
use crate::project::Project;

/// `session.json` and its seal.
type Pair = [Vec<u8>; 2];

fn read_pair(folder: &Path) -> Pair {
    [STATE, SEAL].map(|name| fs::read(folder.join(name)).unwrap())
}

fn write_pair(folder: &Path, [state, seal]: &Pair) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(STATE), state).unwrap();
    fs::write(folder.join(SEAL), seal).unwrap();
}

/// The arguments of a `record_usage` call that can be told from others by its number.
fn usage(index: &str, number: usize) -> Value {
    json!({ "session_index": index, "activity": "mix", "usage": { "number": number } })
}

impl Project {
    fn key(&self) -> Key {
        Key::load_or_create(&self.state_dir()).unwrap()
    }

    fn install_key(&self, hex_file: &Path) {
        let key = data_encoding::HEXLOWER.decode(fs::read(hex_file).unwrap().trim_ascii()).unwrap();
        fs::create_dir(self.state_dir()).unwrap();
        fs::write(self.state_dir().join("secret"), key).unwrap();
    }

    fn journal(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_dir().join("journal.sqlite")).unwrap()
    }
}

impl Bakery {
    /// Restarts with the key and the folders alone.
    pub(crate) fn lose_journal(&mut self) {
        self.restart();
        let files = self.project.state_dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in files.filter(|path| !path.ends_with("secret")) {
            fs::remove_file(path).unwrap();
        }
    }

    fn is_sealed(&self) -> bool {
        let [state, seal] = read_pair(&self.folder);
        self.project.key().sign(&state).as_bytes() == seal
    }

    /// The numbers of the usage reports on record, sorted.
    fn usage_numbers(&mut self) -> Vec<usize> {
        let mut numbers: Vec<_> = self
            .events("activity_usage")
            .iter()
            .map(|data| data["usage"]["number"].as_u64().unwrap() as usize)
            .collect();
        numbers.sort_unstable();
        numbers
    }
}

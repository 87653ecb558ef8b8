use std::fs;
use std::time::Duration;

use rusqlite::Connection;
use workflow_store::deadline;
use workflow_store::journal::{self, Appended, Journal, JournalError, SqliteJournal};

use super::{append, entry, key};
use crate::support::{assert_mentions, mode, names_in, race, scratch};

#[test]
fn the_journal_and_its_log_are_private() {
    let (_guard, directory) = scratch();
    let journal = SqliteJournal::open(directory.join("journal.db")).unwrap();
    journal.append(&append("A", &[entry(1, "")])).unwrap();
    assert_eq!(names_in(&directory), ["journal.db", "journal.db-shm", "journal.db-wal"]);
    assert!(names_in(&directory).iter().all(|name| mode(&directory.join(name)) == 0o600));
}

#[test]
fn a_newer_schema_is_refused_even_by_a_journal_already_open() {
    let (_guard, directory) = scratch();
    let path = directory.join("journal.db");
    let journal = SqliteJournal::open(&path).unwrap();
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    for error in
        [SqliteJournal::open(&path).err(), journal.ping().err(), journal.append(&append("A", &[entry(1, "")])).err()]
    {
        assert!(matches!(error, Some(JournalError::Newer { found: 99, known: 1 })), "{error:?}");
    }
}

#[test]
fn another_writer_holds_up_neither_opening_nor_reading() {
    let (_guard, directory) = scratch();
    let path = directory.join("journal.db");
    SqliteJournal::open(&path).unwrap().append(&append("A", &[entry(1, "")])).unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE; UPDATE runs SET head = 5").unwrap();
    assert_eq!(SqliteJournal::open(&path).unwrap().read(key("A"), 0).unwrap().unwrap().head, 1);
}

#[test]
fn when_some_writes_fail_exactly_the_acknowledged_ones_are_kept() {
    let (_guard, directory) = scratch();
    let path = directory.join("journal.db");
    let journal = SqliteJournal::open(&path).unwrap();
    let trap =
        "CREATE TRIGGER trap AFTER INSERT ON entries WHEN new.body = 'bad' BEGIN SELECT raise(FAIL, 'no room'); END";
    Connection::open(&path).unwrap().execute_batch(trap).unwrap();
    race(8, |thread| {
        for round in 0..20 {
            let (run, is_bad) = (&format!("{thread}-{round}"), (thread + round) % 7 == 0);
            let result = journal.append(&append(run, &[entry(1, if is_bad { "bad" } else { "good" })]));
            assert!(!is_bad || result.is_err());
            assert_eq!(journal.read(key(run), 0).unwrap().is_some(), result.is_ok());
        }
    });
    assert_eq!(journal.append(&append("A", &[entry(1, "good")])).unwrap(), Appended::Committed);
}

#[test]
fn a_location_that_is_no_journal_is_named_and_left_alone() {
    let (_guard, directory) = scratch();
    let path = directory.join("notes.txt");
    fs::write(&path, "These are notes, and no database.").unwrap();
    assert_mentions(SqliteJournal::open(&path).err().unwrap(), &["notes.txt", "not a database"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "These are notes, and no database.");
    assert_mentions(
        journal::open("postgress://127.0.0.1/runs", &Default::default()).err().unwrap(),
        &["postgres:// URL"],
    );
}

#[test]
fn writers_behind_another_process_each_give_up_and_leave_nothing() {
    let (_guard, directory) = scratch();
    let path = directory.join("journal.db");
    let journal = SqliteJournal::open(&path).unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let write = |thread: usize| journal.append(&append(&thread.to_string(), &[entry(1, "")]));
    std::thread::scope(|scope| {
        // One that would wait for ever must not keep those behind it waiting.
        let patient = scope.spawn(|| deadline::with_limit(Duration::MAX, || write(99)));
        for result in race(8, |thread| deadline::with_limit(Duration::from_millis(100), || write(thread))) {
            assert_mentions(result.unwrap_err(), &["journal.db", "locked or busy", "100ms"]);
        }
        assert_mentions(deadline::unless(|| true, || write(8)).unwrap_err(), &["cancelled"]);
        other.execute_batch("COMMIT").unwrap();
        assert_eq!(patient.join().unwrap().unwrap(), Appended::Committed);
    });
    assert_mentions(deadline::unless(|| true, || write(9)).unwrap_err(), &["cancelled"]);
    assert_eq!(other.query_row("SELECT group_concat(run) FROM runs", [], |row| row.get::<_, String>(0)).unwrap(), "99");
}

//! What every journal must do. A case is given a way to open one empty database any number of times.

use std::sync::Arc;

use workflow_store::journal::{
    self, ActivityDuration, Append, Appended, Filter, Journal, Listing, RunKey, SqliteJournal, Tail, words_of,
};

use super::{WORKSPACE, append, entry, key, listing};
use crate::support::{race, scratch};

type Open<'a> = &'a (dyn Fn() -> Arc<dyn Journal> + Sync);

macro_rules! contract {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[test]
            fn in_memory() {
                let journal = Arc::new(SqliteJournal::in_memory().unwrap());
                $case(&|| journal.clone());
            }

            #[test]
            fn sqlite() {
                let (_guard, path) = scratch();
                $case(&|| journal::open(path.join("new/journal.db").to_str().unwrap(), &Default::default()).unwrap().into());
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                let url = crate::journal::postgres::fresh_url();
                $case(&|| journal::open(&url, &Default::default()).unwrap().into());
            }
        }
    )*};
}

contract!(
    entries_and_the_newest_snapshot_are_read_back,
    a_refused_append_writes_nothing,
    workspaces_are_apart,
    runs_are_refiled_whole_unless_their_index_is_taken,
    lists_are_ordered_filtered_and_paged,
    sessions_are_searched_and_counted,
    any_unicode_is_kept,
    texts_are_never_replaced,
    nothing_is_removed_that_has_changed_since_it_was_seen,
    starting_together_agrees_on_one_key,
    contending_writers_lose_nothing,
    one_run_wins_contested_indexes,
);

fn took(activity: &str, millis: u64) -> ActivityDuration {
    ActivityDuration { workflow: "release".into(), activity: activity.into(), millis }
}

fn commit(journal: &dyn Journal, append: &Append<'_>) {
    assert_eq!(journal.append(append).unwrap(), Appended::Committed);
}

fn entries_and_the_newest_snapshot_are_read_back(open: Open<'_>) {
    let journal = open();
    assert_eq!((journal.read(key("A"), 0).unwrap(), journal.snapshot(key("A")).unwrap()), (None, None));
    let entries = [entry(1, "one"), entry(2, "two"), entry(3, "three"), entry(4, "")];
    commit(&*journal, &Append { snapshot: Some(&entry(2, "old")), ..append("A", &entries[..2]) });
    let durations = &[took("build", 5), took("build", 7)];
    commit(&*journal, &Append { snapshot: Some(&entry(3, "new")), durations, ..append("A", &entries[2..3]) });
    assert_eq!(journal.last_duration(WORKSPACE, "release", "build").unwrap(), Some(7));
    commit(&*journal, &Append { durations: &[took("build", 3)], ..append("A", &entries[3..]) });

    let journal = open();
    for (after, rest) in [(0, &entries[..]), (2, &entries[2..]), (4, &[]), (u64::MAX, &[])] {
        assert_eq!(journal.read(key("A"), after).unwrap(), Some(Tail { head: 4, entries: rest.to_vec() }));
    }
    assert_eq!(journal.snapshot(key("A")).unwrap(), Some(entry(3, "new")));
    assert_eq!(journal.last_duration(WORKSPACE, "release", "build").unwrap(), Some(3));
}

fn a_refused_append_writes_nothing(open: Open<'_>) {
    let journal = open();
    commit(&*journal, &Append { listings: &[listing("A", "A"), listing("KID", "A")], ..append("A", &[entry(1, "a")]) });
    commit(&*journal, &append("B", &[entry(1, "b")]));
    let taken = || Appended::IndexTaken("KID".into());
    for (run, number, refusal) in [
        ("A", 1, Appended::Conflict),
        ("A", 3, Appended::Conflict),
        ("B", 1, Appended::Conflict),
        ("C", 2, Appended::Conflict),
        ("B", 2, taken()),
        ("C", 1, taken()),
    ] {
        let (entries, listings) = (&[entry(number, "refused")], &[listing("NEW", run), listing("KID", run)]);
        let refused =
            Append { snapshot: entries.first(), listings, durations: &[took("a", 1)], ..append(run, entries) };
        let before = journal.read(key(run), 0).unwrap();
        assert_eq!(journal.append(&refused).unwrap(), refusal);
        assert_eq!((journal.read(key(run), 0).unwrap(), journal.snapshot(key(run)).unwrap()), (before, None));
    }
    assert_eq!(journal.locate(WORKSPACE, "NEW").unwrap(), None);
    assert_eq!(journal.locate(WORKSPACE, "KID").unwrap().as_deref(), Some("A"));
    assert_eq!(journal.last_duration(WORKSPACE, "release", "a").unwrap(), None);
}

fn workspaces_are_apart(open: Open<'_>) {
    let journal = open();
    let (entries, run) = (&[entry(1, "here")], RunKey { workspace: "/srv/blog", run: "B" });
    commit(&*journal, &Append { listings: &[listing("KID", "B")], durations: &[took("a", 1)], ..append("B", entries) });
    assert_eq!(journal.read(run, 0).unwrap(), None);
    assert_eq!(journal.locate(run.workspace, "KID").unwrap(), None);
    assert_eq!(journal.list(run.workspace, &Filter::default()).unwrap(), []);
    assert_eq!(journal.last_duration(run.workspace, "release", "a").unwrap(), None);
    commit(&*journal, &Append { run, listings: &[listing("KID", "B")], ..append("B", entries) });
}

fn lists_are_ordered_filtered_and_paged(open: Open<'_>) {
    let journal = open();
    let waiting = |listing| Listing { waiting: Some("approve".into()), ..listing };
    let classic = Listing { guided: false, request: r#","guided":true,"#.into(), ..listing("B", "A") };
    let listings = &[waiting(listing("A", "A")), waiting(classic), listing("D", "A")];
    commit(&*journal, &Append { listings, ..append("A", &[entry(1, "")]) });
    let listings = &[
        Listing { updated_at: 9, status: "completed".into(), ..listing("A", "A") },
        listing("C", "A"),
        Listing { updated_at: 5, workflow: "audit".into(), slug: "look".into(), ..listing("C", "A") },
    ];
    commit(&*journal, &Append { listings, ..append("A", &[entry(2, "")]) });

    let order =
        |filter| journal.list(WORKSPACE, &filter).unwrap().into_iter().map(|found| found.index).collect::<String>();
    let (all, some) = (Filter::default, |text: &str| Some(text.to_owned()));
    assert_eq!(order(all()), "BACD");
    assert_eq!(order(Filter { offset: 1, limit: Some(2), ..all() }), "AC");
    assert_eq!(order(Filter { offset: u64::MAX, ..all() }), "");
    assert_eq!(order(Filter { status: some("running"), ..all() }), "BCD");
    assert_eq!(order(Filter { only_guided: true, limit: Some(2), ..all() }), "AC");
    assert_eq!(order(Filter { workflow: some("audit"), ..all() }), "C");
    assert_eq!(
        order(Filter { slug: some("ship-it"), workflow: some("release"), status: some("running"), ..all() }),
        "BD"
    );
    assert_eq!(order(Filter { slug: some("' OR ''='"), ..all() }), "");
}

fn sessions_are_searched_and_counted(open: Open<'_>) {
    let journal = open();
    let about = |index, request| Listing { words: Vec::from_iter(words_of(request)).join(" "), ..listing(index, "A") };
    let listings = &[
        Listing { waiting: Some("approve".into()), ..about("A", "Export CSV for the CAFÉ") },
        Listing { status: "failed".into(), ..about("B", "Import 100% of\n\"csv\" rows_kept") },
        Listing { waiting: Some("approve".into()), ..about("C", "Import 1000 rows-kept") },
        // As it was stored before there were words.
        Listing { request: "An \"older\" \0 CSV job".into(), checkout: Some("/import".into()), ..listing("D", "A") },
    ];
    commit(&*journal, &Append { listings, ..append("A", &[entry(1, "")]) });

    let found = |status, text| {
        let listings = journal.list(WORKSPACE, &Filter::of_search(status, text).unwrap()).unwrap();
        listings.into_iter().map(|found| found.index).collect::<String>()
    };
    assert_eq!(
        [found("", "csv"), found("", "CSV port"), found("", "café"), found("", "OLDER")],
        ["ABD", "AB", "A", "D"]
    );
    assert_eq!([found("", "100%"), found("", "rows_kept"), found("", "\"csv\" import")], ["B"; 3]);
    assert_eq!([found("waiting", ""), found("waiting", "import"), found("failed", "import")], ["AC", "C", "B"]);
    for absent in ["request", "running", "words", "' OR ''='", "$1"] {
        assert_eq!(found("", absent), "", "{absent}");
    }
    let mut hits = journal.hits(WORKSPACE, &Filter::of_search("", "csv").unwrap()).unwrap();
    hits.sort_by_key(|hit| hit.index.clone());
    let hits: Vec<_> = hits.iter().map(|hit| (&*hit.index, &*hit.status, hit.is_waiting, hit.updated_at)).collect();
    assert_eq!(hits, [("A", "running", true, 2), ("B", "failed", false, 2), ("D", "running", false, 2)]);
    let some = Filter { indexes: vec!["B".into(), "C".into()], ..Filter::of_search("", "csv").unwrap() };
    assert!(matches!(&journal.list(WORKSPACE, &some).unwrap()[..], [only] if only.index == "B"));
}

fn any_unicode_is_kept(open: Open<'_>) {
    let journal = open();
    let odd = "nul \0 \\u0000 \\x00 '$1' \"é\" 🙂\r\n\u{10ffff}";
    let entries = &[entry(1, &odd.repeat(20_000))];
    let listings = &[Listing { slug: odd.into(), request: odd.into(), workflow: odd.into(), ..listing("A", "A") }];
    commit(&*journal, &Append { listings, durations: &[took(odd, 4)], ..append("A", entries) });
    journal.put_texts(&[("hash", odd)]).unwrap();

    assert_eq!(journal.read(key("A"), 0).unwrap().unwrap().entries, entries);
    assert_eq!(journal.list(WORKSPACE, &Filter { slug: Some(odd.into()), ..Filter::default() }).unwrap(), listings);
    assert_eq!(journal.last_duration(WORKSPACE, "release", odd).unwrap(), Some(4));
    assert_eq!(journal.texts(&["hash"]).unwrap(), [Some(odd.into())]);
    assert_eq!(journal.locate(WORKSPACE, "A\0").unwrap(), None);
}

fn texts_are_never_replaced(open: Open<'_>) {
    let journal = open();
    journal.put_texts(&[]).unwrap();
    journal.put_texts(&[("b", "bee"), ("a", "ay"), ("a", "ay")]).unwrap();
    journal.put_texts(&[("a", "other")]).unwrap();
    let texts = journal.texts(&["b", "missing", "a", "b"]).unwrap();
    assert_eq!(texts.iter().map(Option::as_deref).collect::<Vec<_>>(), [Some("bee"), None, Some("ay"), Some("bee")]);
    assert_eq!(journal.texts(&[]).unwrap(), []);
}

fn starting_together_agrees_on_one_key(open: Open<'_>) {
    let claims = race(12, |thread| open().claim_key(&thread.to_string()).unwrap());
    assert_eq!(claims, vec![open().claim_key("late").unwrap(); 12]);
    assert_ne!(claims[0], "late");
}

fn contending_writers_lose_nothing(open: Open<'_>) {
    let journals = [open(), open(), open()];
    let written = race(12, |thread| {
        let (journal, run) = (&journals[thread % 3], ["A", "B"][thread % 2]);
        // Opposite orders would deadlock a journal that locked rows as they come.
        let mut durations = [took("a", 1), took("b", 1)];
        durations.rotate_left(thread % 2);
        let mut written = Vec::new();
        while written.len() < 10 {
            let tail = journal.read(key(run), 0).unwrap().unwrap_or(Tail { head: 0, entries: Vec::new() });
            assert_eq!(tail.head, tail.entries.len() as u64, "the head and the entries are from one view");
            let entries = [entry(tail.head + 1, &thread.to_string())];
            if journal.append(&Append { durations: &durations, ..append(run, &entries) }).unwrap()
                == Appended::Committed
            {
                written.extend(entries);
            }
        }
        (run, written)
    });
    for (run, entries) in written {
        let tail = journals[0].read(key(run), 0).unwrap().unwrap();
        assert_eq!(tail.head, 60);
        assert!(entries.iter().all(|entry| tail.entries.contains(entry)));
    }
}

fn one_run_wins_contested_indexes(open: Open<'_>) {
    let journal = open();
    let outcomes = race(8, |thread| {
        let run = &thread.to_string();
        let mut listings = [listing("X", run), listing("Y", run)];
        listings.rotate_left(thread % 2);
        journal.append(&Append { listings: &listings, ..append(run, &[entry(1, "")]) }).unwrap()
    });
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Appended::IndexTaken(_))).count(), 7);
    let winner = outcomes.iter().position(|outcome| *outcome == Appended::Committed).unwrap();
    assert_eq!(journal.locate(WORKSPACE, "Y").unwrap(), Some(winner.to_string()));
}

fn runs_are_refiled_whole_unless_their_index_is_taken(open: Open<'_>) {
    let (journal, entries) = (open(), [entry(1, "one")]);
    let old = |run| RunKey { workspace: "/srv/old", run };
    for (run, listings) in [
        (old("A"), vec![listing("A", "A")]),
        (old("B"), vec![listing("B", "B"), listing("C", "B")]),
        (key("C"), vec![listing("C", "C")]),
    ] {
        commit(&*journal, &Append { run, snapshot: Some(&entries[0]), listings: &listings, ..append("", &entries) });
    }
    journal.refile("/srv/old", WORKSPACE).unwrap();

    assert_eq!(journal.read(key("A"), 0).unwrap(), Some(Tail { head: 1, entries: entries.to_vec() }));
    assert_eq!(journal.snapshot(key("A")).unwrap().as_ref(), entries.first());
    assert_eq!(journal.locate(WORKSPACE, "A").unwrap().as_deref(), Some("A"));
    let heads = [old("A"), old("B"), key("B")].map(|run| journal.read(run, 0).unwrap().map(|tail| tail.head));
    assert_eq!(heads, [None, Some(1), None]);
}

fn nothing_is_removed_that_has_changed_since_it_was_seen(open: Open<'_>) {
    let journal = open();
    let (upkeep, first) = (journal.upkeep(), [entry(1, "")]);
    let start = |run| {
        let listings = [listing(run, run)];
        journal.append(&Append { listings: &listings, snapshot: Some(&first[0]), ..append(run, &first) }).unwrap()
    };
    start("A");
    journal.put_texts(&[("list", r#"{"format":1}"#)]).unwrap();
    let before_a_start = upkeep.inventory().unwrap();
    assert!(before_a_start.texts[0].is_manifest && before_a_start.sessions[0].head == 1);
    start("B");
    assert!(!upkeep.remove_texts(&["list"], &before_a_start).unwrap());
    let before_a_text = upkeep.inventory().unwrap();
    journal.put_texts(&[("file", "Text")]).unwrap();
    assert!(!upkeep.remove_texts(&["list"], &before_a_text).unwrap());
    assert!(upkeep.remove_texts(&["list"], &upkeep.inventory().unwrap()).unwrap());

    journal.append(&append("A", &[entry(2, "")])).unwrap();
    assert!(!upkeep.remove_run(key("A"), 1, &[("early", "A")]).unwrap());
    assert!(upkeep.remove_run(key("A"), 2, &[("mark", "A")]).unwrap());
    let texts = journal.texts(&["list", "file", "early", "mark"]).unwrap();
    assert_eq!(texts, [None, Some("Text".into()), None, Some("A".into())]);
    assert_eq!(journal.append(&append("A", &[entry(3, "")])).unwrap(), Appended::Conflict);
    for (run, is_kept) in [("A", false), ("B", true)] {
        let (tail, snapshot) = (journal.read(key(run), 0).unwrap().unwrap(), journal.snapshot(key(run)).unwrap());
        assert_eq!(
            [!tail.entries.is_empty(), snapshot.is_some(), journal.locate(WORKSPACE, run).unwrap().is_some()],
            [is_kept; 3]
        );
    }
}

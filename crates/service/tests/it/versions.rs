//! Which compiled versions of the definitions are kept. One that was compiled again is at another address.

use std::sync::Arc;

use workflow_service::{Corpora, Service};

use crate::workshop::{Workshop, start, stool};

#[test]
fn runs_on_many_versions_each_compile_theirs_once() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let mut runs = Vec::new();
    for legs in 0..8 {
        workshop.edit(stool(&format!("Saw {legs} legs.")));
        runs.push(start(&service));
    }
    let corpus = |service: &Service, run: &str| {
        service.corpus_of(service.runs().unwrap().view(run).unwrap().session(run).unwrap()).unwrap()
    };
    for service in [service, workshop.service()] {
        let first: Vec<_> = runs.iter().map(|run| corpus(&service, run)).collect();
        for (run, first) in runs.iter().zip(&first) {
            assert!(Arc::ptr_eq(first, &corpus(&service, run)));
        }
        assert_ne!(first[0].hash, first[1].hash);
    }
}

#[test]
fn the_version_unused_for_longest_makes_room() {
    let [oak, ash, elm] = ["oak", "ash", "elm"].map(stool);
    let bytes: usize = oak.sources.files().map(|file| file.text.len()).sum();
    let corpora = Corpora::with_capacity(2 * bytes);
    for version in [&oak, &ash, &oak, &elm] {
        corpora.pinned(version);
    }
    assert_eq!([oak, ash, elm].map(|version| corpora.pinned_if_kept(version.hash).is_some()), [true, false, true]);
}

#[test]
fn an_edit_drops_the_version_before_it_unless_a_run_has_that() {
    let [oak, ash, elm] = ["oak", "ash", "elm"].map(stool);
    let corpora = Corpora::default();
    corpora.pinned(&oak);
    for version in [&oak, &ash, &elm] {
        corpora.current(version);
    }
    assert_eq!([oak, ash].map(|version| corpora.pinned_if_kept(version.hash).is_some()), [true, false]);
}

#[test]
fn threads_that_want_one_version_share_one_compilation() {
    let (corpora, oak) = (Corpora::default(), stool("oak"));
    let compiled = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| corpora.pinned(&oak))).map(|thread| thread.join().unwrap())
    });
    assert!(compiled.iter().all(|corpus| Arc::ptr_eq(corpus, &compiled[0])));
}

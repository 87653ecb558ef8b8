//! The reference server's own workflows, unchanged.

use std::path::PathBuf;
use std::sync::Arc;

use workflow_corpus::{Corpus, META, Sources, Workflow, base_id};
use workflow_engine::Settings;
use workflow_simulation::cost::Tools;
use workflow_simulation::{Asking, Scenario, Setup, Simulator, TurnKind};
use workflow_syntax::SourceFile;

fn corpus() -> Corpus {
    let root = PathBuf::from(std::env::var_os("SHARED_DIR").expect("SHARED_DIR is set")).join("corpus");
    let mut sources = Sources::default();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        sources.insert(Arc::new(SourceFile::new(path, &std::fs::read_to_string(file.path()).unwrap())));
    }
    Corpus::compile(sources)
}

fn workflows(corpus: &Corpus) -> Vec<&Workflow> {
    let names = corpus.workflows.keys().filter(|name| *name != META);
    let workflows: Vec<_> = names.map(|name| corpus.workflow(name).unwrap()).collect();
    assert_eq!(workflows.len(), 16);
    workflows
}

#[test]
#[ignore = "needs the reference corpus in SHARED_DIR"]
fn every_workflow_completes_with_both_tool_sets_in_every_topology() {
    let (corpus, settings) = (corpus(), Settings::default());
    for workflow in workflows(&corpus) {
        let simulator = Simulator::new(&corpus, workflow, &settings);
        let route = simulator.route(&Scenario::default()).unwrap();
        assert_eq!(route.play(Setup::default()).status, "completed", "{}", workflow.name);
        for asking in [Asking::Relayed, Asking::Direct] {
            let cost = route.cost(asking, &str::len).unwrap_or_else(|fault| panic!("{}: {fault}", workflow.name));
            let guided = cost.arms.iter().filter(|arm| arm.tools == Tools::Guided);
            let resumes: u64 = guided.map(|arm| arm.resumed.count).sum();
            assert!(asking == Asking::Relayed || resumes == 0, "{}: {resumes} resumes", workflow.name);
        }
    }
}

/// It also holds coverage to its word, since each option that it counts as reached is chosen through the real tools.
#[test]
#[ignore = "needs the reference corpus in SHARED_DIR"]
fn every_workflow_still_ends_when_an_option_is_chosen_once() {
    let (corpus, settings) = (corpus(), Settings::default());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut faults = Vec::new();
    for workflow in workflows(&corpus) {
        let simulator = || Simulator::new(&corpus, workflow, &settings);
        let coverage = simulator().coverage();
        assert!(coverage.is_settled, "{}", workflow.name);
        let mut choices = Vec::new();
        for activity in &workflow.activities {
            for (step, checkpoint) in activity.checkpoints() {
                let name = format!("{}/{}", activity.id, step.id);
                for option in &checkpoint.options {
                    let ids = [&activity.id, &name, &format!("{name}={}", option.id)];
                    if !coverage.unreached.iter().any(|unreached| ids.contains(&&unreached.id)) {
                        choices.push((name.clone(), &step.id, &option.id));
                    }
                }
            }
        }
        if choices.len() != coverage.options.reached {
            faults.push(format!("{}: chose {} of {:?}", workflow.name, choices.len(), coverage.options));
        }
        // This is the longest test, so it uses every core.
        let play_share = |first| {
            let (simulator, share) = (simulator(), choices.iter().skip(first).step_by(threads));
            let faults = share.filter_map(|(name, step, option)| fault_on_choosing(&simulator, name, step, option));
            faults.map(|fault| format!("{} {fault}", workflow.name)).collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let shares: Vec<_> = (0..threads).map(|first| scope.spawn(move || play_share(first))).collect();
            faults.extend(shares.into_iter().flat_map(|share| share.join().unwrap()));
        });
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn fault_on_choosing(simulator: &Simulator<'_>, name: &str, step: &str, option: &str) -> Option<String> {
    let mut scenario = Scenario::default();
    simulator.choose(&mut scenario, name, option).unwrap();
    let played = simulator.route(&scenario).unwrap().play(Setup::default());
    let was_chosen = played.turns.iter().any(|turn| {
        matches!(&turn.kind, TurnKind::Ask { checkpoint, option: taken, .. }
            if base_id(checkpoint) == base_id(step) && taken.as_deref() == Some(option))
    });
    (played.status != "completed" || !was_chosen)
        .then(|| format!("{name}={option}: {:?} {:?}", played.reason, played.unused))
}

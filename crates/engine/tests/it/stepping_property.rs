//! Generated workflows, run by the engine over a bad connection and by a plain interpreter, do the same steps.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use workflow_engine::guided;
use workflow_syntax::variables::Variables;

use crate::world::{RUN, Turn, World, parse, workflow};

const FLAGS: usize = 3;
const MAX_PASSES: usize = 3;

#[derive(Debug)]
struct Step {
    id: String,
    /// Runs only if this variable has this value.
    gate: Option<(String, bool)>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// Reports the flag.
    Work(String),
    Set(String, bool),
    Copy {
        to: String,
        from: String,
    },
    /// `yes` and `no` set `is_approved`. `jump` goes to the activity.
    Ask {
        jump: usize,
    },
    Each(Vec<Step>),
    While(String, Vec<Step>),
}

struct Activity {
    steps: Vec<Step>,
    /// Leaps over the next activity if this flag is true.
    leap: String,
}

fn flag(rng: &mut Rng) -> String {
    format!("flag_{}", rng.usize(0..FLAGS))
}

fn steps(rng: &mut Rng, prefix: &str, depth: usize, activities: usize) -> Vec<Step> {
    let step = |at| {
        let id = format!("{prefix}-{at}");
        let kind = match rng.usize(0..if depth < 2 { 10 } else { 8 }) {
            0..4 => Kind::Work(flag(rng)),
            4 => Kind::Set(flag(rng), rng.bool()),
            5 => Kind::Copy { to: flag(rng), from: flag(rng) },
            6 | 7 => Kind::Ask { jump: rng.usize(0..activities) },
            8 => Kind::Each(steps(rng, &id, depth + 1, activities)),
            _ => Kind::While(flag(rng), steps(rng, &id, depth + 1, activities)),
        };
        let gate = (rng.usize(0..3) == 0)
            .then(|| (if rng.usize(0..3) == 0 { "is_approved".to_owned() } else { flag(rng) }, rng.bool()));
        Step { id, gate, kind }
    };
    (0..4 - depth).map(step).collect()
}

fn is_true(variable: &str) -> Value {
    json!({ "type": "simple", "variable": variable, "operator": "==", "value": true })
}

fn declare(step: &Step) -> Value {
    let set = |target: &str, value: Value| json!({ "kind": "action", "actions": [{ "action": "set", "target": target, "value": value }] });
    let body = |steps: &[Step]| steps.iter().map(declare).collect::<Value>();
    let option = |id: &str, effect: Value| json!({ "id": id, "label": id, "effect": effect });
    let mut declared = match &step.kind {
        Kind::Work(flag) => {
            json!({ "kind": "technique", "technique": { "name": "work", "outputs": { "result": flag } } })
        }
        Kind::Set(flag, value) => set(flag, json!(value)),
        Kind::Copy { to, from } => set(to, json!(format!("{{{from}}}"))),
        Kind::Ask { jump } => json!({ "kind": "checkpoint", "message": "Well?", "options": [
            option("yes", json!({ "setVariable": { "is_approved": true } })),
            option("no", json!({ "setVariable": { "is_approved": false } })),
            option("jump", json!({ "transitionTo": format!("a{jump}") })),
        ] }),
        Kind::Each(steps) => {
            json!({ "kind": "loop", "loopType": "forEach", "variable": "item", "over": "two_items", "steps": body(steps) })
        }
        Kind::While(flag, steps) => {
            json!({ "kind": "loop", "loopType": "while", "condition": is_true(flag), "maxIterations": MAX_PASSES, "steps": body(steps) })
        }
    };
    declared["id"] = step.id.as_str().into();
    if let Some((variable, value)) = &step.gate {
        declared["when"] = format!("{variable} == {value}").into();
    }
    declared
}

fn defaults() -> Variables {
    let flags = (0..FLAGS).map(|at| (format!("flag_{at}"), json!(at == 0)));
    flags.chain([("is_approved".to_owned(), json!(false))]).collect()
}

fn files(activities: &[Activity]) -> Vec<(String, String)> {
    let mut variables: Vec<_> = defaults()
        .iter()
        .map(|(name, value)| json!({ "name": name, "type": "boolean", "defaultValue": value }))
        .collect();
    variables.push(json!({ "name": "two_items", "type": "array", "defaultValue": [1, 2] }));
    let target = |at: usize| if at < activities.len() { format!("a{at}") } else { "__terminal__".to_owned() };
    let bodies = activities.iter().enumerate().map(|(at, activity)| {
        let transitions = json!([{ "to": target(at + 1), "isDefault": true }, { "to": target(at + 2), "condition": is_true(&activity.leap) }]);
        (target(at), format!("steps: {}\ntransitions: {transitions}", activity.steps.iter().map(declare).collect::<Value>()))
    });
    let bodies: Vec<_> = bodies.collect();
    workflow(
        &format!("variables: {}", json!(variables)),
        &bodies.iter().map(|(id, body)| (id.as_str(), body.as_str())).collect::<Vec<_>>(),
        &["work: result"],
    )
}

/// What the agent finds or the user says depends only on how much has been done, so both sides meet the same world.
fn finding(seed: u64, done: usize) -> bool {
    Rng::with_seed(seed << 16 | done as u64).bool()
}

fn choice(seed: u64, done: usize) -> &'static str {
    ["yes", "no", "yes", "no", "jump"][Rng::with_seed(seed << 16 | done as u64).usize(0..if done < 12 { 5 } else { 4 })]
}

struct Model {
    seed: u64,
    variables: Variables,
    done: Vec<String>,
    /// The checkpoint that last wrote `is_approved`.
    approved_at: Option<String>,
}

fn flatten(steps: &[Step]) -> Vec<&Step> {
    let with_body = |step| match step {
        &Step { kind: Kind::Each(ref body) | Kind::While(_, ref body), .. } => [vec![step], flatten(body)].concat(),
        _ => vec![step],
    };
    steps.iter().flat_map(with_body).collect()
}

impl Model {
    fn play(seed: u64, activities: &[Activity]) -> Self {
        let mut model = Self { seed, variables: defaults(), done: Vec::new(), approved_at: None };
        let mut previous = None;
        let mut at = 0;
        while let Some(activity) = activities.get(at) {
            model.begin(&activity.steps, previous != Some(at));
            previous = Some(at);
            at = model
                .run(&activity.steps)
                .err()
                .unwrap_or_else(|| at + if model.variables[&activity.leap] == true { 2 } else { 1 });
        }
        model
    }

    /// A pass or a visit begins, and the approval lapses if it was given in these steps and could open a later one.
    fn begin(&mut self, steps: &[Step], is_from_elsewhere: bool) {
        let steps = flatten(steps);
        let Some(asked) = steps.iter().position(|step| Some(&step.id) == self.approved_at.as_ref()) else { return };
        let is_gated = |step: &&Step| step.gate.as_ref().is_some_and(|(variable, _)| variable == "is_approved");
        if !is_gated(&steps[asked]) && (is_from_elsewhere || steps[asked + 1..].iter().any(is_gated)) {
            self.variables["is_approved"] = false.into();
        }
    }

    fn pass(&mut self, body: &[Step]) -> Result<(), usize> {
        self.begin(body, false);
        self.run(body)
    }

    /// The error is the activity to jump to.
    fn run(&mut self, steps: &[Step]) -> Result<(), usize> {
        let mut jump = Ok(());
        for step in steps {
            if !matches!(step.kind, Kind::Set(..) | Kind::Copy { .. }) {
                jump?;
            }
            match &step.kind {
                _ if step.gate.as_ref().is_some_and(|(variable, value)| self.variables[variable] != *value) => {}
                Kind::Work(flag) => {
                    self.variables[flag] = finding(self.seed, self.done.len()).into();
                    self.done.push(step.id.clone());
                }
                Kind::Set(flag, value) => self.variables[flag] = (*value).into(),
                Kind::Copy { to, from } => self.variables[to] = self.variables[from].clone(),
                Kind::Ask { jump: target } => {
                    match choice(self.seed, self.done.len()) {
                        "jump" => jump = Err(*target),
                        answer => {
                            self.variables["is_approved"] = (answer == "yes").into();
                            self.approved_at = Some(step.id.clone());
                        }
                    }
                    self.done.push(step.id.clone());
                }
                Kind::Each(body) => (0..2).try_for_each(|_| self.pass(body))?,
                Kind::While(flag, body) => (0..MAX_PASSES)
                    .try_for_each(|_| if self.variables[flag] == true { self.pass(body) } else { Ok(()) })?,
            }
        }
        jump
    }
}

/// Agents on a bad connection to a server that keeps restarting.
struct Agents<'a> {
    seed: u64,
    rng: Rng,
    world: World,
    flags_by_step: BTreeMap<&'a str, &'a str>,
    done: Vec<String>,
    /// The `stop` turn that each worker last had.
    stops: BTreeMap<String, Value>,
    questions_about_workers: usize,
}

impl Agents<'_> {
    fn send(&mut self, request: Value) -> Turn {
        let is_answer = request.get("option").is_some();
        let send = |world: &mut World| {
            let request = request.clone();
            Turn::from(
                world
                    .call(|change| {
                        if is_answer {
                            guided::answer_checkpoint(change, &parse(request))
                        } else {
                            guided::advance(change, &parse(request))
                        }
                    })
                    .unwrap(),
            )
        };
        let reply = send(&mut self.world);
        if self.rng.usize(0..8) == 0 {
            self.world.restart(self.rng.usize(0..4) > 0);
        }
        match self.rng.usize(0..6) {
            0 => assert_eq!(send(&mut self.world), reply, "seed {}", self.seed),
            1 => assert_eq!(
                self.world.advance(json!({ "agent": request["agent"] })).unwrap().meta,
                reply.meta,
                "seed {}",
                self.seed
            ),
            _ => {}
        }
        reply
    }

    fn work(&mut self, agent: &Value, turn: &Turn) -> Turn {
        let mut outputs = Variables::new();
        for step in parse::<Vec<String>>(turn.meta["steps"].clone()) {
            outputs.insert(self.flags_by_step[step.as_str()].to_owned(), finding(self.seed, self.done.len()).into());
            self.done.push(step);
        }
        self.send(json!({ "agent": agent, "turn": turn.meta["number"], "outputs": outputs }))
    }

    fn be_worker(&mut self, dispatch: &Turn) {
        let (agent, id) = (&dispatch.meta["agent"], dispatch.meta["agent"].to_string());
        if self.rng.usize(0..10) == 0 {
            return;
        }
        let mut turn = self
            .send(json!({ "agent": agent, "turn": self.stops.get(&id).filter(|_| dispatch.meta["resume"] == true) }));
        while turn.meta["kind"] == "work" && self.rng.usize(0..10) > 0 {
            turn = self.work(agent, &turn);
        }
        self.stops.insert(id, turn.meta["number"].clone());
    }

    fn play(&mut self) {
        let mut turn = self.world.start(json!({ "delegate": self.rng.bool() }));
        loop {
            let cite = json!({ "turn": turn.meta["number"] });
            turn = match turn.meta["kind"].as_str().unwrap() {
                "work" => self.work(&Value::Null, &turn),
                "dispatch" => {
                    self.be_worker(&turn);
                    self.send(cite)
                }
                "ask" if turn.meta["checkpoint"] == "blocked" => {
                    self.questions_about_workers += 1;
                    self.send(json!({ "turn": turn.says("3 workers").meta["number"], "option": "retry" }))
                }
                "ask" => {
                    assert!(self.world.advance(cite).is_err(), "seed {}: a gate was passed unanswered", self.seed);
                    let option = choice(self.seed, self.done.len());
                    self.done.push(parse(turn.meta["checkpoint"].clone()));
                    self.send(json!({ "turn": turn.meta["number"], "option": option }))
                }
                _ => return drop(turn.is("done completed")),
            };
        }
    }
}

fn index<'a>(steps: &'a [Step], flags_by_step: &mut BTreeMap<&'a str, &'a str>) {
    for step in steps {
        match &step.kind {
            Kind::Work(flag) => flags_by_step.extend([(step.id.as_str(), flag.as_str())]),
            Kind::Each(body) | Kind::While(_, body) => index(body, flags_by_step),
            _ => {}
        }
    }
}

#[test]
fn the_engine_does_the_steps_of_a_plain_interpreter() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(1..6);
        let activities: Vec<_> = (0..count)
            .map(|at| Activity { steps: steps(&mut rng, &format!("s{at}"), 0, count), leap: flag(&mut rng) })
            .collect();
        let model = Model::play(seed, &activities);

        let mut flags_by_step = BTreeMap::new();
        for activity in &activities {
            index(&activity.steps, &mut flags_by_step);
        }
        let mut agents = Agents {
            seed,
            rng,
            world: World::new(files(&activities)),
            flags_by_step,
            done: Vec::new(),
            stops: BTreeMap::new(),
            questions_about_workers: 0,
        };
        agents.play();

        assert_eq!(agents.done, model.done, "seed {seed}");
        for (name, value) in &model.variables {
            assert_eq!(agents.world.variable(name), *value, "seed {seed}: {name}");
        }
        let tally = &agents.world.run.session(RUN).unwrap().tally;
        assert_eq!(
            tally.count("step_completed") + tally.count("checkpoint_response"),
            (model.done.len() + agents.questions_about_workers) as u64,
            "seed {seed}"
        );
    }
}

use serde_json::{Value, json};
use workflow_syntax::{SourceFile, yaml};

fn parse(text: &str) -> Result<Value, String> {
    yaml::parse(&SourceFile::new("f", text)).map(|node| node.to_json()).map_err(|fault| fault.to_string())
}

#[test]
fn follows_the_core_schema() {
    let expected = json!(["yes", "2020-01-02", 10, {"a": 1}, {"<<": {"a": 1}}]);
    assert_eq!(parse("[yes, 2020-01-02, 010, &m {a: 1}, {<<: *m}]"), Ok(expected));
    assert!(parse("a: 1\na: 2").unwrap_err().starts_with("f:2:1: the key `a` appears twice"));
}

#[test]
fn refuses_deep_nesting_and_alias_bombs() {
    assert!(parse(&("[".repeat(70) + &"]".repeat(70))).unwrap_err().contains("levels deep"));
    let levels: String = (0..30).map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1)).collect();
    assert!(parse(&format!("- &a0 x\n{levels}")).unwrap_err().contains("over the limit"));
}

#[test]
fn names_what_pasting_left_behind() {
    assert!(parse("```yaml\na: 1\n```").unwrap_err().contains("code fence"));
    assert!(parse("a: 1\nb:\u{a0}2\nc: 3").unwrap_err().starts_with("f:2:3: not valid YAML: this is a no-break space"));
    assert_eq!(parse("a: Prêt\u{a0}?"), Ok(json!({ "a": "Prêt\u{a0}?" })));
}

fn random(rng: &mut fastrand::Rng, depth: u8) -> Value {
    let parts = ["a", " ", ":", "#", "-", "\n", "\"", "'", "1", ".", "e", "null", "{", "é", "\t", "\\", "~"];
    let text = |rng: &mut fastrand::Rng| (0..rng.u8(..5)).map(|_| rng.choice(parts).unwrap()).collect::<String>();
    match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => rng.i32(..).into(),
        1 | 2 => text(rng).into(),
        3 => (0..rng.u8(..4)).map(|_| random(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (text(rng), random(rng, depth - 1))).collect(),
    }
}

#[test]
fn what_is_emitted_parses_back() {
    for seed in 0..2000 {
        let value = random(&mut fastrand::Rng::with_seed(seed), 3);
        assert_eq!(parse(&yaml::emit_compact(&value)), Ok(value.clone()), "seed {seed}");
        assert_eq!(parse(&yaml::emit(&value)), Ok(value), "seed {seed}");
    }
}

#[test]
fn a_tag_gives_a_type_or_is_refused() {
    let typed = "[!!str 1, !!int '2', !!float 2.5, !!bool 'true', !!null '', !!seq [], !!map {}]";
    assert_eq!(parse(typed), Ok(json!(["1", 2, 2.5, true, null, [], {}])));
    for (value, part) in [
        ("!include other.yaml", "`!include` means nothing"),
        ("! ready", "in quotes"),
        ("!!binary aGk=", "`!!binary` means nothing"),
        ("!!set {a}", "`!!set` means nothing"),
        ("!!int many", "not a `!!int`"),
        ("!!map [a]", "not a `!!map`"),
    ] {
        let fault = parse(&format!("a: 1\nb: {value}")).unwrap_err();
        assert!(fault.starts_with("f:2:4: ") && fault.contains(part), "{fault}");
    }
}

//! The JSON Schema of a variable.

use std::fmt;

use boon::{CompileError, Compiler, ErrorKind, InstanceToken, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use workflow_syntax::clip;

/// The validator wants an address for each schema. Nothing is ever fetched from it.
const ADDRESS: &str = "variable:///schema";
const FAULTS_SHOWN: usize = 3;

pub struct Schema {
    json: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

impl Schema {
    pub fn compile(json: Value) -> Result<Self, String> {
        let mut compiler = Compiler::new();
        // The default loader reads files. This one knows no scheme.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(ADDRESS, json.clone()).map_err(why_invalid)?;
        let mut compiled = Schemas::new();
        let root = compiler.compile(ADDRESS, &mut compiled).map_err(why_invalid)?;
        Ok(Self { json, compiled, root })
    }

    /// As written.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The error is a sentence that names the first few faults, each by its path under `name`.
    pub fn check(&self, name: &str, value: &Value) -> Result<(), String> {
        match self.compiled.validate(value, self.root) {
            Ok(()) => Ok(()),
            Err(error) => Err(format!("`{name}` does not fit its schema: {}.", list_faults(name, &error))),
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.json)
    }
}

fn why_invalid(error: CompileError) -> String {
    match error {
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => {
            let target = clip(url.trim_start_matches("variable:///"));
            format!("refers to `{target}`, but no file or address is read; put that schema under `$defs`")
        }
        CompileError::ValidationError { src, .. } => format!("is not a JSON Schema: {}", list_faults("schema", &src)),
        other => format!("is not a JSON Schema: {}", clip(&other.to_string().replace(ADDRESS, ""))),
    }
}

fn list_faults(name: &str, error: &ValidationError<'_, '_>) -> String {
    let faults = innermost(error);
    let mut shown = Vec::new();
    for fault in faults.iter().take(FAULTS_SHOWN) {
        shown.push(describe(name, fault));
    }
    if faults.len() > FAULTS_SHOWN {
        shown.push(format!("and {} more", faults.len() - FAULTS_SHOWN));
    }
    shown.join("; ")
}

/// The errors that say something, without those that only group them.
fn innermost<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Vec<&'e ValidationError<'s, 'v>> {
    let is_group = matches!(
        error.kind,
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf
    );
    if is_group && !error.causes.is_empty() { error.causes.iter().flat_map(innermost).collect() } else { vec![error] }
}

fn describe(name: &str, fault: &ValidationError<'_, '_>) -> String {
    let mut path = name.to_owned();
    for token in &fault.instance_location.tokens {
        match token {
            InstanceToken::Prop(key) => path.extend([".", key]),
            InstanceToken::Item(index) => path.push_str(&format!("[{index}]")),
        }
    }
    if let ErrorKind::Required { want } = &fault.kind {
        let missing: Vec<_> = want.iter().map(|key| format!("`{}.{key}`", clip(&path))).collect();
        let verb = if missing.len() == 1 { "is" } else { "are" };
        return format!("{} {verb} missing", clip(&missing.join(", ")));
    }
    format!("`{}` {}", clip(&path), clip(&demand(fault)))
}

/// What would fit. It never quotes a value, which may be long.
fn demand(fault: &ValidationError<'_, '_>) -> String {
    match &fault.kind {
        ErrorKind::Type { got, want } => {
            let types: Vec<_> = want.iter().map(|wanted| wanted.to_string()).collect();
            format!("must be of type {}, not {got}", types.join(" or "))
        }
        ErrorKind::Enum { want } => {
            let values: Vec<_> = want.iter().map(Value::to_string).collect();
            format!("must be one of {}", values.join(", "))
        }
        ErrorKind::Const { want } => format!("must be {want}"),
        ErrorKind::Pattern { want, .. } => format!("must match `{want}`"),
        ErrorKind::Format { want, .. } => format!("must have the format {want}"),
        ErrorKind::AdditionalProperties { got } => format!("must not have `{}`", got.join("`, `")),
        ErrorKind::FalseSchema => "must be left out".to_owned(),
        ErrorKind::MinItems { got, want } => format!("must have {want} or more items, not {got}"),
        ErrorKind::MaxItems { got, want } => format!("must have {want} or fewer items, not {got}"),
        ErrorKind::MinLength { got, want } => format!("must have {want} or more characters, not {got}"),
        ErrorKind::MaxLength { got, want } => format!("must have {want} or fewer characters, not {got}"),
        ErrorKind::Minimum { want, .. } => format!("must be {want} or more"),
        ErrorKind::Maximum { want, .. } => format!("must be {want} or less"),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => {
            let mut forms = Vec::new();
            for form in fault.causes.iter().take(FAULTS_SHOWN) {
                forms.push(describe_form(fault, innermost(form)[0]));
            }
            format!("fits none of its forms: {}", forms.join(", or "))
        }
        other => format!("breaks a rule: {other}"),
    }
}

/// Why one of a value's allowed forms does not fit, with a path that starts at that value.
fn describe_form(choice: &ValidationError<'_, '_>, fault: &ValidationError<'_, '_>) -> String {
    let inner = fault.instance_location.tokens.get(choice.instance_location.tokens.len()..).unwrap_or_default();
    let subject = match inner.last() {
        Some(InstanceToken::Prop(key)) => format!("`{}`", clip(key)),
        Some(InstanceToken::Item(index)) => format!("item {index}"),
        None => "it".to_owned(),
    };
    match &fault.kind {
        ErrorKind::Required { want } => format!("{subject} must have `{}`", want.join("`, `")),
        _ => format!("{subject} {}", demand(fault)),
    }
}

//! The JSON Schema that a template's data must match.

use std::collections::HashSet;

use crier_domain::{Problem, Problems, Refusal};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use crate::data::{Data, children};

const PARAM: &str = "variables";
/// With each reference counted as a copy of what it points to.
const MAX_VALUES: usize = 2000;
const MAX_DEPTH: usize = 32;
const MAX_PATTERNS: usize = 50;
const MAX_PATTERN_BYTES: usize = 256 * 1024;
/// Each of these validates everything beside it again, so nesting them doubles the work.
const MAX_UNEVALUATED: usize = 4;
/// The validator gathers every mismatch before it yields one, and there may be one for each pair
/// of a value in the schema and a value in the data.
const MAX_PAIRS_EXPLAINED: usize = 250_000;
const MAX_PROBLEMS: usize = 50;

pub(crate) struct Schema {
    validator: Validator,
    survey: Survey,
}

impl Schema {
    pub fn new(schema: &Value) -> Result<Self, Refusal> {
        let mut survey = Survey::default();
        survey.walk(schema, schema, 0)?;
        let validator = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            // This engine takes linear time, at the price of look-around and back-references.
            .with_pattern_options(PatternOptions::regex().size_limit(MAX_PATTERN_BYTES))
            .build(schema)
            .map_err(|error| {
                let param = field(PARAM, &error);
                Refusal::invalid(
                    "schema_invalid",
                    &param,
                    format!("`{param}` is not valid JSON Schema: {error}."),
                )
            })?;
        Ok(Self { validator, survey })
    }

    /// A bound on the work of checking `data`.
    pub fn pairs(&self, data: &Data) -> usize {
        self.survey.values * data.values
    }

    /// Regular expressions take most of a schema's memory.
    pub fn approximate_bytes(&self) -> usize {
        self.survey.values * 256 + self.survey.patterns * MAX_PATTERN_BYTES / 4
    }

    pub fn declares(&self, name: &str) -> bool {
        self.survey.names.contains(name)
    }

    pub fn check(&self, data: &Data) -> Result<(), Refusal> {
        if self.validator.is_valid(data.json) {
            return Ok(());
        }
        let mut problems = Problems::default();
        if self.pairs(data) <= MAX_PAIRS_EXPLAINED {
            for error in self.validator.iter_errors(data.json).take(MAX_PROBLEMS) {
                problems.push(mismatch(data.param, &error));
            }
        }
        if problems.is_empty() {
            let message = format!(
                "`{}` does not match the template's schema, and is too large to say where.",
                data.param
            );
            problems.add("data_invalid", data.param, message);
        }
        problems.finish()
    }
}

fn mismatch(root: &str, error: &ValidationError) -> Problem {
    let mut param = field(root, error);
    let message = match error.kind() {
        ValidationErrorKind::Required { property: Value::String(name) } => {
            param = format!("{param}.{name}");
            format!("`{param}` is required by the template's schema.")
        }
        _ => format!("`{param}` does not match the template's schema: {}.", error.masked_with("the value")),
    };
    Problem::new("data_invalid", param, message).with_detail(json!({ "keyword": error.kind().keyword() }))
}

/// The place of an error, written as in `data.items[2].url`.
fn field(root: &str, error: &ValidationError) -> String {
    error.instance_path().as_str().split('/').skip(1).fold(root.to_owned(), |path, step| {
        match step.parse::<usize>() {
            Ok(index) => format!("{path}[{index}]"),
            Err(_) => format!("{path}.{}", step.replace("~1", "/").replace("~0", "~")),
        }
    })
}

/// What a schema declares, and how much work it can ask for.
#[derive(Default)]
struct Survey {
    names: HashSet<String>,
    values: usize,
    patterns: usize,
    unevaluated: usize,
}

impl Survey {
    fn walk(&mut self, root: &Value, value: &Value, depth: usize) -> Result<(), Refusal> {
        let keys =
            |keyword| value.get(keyword).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        let text = |keyword| value.get(keyword).and_then(Value::as_str);
        self.names.extend(keys("properties").cloned());
        self.values += 1;
        self.patterns += keys("patternProperties").count() + usize::from(text("pattern").is_some());
        self.unevaluated +=
            ["unevaluatedItems", "unevaluatedProperties"].iter().filter_map(|&name| value.get(name)).count();
        for (count, limit, what) in [
            (self.values, MAX_VALUES, "values, counting each reference as a copy"),
            (depth, MAX_DEPTH, "levels, or refers to itself"),
            (self.patterns, MAX_PATTERNS, "patterns"),
            (self.unevaluated, MAX_UNEVALUATED, "`unevaluated` keywords"),
        ] {
            if count > limit {
                return Err(Refusal::invalid(
                    "schema_too_complex",
                    PARAM,
                    format!("The schema has over {limit} {what}."),
                ));
            }
        }
        // These change what a reference means, and then this survey would not be of the real schema.
        for keyword in ["$dynamicRef", "$recursiveRef", "$id", "id"] {
            if text(keyword).is_some() && is_rebasing(keyword, root, depth) {
                let message = format!(
                    "The schema uses `{keyword}` inside itself. Use `$ref` with a pointer such as `#/$defs/name`."
                );
                return Err(Refusal::invalid("schema_invalid", PARAM, message));
            }
        }
        if let Some(reference) = text("$ref") {
            self.walk(root, resolve(root, reference)?, depth + 1)?;
        }
        children(value).try_for_each(|child| self.walk(root, child, depth + 1))
    }
}

fn is_rebasing(keyword: &str, root: &Value, depth: usize) -> bool {
    match keyword {
        "$id" => depth > 0,
        "id" => {
            depth > 0
                && root.get("$schema").and_then(Value::as_str).is_some_and(|draft| draft.contains("draft-04"))
        }
        _ => true,
    }
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Result<&'a Value, Refusal> {
    let Some(pointer) = reference.strip_prefix('#') else {
        let message =
            format!("The schema has an outside reference, `{reference}`. Copy what it needs into `$defs`.");
        return Err(Refusal::invalid("schema_outside_reference", PARAM, message));
    };
    root.pointer(pointer).filter(|_| !pointer.contains('%')).ok_or_else(|| {
        let message = format!(
            "The reference `{reference}` is not a pointer to part of the schema, such as `#/$defs/name`."
        );
        Refusal::invalid("schema_invalid", PARAM, message)
    })
}

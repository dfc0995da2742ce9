//! Compiles and renders Jinja templates, and checks their data, within fixed bounds.
//!
//! Tenants write both the templates and the schemas, so neither may take the process's time, memory
//! or stack. This is a crate of its own to keep its two engines out of `crier-domain`.

mod bounds;
mod data;
mod engine;
mod fault;
mod filters;
mod program;
mod schema;

use std::collections::BTreeMap;

use crier_domain::templates::Definition;
use crier_domain::{Platform, Problems, Refusal};
use jiff::tz::TimeZone;
use serde_json::Value;

pub use crate::data::Data;
use crate::program::Program;
use crate::schema::Schema;

/// One version of a template, ready to render any number of times.
pub struct Compiled {
    body: Program,
    overrides: BTreeMap<Platform, Program>,
    schema: Option<Schema>,
}

impl Compiled {
    /// Lists the faults of every body and of the schema at once.
    pub fn new(definition: &Definition) -> Result<Self, Refusal> {
        definition.check_sizes()?;
        let mut problems = Problems::default();
        let schema = problems.keep(definition.variables.as_ref().map(Schema::new).transpose())?.flatten();
        let (mut body, mut overrides) = (None, BTreeMap::new());
        for (platform, param, source) in definition.bodies() {
            match (Program::new(source), platform) {
                (Ok(program), None) => body = Some(program),
                (Ok(program), Some(platform)) => drop(overrides.insert(platform, program)),
                (Err(fault), _) => problems.push(fault.into_problem(&param, &param)),
            }
        }
        problems.finish()?;
        let body = body.ok_or_else(|| Refusal::internal("a template compiled without a body"))?;
        Ok(Self { body, overrides, schema })
    }

    /// Checks that each example matches the schema and renders in every body. With no examples it
    /// tries empty data, which still finds a loop that never ends.
    pub fn try_out(&self, examples: &[Value]) -> Result<(), Refusal> {
        let platforms = || [None].into_iter().chain(self.overrides.keys().copied().map(Some));
        let mut problems = Problems::default();
        for (index, example) in examples.iter().enumerate() {
            let param = format!("examples[{index}]");
            let Some(data) = problems.keep(self.accept(example, &param, TimeZone::UTC))? else { continue };
            // One example's faults are enough to go on, and each further one may use all its fuel.
            if problems.is_empty() {
                for platform in platforms() {
                    problems.keep(self.render(platform, &data))?;
                }
            }
        }
        if examples.is_empty() {
            let nothing = Value::Object(Default::default());
            let data = Data::new(&nothing, "data", TimeZone::UTC)?;
            for platform in platforms() {
                if let Err(fault) = self.program(platform).render(&data)
                    && fault.is_excess()
                {
                    let field = self.field(platform);
                    problems.push(fault.into_problem(&field, &field));
                }
            }
        }
        problems.finish()
    }

    /// Checks `data`, the request's field `param`, against the schema. Dates will be shown in `zone`.
    pub fn accept<'a>(&self, data: &'a Value, param: &'a str, zone: TimeZone) -> Result<Data<'a>, Refusal> {
        let data = Data::new(data, param, zone)?;
        if let Some(schema) = &self.schema {
            schema.check(&data)?;
        }
        Ok(data)
    }

    /// The override that `platform` uses, or `None` for the main body. Equal answers render equally.
    pub fn override_for(&self, platform: Platform) -> Option<Platform> {
        self.overrides.contains_key(&platform).then_some(platform)
    }

    /// The text for `platform`, cut into parts at each `{{ thread() }}`.
    pub fn render(&self, platform: Option<Platform>, data: &Data) -> Result<Vec<String>, Refusal> {
        self.program(platform).render(data).map_err(|fault| {
            let is_declared = |name: &str| self.schema.as_ref().is_some_and(|schema| schema.declares(name));
            let fault = fault.explain_variable(|name| is_declared(name) || data.has_null(name));
            let problem = fault.into_problem(data.param, &self.field(platform));
            Refusal::of(crier_domain::refusal::Kind::Invalid, problem)
        })
    }

    fn program(&self, platform: Option<Platform>) -> &Program {
        platform.and_then(|platform| self.overrides.get(&platform)).unwrap_or(&self.body)
    }

    fn field(&self, platform: Option<Platform>) -> String {
        match platform.and_then(|platform| self.override_for(platform)) {
            Some(platform) => format!("overrides.{platform}"),
            None => "body".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests;

//! One body, compiled.

use std::collections::BTreeMap;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::{AutoEscape, Environment, Value};

use crate::engine::ENGINE;
use crate::fault::Fault;
use crate::filters::PART_BREAK;
use crate::{Data, bounds, hazards};

const MAX_OUTPUT_BYTES: usize = 64 * 1024;
const NAME: &str = "template";

self_cell::self_cell!(
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
);

pub(crate) struct Program(Code);

impl Program {
    pub fn new(source: &str) -> Result<Self, Fault> {
        bounds::check_source(source)?;
        let code = Code::try_new(source.to_owned(), |source| {
            let tree = machinery::parse(source, NAME, Default::default()).map_err(Fault::of_syntax)?;
            hazards::check_jumps(&tree, false)?;
            let mut generator = CodeGenerator::new(NAME, source);
            generator.compile_stmt(&tree);
            let (instructions, _blocks) = generator.finish();
            check_names(&instructions)?;
            hazards::check_calls(&instructions)?;
            Ok(bounds::meter(&instructions))
        });
        code.map(Self)
    }

    pub fn render(&self, engine: &Environment<'static>, data: &Data) -> Result<Vec<String>, Fault> {
        let mut text = String::new();
        let (code, blocks) = (self.0.borrow_dependent(), BTreeMap::new());
        machinery::eval(
            engine,
            code,
            data.context.clone(),
            &blocks,
            &mut machinery::make_string_output(&mut text),
            AutoEscape::None,
        )
        .map_err(Fault::of_render)?;
        if text.len() > MAX_OUTPUT_BYTES {
            return Err(Fault::output_too_large(text.len(), MAX_OUTPUT_BYTES));
        }
        Ok(text.split(PART_BREAK).map(str::to_owned).collect())
    }
}

/// The engine would find a misspelt filter only when some post first took that branch.
fn check_names(instructions: &Instructions) -> Result<(), Fault> {
    let mut state = ENGINE.empty_state();
    let mut exists = |kind, name: &str| state.perform_test(kind, &[Value::from(name)]).unwrap_or(false);
    for (step, line) in bounds::steps(instructions) {
        let (kind, name) = match *step {
            Instruction::ApplyFilter(name, ..) if !exists("filter", name) => ("filter", name),
            Instruction::PerformTest(name, ..) if !exists("test", name) => ("test", name),
            Instruction::CallFunction(name, _)
                if name != "loop" && !ENGINE.globals().any(|(known, _)| known == name) =>
            {
                ("function", name)
            }
            _ => continue,
        };
        return Err(Fault::invalid(line, format!("there is no {kind} `{name}`")));
    }
    Ok(())
}

//! What would make MiniJinja panic. Each is refused before it gets there, with its cause.

use minijinja::machinery::{Instruction, Instructions, ast::Stmt};
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use crate::bounds;
use crate::fault::Fault;

/// Of a width or precision in `format`.
const MAX_DIGITS: usize = 3;

/// The engine does not close a block that `break` or `continue` jumps out of.
pub(crate) fn check_jumps(statement: &Stmt, may_jump: bool) -> Result<(), Fault> {
    let each = |body: &[Stmt], may_jump| body.iter().try_for_each(|inner| check_jumps(inner, may_jump));
    let span = match statement {
        Stmt::Template(template) => return each(&template.children, false),
        Stmt::ForLoop(block) => return each(&block.body, true).and(each(&block.else_body, may_jump)),
        Stmt::IfCond(block) => {
            return each(&block.true_body, may_jump).and(each(&block.false_body, may_jump));
        }
        Stmt::WithBlock(block) => return each(&block.body, false),
        Stmt::SetBlock(block) => return each(&block.body, false),
        Stmt::FilterBlock(block) => return each(&block.body, false),
        Stmt::Break(jump) if !may_jump => jump.span(),
        Stmt::Continue(jump) if !may_jump => jump.span(),
        _ => return Ok(()),
    };
    let cause =
        "`break` and `continue` must be in a loop's body, and cannot leave a `with`, `set` or `filter`";
    Err(Fault::invalid(Some(span.start_line.into()), cause))
}

/// `loop.cycle` divides by the number of its arguments. The count here includes `loop`.
pub(crate) fn check_calls(program: &Instructions) -> Result<(), Fault> {
    let is_empty_cycle =
        |step: &Instruction| matches!(step, Instruction::CallMethod("cycle", None | Some(0 | 1)));
    match bounds::steps(program).find(|(step, _)| is_empty_cycle(step)) {
        Some((_, line)) => Err(Fault::invalid(line, "`loop.cycle` needs its values, written one by one")),
        None => Ok(()),
    }
}

pub(crate) fn add_to(engine: &mut Environment) {
    engine.add_filter("format", format);
    // The engine's own overflows on the widest numbers.
    engine.add_function("range", |lower: i64, upper: Option<i64>, step: Option<i64>| {
        let narrow = |number: i64| match i32::try_from(number) {
            Ok(number) => Ok(number as isize),
            Err(_) => Err(Error::new(ErrorKind::InvalidOperation, "a number in `range` is too large")),
        };
        minijinja::functions::range(
            narrow(lower)?,
            upper.map(narrow).transpose()?,
            step.map(narrow).transpose()?,
        )
    });
}

fn format(state: &mut State, pattern: &Value, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    for field in pattern.as_str().unwrap_or_default().replace("%%", "").split('%').skip(1) {
        let options = field.split(|c: char| !"#-+ .0123456789".contains(c)).next().unwrap_or_default();
        let cause = if field.starts_with('(') {
            "`format` takes its values by place, not by name"
        } else if options.split(|c: char| !c.is_ascii_digit()).any(|number| number.len() > MAX_DIGITS) {
            "a width or precision in `format` is too large"
        } else {
            continue;
        };
        return Err(Error::new(ErrorKind::InvalidOperation, cause));
    }
    minijinja::filters::format(state, pattern, arguments)
}

//! Specialises a script for a batch: evaluates what is the same for every document, and turns the
//! rest into operations on columns. Anything else gives `None`.

use super::kernels::{self, AND, IS_ZERO, Kernel, OR, XOR};
use super::{Batch, Column, Kind, Operation, Register};
use crate::interpreter::Machine;
use crate::library::math;
use crate::library::scoring::{Decay, Origin};
use crate::operators::cast;
use crate::tree::{Binary, Block, DocPart, Expr, ExprKind, Statement, Unary};
use crate::types::Type;
use crate::{NoInputs, Runner, Value};

const MAX_OPERATIONS: usize = 256;
/// The first two operations.
const FALSE: Register = 0;
const TRUE: Register = 1;
/// The type of a column of dates.
const DATE: Type = Type::Class("ZonedDateTime");
/// The methods that may be called once for all documents, since they change nothing.
const PURE_METHODS: &str = "get getOrDefault containsKey contains size length isEmpty equals \
    intValue longValue floatValue doubleValue toInstant toEpochMilli";

#[derive(Clone)]
enum Term {
    /// The same for every document.
    Constant(Value),
    Column(Type, Register),
}

struct Compiler<'a, 'm> {
    machine: Machine<'m>,
    column_of: &'a dyn Fn(&str) -> Option<Column>,
    operations: Vec<Operation>,
    fields: Vec<String>,
    /// `None` for `doc` and the other inputs that are not columns. The machine has the constants too.
    locals: Vec<Option<Term>>,
    /// The documents for which the code being compiled runs.
    active: Register,
    fails: Register,
    result_type: Type,
    /// A runtime field's result is what it emits, and not what it returns.
    emits: bool,
    result: Register,
    has_result: Register,
}

pub fn compile(
    runner: &mut Runner,
    column_of: &dyn Fn(&str) -> Option<Column>,
    result: Kind,
) -> Option<Batch> {
    let (context, inputs) = (runner.context(), &mut NoInputs(0));
    let machine = runner.machine(inputs);
    let program = Some(machine.program).filter(|it| !it.varies && !it.uses_source)?;
    let mut locals = vec![None; program.main.slots];
    locals[0] = Some(Term::Constant(machine.stack[0].clone()));
    let mut compiler = Compiler {
        machine,
        column_of,
        operations: vec![Operation::Constant(0), Operation::Constant(1)],
        fields: Vec::new(),
        locals,
        active: TRUE,
        fails: FALSE,
        result_type: type_of(if result == Kind::Date { Kind::Long } else { result }),
        emits: context.is_void(),
        result: FALSE,
        has_result: FALSE,
    };
    if program.uses_score {
        let slot = context.variables().iter().position(|it| it.0 == "_score")?;
        compiler.locals[slot] = Some(Term::Column(Type::Double, compiler.push(Operation::Score)?));
    }
    compiler.block(&program.main.body)?;
    compiler.active = TRUE;
    let lacks_result = compiler.not(compiler.has_result)?;
    compiler.fail_where(lacks_result)?;
    let Compiler { operations, fields, result, fails, .. } = compiler;
    let fails = (fails != FALSE).then_some(fails);
    Some(Batch { registers: vec![Vec::new(); operations.len()], operations, fields, result, fails })
}

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Bool => Type::Bool,
        Kind::Long => Type::Long,
        Kind::Double => Type::Double,
        Kind::Date => DATE,
    }
}

impl Term {
    fn ty(&self) -> Option<Type> {
        match self {
            Self::Constant(value) => value.primitive().filter(|ty| *ty != Type::Char),
            Self::Column(ty, _) => Some(*ty),
        }
    }
}

impl Compiler<'_, '_> {
    fn push(&mut self, operation: Operation) -> Option<Register> {
        let known = self.operations.iter().position(|known| match (known, &operation) {
            (Operation::Constant(left), Operation::Constant(right)) => left == right,
            (Operation::Value(left), Operation::Value(right))
            | (Operation::Count(left), Operation::Count(right)) => left == right,
            _ => false,
        });
        if known.is_none() {
            self.operations.push(operation);
        }
        known.or(Some(self.operations.len() - 1)).filter(|it| *it < MAX_OPERATIONS)
    }

    fn kernel(&mut self, kernel: Kernel, left: Register, right: Register) -> Option<Register> {
        self.push(Operation::Kernel(kernel, left, right))
    }

    fn and(&mut self, left: Register, right: Register) -> Option<Register> {
        match (left, right) {
            (FALSE, _) | (_, FALSE) => Some(FALSE),
            (TRUE, other) | (other, TRUE) => Some(other),
            _ => self.kernel(AND, left, right),
        }
    }

    fn or(&mut self, left: Register, right: Register) -> Option<Register> {
        match (left, right) {
            (TRUE, _) | (_, TRUE) => Some(TRUE),
            (FALSE, other) | (other, FALSE) => Some(other),
            _ => self.kernel(OR, left, right),
        }
    }

    fn not(&mut self, of: Register) -> Option<Register> {
        if of <= TRUE { Some(TRUE - of) } else { self.kernel(XOR, of, TRUE) }
    }

    fn select(
        &mut self,
        condition: Register,
        then: Register,
        otherwise: Register,
    ) -> Option<Register> {
        match condition {
            TRUE => Some(then),
            FALSE => Some(otherwise),
            _ => self.push(Operation::Select { condition, then, otherwise }),
        }
    }

    /// Leaves the active documents for which `condition` holds to the interpreter.
    fn fail_where(&mut self, condition: Register) -> Option<()> {
        let failing = self.and(self.active, condition)?;
        self.fails = self.or(self.fails, failing)?;
        Some(())
    }

    /// A column of the term's values as the type `to`. Without `explicit` it only widens.
    fn convert(&mut self, term: &Term, to: Type, explicit: bool) -> Option<Register> {
        match *term {
            Term::Constant(ref value) => {
                let bits = match cast(value.clone(), to, explicit).ok()? {
                    Value::Bool(flag) => flag.into(),
                    real @ (Value::Float(_) | Value::Double(_)) => real.as_double()?.to_bits(),
                    whole => whole.as_long().filter(|_| to >= Type::Int)? as u64,
                };
                self.push(Operation::Constant(bits))
            }
            Term::Column(from, of) if from == to => Some(of),
            Term::Column(from, _) if !(from.is_numeric() && (explicit || from.widens_to(to))) => {
                None
            }
            Term::Column(Type::Int, of) if to == Type::Long => Some(of),
            Term::Column(Type::Float, of) if to == Type::Double => Some(of),
            Term::Column(from, of) => self.kernel(kernels::conversion(from, to)?, of, of),
        }
    }

    fn column(&mut self, expr: &Expr, ty: Type) -> Option<Register> {
        let term = self.term(expr)?;
        self.convert(&term, ty, false)
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        block
            .iter()
            .try_for_each(|it| if self.active == FALSE { Some(()) } else { self.statement(it) })
    }

    fn statement(&mut self, statement: &Statement) -> Option<()> {
        match statement {
            Statement::Declare(slot, value) => self.term(value).map(|term| self.set(*slot, term)),
            Statement::Block(block) => self.block(block),
            Statement::Expr(Expr { kind: ExprKind::Static { class: "", name, args }, .. }) => {
                let ("emit", [value]) = (self.machine.program.string(*name), &args[..]) else {
                    return None;
                };
                self.fail_where(self.has_result)?;
                self.give(value)
            }
            Statement::Expr(expr) => self.term(expr).map(drop),
            Statement::Return(value) => {
                match value {
                    Some(value) if !self.emits => self.give(value)?,
                    None if self.emits => {}
                    _ => return None,
                }
                self.active = FALSE;
                Some(())
            }
            Statement::If(branches, otherwise) => {
                let mut continuing = FALSE;
                for (condition, block) in branches {
                    let holds = if self.active == FALSE {
                        FALSE
                    } else {
                        self.column(condition, Type::Bool)?
                    };
                    let others = self.not(holds).and_then(|it| self.and(self.active, it))?;
                    self.active = self.and(self.active, holds)?;
                    self.block(block)?;
                    continuing = self.or(continuing, self.active)?;
                    self.active = others;
                }
                self.block(otherwise)?;
                self.active = self.or(continuing, self.active)?;
                Some(())
            }
            _ => None,
        }
    }

    /// Makes `value` the active documents' result.
    fn give(&mut self, value: &Expr) -> Option<()> {
        // Branches of different types need not agree, since each is converted.
        if let ExprKind::Conditional(parts) = &value.kind
            && !value.ty.is_numeric()
        {
            let (outer, holds) = (self.active, self.column(&parts[0], Type::Bool)?);
            for (condition, branch) in [(holds, &parts[1]), (self.not(holds)?, &parts[2])] {
                self.active = self.and(outer, condition)?;
                if self.active != FALSE {
                    self.give(branch)?;
                }
            }
            self.active = outer;
            return Some(());
        }
        let value = self.column(value, self.result_type)?;
        self.result = if self.has_result == FALSE {
            value
        } else {
            self.select(self.active, value, self.result)?
        };
        self.has_result = self.or(self.has_result, self.active)?;
        Some(())
    }

    fn set(&mut self, slot: usize, term: Term) {
        if let Term::Constant(value) = &term {
            self.machine.stack[slot] = value.clone();
        }
        self.locals[slot] = Some(term);
    }

    /// One term where `condition` holds, and another elsewhere. If their types differ, the documents
    /// that take the narrower are left to the interpreter, since later arithmetic depends on it.
    fn merge(&mut self, condition: Register, then: &Term, otherwise: &Term) -> Option<Term> {
        let (first, second) = (then.ty()?, otherwise.ty()?);
        let ty = first.max(second);
        if first != second {
            let narrower = if first == ty { self.not(condition)? } else { condition };
            let outer = std::mem::replace(&mut self.active, TRUE);
            self.fail_where(narrower)?;
            self.active = outer;
        }
        let (then, otherwise) =
            (self.convert(then, ty, false)?, self.convert(otherwise, ty, false)?);
        Some(Term::Column(ty, self.select(condition, then, otherwise)?))
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        let is_pure = match &expr.kind {
            ExprKind::Local(slot) => matches!(self.locals[*slot], Some(Term::Constant(_))),
            ExprKind::Method { name, .. } => {
                PURE_METHODS.split(' ').any(|it| it == self.machine.program.string(*name))
            }
            ExprKind::Static { class, .. } => {
                matches!(
                    *class,
                    "Math" | "Integer" | "Long" | "Double" | "ZonedDateTime" | "Instant"
                )
            }
            ExprKind::DocField(..)
            | ExprKind::Assign { .. }
            | ExprKind::Call { .. }
            | ExprKind::Lambda { .. }
            | ExprKind::Reference { .. } => false,
            _ => true,
        };
        is_pure && expr.kind.children().all(|child| self.is_constant(child))
    }

    fn constant(&mut self, expr: &Expr) -> Option<Value> {
        self.is_constant(expr).then(|| self.machine.evaluate(expr).ok())?
    }

    /// Compiles `expr` for the active documents for which `condition` holds.
    fn term_where(&mut self, condition: Register, expr: &Expr) -> Option<Term> {
        let outer = self.active;
        self.active = self.and(outer, condition)?;
        let term = self.term(expr);
        self.active = outer;
        term
    }

    fn term(&mut self, expr: &Expr) -> Option<Term> {
        if self.is_constant(expr) {
            return self.machine.evaluate(expr).ok().map(Term::Constant);
        }
        let program = self.machine.program;
        match &expr.kind {
            ExprKind::Local(slot) => self.locals[*slot].clone(),
            ExprKind::DocField(field, part) => self.doc_field(field, *part),
            ExprKind::Binary(operator, left, right) => {
                let (left, right) = (self.term(left)?, self.term(right)?);
                self.binary(*operator, &left, &right)
            }
            ExprKind::Unary(Unary::Not, of) => {
                let of = self.column(of, Type::Bool)?;
                Some(Term::Column(Type::Bool, self.not(of)?))
            }
            ExprKind::Unary(Unary::Minus, of) => {
                let of = self.term(of)?;
                self.binary(Binary::Multiply, &of, &Term::Constant(Value::Int(-1)))
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let (is_and, left) =
                    (matches!(expr.kind, ExprKind::And(..)), self.column(left, Type::Bool)?);
                let goes_on = if is_and { left } else { self.not(left)? };
                let right = if goes_on == FALSE {
                    Term::Column(Type::Bool, FALSE)
                } else {
                    self.term_where(goes_on, right)?
                };
                let right = self.convert(&right, Type::Bool, false)?;
                Some(Term::Column(
                    Type::Bool,
                    if is_and { self.and(left, right)? } else { self.or(left, right)? },
                ))
            }
            ExprKind::Conditional(parts) => self.conditional(parts, expr.ty),
            ExprKind::Cast { of, explicit } => {
                let of = self.term(of)?;
                self.cast(of, expr.ty, *explicit)
            }
            ExprKind::Assign { target, operator, value, gives_old: false } => {
                self.assign(target, *operator, value)
            }
            ExprKind::Static { class: "Math" | "", name, args } => {
                self.function(program.string(*name), args)
            }
            ExprKind::Field { of, name, .. } => self.getter(of, program.string(*name)),
            ExprKind::Method { of, name, args, .. } if args.is_empty() => {
                self.getter(of, program.string(*name))
            }
            _ => None,
        }
    }

    fn cast(&mut self, term: Term, to: Type, explicit: bool) -> Option<Term> {
        match term {
            _ if to == Type::Def => Some(term),
            Term::Constant(value) => cast(value, to, explicit).ok().map(Term::Constant),
            _ => Some(Term::Column(to, self.convert(&term, to, explicit)?)),
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], ty: Type) -> Option<Term> {
        let holds = self.column(condition, Type::Bool)?;
        let (fails, ty) = (self.not(holds)?, if ty.is_numeric() { ty } else { Type::Def });
        let mut branch = |condition, expr| {
            self.term_where(condition, expr).and_then(|it| self.cast(it, ty, true))
        };
        match holds {
            TRUE => branch(TRUE, then),
            FALSE => branch(TRUE, otherwise),
            _ => {
                let (then, otherwise) = (branch(holds, then)?, branch(fails, otherwise)?);
                self.merge(holds, &then, &otherwise)
            }
        }
    }

    fn assign(&mut self, target: &Expr, operator: Option<Binary>, value: &Expr) -> Option<Term> {
        let ExprKind::Local(slot) = target.kind else { return None };
        let (old, mut new) = (self.locals[slot].clone()?, self.term(value)?);
        if let Some(operator) = operator {
            let ty = Some(target.ty).filter(|ty| ty.is_primitive()).or(old.ty())?;
            new = self.binary(operator, &old, &new).and_then(|it| self.cast(it, ty, true))?;
        }
        let merged =
            if self.active == TRUE { new.clone() } else { self.merge(self.active, &new, &old)? };
        self.set(slot, merged);
        Some(new)
    }

    fn doc_field(&mut self, field: &Expr, part: DocPart) -> Option<Term> {
        let Value::Text(name) = self.constant(field)? else { return None };
        let Column { kind, is_dense } = (self.column_of)(&name)?;
        let field = self.fields.iter().position(|it| **it == *name).unwrap_or_else(|| {
            self.fields.push(String::from(&*name));
            self.fields.len() - 1
        });
        let count = if is_dense { TRUE } else { self.push(Operation::Count(field))? };
        if part == DocPart::Size {
            return Some(Term::Column(Type::Int, count));
        }
        let is_empty = if is_dense { FALSE } else { self.kernel(IS_ZERO, count, count)? };
        if part == DocPart::IsEmpty {
            return Some(Term::Column(Type::Bool, is_empty));
        }
        self.fail_where(is_empty)?;
        Some(Term::Column(type_of(kind), self.push(Operation::Value(field))?))
    }

    fn binary(&mut self, operator: Binary, left: &Term, right: &Term) -> Option<Term> {
        let ty = match (left.ty()?, right.ty()?) {
            (Type::Bool, Type::Bool) => Type::Bool,
            (left, right) => Some(left.promote(right)).filter(|ty| ty.is_numeric())?,
        };
        let kernel = kernels::binary(operator, ty)?;
        let (left, right) = (self.convert(left, ty, false)?, self.convert(right, ty, false)?);
        if matches!(operator, Binary::Divide | Binary::Remainder) && ty <= Type::Long {
            let is_zero = self.kernel(IS_ZERO, right, right)?;
            self.fail_where(is_zero)?;
        }
        let compares = crate::parser::result_type(operator, ty, ty).ok()? == Type::Bool;
        Some(Term::Column(
            if compares { Type::Bool } else { ty },
            self.kernel(kernel, left, right)?,
        ))
    }

    fn getter(&mut self, of: &Expr, name: &str) -> Option<Term> {
        const INSTANT: Type = Type::Class("Instant");
        match (self.term(of)?, name) {
            (Term::Column(DATE, of), "toInstant") => Some(Term::Column(INSTANT, of)),
            (Term::Column(DATE | INSTANT, of), "toEpochMilli" | "millis" | "getMillis") => {
                Some(Term::Column(Type::Long, of))
            }
            (number, _) => {
                let ty = name
                    .strip_suffix("Value")
                    .and_then(Type::named)
                    .filter(|ty| ty.is_numeric())?;
                self.cast(number, ty, true)
            }
        }
    }

    fn function(&mut self, name: &str, args: &[Expr]) -> Option<Term> {
        if let (true, [fixed @ .., value]) = (name.starts_with("decay"), args) {
            let fixed = fixed.iter().map(|arg| self.constant(arg)).collect::<Option<Vec<_>>>()?;
            let decay = Decay::new(name, &fixed).ok()??;
            let value = match decay.origin {
                Origin::Number(_) => self.column(value, Type::Double)?,
                Origin::Millis(_) if let Term::Column(DATE, value) = self.term(value)? => value,
                _ => return None,
            };
            return Some(Term::Column(Type::Double, self.push(Operation::Decay(decay, value))?));
        }
        let args =
            args.iter().map(|arg| self.column(arg, Type::Double)).collect::<Option<Vec<_>>>()?;
        let result = match (name, &args[..]) {
            ("round", &[x]) => {
                return Some(Term::Column(Type::Long, self.kernel(kernels::ROUND, x, x)?));
            }
            ("sigmoid", &[value, pivot, exponent]) => {
                let pow = kernels::math("pow", 2)?;
                let (value, pivot) =
                    (self.kernel(pow, value, exponent)?, self.kernel(pow, pivot, exponent)?);
                self.kernel(kernels::math("saturation", 2)?, value, pivot)?
            }
            (_, &[x, ..]) if let Some(kernel) = kernels::math(name, args.len()) => {
                self.kernel(kernel, x, *args.last()?)?
            }
            (_, &[x]) => self.push(Operation::Math(math::of_one(name)?, x))?,
            (_, &[x, y]) => self.push(Operation::Math2(math::of_two(name)?, x, y))?,
            _ => return None,
        };
        Some(Term::Column(Type::Double, result))
    }
}

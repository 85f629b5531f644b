//! Specialises a script for a batch: evaluates what is the same for every document, and turns the
//! rest into operations on columns. Anything else gives `None`.

use std::cell::Cell;
use std::rc::Rc;

use sakuin_datetime::TimeZone;

use super::kernels::{self, AND, IS_ZERO, Kernel, OR, XOR};
use super::{Batch, Column, Kind, Operation, Register};
use crate::interpreter::Machine;
use crate::library::math;
use crate::library::scoring::{Decay, Origin};
use crate::operators::{self, cast};
use crate::tree::{Binary, DocPart, Expr, ExprKind, Unary};
use crate::types::Type;
use crate::{NoInputs, Object, Runner, Value};

const MAX_OPERATIONS: usize = 256;
/// Compiling cannot be cancelled. It gives up after visiting this many statements, expressions and
/// items, which loops and calls multiply.
const MAX_WORK: usize = 50_000;
/// The first two operations.
pub(super) const FALSE: Register = 0;
pub(super) const TRUE: Register = 1;
/// The type of a column of dates.
pub(super) const DATE: Type = Type::Class("ZonedDateTime");
const PURE_CLASSES: &str = "Math Integer Long Double ZonedDateTime Instant ZoneId ZoneOffset";
/// The methods that may be called once for all documents, since they change nothing.
const PURE_METHODS: &str = "get getOrDefault containsKey contains size length isEmpty equals \
    intValue longValue floatValue doubleValue toInstant toEpochMilli";

#[derive(Clone)]
pub(super) enum Term {
    /// The same for every document.
    Constant(Value),
    Column(Type, Register),
    /// A `def` whose type differs between documents: a column of each type, and where that holds.
    Mixed(Vec<(Register, Term)>),
    /// A list literal. Nothing that could change it is compiled.
    List(Rc<[Term]>),
    /// A column of dates, in a time zone.
    Zoned(Register, TimeZone),
    /// A column of the numbers of a `DayOfWeek` or a `Month`.
    Enum(&'static str, Register),
}

/// The script's variables, or those of a call that is being inlined.
pub(super) struct Frame {
    /// `None` for `doc` and the other inputs that are not columns. The machine has the constants too.
    locals: Vec<Option<Term>>,
    /// The depth at which each was declared.
    depths: Vec<usize>,
    /// In a call, each value that has been returned, and for which documents.
    pub returned: Option<Vec<(Register, Term)>>,
}

impl Frame {
    pub fn new(slots: usize, is_call: bool) -> Self {
        Self { locals: vec![None; slots], depths: vec![0; slots], returned: is_call.then(Vec::new) }
    }
}

pub(super) struct Compiler<'a, 'm> {
    pub machine: Machine<'m>,
    column_of: &'a dyn Fn(&str) -> Option<Column>,
    /// If false, a value has only the widest of its types, and the interpreter gets the documents that
    /// have another. That takes fewer operations.
    keeps_types: bool,
    operations: Vec<Operation>,
    fields: Vec<String>,
    pub frame: Frame,
    pub calls: usize,
    work_left: Cell<usize>,
    /// The documents for which the code being compiled runs.
    pub active: Register,
    /// How many conditions that differ between documents it is under.
    pub depth: usize,
    fails: Register,
    pub result_type: Type,
    /// A runtime field's result is what it emits, and not what it returns.
    pub emits: bool,
    pub result: Register,
    pub has_result: Register,
}

pub fn compile(
    runner: &mut Runner,
    column_of: &dyn Fn(&str) -> Option<Column>,
    result: Kind,
    keeps_types: bool,
) -> Option<Batch> {
    let (context, inputs) = (runner.context(), &mut NoInputs(0));
    let machine = runner.machine(inputs);
    let program = Some(machine.program).filter(|it| !it.varies && !it.uses_source)?;
    let mut frame = Frame::new(program.main.slots, false);
    frame.locals[0] = Some(Term::Constant(machine.stack[0].clone()));
    let mut compiler = Compiler {
        machine,
        column_of,
        operations: vec![Operation::Constant(0), Operation::Constant(1)],
        fields: Vec::new(),
        frame,
        keeps_types,
        calls: 0,
        work_left: Cell::new(MAX_WORK),
        depth: 0,
        active: TRUE,
        fails: FALSE,
        result_type: type_of(if result == Kind::Date { Kind::Long } else { result }),
        emits: context.is_void(),
        result: FALSE,
        has_result: FALSE,
    };
    if program.uses_score {
        let slot = context.variables().iter().position(|it| it.0 == "_score")?;
        compiler.frame.locals[slot] =
            Some(Term::Column(Type::Double, compiler.push(Operation::Score)?));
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
            Self::Mixed(_) | Self::List(_) | Self::Zoned(..) | Self::Enum(..) => None,
        }
    }

    /// Its parts that each have one type, and where each holds.
    fn variants(self) -> Vec<(Register, Self)> {
        if let Self::Mixed(variants) = self { variants } else { vec![(TRUE, self)] }
    }
}

impl Compiler<'_, '_> {
    pub(super) fn spend(&self, work: usize) -> Option<()> {
        let left = self.work_left.get().checked_sub(work);
        self.work_left.set(left.unwrap_or(0));
        left.map(drop)
    }

    /// The items, if it is a list.
    pub(super) fn items(&mut self, list: &Expr) -> Option<Vec<Term>> {
        match self.term(list)? {
            Term::List(items) => self.spend(items.len()).map(|()| items.to_vec()),
            Term::Constant(Value::List(list)) => {
                self.spend(list.len())?;
                (0..list.len()).map(|at| list.get(at).map(Term::Constant)).collect()
            }
            _ => None,
        }
    }

    pub(super) fn push(&mut self, operation: Operation) -> Option<Register> {
        let known = self.operations.iter().position(|known| match (known, &operation) {
            (Operation::Constant(left), Operation::Constant(right)) => left == right,
            (Operation::Value(left, nth), Operation::Value(right, other)) => {
                (left, nth) == (right, other)
            }
            (Operation::Count(left), Operation::Count(right)) => left == right,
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

    pub(super) fn and(&mut self, left: Register, right: Register) -> Option<Register> {
        match (left, right) {
            (FALSE, _) | (_, FALSE) => Some(FALSE),
            (TRUE, other) | (other, TRUE) => Some(other),
            _ => self.kernel(AND, left, right),
        }
    }

    pub(super) fn or(&mut self, left: Register, right: Register) -> Option<Register> {
        match (left, right) {
            (TRUE, _) | (_, TRUE) => Some(TRUE),
            (FALSE, other) | (other, FALSE) => Some(other),
            _ => self.kernel(OR, left, right),
        }
    }

    pub(super) fn not(&mut self, of: Register) -> Option<Register> {
        if of <= TRUE { Some(TRUE - of) } else { self.kernel(XOR, of, TRUE) }
    }

    pub(super) fn select(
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
    pub(super) fn fail_where(&mut self, condition: Register) -> Option<()> {
        let failing = self.and(self.active, condition)?;
        self.fails = self.or(self.fails, failing)?;
        Some(())
    }

    /// A column of the term's values as the type `to`. Without `explicit` it only widens.
    pub(super) fn convert(&mut self, term: &Term, to: Type, explicit: bool) -> Option<Register> {
        match *term {
            Term::Constant(ref value) => {
                let bits = match cast(value.clone(), to, explicit).ok()? {
                    Value::Bool(flag) => flag.into(),
                    real @ (Value::Float(_) | Value::Double(_)) => real.as_double()?.to_bits(),
                    whole => whole.as_long().filter(|_| to >= Type::Int)? as u64,
                };
                self.push(Operation::Constant(bits))
            }
            Term::Mixed(ref variants) => {
                let ((_, first), rest) = variants.split_first()?;
                rest.iter().try_fold(
                    self.convert(first, to, explicit)?,
                    |merged, (condition, term)| {
                        let column = self.convert(term, to, explicit)?;
                        self.select(*condition, column, merged)
                    },
                )
            }
            Term::List(_) | Term::Zoned(..) | Term::Enum(..) => None,
            Term::Column(from, of) if from == to => Some(of),
            Term::Column(from, _) if !(from.is_numeric() && (explicit || from.widens_to(to))) => {
                None
            }
            Term::Column(Type::Int, of) if to == Type::Long => Some(of),
            Term::Column(Type::Float, of) if to == Type::Double => Some(of),
            Term::Column(from, of) => self.kernel(kernels::conversion(from, to)?, of, of),
        }
    }

    pub(super) fn column(&mut self, expr: &Expr, ty: Type) -> Option<Register> {
        let term = self.term(expr)?;
        self.convert(&term, ty, false)
    }

    pub(super) fn declare(&mut self, slot: usize, term: Term) {
        self.frame.depths[slot] = self.depth;
        self.set(slot, term);
    }

    fn set(&mut self, slot: usize, term: Term) {
        if let Term::Constant(value) = &term {
            self.machine.stack[slot] = value.clone();
        }
        self.frame.locals[slot] = Some(term);
    }

    /// One term where `condition` holds, and another elsewhere.
    fn merge(&mut self, condition: Register, then: Term, otherwise: Term) -> Option<Term> {
        let elsewhere = self.not(condition)?;
        self.join(vec![(condition, then), (elsewhere, otherwise)])
    }

    /// Each term where its condition holds. No two conditions hold for one document.
    pub(super) fn join(&mut self, mut parts: Vec<(Register, Term)>) -> Option<Term> {
        if parts.len() == 1 {
            return parts.pop().map(|(_, term)| term);
        }
        let mut flat = Vec::new();
        for (outer, term) in parts {
            for (inner, term) in term.variants() {
                flat.push((self.and(outer, inner)?, term.ty()?, term));
            }
        }
        let widest = flat.iter().map(|(_, ty, _)| *ty).max()?;
        let mut by_type = Vec::<(Register, Type, Register)>::new();
        for (condition, mut ty, term) in flat {
            if !self.keeps_types && ty != widest {
                self.fails = self.or(self.fails, condition)?;
                ty = widest;
            }
            let column = self.convert(&term, ty, false)?;
            match by_type.iter_mut().find(|(_, known, _)| *known == ty) {
                Some((any, _, merged)) => {
                    (*any, *merged) =
                        (self.or(*any, condition)?, self.select(condition, column, *merged)?);
                }
                None => by_type.push((condition, ty, column)),
            }
        }
        Some(match by_type[..] {
            [(_, ty, column)] => Term::Column(ty, column),
            _ => Term::Mixed(
                by_type.into_iter().map(|(at, ty, it)| (at, Term::Column(ty, it))).collect(),
            ),
        })
    }

    /// Compiles something for the active documents for which `condition` holds.
    pub(super) fn under<T>(
        &mut self,
        condition: Register,
        compile: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let outer = (self.active, self.depth);
        (self.active, self.depth) =
            (self.and(self.active, condition)?, self.depth + usize::from(condition != TRUE));
        let output = compile(self);
        (self.active, self.depth) = outer;
        output
    }

    fn is_constant(&self, expr: &Expr) -> bool {
        let is_pure = match &expr.kind {
            ExprKind::Local(slot) => matches!(self.frame.locals[*slot], Some(Term::Constant(_))),
            ExprKind::Method { name, .. } => {
                PURE_METHODS.split(' ').any(|it| it == self.machine.program.string(*name))
            }
            ExprKind::Static { class, .. } => PURE_CLASSES.split(' ').any(|it| it == *class),
            ExprKind::DocField(..)
            | ExprKind::Assign { .. }
            | ExprKind::Call { .. }
            | ExprKind::Lambda { .. }
            | ExprKind::Reference { .. } => false,
            _ => true,
        };
        is_pure
            && self.spend(1).is_some()
            && expr.kind.children().all(|child| self.is_constant(child))
    }

    pub(super) fn constant(&mut self, expr: &Expr) -> Option<Value> {
        self.is_constant(expr).then(|| self.machine.evaluate(expr).ok())?
    }

    pub(super) fn term(&mut self, expr: &Expr) -> Option<Term> {
        if self.is_constant(expr) {
            return self.machine.evaluate(expr).ok().map(Term::Constant);
        }
        self.spend(1)?;
        let program = self.machine.program;
        match &expr.kind {
            ExprKind::Local(slot) => self.frame.locals[*slot].clone(),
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
                    self.under(goes_on, |this| this.term(right))?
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
            ExprKind::Assign { target, operator, value, gives_old } => {
                let (old, new) = self.assign(target, *operator, value)?;
                Some(if *gives_old { old } else { new })
            }
            ExprKind::Call { function, args } => self.call(&program.functions[*function], args),
            ExprKind::List(items) if !matches!(expr.ty, Type::Array(..)) => {
                let terms = items
                    .iter()
                    .map(|item| self.term(item).filter(|it| !matches!(it, Term::List(_))));
                terms.collect::<Option<_>>().map(Term::List)
            }
            ExprKind::Index { of, key } => self.item(of, key),
            ExprKind::Static { class: "Math" | "", name, args } => {
                self.function(program.string(*name), args)
            }
            ExprKind::Field { of, name, .. } => {
                let (first, rest) = program.string(*name).split_at_checked(1)?;
                self.method(of, &["get", &first.to_ascii_uppercase(), rest].concat(), &[])
            }
            ExprKind::Method { of, name, args, .. } => self.method(of, program.string(*name), args),
            _ => None,
        }
    }

    pub(super) fn cast(&mut self, term: Term, to: Type, explicit: bool) -> Option<Term> {
        match term {
            _ if to == Type::Def => Some(term),
            Term::List(_) if to == Type::Class("List") => Some(term),
            Term::Zoned(..) if to == DATE => Some(term),
            Term::Constant(value) => cast(value, to, explicit).ok().map(Term::Constant),
            _ => Some(Term::Column(to, self.convert(&term, to, explicit)?)),
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], ty: Type) -> Option<Term> {
        let holds = self.column(condition, Type::Bool)?;
        let (elsewhere, ty) = (self.not(holds)?, if ty.is_numeric() { ty } else { Type::Def });
        let mut branch = |condition, expr| {
            self.under(condition, |this| this.term(expr)).and_then(|it| self.cast(it, ty, true))
        };
        match holds {
            TRUE => branch(TRUE, then),
            FALSE => branch(TRUE, otherwise),
            _ => {
                let (then, otherwise) = (branch(holds, then)?, branch(elsewhere, otherwise)?);
                self.merge(holds, then, otherwise)
            }
        }
    }

    fn item(&mut self, of: &Expr, key: &Expr) -> Option<Term> {
        let (items, key) = (self.items(of)?, self.term(key)?);
        let length = items.len() as i32;
        if let Term::Constant(Value::Int(at)) = key {
            return items
                .into_iter()
                .nth(usize::try_from(if at < 0 { at + length } else { at }).ok()?);
        }
        // The interpreter gets negative indexes, which count from the end, and those out of range.
        let (key, mut parts, mut is_known) =
            (Some(key).filter(|it| it.ty() == Some(Type::Int))?, Vec::new(), FALSE);
        for (at, item) in (0..).zip(items) {
            let is_at = self.binary(Binary::Equal, &key, &Term::Constant(Value::Int(at)))?;
            let is_at = self.convert(&is_at, Type::Bool, false)?;
            is_known = self.or(is_known, is_at)?;
            parts.push((is_at, item));
        }
        let is_unknown = self.not(is_known)?;
        self.fail_where(is_unknown)?;
        self.join(parts)
    }

    /// Returns the variable's old value and its new one.
    fn assign(
        &mut self,
        target: &Expr,
        operator: Option<Binary>,
        value: &Expr,
    ) -> Option<(Term, Term)> {
        let ExprKind::Local(slot) = target.kind else { return None };
        let (old, mut new) = (self.frame.locals[slot].clone()?, self.term(value)?);
        if let Some(operator) = operator {
            let ty = Some(target.ty).filter(|ty| ty.is_primitive()).or(old.ty())?;
            new = self.binary(operator, &old, &new).and_then(|it| self.cast(it, ty, true))?;
        }
        let merged = if self.depth == self.frame.depths[slot] {
            new.clone()
        } else {
            self.merge(self.active, new.clone(), old.clone())?
        };
        self.set(slot, merged);
        Some((old, new))
    }

    /// The field's number in the batch.
    fn field_named(&mut self, name: &Expr) -> Option<(usize, Column)> {
        let Value::Text(name) = self.constant(name)? else { return None };
        let column = (self.column_of)(&name)?;
        let field = self.fields.iter().position(|it| **it == *name).unwrap_or_else(|| {
            self.fields.push(String::from(&*name));
            self.fields.len() - 1
        });
        Some((field, column))
    }

    /// If `expr` is `doc[field]`, each of its values, and for which documents there is one.
    pub(super) fn doc_values(&mut self, expr: &Expr) -> Option<Vec<(Register, Term)>> {
        let ExprKind::Index { of, key } = &expr.kind else { return None };
        let ExprKind::Local(slot) = of.kind else { return None };
        let is_doc = matches!(self.machine.stack[slot].as_object(), Some(Object::Doc));
        (is_doc && self.frame.locals[slot].is_none()).then_some(())?;
        let (field, Column { kind, max_values, .. }) = self.field_named(key)?;
        let count = Term::Column(Type::Int, self.push(Operation::Count(field))?);
        let value = |nth: usize| {
            let exists =
                self.binary(Binary::Greater, &count, &Term::Constant(Value::count(nth)))?;
            let exists = self.convert(&exists, Type::Bool, false)?;
            Some((exists, Term::Column(type_of(kind), self.push(Operation::Value(field, nth))?)))
        };
        (0..max_values).map(value).collect()
    }

    fn doc_field(&mut self, field: &Expr, part: DocPart) -> Option<Term> {
        let (field, Column { kind, is_dense, .. }) = self.field_named(field)?;
        let count = if is_dense { TRUE } else { self.push(Operation::Count(field))? };
        if part == DocPart::Size {
            return Some(Term::Column(Type::Int, count));
        }
        let is_empty = if is_dense { FALSE } else { self.kernel(IS_ZERO, count, count)? };
        if part == DocPart::IsEmpty {
            return Some(Term::Column(Type::Bool, is_empty));
        }
        self.fail_where(is_empty)?;
        Some(Term::Column(type_of(kind), self.push(Operation::Value(field, 0))?))
    }

    pub(super) fn binary(&mut self, operator: Binary, left: &Term, right: &Term) -> Option<Term> {
        if matches!(left, Term::Mixed(_)) || matches!(right, Term::Mixed(_)) {
            let mut parts = Vec::new();
            for (first, left) in left.clone().variants() {
                for (second, right) in right.clone().variants() {
                    let both = self.and(first, second)?;
                    parts.push((
                        both,
                        self.under(both, |this| this.binary(operator, &left, &right))?,
                    ));
                }
            }
            return self.join(parts);
        }
        if let (Term::Constant(first), Term::Constant(second), Some(_)) =
            (left, right, left.ty().and(right.ty()))
        {
            return operators::binary(operator, first, second, self.machine.heap)
                .ok()
                .map(Term::Constant);
        }
        if let (Term::Enum(class, numbers), Term::Constant(other))
        | (Term::Constant(other), Term::Enum(class, numbers)) = (left, right)
        {
            return self.compare_enum(operator, class, *numbers, other);
        }
        let ty = match (left.ty()?, right.ty()?) {
            (Type::Bool, Type::Bool) => Type::Bool,
            // A shift has the type of its left side.
            (left @ (Type::Int | Type::Long), Type::Int | Type::Long) if operator.is_shift() => {
                left
            }
            (left, right) => Some(left.promote(right)).filter(|ty| ty.is_numeric())?,
        };
        let kernel = kernels::binary(operator, ty)?;
        let (left, right) =
            (self.convert(left, ty, false)?, self.convert(right, ty, operator.is_shift())?);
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

    fn method(&mut self, of: &Expr, name: &str, args: &[Expr]) -> Option<Term> {
        let of = self.term(of)?;
        match name.strip_suffix("Value").and_then(Type::named).filter(|ty| ty.is_numeric()) {
            Some(ty) if args.is_empty() => self.cast(of, ty, true),
            _ => self.date_method(of, name, args),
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

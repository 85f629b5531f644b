//! Compiles a script's statements for a batch. Both branches of a condition run, each for its own
//! documents. A loop is unrolled if it runs equally often for all or is over a field's values, and
//! a call is inlined.

use super::compile::{Compiler, FALSE, Frame, TRUE, Term};
use crate::Value;
use crate::tree::{Block, Expr, ExprKind, Function, Loop, LoopKind, Statement};
use crate::types::Type;

const MAX_NESTED_CALLS: usize = 4;

impl Compiler<'_, '_> {
    pub(super) fn block(&mut self, block: &Block) -> Option<()> {
        self.spend(1 + block.len())?;
        block
            .iter()
            .try_for_each(|it| if self.active == FALSE { Some(()) } else { self.statement(it) })
    }

    fn statement(&mut self, statement: &Statement) -> Option<()> {
        match statement {
            Statement::Declare(slot, value) => {
                self.term(value).map(|term| self.declare(*slot, term))
            }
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
                match (value, self.frame.returned.is_some()) {
                    (Some(value), true) => {
                        let term = self.term(value)?;
                        self.frame.returned.as_mut()?.push((self.active, term));
                    }
                    (Some(value), false) if !self.emits => self.give(value)?,
                    (None, false) if self.emits => {}
                    _ => return None,
                }
                self.active = FALSE;
                Some(())
            }
            Statement::If(branches, otherwise) => self.branches(branches, otherwise),
            Statement::Loop(it) => self.unroll(it),
            _ => None,
        }
    }

    fn branches(&mut self, branches: &[(Expr, Block)], otherwise: &Block) -> Option<()> {
        let (depth, mut continuing) = (self.depth, FALSE);
        for (condition, block) in branches {
            let holds =
                if self.active == FALSE { FALSE } else { self.column(condition, Type::Bool)? };
            self.depth = self.depth.max(depth + usize::from(holds > TRUE));
            let others = self.not(holds).and_then(|it| self.and(self.active, it))?;
            self.active = self.and(self.active, holds)?;
            self.block(block)?;
            continuing = self.or(continuing, self.active)?;
            self.active = others;
        }
        self.block(otherwise)?;
        (self.active, self.depth) = (self.or(continuing, self.active)?, depth);
        Some(())
    }

    fn unroll(&mut self, Loop { kind, body, .. }: &Loop) -> Option<()> {
        match kind {
            LoopKind::Each { slot, ty, of } if let Some(values) = self.doc_values(of) => {
                values.into_iter().try_for_each(|(exists, value)| {
                    let others = self.not(exists).and_then(|it| self.and(self.active, it))?;
                    (self.active, self.depth) = (self.and(self.active, exists)?, self.depth + 1);
                    let value = self.cast(value, *ty, true)?;
                    self.declare(*slot, value);
                    self.block(body)?;
                    (self.active, self.depth) = (self.or(self.active, others)?, self.depth - 1);
                    Some(())
                })
            }
            LoopKind::Each { slot, ty, of } => self.items(of)?.into_iter().try_for_each(|item| {
                let item = self.cast(item, *ty, true)?;
                self.declare(*slot, item);
                self.block(body)
            }),
            LoopKind::While { condition, step, tests_first } => {
                let mut tests = *tests_first;
                while self.active != FALSE {
                    match condition
                        .as_ref()
                        .filter(|_| tests)
                        .map_or(Some(TRUE), |it| self.column(it, Type::Bool))?
                    {
                        TRUE => self.block(body)?,
                        FALSE => break,
                        _ => return None,
                    }
                    step.iter().try_for_each(|step| self.term(step).map(drop))?;
                    tests = true;
                }
                Some(())
            }
        }
    }

    pub(super) fn call(&mut self, function: &Function, args: &[Expr]) -> Option<Term> {
        if self.calls == MAX_NESTED_CALLS || args.len() != function.parameters.len() {
            return None;
        }
        self.machine.check_stack().ok()?;
        self.spend(function.slots)?;
        let argument =
            |(arg, ty): (&Expr, &Type)| self.term(arg).and_then(|it| self.cast(it, *ty, false));
        let args =
            args.iter().zip(&function.parameters).map(argument).collect::<Option<Vec<_>>>()?;
        let frame = std::mem::replace(&mut self.frame, Frame::new(function.slots, true));
        let stack = std::mem::replace(self.machine.stack, vec![Value::Null; function.slots]);
        args.into_iter().enumerate().for_each(|(slot, term)| self.declare(slot, term));
        let active = self.active;
        self.calls += 1;
        // Documents that reach the function's end without a value go to the interpreter.
        let compiled = self.block(&function.body).and_then(|()| self.fail_where(TRUE));
        (self.active, self.calls, *self.machine.stack) = (active, self.calls - 1, stack);
        let returned = std::mem::replace(&mut self.frame, frame).returned;
        self.join(compiled.and(returned)?)
    }

    /// Makes `value` the active documents' result.
    fn give(&mut self, value: &Expr) -> Option<()> {
        // Branches of different types need not agree, since each is converted.
        if let ExprKind::Conditional(parts) = &value.kind
            && !value.ty.is_numeric()
        {
            let holds = self.column(&parts[0], Type::Bool)?;
            return [(holds, &parts[1]), (self.not(holds)?, &parts[2])].into_iter().try_for_each(
                |(condition, branch)| {
                    self.under(condition, |this| {
                        if this.active == FALSE { Some(()) } else { this.give(branch) }
                    })
                },
            );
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
}

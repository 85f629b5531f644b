//! Parses names, calls, fields and indexes, and records what a script reads from its document.

use super::Parser;
use super::typing::{method_type, node, static_type};
use crate::lexer::Token;
use crate::program::FieldName;
use crate::tree::{DocPart, Expr, ExprKind, Literal};
use crate::types::{STRING, Type};
use crate::{Context, Error, Result, library};

impl<'a> Parser<'a> {
    /// A primary expression, and the members, indexes and increment that follow it.
    pub(super) fn postfix(&mut self) -> Result<Expr> {
        let mut of = self.primary()?;
        while let (at, &Token::Symbol(symbol)) = (self.at(), self.peek()) {
            if !matches!(symbol, "." | "?." | "[" | "++" | "--") {
                break;
            }
            self.next += 1;
            of = match symbol {
                "++" | "--" => return self.increment(of, symbol, true),
                "[" => {
                    let key = self.expression()?;
                    self.expect("]")?;
                    self.index(of, key, at)?
                }
                _ => self.member(of, symbol == "?.", at)?,
            };
        }
        Ok(of)
    }

    fn word(&mut self) -> Result<&'a str> {
        let &Token::Word(word) = self.peek() else { return Err(self.unexpected("a name")) };
        self.next += 1;
        Ok(word)
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.expect("(")?;
        self.separated(")", Self::expression)
    }

    /// What starts with a name: a variable, a call, a static member or a method reference.
    pub(super) fn named(&mut self, word: &'a str) -> Result<Expr> {
        let at = self.at();
        if let Some((Type::Class(class), after)) = self.type_at(self.next) {
            self.next = after;
            return self.static_member(class, at);
        }
        if *self.token(self.next + 1) == Token::Symbol("(") {
            self.next += 1;
            return self.call(word, at);
        }
        let slot = self.variables.iter().position(|it| it.name == word);
        if slot.is_none() && word != "this" {
            return Err(self.unresolved("symbol", word));
        }
        self.next += 1;
        let Some(slot) = slot.filter(|_| !self.is_at("::")) else {
            self.expect("::")?;
            let name = self.word()?;
            let kind =
                ExprKind::Reference { class: "this", name: self.intern(name), receiver: slot };
            self.other_doc_uses += usize::from(word == "doc");
            return node(kind, Type::Def, at);
        };
        let local = node(ExprKind::Local(slot), self.variables[slot].ty, at)?;
        self.other_doc_uses += usize::from(self.is_input(&local, "doc"));
        self.program.uses_score |= self.is_input(&local, "_score");
        Ok(local)
    }

    /// Whether `expr` is one of the context's variables.
    fn is_input(&self, expr: &Expr, name: &str) -> bool {
        let ExprKind::Local(slot) = expr.kind else { return false };
        self.frame.has_context && self.context.variables().get(slot).is_some_and(|it| it.0 == name)
    }

    fn static_member(&mut self, class: &'static str, at: u32) -> Result<Expr> {
        let is_reference = self.eat("::");
        if !is_reference {
            self.expect(".")?;
        }
        let word = self.word()?;
        let name = self.intern(word);
        if is_reference {
            self.program.varies |= varies(class, word, 0);
            return node(ExprKind::Reference { class, name, receiver: None }, Type::Def, at);
        }
        if self.is_at("(") {
            return self.static_call(class, word, at);
        }
        let value = library::static_field(class, word).map_err(|error| error.at(at))?;
        node(ExprKind::StaticField { class, name }, value.primitive().unwrap_or(Type::Def), at)
    }

    pub(super) fn static_call(&mut self, class: &'static str, word: &str, at: u32) -> Result<Expr> {
        let args = self.arguments()?;
        self.program.varies |= varies(class, word, args.len());
        let kind = ExprKind::Static { class, name: self.intern(word), args };
        node(kind, static_type(class, word), at)
    }

    /// A call of one of the script's own functions, or of one that its context provides.
    fn call(&mut self, word: &str, at: u32) -> Result<Expr> {
        let is_own = self.signatures.iter().any(|it| it.name == word);
        if matches!(word, "grok" | "dissect") && !is_own {
            let reason = format_args!("the function [{word}] is not supported by sakuin");
            return Err(crate::Error::unsupported(reason).at(at));
        }
        let is_provided = match word {
            "emit" => self.context == Context::RuntimeField,
            "field" | "$" => self.context.has_document(),
            _ => self.context.has_document() && library::is_score_function(word),
        };
        if !is_provided || is_own {
            let args = self.arguments()?;
            let signature = self.signature(word, args.len(), at);
            let ty = signature.returns.filter(|ty| *ty != Type::Void).unwrap_or(Type::Def);
            return node(ExprKind::Call { function: signature.function, args }, ty, at);
        }
        let call = self.static_call("", word, at)?;
        let ExprKind::Static { args, .. } = &call.kind else { return Ok(call) };
        match (word, &args[..]) {
            ("field" | "$", [field, ..]) | ("randomScore", [_, field]) => {
                self.other_doc_uses += 1;
                self.note_field(field);
            }
            ("randomScore", _) => self.program.varies = true,
            _ => {}
        }
        Ok(call)
    }

    /// Records that the latest use of `doc` reads the field that `name` names, if that is known
    /// before the script runs.
    fn note_field(&mut self, name: &Expr) {
        let field = match &name.kind {
            ExprKind::Literal(Literal::Text(name)) => FieldName::Literal(*name),
            ExprKind::Index { of, key }
                if let ExprKind::Literal(Literal::Text(name)) = key.kind
                    && self.is_input(of, "params") =>
            {
                FieldName::Parameter(name)
            }
            _ => return,
        };
        self.other_doc_uses -= 1;
        self.fields.push(field);
    }

    fn index(&mut self, of: Expr, key: Expr, at: u32) -> Result<Expr> {
        if self.is_input(&of, "doc") {
            self.note_field(&key);
        } else if let ExprKind::Literal(Literal::Text(name)) = key.kind
            && let Some(special) = self.special_parameter(&of, name, at)?
        {
            return Ok(special);
        }
        let ty = of.ty.element();
        node(ExprKind::Index { of: Box::new(of), key: Box::new(key) }, ty, at)
    }

    /// Elasticsearch adds the document to the `params` of a search's script.
    fn special_parameter(&mut self, of: &Expr, name: u32, at: u32) -> Result<Option<Expr>> {
        if !self.context.has_document() || !self.is_input(of, "params") {
            return Ok(None);
        }
        let kind = match self.program.string(name) {
            "_source" => ExprKind::Source,
            "doc" | "_doc" => ExprKind::Local(1),
            "_fields" => {
                return Err(
                    Error::unsupported("[params._fields] is not supported by sakuin").at(at)
                );
            }
            _ => return Ok(None),
        };
        self.program.uses_source |= matches!(kind, ExprKind::Source);
        self.other_doc_uses += usize::from(matches!(kind, ExprKind::Local(_)));
        node(kind, Type::Def, at).map(Some)
    }

    fn member(&mut self, of: Expr, null_safe: bool, at: u32) -> Result<Expr> {
        let word = self.word()?;
        let name = self.intern(word);
        let mut args = self.is_at("(").then(|| self.arguments()).transpose()?;
        let is_map = self.is_input(&of, "doc") || self.is_input(&of, "params");
        if is_map
            && word == "get"
            && let Some(key) = args.take_if(|it| it.len() == 1).and_then(|mut it| it.pop())
        {
            return self.index(of, key, at);
        }
        if is_map && args.is_none() && word != "empty" {
            let key = node(ExprKind::Literal(Literal::Text(name)), STRING, at)?;
            return self.index(of, key, at);
        }
        let part = match (word, args.as_deref()) {
            ("value", None) | ("getValue", Some([])) => Some(DocPart::Value),
            ("length", None) | ("size" | "getLength", Some([])) => Some(DocPart::Size),
            ("empty", None) | ("isEmpty", Some([])) => Some(DocPart::IsEmpty),
            _ => None,
        };
        if let ("containsKey", Some([field])) = (word, args.as_deref())
            && self.is_input(&of, "doc")
        {
            self.note_field(field);
        }
        let reads_doc = matches!(&of.kind, ExprKind::Index { of, .. } if self.is_input(of, "doc"));
        let ty = match (&args, of.ty) {
            (Some(_), receiver) if !null_safe => method_type(receiver, word),
            (None, Type::Array(..)) if word == "length" => Type::Int,
            _ => Type::Def,
        };
        let kind = match (part.filter(|_| reads_doc), of, args) {
            (Some(part), Expr { kind: ExprKind::Index { key, .. }, .. }, _) => {
                ExprKind::DocField(key, part)
            }
            (_, of, Some(args)) => ExprKind::Method { of: Box::new(of), name, args, null_safe },
            (_, of, None) => ExprKind::Field { of: Box::new(of), name, null_safe },
        };
        node(kind, ty, at)
    }
}

/// Whether a static method reads the clock or makes random numbers.
fn varies(class: &str, method: &str, arity: usize) -> bool {
    match method {
        "random" | "randomUUID" | "currentTimeMillis" | "nanoTime" | "now" => true,
        "new" => matches!(class, "Date" | "Random") && arity == 0,
        _ => false,
    }
}
